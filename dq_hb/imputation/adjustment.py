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
    reported or, if none was, from the column's median.
    """

    kind: ClassVar[str] = "adjust"
    any_column: ClassVar[bool] = True

    def impute(self, sheet: Worksheet) -> None:
        logic = sheet.logic
        count = len(logic.fields)
        rows = np.flatnonzero(sheet.opened[:count].any(axis=0))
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
        adjusted = adjust(logic, start, free, sheet.whole[:count])
        for place, values in enumerate(adjusted):
            if place in sheet.levels and (values == -1).any():  # any category that no rule names
                levels, named = sheet.levels[place], len(logic.categories[place])
                levels += [f"not {' or '.join(levels)}"] * (len(levels) == named)
                values[values == -1] = named
            sheet.replace(place, rows[free[place]], values[free[place]], exactly=True)
