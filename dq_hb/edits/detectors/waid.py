"""The WAID edit."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.detectors.run import Stratum
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.parameters import Seed
from dq_hb.stats import Ints
from dq_hb.stats.multivariate import waid
from dq_hb.stats.multivariate.bacon import robust_model

_PROBES = 20_000


def covariates(
    panel: Panel, on: tuple[str, ...], classes: tuple[str, ...], rows: Ints
) -> list[Ints]:
    """Some units' numbers in classes of equal size, and then their categories."""
    numbers = [waid.binned(panel.table.numbers(name)[rows]) for name in on]
    strata = [panel.strata((name,)) for name in classes]
    return numbers + [np.argsort(np.argsort(own.names))[own.groups.codes[rows]] for own in strata]


class WAID(Detector):
    """Flag units that have little weight in the nodes of a robust regression tree.

    With one column it is univariate WAID. It takes no account of how several columns correlate.

    Attributes:
        on: Columns of numbers to split on, such as size.
        classes: Columns of categories to split on.
        min_leaf: The fewest units in a leaf.
        seed: For the probes that set the cut-off.
    """

    kind: ClassVar[str] = "waid"
    method: ClassVar[str] = "WAID"

    on: Several[str] = EMPTY
    classes: Several[str] = EMPTY
    min_leaf: int = Field(default=25, ge=5)
    seed: Seed = 0

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if set(self.columns) & {*self.on, *self.classes}:
            raise ValueError("on and classes must name other columns than those that are judged")

    @property
    def number_columns(self) -> tuple[str, ...]:
        return super().number_columns + self.on

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by + self.classes

    def detect(self, stratum: Stratum) -> Detection:
        y, w, rng = stratum.x, stratum.w, np.random.default_rng(self.seed)
        classes = covariates(stratum.panel, self.on, self.classes, stratum.rows)
        leaves = list(waid.grow(y, w, classes, len(self.on), self.min_leaf))
        statistic, (means, scales) = np.empty(len(y)), np.empty((2, *y.shape))
        for leaf in leaves:
            statistic[leaf.rows] = leaf.outlyingness(y[leaf.rows])
            means[leaf.rows], scales[leaf.rows] = leaf.path[-1]
        within, null = robust_model((y - means) / scales, w), []
        for leaf in leaves:
            own = y[leaf.rows]
            gaps = np.isnan(
                own[np.lexsort(own.T)][
                    rng.integers(len(own), size=_PROBES * len(own) // len(y) + 1)
                ]
            )
            # A leaf's scale is a MAD, as uncertain as a standard deviation of a third as many.
            df = len(own) / 3
            doubt = np.sqrt(df / rng.chisquare(df, gaps.shape))
            probes = leaf.path[-1].mean + leaf.path[-1].scale * within.draw(len(gaps), rng) * doubt
            null.append(leaf.outlyingness(np.where(gaps, np.nan, probes)))
        cutoff = float(np.quantile(np.concatenate(null), 1 - self.alpha))
        return Detection(statistic, cutoff, robust_model(y - means, w), offset=means)
