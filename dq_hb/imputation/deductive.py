"""Imputers that follow from the rules, or from the form of an error."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.errors import counted
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import LOCKED_WEIGHT, Worksheet
from dq_hb.logic.atoms import ROUNDING, members
from dq_hb.logic.localisation import localise
from dq_hb.stats.groups import distinct, median, split


class Locate(Imputer):
    """Make holes of the lightest set of values that can repair each record. It fills nothing."""

    kind: ClassVar[str] = "locate"

    def impute(self, sheet: Worksheet) -> None:
        logic, rules = sheet.logic, sheet.rules
        assert rules
        count, change, unsolved = len(logic.fields), np.zeros_like(sheet.opened), 0
        # What is imputed already can still be moved.
        records = np.where(sheet.opened, np.nan, sheet.values)[:count]
        patterns, codes = distinct(sheet.locked[:count])
        for locked, rows in zip(patterns.T, split(codes, patterns.shape[1]), strict=True):
            found, timed_out = localise(
                logic.clauses,
                records[:, rows],
                np.where(locked, LOCKED_WEIGHT, rules.field_weights),
                rules.time_limit,
            )
            change[:count, rows] = found & ~(found & locked[:, None]).any(axis=0)
            unsolved += int(timed_out.sum())
        sheet.open(change & ~sheet.opened)
        if unsolved:
            sheet.notes.append(
                f"In {counted(unsolved, 'record')}, time ran out, so more is changed than need be."
            )


class Deduce(Imputer):
    """Fill the values that the linear rules force, such as the one missing part of a total."""

    kind: ClassVar[str] = "deduce"

    def impute(self, sheet: Worksheet) -> None:
        logic, targets = sheet.logic, self.targets(sheet)
        records = sheet.values[: len(logic.fields)].copy()
        for free, rows in logic.by_gaps(np.isnan(records)):
            rows = rows[logic.repairable(records[:, rows], free)]
            for place in filter(targets.__contains__, members(free)):
                if (limits := logic.interval(records[:, rows], place, free)) is not None:
                    lower, upper = limits
                    forced = np.isfinite(lower) & (upper - lower <= ROUNDING * np.abs(lower))
                    sheet.fill(place, rows[forced], lower[forced], exactly=True)


class UnitError(Imputer):
    """Mend values that are a thousand times too large or too small, flagged or not.

    Attributes:
        against: A column to go by, at the median ratio. The default is the value at `lag`.
        factor: The slip in the unit of measure.
        within: How near the mended value must come to the expected one, as a factor.
    """

    kind: ClassVar[str] = "unit_error"

    against: str | None = None
    lag: int = Field(default=1, ge=1)
    factor: float = Field(default=1000, gt=10, allow_inf_nan=False)
    within: float = Field(default=3, gt=1, le=10)

    @property
    def lags(self) -> tuple[int, ...]:
        return () if self.against else (self.lag,)

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.against,) if self.against else ()

    def impute(self, sheet: Worksheet) -> None:
        for place in self.targets(sheet):
            name, value = sheet.columns[place], sheet.original[place]
            expected = sheet.known(self.against) if self.against else sheet.earlier(name, self.lag)
            gaps = np.log(value / expected)
            gaps -= median(gaps[np.isfinite(gaps)]) if self.against else 0
            near = np.abs(np.abs(gaps) - np.log(self.factor)) <= np.log(self.within)
            rows = np.flatnonzero(near & (sheet.methods[place] == 0))
            mended = np.where(gaps[rows] > 0, value[rows] / self.factor, value[rows] * self.factor)
            sheet.replace(place, rows, mended)


class Prorate(Imputer):
    """Scale the parts in `columns` so that they add up to a total.

    Where some parts are imputed, only those move. Otherwise all do, unless they are too far off.

    Attributes:
        total: The column that they should add up to.
        most: How far the reported parts may be from it, as a share, and still be scaled.
    """

    kind: ClassVar[str] = "prorate"

    total: str
    most: float = Field(default=0.1, ge=0)

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.total,)

    def impute(self, sheet: Worksheet) -> None:
        places = [place for place in self.targets(sheet) if sheet.columns[place] != self.total]
        parts, imputed, total = (
            sheet.values[places],
            sheet.opened[places],
            sheet.current(self.total),
        )
        gap = total - parts.sum(axis=0)
        movable = np.where(
            imputed.any(axis=0),
            imputed,
            ~sheet.locked[places] & (np.abs(gap) <= self.most * np.abs(total)),
        )
        shares = parts * movable
        factor = 1 + gap / shares.sum(axis=0)
        rows = np.flatnonzero(
            (np.abs(gap) > ROUNDING * np.abs(total)) & (factor >= 0) & np.isfinite(factor)
        )
        scaled = sheet.rounded(places, shares[:, rows] * factor[rows], total[rows])
        for place, own, moves in zip(
            places, scaled, movable[:, rows] & (shares[:, rows] != 0), strict=True
        ):
            sheet.replace(place, rows[moves], own[moves], exactly=True)
