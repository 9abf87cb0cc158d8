"""The figures of the whole survey that an edit needs, worked out without gathering its units."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from dq_hb.data.panel import Panel
from dq_hb.data.table import ALL
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.hb.fitting import SURVEY_FIT, fit_groups, unfit_to_pool
from dq_hb.edits.hb.pairs import MEDIAN_RATIO, HBPairs
from dq_hb.edits.hb.settings import StratumParameters
from dq_hb.edits.range import Range
from dq_hb.edits.ratio import MEDIAN_ACCEPTED, Ratio
from dq_hb.edits.rolling_range import RollingRange
from dq_hb.engine.builtin import BuiltIn
from dq_hb.engine.check import Check
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.last_trusted import movement_name, movement_ratios
from dq_hb.engine.limits import MEAN_SIZE
from dq_hb.engine.reasons import is_accepted
from dq_hb.errors import DefinitionError
from dq_hb.spark.matched import Matched
from dq_hb.spark.ranked import SparkRanked
from dq_hb.stats import Floats, hb
from dq_hb.stats.cluster import Cluster, rank_ratios
from dq_hb.stats.groups import Groups


def overall_figures(check: Check, matched: Matched) -> dict[str, Any] | None:
    """The figures that a check will ask `Panel.overall` for, by name.

    The result is None for an edit that must see the whole survey at once.
    """
    edit = check.edit
    if isinstance(edit, Comparison) and edit.lags:
        matched.figures |= _movements(edit, matched)
    # A subclass of HB, such as MeanHB, may need more of the survey than HB does.
    if type(edit) is HB:
        return _hb_figures(edit, check, matched)
    if isinstance(edit, Ratio) and edit.as_hb:
        return _hb_figures(edit.as_hb, check, matched)
    if isinstance(edit, BuiltIn):
        raise DefinitionError(f"{check.label} does not run on Spark. Give it to GX's Spark batch.")
    if edit.learns:
        raise DefinitionError(f"{check.label} trains on whole periods, and does not run on Spark.")
    if isinstance(edit, Range | RollingRange | Ratio):
        return _limit_figures(check, matched)
    return None


def _movements(edit: Comparison, matched: Matched) -> dict[str, float]:
    """How the survey moved between the baseline and each period that may stand in for it."""
    joined_lags = matched.lags
    other_lags = sorted(joined_lags - {edit.lag})
    if edit.lag not in joined_lags or not other_lags:
        return {}

    def ratios(panel: Panel) -> pl.DataFrame:
        history = panel.history(joined_lags)
        with np.errstate(all="ignore"):
            columns = {
                f"lag{lag}": movement_ratios(history[edit.lag], history[lag], edit.column)
                for lag in other_lags
            }
        return pl.DataFrame(columns, nan_to_null=True)

    table = matched.apply(ratios, {})
    [medians] = table.agg(*map(sql.median, table.columns)).collect()
    return {
        movement_name(edit.column, edit.lag, lag): median or np.nan
        for lag, median in zip(other_lags, medians, strict=True)
    }


def _limit_figures(check: Check, matched: Matched) -> dict[str, Any]:
    """The figures of an edit whose limits need no fit."""

    def sizes_and_accepted_ratios(panel: Panel) -> pl.DataFrame:
        result = check.apply(panel)
        columns = result.columns(ALL)
        ratios = columns.get("ratio", np.nan)
        accepted = np.where(is_accepted(result.judgement.reasons), ratios, np.nan)
        sizes = np.where(np.isinf(columns["value"]), np.nan, np.abs(columns["value"]))
        return pl.DataFrame({"size": sizes, "accepted": accepted}, nan_to_null=True)

    # The figures only scale the scores and explain the flags, so a first pass can do without them.
    units = matched.apply(sizes_and_accepted_ratios, {MEAN_SIZE: 1.0, MEDIAN_ACCEPTED: np.nan})
    [[mean_size]] = units.agg(sql.avg("size")).collect()
    median_accepted = _median(units.select("accepted")) if isinstance(check.edit, Ratio) else np.nan
    return {MEAN_SIZE: mean_size, MEDIAN_ACCEPTED: median_accepted}


def _hb_figures(edit: HB, check: Check, matched: Matched) -> dict[str, Any]:
    """The survey's median ratio and, unless every stratum can be fitted by itself, its fit."""
    batches = _HBBatches(edit, check)
    usual_ratio = 1.0
    if edit.against:
        ratios = matched.apply(batches.values_to_fit, {MEDIAN_RATIO: usual_ratio})
        usual_ratio = _median(ratios.select("value"))
    figures = {MEDIAN_RATIO: usual_ratio}

    unfit_strata: list[str] = []
    if edit.by:
        strata = pl.DataFrame(matched.apply(batches.stratum_summary, figures, edit.by).toArrow())
        units = strata["units"].to_numpy()
        if units.size and (units >= edit.min_units).all():
            return figures
        with np.errstate(all="ignore"):
            unfit = unfit_to_pool(edit, units, strata["median"].to_numpy(), usual_ratio)
        unfit_strata = strata["name"].filter(unfit).to_list()

    def rank(cluster: Cluster, median_ratio: Floats | None = None) -> SparkRanked:
        work = partial(batches.values_to_fit, cluster=cluster, median_ratio=median_ratio)
        pooled = matched.apply(work, figures).filter(~sql.col("stratum").isin(unfit_strata))
        return SparkRanked.of(pooled.select("value"))

    parameters = StratumParameters.alike(edit, strata=1)
    with np.errstate(all="ignore"):
        fit = fit_groups(edit, parameters, rank_ratios=rank, rank_effects=rank)
    return {**figures, SURVEY_FIT: fit}


def _median(values: DataFrame) -> float:
    [median] = SparkRanked.of(values).quantile(0.5)
    return float(median)


@dataclass(frozen=True)
class _HBBatches:
    """What the executors work out for HB, each from its batch of units."""

    edit: HB
    check: Check

    def values_to_fit(
        self, panel: Panel, cluster: Cluster | None = None, median_ratio: Floats | None = None
    ) -> pl.DataFrame:
        """The stratum of each unit in a cluster, and its ratio or its effect about a median."""
        with np.errstate(all="ignore"):
            pairs = self._pairs(panel)
            values = pairs.ratio_to_fit(ALL)
            if cluster is not None:
                values[~cluster.contains(values, Groups.single(len(panel)))] = np.nan
            if median_ratio is not None:
                u = np.array([self.edit.u])
                values = hb.effect_of(values, pairs.magnitude(ALL), median_ratio, u)
        table = pl.DataFrame({"value": values, "stratum": self._stratum_names(panel)})
        return table.filter(pl.col("value").is_not_nan())

    def stratum_summary(self, panel: Panel) -> pl.DataFrame:
        """The name, usable units and median ratio of a batch that is one whole stratum."""
        with np.errstate(all="ignore"):
            ratios = self._pairs(panel).ratio_to_fit
            ranked = rank_ratios(ratios, Groups.single(len(panel)), robust=self.edit.robust)
        summary = pl.DataFrame({"units": ranked.units, "median": ranked.ratios.quantile(0.5)})
        # An empty batch, from which Spark learns the schema, has no name and so gets no row.
        name = self._stratum_names(panel).head(1)
        return summary.head(len(name)).with_columns(name=name)

    def _pairs(self, panel: Panel) -> HBPairs:
        panel = self.check.scoped(panel)
        return HBPairs.of(self.edit, panel, self.edit.pairs(panel))

    def _stratum_names(self, panel: Panel) -> pl.Series:
        """Each unit's stratum, as text that no other stratum has."""
        if not self.edit.by:
            return pl.repeat("", len(panel), eager=True)
        return panel.table.labels(self.edit.by).to_struct().struct.json_encode()
