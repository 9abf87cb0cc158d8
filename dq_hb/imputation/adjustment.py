"""The last step of a chain: making every rule hold."""

from typing import ClassVar

import numpy as np

from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.logic.adjustment import adjust
from dq_hb.stats import Floats, Ints
from dq_hb.stats.groups import median

# What `adjust` gives where any category will do, as long as no rule names it.
_ANY_OTHER_CATEGORY = -1


class Adjust(Imputer):
    """Move imputed values as little as possible until every rule holds (EUREDIT's E-C).

    A move counts as a share of the value. A hole that is left starts from the value that was
    reported or, if none was, from the column's median. No value gets a sign that its column
    never has. It needs rules.
    """

    kind: ClassVar[str] = "adjust"
    any_column: ClassVar[bool] = True

    def impute(self, sheet: Worksheet) -> None:
        fields = slice(len(sheet.logic.fields))
        logic = sheet.logic.with_signs(sheet.signs[fields])
        # A record with no value at all has nothing that could be adjusted.
        is_empty = (sheet.holes & np.isnan(sheet.original))[fields].all(axis=0)
        rows = np.flatnonzero(sheet.opened[fields].any(axis=0) & ~is_empty & ~sheet.unsolved)
        start = sheet.values[fields, rows]
        for place in range(len(start)):
            start[place] = _starting_values(sheet, place, rows)
        movable = sheet.opened[fields, rows]
        adjusted = adjust(logic, start, movable, sheet.whole[fields], sheet.deadline)

        # Where the rules cannot be met after all, a guess is no better than what was reported.
        failed = np.zeros(len(sheet.panel), bool)
        failed[rows] = np.isnan(adjusted[0])
        sheet.open(sheet.blamed & failed)
        for place, values in enumerate(adjusted):
            if place in sheet.levels and place in logic.untyped:
                # No rule says what the text should be, so only a donor can give one.
                values[sheet.holes[place, rows] & ~sheet.blanks(place, values)] = np.nan
            if place in sheet.levels and (values == _ANY_OTHER_CATEGORY).any():
                other = _other_category(sheet.levels[place], len(logic.categories[place]))
                values[values == _ANY_OTHER_CATEGORY] = other
            sheet.replace(place, rows[movable[place]], values[movable[place]], exactly=True)


def _starting_values(sheet: Worksheet, place: int, rows: Ints) -> Floats:
    """Each value as it stands, or else as it was reported, or else the column's usual one."""
    known = sheet.known(sheet.columns[place])
    if place in sheet.levels:
        frequencies = np.bincount(known[~np.isnan(known)].astype(int), minlength=1)
        usual = float(frequencies.argmax())
    else:
        usual = np.nan_to_num(median(known))
    standing = sheet.values[place, rows]
    reported = sheet.original[place, rows]
    fallback = np.where(np.isfinite(reported), reported, usual)
    return np.where(np.isfinite(standing), standing, fallback)


def _other_category(levels: list[str], named_by_rules: int) -> int:
    """The code of the first category that no rule names. If there is none, one is added."""
    if len(levels) == named_by_rules:
        levels.append(f"not {' or '.join(levels)}")
    return named_by_rules
