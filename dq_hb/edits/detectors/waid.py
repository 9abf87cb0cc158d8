"""The WAID edit."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.detectors.stratum import Stratum
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.parameters import Seed
from dq_hb.stats import Floats, Ints
from dq_hb.stats.multivariate import waid
from dq_hb.stats.multivariate.bacon import robust_model
from dq_hb.stats.multivariate.gaussian import Gaussian

# The cut-off comes from this many made-up clean units.
_PROBES = 20_000


def covariates(
    panel: Panel, on: tuple[str, ...], classes: tuple[str, ...], rows: Ints
) -> list[Ints]:
    """Some units' classes for a tree to split on: the binned numbers, and then the categories."""
    codes = [waid.binned(panel.table.numbers(name)[rows]) for name in on]
    for name in classes:
        categories = panel.strata((name,))
        # Numbered by name, so that the tree does not depend on the order of the rows.
        ranks = np.argsort(np.argsort(categories.names))
        codes.append(ranks[categories.groups.codes[rows]])
    return codes


class WAID(Detector):
    """Flag units that have little weight in the nodes of a robust regression tree.

    With one column it is univariate WAID. It takes no account of how several columns correlate.

    Attributes:
        on: Columns of numbers to split on, such as size.
        classes: Columns of categories to split on.
        min_leaf: The fewest units in a leaf.
        seed: The seed for the made-up clean units that set the cut-off.
    """

    kind: ClassVar[str] = "waid"
    method: ClassVar[str] = "WAID"

    on: Several[str] = EMPTY
    classes: Several[str] = EMPTY
    min_leaf: int = Field(default=25, ge=5, le=10**9)
    seed: Seed = 0

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if set(self.columns) & {*self.on, *self.classes}:
            raise ValueError("on and classes must name other columns than those that are judged")

    @property
    def number_columns(self) -> tuple[str, ...]:
        """The judged columns, the weight and the numbers to split on."""
        return super().number_columns + self.on

    @property
    def label_columns(self) -> tuple[str, ...]:
        """The columns that form the strata, and the categories to split on."""
        return self.by + self.classes

    def detect(self, stratum: Stratum) -> Detection:
        """Grow a tree for the stratum, and measure how little weight each unit has in it."""
        values, weights = stratum.values, stratum.weights
        classes = covariates(stratum.panel, self.on, self.classes, stratum.rows)
        leaves = list(waid.grow(values, weights, classes, len(self.on), self.min_leaf))
        statistic = np.empty(len(values))
        means, scales = np.empty((2, *values.shape))
        for leaf in leaves:
            statistic[leaf.rows] = leaf.outlyingness(values[leaf.rows])
            means[leaf.rows] = leaf.node.mean
            scales[leaf.rows] = leaf.node.scale

        residual_model = robust_model((values - means) / scales, weights)
        rng = np.random.default_rng(self.seed)
        of_probes = [
            leaf.outlyingness(_probes(leaf, values, residual_model, rng)) for leaf in leaves
        ]
        cutoff = float(np.quantile(np.concatenate(of_probes), 1 - self.alpha))
        return Detection(statistic, cutoff, robust_model(values - means, weights), offset=means)


def _probes(
    leaf: waid.Leaf, values: Floats, residual_model: Gaussian, rng: np.random.Generator
) -> Floats:
    """A leaf's share of the made-up clean units, each with the gaps of one of its real ones."""
    in_leaf = values[leaf.rows]
    count = _PROBES * len(in_leaf) // len(values) + 1
    real_units = np.lexsort(in_leaf.T)[rng.integers(len(in_leaf), size=count)]
    gaps = np.isnan(in_leaf[real_units])
    # A leaf's scale is a MAD, as uncertain as a standard deviation of a third as many units.
    freedom = len(in_leaf) / 3
    scale_error = np.sqrt(freedom / rng.chisquare(freedom, gaps.shape))
    probes = leaf.node.mean + leaf.node.scale * residual_model.draw(count, rng) * scale_error
    return np.where(gaps, np.nan, probes)
