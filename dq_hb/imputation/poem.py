"""POEM: weighted nearest-neighbour imputation for outliers, edit failures and missing values."""

from typing import ClassVar, Literal, NamedTuple

import numpy as np

from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import NO_DONOR, Worksheet
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import by_blocks

# Every recipient is compared with every donor, so a large stratum's donors are a sample.
_MOST_DONORS = 5000
# How much a value counts if it failed a rule. A sound one counts 1, and a missing one 0.
_TRUST_IN_FAILED = 0.5


class _Units(NamedTuple):
    """Values by `[unit, column]`, and how much each one counts."""

    values: Floats
    trust: Floats

    def take(self, rows: Ints) -> "_Units":
        return _Units(self.values[rows], self.trust[rows])


class _Metric(NamedTuple):
    """The columns' means and spreads, and the inverse of their correlation matrix."""

    means: Floats
    spreads: Floats
    precision: Floats

    @classmethod
    def fit(cls, units: _Units, weights: Floats) -> "_Metric":
        values = np.where(units.trust > 0, units.values, 0)
        cell_weights = weights[:, None] * units.trust
        total_weights = cell_weights.sum(axis=0)
        means = (cell_weights * values).sum(axis=0) / total_weights
        spreads = np.sqrt((cell_weights * (values - means) ** 2).sum(axis=0) / total_weights)
        spreads[spreads == 0] = 1
        standard = (values - means) / spreads
        # A gap counts as the mean: pairwise correlations can be nearly singular, or indefinite.
        correlations = (cell_weights * standard).T @ (units.trust * standard) / weights.sum()
        return cls(means, spreads, np.linalg.pinv(correlations))

    def standardised(self, units: _Units) -> _Units:
        standard = (units.values - self.means) / self.spreads
        return _Units(np.where(units.trust > 0, standard, 0), units.trust)


class POEM(Imputer):
    """The nearest donor by Mahalanobis distance, in which a value that failed a rule counts half.

    A flagged unit is an outlier: it gives nothing and, if flagged values are being replaced, it
    takes the donor's whole record. A stratum's donors are a sample of 5,000, if it has more.

    Attributes:
        by: The columns whose values form the strata.
        transform: The scale of the distances: "log", which is log(1 + x) with its sign, or "none".
    """

    kind: ClassVar[str] = "poem"

    by: Several[str] = EMPTY
    transform: Literal["log", "none"] = "log"

    @property
    def reads(self) -> tuple[str, ...]:
        return self.by

    def impute(self, sheet: Worksheet) -> None:
        places = self.targets(sheet)
        units = self._units(sheet, places)
        holes = sheet.holes[places].T
        is_outlier = np.asarray(sheet.doubted[places].any(axis=0))
        takes_whole_record = np.asarray((sheet.doubted & sheet.holes)[places].any(axis=0))
        for rows in sheet.strata(self.by):
            good = rows[~is_outlier[rows]]
            recipients = rows[holes[rows].any(axis=1)]
            has_spreads = (units.trust[good].sum(axis=0) > 1).all()
            if not (recipients.size and has_spreads):
                continue
            metric = _Metric.fit(units.take(good), sheet.weights[good])
            candidates = good[sheet.rng.permutation(good.size)[:_MOST_DONORS]]
            needed = holes[recipients] | takes_whole_record[recipients, None]
            chosen = _nearest(units.take(recipients), needed, units.take(candidates), metric)
            served = recipients[chosen != NO_DONOR]
            donors = candidates[chosen[chosen != NO_DONOR]]

            whole_records = np.zeros_like(sheet.opened)
            whole_records[np.ix_(places, served[takes_whole_record[served]])] = True
            sheet.open(whole_records)
            for place in places:
                sheet.fill(place, served, sheet.original[place, donors], donors)

    def _units(self, sheet: Worksheet, places: list[int]) -> _Units:
        values = sheet.original[places].T
        if self.transform == "log":
            values = np.sign(values) * np.log1p(np.abs(values))
        failed_a_rule = (sheet.opened & ~sheet.doubted)[places].T
        trust = np.where(failed_a_rule, _TRUST_IN_FAILED, 1)
        return _Units(values, np.where(np.isfinite(values), trust, 0))


def _nearest(recipients: _Units, needed: Mask, donors: _Units, metric: _Metric) -> Ints:
    """The index of each recipient's donor, or `NO_DONOR`.

    A donor must be sound in the `needed` columns, and share half of all columns with the recipient.
    If none does, any donor will do that is sound throughout.
    """
    recipients = metric.standardised(recipients)
    donors = metric.standardised(donors)
    # As numbers, so that a product of matrices counts the columns.
    sound = (donors.trust == 1).astype(float)
    is_complete = sound.all(axis=1)
    least_shared = sound.shape[1] / 2

    def nearest_in_block(rows: slice) -> Ints:
        pair_trust = recipients.trust[rows, None] * donors.trust
        gaps = pair_trust * (recipients.values[rows, None] - donors.values)
        squares = (gaps @ metric.precision * gaps).sum(axis=2)
        distances = np.nan_to_num(squares / pair_trust.sum(axis=2) ** 2)
        has_needed = needed[rows] @ (1 - sound).T == 0
        shares_enough = (recipients.trust[rows] == 1) @ sound.T >= least_shared
        suitable = has_needed & shares_enough
        suitable = np.where(suitable.any(axis=1, keepdims=True), suitable, is_complete)
        nearest = np.where(suitable, distances, np.inf).argmin(axis=1)
        return np.where(suitable.any(axis=1), nearest, NO_DONOR)

    return np.concatenate(by_blocks(nearest_in_block, len(needed), width=donors.values.size))
