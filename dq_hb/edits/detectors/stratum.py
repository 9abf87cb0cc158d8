"""One stratum as a detector sees it, and the earlier units that a trained detector learns from."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.data.strata import Strata
from dq_hb.edits.detectors.scale import Scale
from dq_hb.edits.detectors.settings import DetectorSettings
from dq_hb.stats import Floats, Ints
from dq_hb.stats.groups import split
from dq_hb.stats.multivariate.gaussian import has_values


class Training(NamedTuple):
    """A stratum's units in earlier periods, a row each, on the detector's scale."""

    values: Floats
    weights: Floats

    @classmethod
    def pooled(cls, periods: list[Self], column_count: int) -> Self:
        """Several periods as one, sorted so that a sample does not depend on the files' order."""
        no_units = np.empty((0, column_count + 1))
        table = np.vstack([no_units, *(np.c_[period.values, period.weights] for period in periods)])
        table = table[np.lexsort(table.T)]
        return cls(table[:, :-1], table[:, -1])

    def on_columns(self, columns: Ints) -> "Training":
        """Just some columns, and the units that have a value in any of them."""
        values = self.values[:, columns]
        present = has_values(values)
        return Training(values[present], self.weights[present])


@dataclass(frozen=True)
class Stratum:
    """The units of one stratum that have at least one value.

    Attributes:
        rows: Their places in the panel.
        columns: Which of the edit's columns take part.
        values: A row per unit, on the detector's scale, with NaN for a gap.
        weights: Their sampling weights.
        training: The same columns in earlier periods. It is empty unless the edit has lags.
        blank_weights: The weights of the stratum's other units, which have no value.
    """

    panel: Panel
    rows: Ints
    columns: Ints
    values: Floats
    weights: Floats
    training: Training
    blank_weights: Floats


def training_by_stratum(
    settings: DetectorSettings, panel: Panel, scale: Scale
) -> dict[str, list[Training]]:
    """For each stratum's name, its units in each of the earlier periods that were given."""
    periods: dict[str, list[Training]] = {}
    for table in panel.earlier(settings.lags).values():
        values = scale.forward(np.array([table.observed(name) for name in settings.columns]).T)
        weights = table.numbers(settings.weight) if settings.weight else np.ones(len(table))
        has_weight = np.isfinite(weights) & (weights > 0)
        strata = Strata.of(table, settings.by)
        rows_by_stratum = split(strata.groups.codes, strata.groups.count)
        for name, rows in zip(strata.names, rows_by_stratum, strict=True):
            usable = rows[has_weight[rows]]
            periods.setdefault(name, []).append(Training(values[usable], weights[usable]))
    return periods
