"""Imputers that follow from the rules, or from the form of an error."""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.edits.rules.blame import Blame
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import LOCKED_WEIGHT, NOT_IMPUTED, Worksheet
from dq_hb.logic.atoms import ROUNDING, fields_of_clauses, members
from dq_hb.logic.choice import Suspects, localise
from dq_hb.logic.products import forced_values, mended_values
from dq_hb.logic.rule_set import is_hard
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import distinct, median, split

# The log odds against a repair that puts a fraction in a column of whole numbers.
_TOO_FINE = -5


class Locate(Imputer):
    """Make holes of the values that the rules blame, for later steps to fill. It needs rules.

    The blame goes to the lightest set of values that can repair the record and, among equally
    light ones, to the most plausible.
    """

    kind: ClassVar[str] = "locate"

    def impute(self, sheet: Worksheet) -> None:
        logic = sheet.logic
        rules = sheet.rules
        assert rules
        fields = slice(len(logic.fields))
        # What is imputed already can still be moved.
        records = np.where(sheet.opened, np.nan, sheet.values)[fields]
        blame = Blame(logic, sheet.panel, records)
        # A third of the time is kept for the steps that follow.
        deadline = sheet.deadline - rules.time_limit / 3
        # Records whose locked fields are the same have the same weights, and are solved together.
        patterns, codes = distinct((sheet.locked & ~sheet.opened)[fields])
        for locked, rows in zip(patterns.T, split(codes, patterns.shape[1]), strict=True):
            weights = np.where(locked, LOCKED_WEIGHT, rules.field_weights)
            to_change, timed_out, inexact = localise(
                logic, records[:, rows], weights, deadline, partial(_blame_among, blame, rows)
            )
            if inexact.any():
                # A locked value in a product is no bar to changing the others.
                suspects = to_change[:, inexact] & ~locked[:, None]
                to_change[:, inexact] = _narrowed(sheet, blame, rows[inexact], suspects, weights)
            hopeless = timed_out | (to_change & locked[:, None]).any(axis=0)
            sheet.blamed[fields, rows] = to_change & ~hopeless & ~np.isnan(records[:, rows])
            sheet.unsolved[rows] = timed_out
        sheet.open(sheet.blamed)


def _narrowed(sheet: Worksheet, blame: Blame, rows: Ints, suspects: Mask, weights: Floats) -> Mask:
    """Of the fields that a product puts under suspicion, the likeliest that will do by itself."""
    records = blame.records[:, rows]
    merits = np.full(records.shape, -np.inf)
    reported = suspects & ~np.isnan(records)
    for field in np.flatnonzero(reported.any(axis=1)).tolist():
        places = np.flatnonzero(reported[field])
        trial = records[:, places]
        trial[field] = mended_values(sheet.logic, trial, field, whole=sheet.whole[field])
        suffices = ~np.isnan(trial[field]) & sheet.logic.satisfied(trial)
        places, values = places[suffices], trial[field, suffices]
        none = np.full(places.size, np.nan)
        cells = Suspects(np.full(places.size, field), rows[places], values, values, none)
        is_too_fine = sheet.whole[field] & ~np.isclose(values, values.round(), rtol=ROUNDING)
        merits[field, places] = np.nan_to_num(blame(cells)) + np.where(is_too_fine, _TOO_FINE, 0)
    will_do = np.isfinite(merits)
    best = np.lexsort([-merits, np.where(will_do, weights[:, None], np.inf)], axis=0)[0]
    only_best = np.arange(len(records))[:, None] == best
    return np.where(will_do.any(axis=0), only_best, suspects)


def _blame_among(blame: Blame, rows: Ints, suspects: Suspects) -> Floats:
    """The blame for suspects whose rows are counted within `rows`."""
    return blame(suspects._replace(rows=rows[suspects.rows]))


class Deduce(Imputer):
    """Fill the values that the rules force, such as a total's one missing part or a factor.

    It needs rules.
    """

    kind: ClassVar[str] = "deduce"

    def impute(self, sheet: Worksheet) -> None:
        self._by_linear_rules(sheet)
        while self._by_products(sheet):
            self._by_linear_rules(sheet)

    def _by_products(self, sheet: Worksheet) -> bool:
        """Fill what the products force, and say whether that was anything."""
        logic = sheet.logic
        holes = np.count_nonzero(sheet.holes)
        for place in set(members(fields_of_clauses(logic.products))) & set(self.targets(sheet)):
            rows = sheet.rows_to_fill(place)
            values = forced_values(logic, sheet.values[:, rows], place)
            sheet.fill(place, rows, values, exactly=True)
        return bool(np.count_nonzero(sheet.holes) < holes)

    def _by_linear_rules(self, sheet: Worksheet) -> None:
        logic = sheet.logic
        targets = self.targets(sheet)
        records = sheet.values[: len(logic.fields)].copy()
        for missing, rows in logic.by_gaps(np.isnan(records)):
            rows = rows[~sheet.unsolved[rows]]
            if not rows.size or (is_hard(missing) and sheet.is_out_of_time):
                continue
            rows = rows[logic.repairable(records[:, rows], missing)]
            for place in members(missing):
                if place not in targets:
                    continue
                if is_hard(missing) and sheet.is_out_of_time:
                    break
                limits = logic.interval(records[:, rows], place, missing)
                if limits is not None:
                    lower, upper = limits
                    forced = np.isfinite(lower) & (upper - lower <= ROUNDING * np.abs(lower))
                    sheet.fill(place, rows[forced], lower[forced], exactly=True)


class UnitError(Imputer):
    """Mend values that are a thousand times too large or too small, flagged or not.

    Attributes:
        against: A column to go by, at the median ratio. The default is the value at `lag`.
        lag: The earlier period to go by, if there is no `against`.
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
            log_ratios = self._log_ratios_to_expected(sheet, place)
            is_slip = np.abs(np.abs(log_ratios) - np.log(self.factor)) <= np.log(self.within)
            rows = np.flatnonzero(is_slip & (sheet.methods[place] == NOT_IMPUTED))
            reported = sheet.original[place, rows]
            mended = np.where(log_ratios[rows] > 0, reported / self.factor, reported * self.factor)
            sheet.replace(place, rows, mended)

    def _log_ratios_to_expected(self, sheet: Worksheet, place: int) -> Floats:
        reported: Floats = sheet.original[place]
        if not self.against:
            return np.log(reported / sheet.earlier(sheet.columns[place], self.lag))
        log_ratios = np.log(reported / sheet.known(self.against))
        return log_ratios - median(log_ratios[np.isfinite(log_ratios)])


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
        parts = sheet.values[places]
        total = sheet.current(self.total)
        shortfall = total - parts.sum(axis=0)

        imputed = sheet.opened[places]
        is_near = np.abs(shortfall) <= self.most * np.abs(total)
        movable = np.where(imputed.any(axis=0), imputed, ~sheet.locked[places] & is_near)
        movable_parts = np.where(movable, parts, 0)
        factor = 1 + shortfall / movable_parts.sum(axis=0)
        is_off = np.abs(shortfall) > ROUNDING * np.abs(total)
        rows = np.flatnonzero(is_off & (factor >= 0) & np.isfinite(factor))

        scaled = sheet.rounded_parts(places, movable_parts[:, rows] * factor[rows], total[rows])
        moved = movable_parts[:, rows] != 0
        for place, values, moves in zip(places, scaled, moved, strict=True):
            sheet.replace(place, rows[moves], values[moves], exactly=True)
