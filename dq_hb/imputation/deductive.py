"""Imputers that follow from the rules, or from the form of an error."""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.edits.rules.blame import Blame
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import LOCKED_WEIGHT, Worksheet
from dq_hb.logic.atoms import ROUNDING, members
from dq_hb.logic.choice import Suspects, localise
from dq_hb.logic.rule_set import is_hard
from dq_hb.stats import Floats, Ints
from dq_hb.stats.groups import distinct, median, split


class Locate(Imputer):
    """Make holes of the most plausible of the lightest sets of values that can repair a record."""

    kind: ClassVar[str] = "locate"

    def impute(self, sheet: Worksheet) -> None:
        logic, rules = sheet.logic, sheet.rules
        assert rules
        count, locked = len(logic.fields), sheet.locked & ~sheet.opened
        # What is imputed already can still be moved.
        records = np.where(sheet.opened, np.nan, sheet.values)[:count]
        blame = Blame(logic, sheet.panel, records)
        # The steps that follow need some of the time.
        deadline = sheet.deadline - rules.time_limit / 3
        patterns, codes = distinct(locked[:count])
        for pattern, rows in zip(patterns.T, split(codes, patterns.shape[1]), strict=True):
            found, timed_out = localise(
                logic,
                records[:, rows],
                np.where(pattern, LOCKED_WEIGHT, rules.field_weights),
                deadline,
                partial(_blame_among, blame, rows),
            )
            hopeless = timed_out | (found & pattern[:, None]).any(axis=0)
            sheet.blamed[:count, rows] = found & ~hopeless & ~np.isnan(records[:, rows])
            sheet.unsolved[rows] = timed_out
        sheet.open(sheet.blamed)


def _blame_among(blame: Blame, rows: Ints, suspects: Suspects) -> Floats:
    return blame(suspects._replace(rows=rows[suspects.rows]))


class Deduce(Imputer):
    """Fill the values that the linear rules force, such as the one missing part of a total."""

    kind: ClassVar[str] = "deduce"

    def impute(self, sheet: Worksheet) -> None:
        logic, targets = sheet.logic, self.targets(sheet)
        records = sheet.values[: len(logic.fields)].copy()
        for free, rows in logic.by_gaps(np.isnan(records)):
            rows = rows[~sheet.unsolved[rows]]
            if not rows.size or (is_hard(free) and sheet.is_out_of_time):
                continue
            rows = rows[logic.repairable(records[:, rows], free)]
            for place in filter(targets.__contains__, members(free)):
                if is_hard(free) and sheet.is_out_of_time:
                    break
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
