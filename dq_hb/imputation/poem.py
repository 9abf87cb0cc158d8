"""POEM: weighted nearest-neighbour imputation for outliers, edit failures and missing values."""

from typing import ClassVar, Literal

import numpy as np

from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import by_blocks

_MOST_DONORS = 5000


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

    def impute(self, sheet: Worksheet) -> None:
        places = self.targets(sheet)
        x, holes = sheet.original[places].T, sheet.holes[places].T
        x = np.sign(x) * np.log1p(np.abs(x)) if self.transform == "log" else x
        outlier = np.asarray(sheet.doubted[places].any(axis=0))
        replaced = np.asarray((sheet.doubted & sheet.holes)[places].any(axis=0))
        trust = np.isfinite(x) * np.where((sheet.opened & ~sheet.doubted)[places].T, 0.5, 1)
        for rows in sheet.strata(self.by):
            good, recipients = rows[~outlier[rows]], rows[holes[rows].any(axis=1)]
            if not (recipients.size and (trust[good].sum(axis=0) > 1).all()):
                continue
            z, precision = _standardised(x, trust, sheet.weights, good, np.append(recipients, good))
            pool = sheet.rng.permutation(good.size)[:_MOST_DONORS]
            needs = holes[recipients] | replaced[recipients, None]
            chosen = _nearest(
                z[: recipients.size],
                trust[recipients],
                needs,
                z[recipients.size :][pool],
                trust[good[pool]],
                precision,
            )
            recipients, donors = recipients[chosen >= 0], good[pool[chosen[chosen >= 0]]]
            whole = np.zeros_like(sheet.opened)
            whole[np.c_[places], recipients[replaced[recipients]]] = True
            sheet.open(whole)
            for place in places:
                sheet.fill(place, recipients, sheet.original[place, donors], donors)


def _standardised(
    x: Floats, trust: Floats, w: Floats, good: Ints, rows: Ints
) -> tuple[Floats, Floats]:
    """Some rows in standard units, and the inverse of the good ones' correlation matrix."""
    known, a, weights = np.where(trust[good], x[good], 0), trust[good], w[good, None] * trust[good]
    means = (weights * known).sum(axis=0) / weights.sum(axis=0)
    spreads = np.sqrt((weights * (known - means) ** 2).sum(axis=0) / weights.sum(axis=0))
    spreads[spreads == 0] = 1
    z = (known - means) / spreads
    # A gap counts as the mean: pairwise correlations can be nearly singular, or indefinite.
    correlations = (weights * z).T @ (a * z) / w[good].sum()
    return np.where(trust[rows], (x[rows] - means) / spreads, 0), np.linalg.pinv(correlations)


def _nearest(
    z: Floats, trust: Floats, needs: Mask, donors: Floats, theirs: Floats, precision: Floats
) -> Ints:
    """Each recipient's donor, or -1 if no donor is complete and clean enough."""
    clean, p = 1.0 * (theirs == 1), z.shape[1]
    complete = clean.all(axis=1)

    def block(rows: slice) -> Ints:
        shared = trust[rows, None] * theirs
        gaps = shared * (z[rows, None] - donors)
        distances = np.nan_to_num((gaps @ precision * gaps).sum(axis=2) / shared.sum(axis=2) ** 2)
        fit = (needs[rows] @ (1 - clean).T == 0) & ((trust[rows] == 1) @ clean.T >= p / 2)
        fit = np.where(fit.any(axis=1, keepdims=True), fit, complete)
        return np.where(fit.any(axis=1), np.where(fit, distances, np.inf).argmin(axis=1), -1)

    return np.concatenate(by_blocks(block, len(z), width=donors.size))
