"""What the donor imputers have in common: who may give, and what to match on."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
import pandas as pd

from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.pool import MatchingVariable, Pool
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Mask

# A column counts as related if it is this complete, and its ranks correlate by more than this.
_LEAST_COMPLETENESS = 0.8
_LEAST_CORRELATION = 0.5
_MOST_RELATED = 3
# Correlations are measured on up to so many units, and trusted from so many pairs.
_SAMPLE_SIZE = 2000
_LEAST_PAIRS = 10


class Donor(Imputer):
    """An imputer that copies values from other units, the donors, to those with holes.

    A donor passes the rules, and none of the values that it gives is flagged or imputed.

    Attributes:
        on: The columns that say which units are alike. The default is those being imputed and,
            if some unit has none of those, the table's numbers that go closely with them.
        by: The columns whose values form the strata. A donor is from the recipient's stratum.
    """

    any_column: ClassVar[bool] = True

    on: Several[str] = EMPTY
    by: Several[str] = EMPTY

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.on, *self.by)

    def impute(self, sheet: Worksheet) -> None:
        places = self.targets(sheet)
        names = self._matching_columns(sheet, places)
        matching = [_matching_variable(sheet, name) for name in names]
        is_recipient: Mask = np.asarray(sheet.holes[places].any(axis=0))
        clean = sheet.clean
        is_donor: Mask = np.asarray(clean[places].all(axis=0))
        for name, variable in zip(names, matching, strict=True):
            if name in sheet.columns:
                is_donor &= clean[sheet.place(name)]
            else:
                is_donor &= ~np.isnan(variable.values)
        if sheet.rules:
            is_donor &= sheet.logic.satisfied(sheet.values)
        for rows in sheet.strata(self.by):
            recipients = rows[is_recipient[rows]]
            # In a random order, so that ties go to no one donor.
            donors = sheet.rng.permutation(rows[is_donor[rows]])
            if recipients.size and donors.size:
                self.give(Pool(sheet, places, recipients, donors, matching))

    @abstractmethod
    def give(self, pool: Pool) -> None:
        """Fill the holes of one stratum's recipients from its donors."""

    def _matching_columns(self, sheet: Worksheet, places: list[int]) -> list[str]:
        if self.on:
            return list(self.on)
        imputed = [sheet.columns[place] for place in places]
        if sheet.holes[places].all(axis=0).any():
            return [*_related_columns(sheet, imputed), *imputed]
        return imputed


def _related_columns(sheet: Worksheet, imputed: list[str]) -> list[str]:
    """The nearly complete columns whose ranks correlate most with one of those being imputed."""
    table = sheet.panel.table
    stride = len(sheet.panel) // _SAMPLE_SIZE + 1
    numeric = [name for name in table.columns if table.is_numeric(name)]
    sample = pd.DataFrame({name: sheet.known(name)[::stride] for name in numeric})
    complete = sample.columns[sample.notna().mean() >= _LEAST_COMPLETENESS]
    candidates = complete.difference([*imputed, *sheet.panel.key])
    correlations = sample.rank().corr(min_periods=_LEAST_PAIRS).abs()
    closeness = correlations.loc[candidates, correlations.columns.intersection(imputed)].max(axis=1)
    return list(closeness[closeness > _LEAST_CORRELATION].nlargest(_MOST_RELATED).index)


def _matching_variable(sheet: Worksheet, name: str) -> MatchingVariable:
    if name in sheet.columns:
        place = sheet.place(name)
        is_categorical = place in sheet.levels
        # A blank that is an answer matches as zero, or as a category of its own.
        blank = len(sheet.levels[place]) if is_categorical else 0
        values = np.where(sheet.blanks(place, sheet.values[place]), blank, sheet.current(name))
        return MatchingVariable(values, is_categorical)
    if sheet.panel.table.is_numeric(name):
        return MatchingVariable(sheet.current(name), is_categorical=False)
    codes = sheet.panel.strata((name,)).groups.codes
    return MatchingVariable(codes.astype(float), is_categorical=True)
