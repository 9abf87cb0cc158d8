"""The last step of a chain: making every rule hold."""

from typing import ClassVar

import numpy as np

from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.logic.adjustment import adjust
from dq_hb.stats.groups import median


class Adjust(Imputer):
    """Move imputed values as little as possible until every rule holds (EUREDIT's E-C).

    A move counts as a share of the value. A hole that is left starts from the value that was
    reported or, if none was, from the column's median. No value gets a sign that its column
    never has.
    """

    kind: ClassVar[str] = "adjust"
    any_column: ClassVar[bool] = True

    def impute(self, sheet: Worksheet) -> None:
        logic = sheet.logic.with_signs(sheet.signs[: len(sheet.logic.fields)])
        count = len(logic.fields)
        # A record with no value at all has nothing that could be adjusted.
        is_empty = (sheet.holes & np.isnan(sheet.original))[:count].all(axis=0)
        rows = np.flatnonzero(sheet.opened[:count].any(axis=0) & ~(is_empty | sheet.unsolved))
        start = sheet.values[:count, rows]
        for place, name in enumerate(logic.fields):
            known, reported = sheet.known(name), sheet.original[place, rows]
            usual = median(known)
            if place in sheet.levels:
                usual = int(np.bincount(known[~np.isnan(known)].astype(int), minlength=1).argmax())
            start[place] = np.select(
                [np.isfinite(start[place]), np.isfinite(reported)],
                [start[place], reported],
                np.nan_to_num(usual),
            )
        free = sheet.opened[:count, rows]
        adjusted = adjust(logic, start, free, sheet.whole[:count], sheet.deadline)
        # Where the rules cannot be met after all, a guess is no better than what was reported.
        failed = np.isin(np.arange(len(sheet.panel)), rows[np.isnan(adjusted[0])])
        sheet.open(sheet.blamed & failed)
        for place, values in enumerate(adjusted):
            if place in sheet.levels and (values == -1).any():  # any category that no rule names
                levels, named = sheet.levels[place], len(logic.categories[place])
                levels += [f"not {' or '.join(levels)}"] * (len(levels) == named)
                values[values == -1] = named
            sheet.replace(place, rows[free[place]], values[free[place]], exactly=True)
