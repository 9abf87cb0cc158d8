"""Edits as checks on an asset that a team already has."""

from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from typing import Any

import dagster as dg

from dq_hb.dagster.baselines import corresponding_key, corresponds, earlier_keys, has_time
from dq_hb.dagster.metadata import check_result, suite_specs
from dq_hb.data.panel import Panel
from dq_hb.data.table import Frame, Key
from dq_hb.engine.check import Check, Finding
from dq_hb.engine.edit import Edit
from dq_hb.engine.suite import Suite
from dq_hb.errors import BaselineError, DefinitionError, describe, listing
from dq_hb.report import charts, svg
from dq_hb.report.flags import explained

# Gives the table for a partition key, which is None if the asset has no partitions.
Loader = Callable[[Any], Frame]
Origin = dg.AssetsDefinition | Loader | Frame


def build_checks(
    asset: dg.AssetsDefinition,
    suite: Suite | Iterable[Edit | Check] | str | PathLike[str],
    *,
    key: Key,
    prior: Origin | None = None,
    load: Loader | None = None,
) -> dg.AssetChecksDefinition:
    """A check per edit, on an asset that holds a table.

    Args:
        asset: The asset to check. A lag counts back in time through its partitions, and keeps
            any other dimension, such as the region.
        suite: A suite, its file, or some edits.
        key: The columns that identify a unit.
        prior: Where the earlier periods are, if not in the asset's own earlier partitions:
            another asset, a function from a partition key to a table, or a table. Where there is
            no time to count back in, it gives one table, which serves the suite's nearest lag.
        load: Such a function for the asset itself, if no IO manager can load it.
    """
    if not isinstance(suite, Suite):
        suite = Suite.load(suite) if isinstance(suite, str | PathLike) else Suite(suite)
    checks, partitions = suite.checks, asset.partitions_def
    origin: Origin = (load or asset) if prior is None else prior
    if suite.lags:
        _require_earlier_periods(asset, prior)
    upstream = [prior.key] if isinstance(prior, dg.AssetsDefinition) else []
    specs = suite_specs(suite, asset.key, partitions_def=partitions, additional_deps=upstream)

    @dg.multi_asset_check(
        name=f"{asset.key.to_python_identifier()}_{next(iter(checks))}_edits",
        specs=specs,
        ins={} if load else {"current": dg.AssetIn(asset.key)},
    )
    def run(context: dg.AssetCheckExecutionContext, **inputs: Any) -> Iterator[dg.AssetCheckResult]:
        period = context.partition_key if partitions else None
        earlier = _earlier(asset, origin, period, suite)
        tables, faults = {}, {}
        for lag, other in earlier.items():
            try:
                tables[lag] = _load(context, origin, other)
            except Exception as error:
                faults[lag] = f"the baseline {other or 'prior'} cannot be loaded: {describe(error)}"
                context.log.warning(faults[lag])
        panel = Panel(load(period) if load else inputs["current"], tables, key)
        errors = []
        for spec, check in zip(specs, checks.values(), strict=True):
            loaded = [earlier[lag] or "prior" for lag in check.edit.lags if lag in tables]
            lacking = [lag for lag in check.edit.lags if lag in faults]
            if lacking and not loaded:
                finding = Finding(check, error=faults[lacking[0]])
            else:
                finding = check.attempt(panel)
            if not finding.result:
                errors.append(f"{spec.name} could not run: {finding.error}")
                yield check_result(spec.key, finding)
                continue
            flags = explained(finding.result).sort("score", descending=True)
            plot = charts.chart(finding.result)
            baselines = {"baseline": ", ".join(loaded) or "none"}
            if lacking:
                baselines["not loaded"] = listing([earlier[lag] for lag in lacking])
            yield check_result(
                spec.key, finding, flags, svg.image(plot) if plot else None, **baselines
            )
        if errors:
            raise dg.Failure("; ".join(errors))

    return run


def _require_earlier_periods(asset: dg.AssetsDefinition, prior: Origin | None) -> None:
    name, partitions = asset.key.to_user_string(), asset.partitions_def
    if prior is None or prior is asset:
        if not partitions:
            raise DefinitionError(f"{name} has no partitions, so it needs prior")
        if not has_time(partitions):
            raise DefinitionError(
                f"the partitions of {name} have no single time dimension for a lag to count back "
                "in, so it needs prior: an asset, or a function of the partition key, that gives "
                "the same partition's earlier table"
            )
    elif isinstance(prior, dg.AssetsDefinition):
        theirs = prior.partitions_def
        if theirs and not corresponds(partitions, theirs):
            raise DefinitionError(
                f"{prior.key.to_user_string()} is not partitioned like {name}, so nothing says "
                "which of its partitions to compare with. Give prior a function instead."
            )


def _earlier(
    asset: dg.AssetsDefinition, origin: Origin, period: str | None, suite: Suite
) -> dict[int, str | None]:
    """For each lag that the origin can serve, the partition to ask it for."""
    if not suite.lags:
        return {}
    ours, nearest = asset.partitions_def, suite.nearest_lags[0]
    if isinstance(origin, dg.AssetsDefinition):
        theirs = origin.partitions_def
    else:
        theirs = ours if callable(origin) else None
    if not (ours and theirs and period):
        return {nearest: None}
    timed = has_time(ours) and has_time(theirs)
    keys = earlier_keys(ours, period, suite.lags) if timed else {nearest: period}
    return {lag: corresponding_key(ours, theirs, key) for lag, key in keys.items()}


def _load(context: dg.AssetCheckExecutionContext, origin: Origin, partition: str | None) -> Frame:
    table: Frame | None
    if isinstance(origin, dg.AssetsDefinition):
        table = context.op_execution_context.load_asset_value(origin.key, partition_key=partition)
    else:
        table = origin(partition) if callable(origin) else origin
    if table is None:
        raise BaselineError("there is no table")
    return table
