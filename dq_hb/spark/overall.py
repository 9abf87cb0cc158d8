"""The figures of the whole survey that HB and the limits need, without gathering its units."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from dq_hb.data.panel import Panel
from dq_hb.data.table import ALL
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.hb.fitting import fit_groups, unfit_to_pool
from dq_hb.edits.hb.pairs import MEDIAN_RATIO, HBPairs
from dq_hb.edits.hb.settings import StratumParameters
from dq_hb.edits.ratio import MEDIAN_ACCEPTED, Ratio
from dq_hb.engine.check import Check
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.last_trusted import movement_name, movement_ratios, reserve_lags
from dq_hb.engine.limits import MEAN_SIZE
from dq_hb.engine.reasons import is_accepted
from dq_hb.spark.matched import Figures, Matched
from dq_hb.spark.ranked import SparkRanked
from dq_hb.spark.spread import Spread
from dq_hb.stats import Floats, hb
from dq_hb.stats.cluster import Cluster, rank_ratios
from dq_hb.stats.groups import Groups, median


def movements(edits: Sequence[Comparison], matched: Matched) -> dict[str, float]:
    """How the survey moved between each baseline and the periods that may stand in for it."""
    no_units = matched.by_key.no_units.panel(None)
    wanted = {
        movement_name(edit.column, edit.lag, other): (edit.column, edit.lag, other)
        for edit in edits
        if edit.lags and edit.lag in matched.lags
        for other in reserve_lags(no_units, edit.lag)
    }
    if not wanted:
        return {}

    def ratios(panel: Panel) -> list[tuple[str, Floats]]:
        history = panel.history(panel.lags)
        return [
            (name, movement_ratios(history[lag], history[other], column))
            for name, (column, lag, other) in wanted.items()
        ]

    named = matched.by_key.map(ratios, {}).flat_map(iter)
    return matched.tasks.combine(named, lambda parts: median(np.concatenate(parts)))


def limit_figures(checks: dict[str, Check], matched: Matched, known: Figures) -> dict[str, Figures]:
    """By name, the figures of some checks whose limits need no fit."""
    # The figures only scale the scores and explain the flags, so a first pass can do without them.
    first_pass = {**known, MEAN_SIZE: 1.0, MEDIAN_ACCEPTED: np.nan}

    def sizes(panel: Panel) -> list[tuple[float, int]]:
        values = (check.apply(panel).scores()["value"] for check in checks.values())
        finite = (np.abs(value[np.isfinite(value)]) for value in values)
        return [(sizes.sum(), sizes.size) for sizes in finite]

    def accepted_ratios(panel: Panel, check: Check) -> Floats:
        result = check.apply(panel)
        ratios: Floats = result.columns(ALL)["ratio"][is_accepted(result.judgement.reasons)]
        return ratios

    if not checks:
        return {}
    figures: dict[str, Figures] = {}
    sums = np.sum(matched.by_key.map(sizes, first_pass).collect(), axis=0)
    for (name, check), (total, units) in zip(checks.items(), sums, strict=True):
        median_accepted = np.nan
        if isinstance(check.edit, Ratio):
            ratios = matched.by_key.map(partial(accepted_ratios, check=check), first_pass)
            median_accepted = _median(ratios, matched)
        figures[name] = {MEAN_SIZE: total / max(units, 1), MEDIAN_ACCEPTED: median_accepted}
    return figures


def usual_ratio(edit: HB, check: Check, matched: Matched) -> float:
    """The median ratio of a stratum that has not shifted."""
    if not edit.against:
        return 1.0
    ratios = matched.by_key.map(_HBParts(edit, check).values_to_fit, {MEDIAN_RATIO: 1.0})
    return _median(ratios, matched)


def survey_fit(edit: HB, check: Check, matched: Matched, known: Figures) -> hb.Fit:
    """HB's fit of all units as one group, but for those of strata that are unfit to pool."""
    parts = _HBParts(edit, check)
    unfit_strata = None
    if edit.by:
        layout = matched.by_strata(edit.by, [check])
        strata = pl.concat(layout.map(parts.strata_summary, known).collect())
        units, median_ratio = strata["units"].to_numpy(), strata["median"].to_numpy()
        with np.errstate(all="ignore"):
            unfit = unfit_to_pool(edit, units, median_ratio, known[MEDIAN_RATIO])
        unfit_strata = strata["name"].filter(unfit) if unfit.any() else None

    with ExitStack() as kept, np.errstate(all="ignore"):

        def rank(cluster: Cluster, median_ratio: Floats | None = None) -> SparkRanked:
            work = partial(
                parts.values_to_fit, cluster=cluster, about=median_ratio, without=unfit_strata
            )
            return SparkRanked.of(matched.by_key.map(work, known), matched.tasks, kept)

        parameters = StratumParameters.alike(edit, strata=1)
        return fit_groups(edit, parameters, rank_ratios=rank, rank_effects=rank)


def _median(values: Spread[Floats], matched: Matched) -> float:
    with ExitStack() as kept:
        [middle] = SparkRanked.of(values, matched.tasks, kept).quantile(0.5)
    return float(middle)


@dataclass(frozen=True)
class _HBParts:
    """What the executors work out for HB, each from its part of the units."""

    edit: HB
    check: Check

    def values_to_fit(
        self,
        panel: Panel,
        cluster: Cluster | None = None,
        about: Floats | None = None,
        without: pl.Series | None = None,
    ) -> Floats:
        """Each unit's ratio or its effect about a median, unless it is to be left out.

        Args:
            panel: The units.
            cluster: The ratios to keep.
            about: The median ratio, if effects are wanted.
            without: The names of strata to leave out.
        """
        pairs = self._pairs(panel)
        values = pairs.ratio_to_fit(ALL)
        if cluster is not None:
            values[~cluster.contains(values, Groups.single(len(panel)))] = np.nan
        if without is not None:
            values[self._stratum_names(panel).is_in(without.implode()).to_numpy()] = np.nan
        if about is None:
            return values
        return hb.effect_of(values, pairs.magnitude(ALL), about, np.array([self.edit.u]))

    def strata_summary(self, panel: Panel) -> pl.DataFrame:
        """The name, usable units and median ratio of each stratum, in a part that has it whole."""
        groups = panel.strata(self.edit.by).groups
        ranked = rank_ratios(self._pairs(panel).ratio_to_fit, groups, robust=self.edit.robust)
        examples = np.zeros(groups.count, int)
        examples[groups.codes] = np.arange(len(panel))
        summary: dict[str, Any] = {
            "name": self._stratum_names(panel).gather(examples),
            "units": ranked.units.astype(int),
            "median": ranked.ratios.quantile(0.5),
        }
        return pl.DataFrame(summary)

    def _pairs(self, panel: Panel) -> HBPairs:
        panel = self.check.scoped(panel)
        return HBPairs.of(self.edit, panel, self.edit.pairs(panel))

    def _stratum_names(self, panel: Panel) -> pl.Series:
        """Each unit's stratum, as text that no other stratum has."""
        return panel.table.labels(self.edit.by).to_struct().struct.json_encode()
