"""Edits as checks on an asset that a team already has."""

from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from typing import Any

import dagster as dg

from dq_hb.dagster.metadata import check_result, suite_specs
from dq_hb.edits.check import Check, Finding
from dq_hb.edits.edit import Edit
from dq_hb.edits.panel import Key, Panel
from dq_hb.edits.suite import Suite
from dq_hb.edits.table import Frame
from dq_hb.errors import DefinitionError, describe
from dq_hb.report import charts, svg
from dq_hb.report.flags import explained

# Gives the table for a partition key, which is None if the asset has no partitions.
Loader = Callable[[Any], Frame]


def build_checks(
    asset: dg.AssetsDefinition,
    suite: Suite | Iterable[Edit | Check] | str | PathLike[str],
    *,
    key: Key,
    prior: dg.AssetsDefinition | Loader | None = None,
    load: Loader | None = None,
) -> dg.AssetChecksDefinition:
    """A check per edit, on an asset that holds a table.

    Args:
        asset: The asset to check. A lag counts back through its partitions.
        suite: A suite, its file, or some edits.
        key: The columns that identify a unit.
        prior: Where the earlier periods are, if not in the asset's own earlier partitions:
            another asset, or a function from a partition key to a table.
        load: Such a function for the asset itself, if no IO manager can load it.
    """
    if not isinstance(suite, Suite):
        suite = Suite.load(suite) if isinstance(suite, str | PathLike) else Suite(suite)
    checks, lags, partitions = suite.checks, suite.lags, asset.partitions_def
    if lags and not (prior or partitions):
        raise DefinitionError(f"{asset.key.to_user_string()} has no partitions, so it needs prior")
    upstream = [prior.key] if isinstance(prior, dg.AssetsDefinition) else []
    specs = suite_specs(suite, asset.key, partitions_def=partitions, additional_deps=upstream)

    @dg.multi_asset_check(
        name=f"{asset.key.to_python_identifier()}_{next(iter(checks))}_edits",
        specs=specs,
        ins={} if load else {"current": dg.AssetIn(asset.key)},
    )
    def run(context: dg.AssetCheckExecutionContext, **inputs: Any) -> Iterator[dg.AssetCheckResult]:
        period = context.partition_key if partitions else None
        earlier, tables, faults = _earlier(partitions, period, lags), {}, {}
        for lag, other in earlier.items():
            try:
                tables[lag] = _load(context, prior or load or asset, other)
            except Exception as error:
                faults[lag] = f"the baseline {other or ''} cannot be loaded: {describe(error)}"
        panel = Panel(load(period) if load else inputs["current"], tables, key)
        errors = []
        for spec, check in zip(specs, checks.values(), strict=True):
            own = [lag for lag in check.edit.lags if lag in earlier]
            lacking = own and not tables.keys() & own
            finding = Finding(check, error=faults[own[0]]) if lacking else check.attempt(panel)
            if not finding.result:
                errors.append(f"{spec.name} could not run: {finding.error}")
                yield check_result(spec.key, finding)
                continue
            flags = explained(finding.result).sort("score", descending=True)
            plot = charts.chart(finding.result)
            used = ", ".join(earlier[lag] or "prior" for lag in own if lag in tables) or "none"
            yield check_result(
                spec.key, finding, flags, svg.image(plot) if plot else None, baseline=used
            )
        if errors:
            raise dg.Failure("; ".join(errors))

    return run


def _earlier(
    partitions: dg.PartitionsDefinition[str] | None, period: str | None, lags: list[int]
) -> dict[int, str | None]:
    """The partition at each lag that does not reach back past the first."""
    if not (partitions and period):
        return dict.fromkeys(lags)
    keys = list(partitions.get_partition_keys())
    position = keys.index(period)
    return {lag: keys[position - lag] for lag in lags if lag <= position}


def _load(
    context: dg.AssetCheckExecutionContext, source: dg.AssetsDefinition | Loader, period: str | None
) -> Frame:
    if not isinstance(source, dg.AssetsDefinition):
        return source(period)
    partition = period if source.partitions_def else None
    table: Frame = context.op_execution_context.load_asset_value(
        source.key, partition_key=partition
    )
    return table
