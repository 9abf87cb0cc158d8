"""The figures of the whole survey that an edit needs, worked out without gathering its units."""

from typing import Any

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from dq_hb.data.panel import Panel
from dq_hb.data.table import ALL
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.hb.pairs import HBPairs
from dq_hb.edits.range import Range
from dq_hb.edits.ratio import Ratio
from dq_hb.edits.rolling_range import RollingRange
from dq_hb.engine.builtin import BuiltIn
from dq_hb.engine.check import Check
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.last_trusted import movement_name, movement_ratios
from dq_hb.errors import DefinitionError
from dq_hb.spark.matched import Matched
from dq_hb.spark.ranked import SparkRanked
from dq_hb.stats import Floats, hb
from dq_hb.stats.cluster import Cluster, rank_ratios
from dq_hb.stats.groups import Groups


def overall_figures(check: Check, matched: Matched) -> dict[str, Any] | None:
    """None for an edit that must see the whole survey at once."""
    edit = check.edit
    if isinstance(edit, Comparison) and edit.lags:
        matched.figures |= _movements(edit, matched)
    if fitted := edit if type(edit) is HB else isinstance(edit, Ratio) and edit.as_hb:
        return _for_hb(fitted, check, matched)
    if isinstance(edit, BuiltIn):
        raise DefinitionError(f"{check.label} does not run on Spark. Give it to GX's Spark batch.")
    if edit.learns:
        raise DefinitionError(f"{check.label} trains on whole periods, and does not run on Spark.")
    if not isinstance(edit, Range | RollingRange | Ratio):
        return None

    def judged(panel: Panel) -> pl.DataFrame:
        result = check.apply(panel)
        columns = result.columns(ALL)
        accepted = np.where(result.judgement.reasons == 0, columns.get("ratio", np.nan), np.nan)
        sizes = np.where(np.isinf(columns["value"]), np.nan, np.abs(columns["value"]))
        return pl.DataFrame({"size": sizes, "accepted": accepted}, nan_to_null=True)

    # These two only scale the scores and explain the flags, so a first pass can do without them.
    figures = {"mean size": 1.0, "median accepted": np.nan}
    units = matched.apply(judged, figures)
    figures = figures | {"mean size": units.agg(sql.avg("size")).collect()[0][0]}
    if isinstance(edit, Ratio):
        figures["median accepted"] = _median(units.select("accepted"))
    return figures


def _movements(edit: Comparison, matched: Matched) -> dict[str, float]:
    """How the survey moved between the baseline and each period that may stand in for it."""
    joined = set(matched.recipe.lags.values())
    others = sorted(joined - {edit.lag}) if edit.lag in joined else []
    if not others:
        return {}

    def ratios(panel: Panel) -> pl.DataFrame:
        history = panel.history(joined)
        with np.errstate(all="ignore"):
            found = [movement_ratios(history[edit.lag], history[n], edit.column) for n in others]
        return pl.DataFrame(found, [f"lag{lag}" for lag in others], nan_to_null=True, orient="col")

    table = matched.apply(ratios, {})
    [medians] = table.agg(*map(sql.median, table.columns)).collect()
    names = [movement_name(edit.column, edit.lag, other) for other in others]
    return {name: found or np.nan for name, found in zip(names, medians, strict=True)}


def _median(values: DataFrame) -> float:
    return float(SparkRanked(values).quantile(0.5)[0])


def _for_hb(edit: HB, check: Check, matched: Matched) -> dict[str, Any]:
    def pairs(level: float, cluster: Cluster, median: Floats | None = None) -> DataFrame:
        """The strata and ratios of a cluster's units, or their effects about a median."""

        def work(panel: Panel) -> pl.DataFrame:
            with np.errstate(all="ignore"):
                part = _pairs(edit, check, panel)
                values = cluster.confine(part.ratio, part.ratio, Groups.single(len(panel)))(ALL)
                if median is not None:
                    values = hb.effect_of(values, part.magnitude(ALL), median, np.array([edit.u]))
            table = pl.DataFrame({"value": values, "stratum": _strata(edit, panel)})
            return table.filter(pl.col("value").is_not_nan())

        return matched.apply(work, {"median ratio": level})

    level = _median(pairs(1, Cluster.of_all()).select("value")) if edit.against else 1.0
    left_out: list[str] = []
    if edit.by:
        strata = matched.apply(
            lambda panel: _stratum(edit, check, panel), {"median ratio": level}, edit.by
        )
        names, units, medians = (own.to_numpy() for own in pl.DataFrame(strata.toArrow()))
        if (units >= edit.min_units).all() and units.size:
            return {"median ratio": level}
        with np.errstate(all="ignore"):
            left_out = names[edit.unfit_to_pool(units, medians, level)].tolist()

    def rank(cluster: Cluster, median: Floats | None = None) -> SparkRanked:
        return SparkRanked(
            pairs(level, cluster, median).filter(~sql.col("stratum").isin(left_out)).select("value")
        )

    with np.errstate(all="ignore"):
        return {"median ratio": level, "fit": edit.fit(rank, rank)}


def _pairs(edit: HB, check: Check, panel: Panel) -> HBPairs:
    panel = check.scoped(panel)
    return HBPairs(edit, panel, edit.pairs(panel))


def _strata(edit: HB, panel: Panel) -> pl.Series:
    """Each unit's stratum, as text that no other stratum has."""
    if not edit.by:
        return pl.repeat("", len(panel), eager=True)
    return panel.table.labels(edit.by).to_struct().struct.json_encode()


def _stratum(edit: HB, check: Check, panel: Panel) -> pl.DataFrame:
    """A stratum's name, usable units and median ratio."""
    with np.errstate(all="ignore"):
        ratio, stratum = _pairs(edit, check, panel).ratio, Groups.single(len(panel))
        units, _, ratios = rank_ratios(ratio, stratum, robust=edit.robust)
    row = {"units": units, "median": ratios.quantile(0.5)}
    return pl.DataFrame(row)[: len(panel)].select(_strata(edit, panel)[:1].alias("name"), pl.all())
