"""Edits as checks on an asset that a team already has."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import dagster as dg
import polars as pl

from dq_hb.dagster.baselines import Partitions, require_earlier_periods
from dq_hb.dagster.checked_table import CheckedTable, Loader, Origin, TableCheck
from dq_hb.dagster.flags_asset import flag_rows, flags_spec
from dq_hb.dagster.frames import for_database
from dq_hb.dagster.metadata import suite_specs
from dq_hb.dagster.runs import lasting_failure
from dq_hb.data.table import Key
from dq_hb.engine.check import Check
from dq_hb.engine.edit import Edit
from dq_hb.engine.suite import Suite
from dq_hb.errors import DefinitionError, suggest

_MOST_CAUSES = 10
AssetName = dg.AssetKey | str | Sequence[str]


def build_checks(
    asset: dg.AssetsDefinition | dg.AssetSpec | AssetName,
    suite: Suite | Iterable[Edit | Check] | str | PathLike[str],
    *,
    key: Key,
    prior: Origin | None = None,
    load: Loader | None = None,
    select: AssetName | None = None,
    partitions_def: Partitions | None = None,
    flags: dg.AssetSpec | AssetName | None = None,
) -> dg.AssetsDefinition:
    """A check per entry of a suite, on an asset that holds a table.

    Args:
        asset: The asset to check, or its key. A lag counts back in time through its partitions,
            and keeps any other dimension, such as the region.
        suite: A suite, its file, or some edits.
        key: The columns that identify a unit.
        prior: Where the earlier periods are, if not in the asset's own earlier partitions:
            another asset, a function from a partition key to a table, or a table. Where there is
            no time to count back in, it gives one table, which serves the suite's nearest lag.
        load: Such a function for the asset itself, if no IO manager can load it.
        select: Which asset to check, if `asset` defines several, as dbt's do. The default is all.
        partitions_def: The asset's partitions, if it is given by its key. With them, each check
            has a status per partition.
        flags: The key or spec of a further asset, which gets the flags as a pandas table.
    """
    if not isinstance(suite, Suite):
        suite = Suite.load(suite) if isinstance(suite, str | PathLike) else Suite(suite)
    targets = _targets(asset, select, partitions_def)
    if prior is asset:
        prior = None
    # A bare key does not say whether there are partitions, so it is loaded once a run knows.
    is_described = isinstance(asset, dg.AssetsDefinition | dg.AssetSpec) or bool(partitions_def)
    if suite.lags and is_described:
        for target in targets:
            require_earlier_periods(target.key, target.partitions_def, prior)
    upstream = [prior.key] if isinstance(prior, dg.AssetsDefinition) else []
    specs = [
        spec
        for target in targets
        for spec in suite_specs(
            suite, target.key, partitions_def=target.partitions_def, additional_deps=upstream
        )
    ]
    inputs = (
        {}
        if load or not is_described
        else {f"table_{n}": dg.AssetIn(target.key) for n, target in enumerate(targets)}
    )
    name = f"{targets[0].key.to_python_identifier()}_{specs[0].name}_edits"
    flags_asset = None
    if flags is not None:
        if len(targets) > 1:
            raise DefinitionError("flags are of one asset, so give select")
        flags_asset = flags_spec(
            flags if isinstance(flags, dg.AssetSpec) else dg.AssetSpec(_key(flags)), targets[0]
        )
    step = _CheckingStep(
        [TableCheck(target.key, suite, key, prior, load) for target in targets],
        flags_asset.key if flags_asset else None,
    )
    if flags_asset is None:

        @dg.multi_asset_check(name=name, specs=specs, ins=inputs, can_subset=len(targets) > 1)
        def checks(context: dg.AssetCheckExecutionContext, **tables: Any) -> Iterator[Any]:
            yield from step.events(context.op_execution_context, tables)

        return checks

    # One step makes both, so that the flags are stored even if a hard edit fails.
    @dg.multi_asset(
        name=name,
        specs=[flags_asset],
        check_specs=specs,
        ins=inputs,
        can_subset=True,
        backfill_policy=asset.backfill_policy if isinstance(asset, dg.AssetsDefinition) else None,
        allow_arbitrary_check_specs=True,
    )
    def checks_and_flags(context: dg.AssetExecutionContext, **tables: Any) -> Iterator[Any]:
        yield from step.events(context.op_execution_context, tables)

    return checks_and_flags


def _key(name: AssetName) -> dg.AssetKey:
    return (
        dg.AssetKey.from_user_string(name)
        if isinstance(name, str)
        else dg.AssetKey.from_coercible(name)
    )


def _targets(
    asset: dg.AssetsDefinition | dg.AssetSpec | AssetName,
    select: AssetName | None,
    partitions: Partitions | None,
) -> list[dg.AssetSpec]:
    if isinstance(asset, dg.AssetSpec):
        return [asset]
    if not isinstance(asset, dg.AssetsDefinition):
        return [dg.AssetSpec(_key(asset), partitions_def=partitions)]
    specs = {spec.key.to_user_string(): spec for spec in asset.specs}
    if select is None:
        return [specs[name] for name in sorted(specs)]
    name = _key(select).to_user_string()
    if name not in specs:
        raise DefinitionError(f"select: there is no asset {name!r}. {suggest(name, specs)}")
    return [specs[name]]


@dataclass(frozen=True)
class _CheckingStep:
    """Checks each partition of a run, and fails the run with the cause if one blocks."""

    checks: Sequence[TableCheck]
    flags_asset: dg.AssetKey | None

    def events(self, context: dg.OpExecutionContext, inputs: Mapping[str, Any]) -> Iterator[Any]:
        selected = {check.asset_key for check in context.selected_asset_check_keys}
        wants_flags = self.flags_asset in context.selected_asset_keys
        checked: list[CheckedTable] = []
        for number, check in enumerate(self.checks):
            if check.asset in selected or wants_flags:
                tables = check.run(context, inputs.get(f"table_{number}"))
                yield from _results(context, tables)
                checked += tables
        if wants_flags:
            rows = pl.concat([flag_rows(table) for table in checked], how="vertical_relaxed")
            yield dg.MaterializeResult(
                asset_key=self.flags_asset, value=for_database(rows), metadata={"flags": len(rows)}
            )
        if blockers := [blocker for table in checked for blocker in table.blockers]:
            cause = "; ".join(blockers[:_MOST_CAUSES])
            if len(blockers) > _MOST_CAUSES:
                cause += f"; and {len(blockers) - _MOST_CAUSES:,} more"
            # A baseline that cannot be loaded may be an outage, which is worth another try.
            if any(table.load_faults for table in checked):
                raise dg.Failure(cause)
            raise lasting_failure(context, cause)


def _results(context: dg.OpExecutionContext, tables: Sequence[CheckedTable]) -> Iterator[Any]:
    by_table = [table.results(context.selected_asset_check_keys) for table in tables]
    if len(tables) == 1:
        yield from by_table[0]
        return
    # A step has one result for each check, which in a backfill's single run is the worst one.
    for results in zip(*by_table, strict=True):
        for table, result in zip(tables, results, strict=True):
            yield dg.AssetCheckEvaluation(
                asset_key=table.asset,
                check_name=str(result.check_name),
                passed=result.passed,
                metadata=result.metadata,
                severity=result.severity,
                description=result.description,
                partition=table.partition,
            )
        yield max(
            results,
            key=lambda result: (not result.passed, result.severity is dg.AssetCheckSeverity.ERROR),
        )
