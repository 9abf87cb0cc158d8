"""A suite run on the partitions of a team's own asset."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dagster as dg
import polars as pl

from dq_hb.dagster.baselines import Partitions, Timeline, corresponding_key, needs_prior
from dq_hb.dagster.frames import as_frame
from dq_hb.dagster.metadata import TopFlags, check_result, top_flags
from dq_hb.data.panel import Panel
from dq_hb.data.table import Frame, Key
from dq_hb.engine.check import Check, Finding
from dq_hb.engine.groups import GroupResult
from dq_hb.engine.suite import Suite, SuiteResult
from dq_hb.engine.unreviewed import lags_to_load, mark_earlier_flags
from dq_hb.errors import BaselineError, DefinitionError, describe, listing
from dq_hb.report.flags import explained
from dq_hb.report.plots import plots_of

# Gives the table for a partition key, which is None if the asset has no partitions.
Loader = Callable[[Any], Frame]
Origin = dg.AssetsDefinition | Loader | Frame
# What messages call an earlier table that is no partition.
_UNNAMED = "prior"
FLAG_SCHEMA = {
    "row": pl.Int64,
    **dict.fromkeys(("unit", "edit", "severity", "column", "reason"), pl.String),
    **dict.fromkeys(("value", "reference", "expected", "lower", "upper", "score"), pl.Float64),
    "explanation": pl.String,
}


@dataclass(frozen=True)
class CheckedTable:
    """What a suite found in one partition.

    Attributes:
        loaded: By lag, the names of the earlier partitions that were at hand.
        load_faults: By lag, the names of those that could not be loaded.
    """

    asset: dg.AssetKey
    partitions: Partitions | None
    partition: str | None
    panel: Panel
    result: SuiteResult
    loaded: dict[int, str]
    load_faults: dict[int, str]

    @property
    def blockers(self) -> list[str]:
        place = f"{self.partition}: " if self.partition else ""
        return [
            place + _why_it_blocks(name, finding)
            for name, finding in self.result.findings.items()
            if finding.blocks
        ]

    @cached_property
    def flags(self) -> pl.DataFrame:
        """Every check's flags, highest score first."""
        parts = [pl.DataFrame(schema=FLAG_SCHEMA)]
        for name, finding in self.result.findings.items():
            if finding.result and finding.result.flagged_rows.size:
                labels = {"edit": pl.lit(name), "severity": pl.lit(finding.check.severity.value)}
                parts.append(explained(finding.result).with_columns(**labels).select(*FLAG_SCHEMA))
        return pl.concat(parts).sort("score", descending=True, maintain_order=True)

    def results(self, selected: Collection[dg.AssetCheckKey]) -> list[dg.AssetCheckResult]:
        keys = {name: dg.AssetCheckKey(self.asset, name) for name in self.result.groups}
        flags = top_flags(self.flags, self.result.groups)
        return [
            self._result(key, self.result.groups[name], flags[name])
            for name, key in keys.items()
            if key in selected
        ]

    def _result(
        self, key: dg.AssetCheckKey, group: GroupResult, flags: TopFlags
    ) -> dg.AssetCheckResult:
        lags = group.group.entry.edit.lags
        loaded = [self.loaded[lag] for lag in lags if lag in self.loaded]
        baselines = {"baseline": ", ".join(loaded) or "none"}
        if lacking := [self.load_faults[lag] for lag in lags if lag in self.load_faults]:
            baselines["not loaded"] = listing(lacking)
        return check_result(key, group, flags, plots_of(group), **baselines)


def _why_it_blocks(name: str, finding: Finding) -> str:
    if finding.error:
        return f"{name} could not run: {finding.error}"
    return (
        f"the delivery is stopped: {finding.objection}"
        if finding.stops
        else f"hard edit {name} fails"
    )


@dataclass(frozen=True)
class TableCheck:
    """A suite on one asset, with the arguments of `build_checks` that say where its tables are."""

    asset: dg.AssetKey
    suite: Suite
    key: Key
    prior: Origin | None
    load: Loader | None

    def run(self, context: dg.OpExecutionContext, loaded: Any) -> list[CheckedTable]:
        """Check each of the run's partitions. `loaded` is what the IO manager gave for them all."""
        partitions = context.job_def.asset_layer.get(self.asset).partitions_def
        keys: list[str | None] = [*context.partition_keys] if partitions else [None]
        source = _Tables(context, self.load or self.asset)
        earlier = source if self.prior is None else _Tables(context, self.prior)
        checked = []
        for key in keys:
            # An IO manager may run a backfill's partitions together, so each is loaded by itself.
            is_loaded = len(keys) == 1 and loaded is not None
            current = as_frame(loaded, "the current table") if is_loaded else source.get(key)
            checked.append(self._check(context, partitions, key, current, earlier))
        return checked

    def _check(
        self,
        context: dg.OpExecutionContext,
        partitions: Partitions | None,
        partition: str | None,
        current: Frame,
        earlier: "_Tables",
    ) -> CheckedTable:
        tables, errors, wanted = {}, {}, {}
        try:
            wanted = self._earlier_keys(context, partitions, partition)
        except DefinitionError as error:
            errors = dict.fromkeys(self.suite.lags, str(error))
        names = {lag: key or _UNNAMED for lag, key in wanted.items()}
        for lag, key in wanted.items():
            try:
                tables[lag] = earlier.get(key)
            except Exception as error:
                if lag in self.suite.lags:  # the others only serve to judge a baseline
                    errors[lag] = f"the baseline {names[lag]} cannot be loaded: {describe(error)}"
                    context.log.warning(errors[lag])
        suite = self.suite.resolve(Panel(current, tables, self.key))
        if self.prior is None:
            tables = mark_earlier_flags(suite, tables, self.key, current=current)

        def attempt(check: Check, panel: Panel) -> Finding:
            lacking = [errors[lag] for lag in check.edit.lags if lag in errors]
            if lacking and not any(lag in tables for lag in check.edit.lags):
                return Finding(check, error=lacking[0])
            return check.attempt(panel)

        panel = Panel(current, tables, self.key)
        return CheckedTable(
            self.asset,
            partitions,
            partition,
            panel,
            suite.each(panel, attempt),
            loaded={lag: names[lag] for lag in tables},
            load_faults={lag: names[lag] for lag in errors if lag in names},
        )

    def _earlier_keys(
        self, context: dg.OpExecutionContext, partitions: Partitions | None, partition: str | None
    ) -> dict[int, str | None]:
        """For each lag that can be served, the partition to ask for."""
        suite, prior = self.suite, self.prior
        if not suite.lags:
            return {}
        timeline = Timeline.of(partitions, context.instance) if partitions else None
        if prior is None:
            if not (timeline and partition):
                raise DefinitionError(needs_prior(self.asset, partitions))
            return {**timeline.earlier_keys(partition, lags_to_load(suite))}
        if isinstance(prior, dg.AssetsDefinition):
            prior_partitions = prior.partitions_def
        else:
            prior_partitions = partitions if callable(prior) else None
        nearest = suite.nearest_lags[0]
        if not (prior_partitions and partition):
            return {nearest: None}
        keys = {nearest: partition}
        if timeline and Timeline.of(prior_partitions, context.instance):
            keys = timeline.earlier_keys(partition, suite.lags)
        return {
            lag: corresponding_key(partitions, prior_partitions, key) for lag, key in keys.items()
        }


@dataclass(frozen=True)
class _Tables:
    """The table of each partition of an asset, a function or a lone table."""

    context: dg.OpExecutionContext
    origin: Origin | dg.AssetKey

    def get(self, partition: str | None) -> Frame:
        origin = self.origin.key if isinstance(self.origin, dg.AssetsDefinition) else self.origin
        if isinstance(origin, dg.AssetKey):
            table = self.context.load_asset_value(origin, partition_key=partition)
        else:
            table = origin(partition) if callable(origin) else origin
        if table is None:
            raise BaselineError("there is no table")
        return as_frame(table, f"the table of {partition or _UNNAMED}")
