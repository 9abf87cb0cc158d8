"""A survey's assets: its responses, flags, imputed values and final, and its warehouse tables."""

import warnings
from itertools import pairwise
from typing import Any

import dagster as dg

from dq_hb.dagster.editing import EditingStep
from dq_hb.dagster.keys import Stage, asset_key, upstream_key, warehouse_key
from dq_hb.dagster.metadata import check_spec, suite_specs
from dq_hb.dagster.partitions import SurveyPartitions
from dq_hb.dagster.receiving import Events, receive
from dq_hb.dagster.store_io import StoreIOManager
from dq_hb.report.warehouse import PART, PERIOD_START, WarehouseTable
from dq_hb.survey.definition import Survey

_DESCRIPTIONS = {
    Stage.RESPONSES: "The responses as received, without the rows that are no respondents.",
    Stage.FLAGS: "The edits' flags, against earlier final periods. Each edit is a check.",
    Stage.IMPUTED: "The values that the survey's chain of imputers will put in the final.",
    Stage.FINAL: "The responses with reviewers' decisions applied: later periods' baseline.",
}
_TABLE_DESCRIPTIONS = {
    WarehouseTable.FLAGS: "A row for each flag, with any decision on it.",
    WarehouseTable.CHECKS: "A row for each check, with its outcome and counts.",
    WarehouseTable.FINAL: "A row for each unit of the final, with each figure's status.",
}
_STRUCTURE = "The responses can be read, have the suite's columns and have one row per unit."


def build_assets(partitions: SurveyPartitions) -> list[dg.AssetsDefinition]:
    """flags(t) reads final(t-1) from the store: Dagster would take that dependency for a cycle."""
    # Bound to the assets, the IO manager goes wherever they go, with nothing to set up.
    store = dg.IOManagerDefinition.hardcoded_io_manager(StoreIOManager(partitions))
    resources = {_store_key(partitions.survey): store}
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return [_responses(partitions, resources), _editing(partitions, resources)]


def _responses(partitions: SurveyPartitions, resources: dict[str, Any]) -> dg.AssetsDefinition:
    survey = partitions.survey
    key = asset_key(survey, Stage.RESPONSES)
    upstream = upstream_key(survey)
    is_loaded = survey.source.is_handed_in

    @dg.asset(
        key=key,
        description=_DESCRIPTIONS[Stage.RESPONSES],
        ins={"upstream": dg.AssetIn(upstream)} if is_loaded else {},
        deps=[upstream] if upstream and not is_loaded else [],
        check_specs=[
            check_spec(
                "structure", key, _STRUCTURE, blocking=True, partitions_def=partitions.definition
            )
        ],
        output_required=False,
        dagster_type=dg.Any,
        io_manager_key=_store_key(survey),
        resource_defs=resources,
        partitions_def=partitions.definition,
        group_name=survey.name,
        automation_condition=_on_upstream_update(survey),
    )
    def responses(context: dg.AssetExecutionContext, **inputs: Any) -> Events:
        yield from receive(
            context, partitions.period_of(context.partition_key), inputs.get("upstream")
        )

    return responses


def _editing(partitions: SurveyPartitions, resources: dict[str, Any]) -> dg.AssetsDefinition:
    survey = partitions.survey
    suite = survey.with_guards(survey.load_suite())
    shared: dict[str, Any] = {
        "partitions_def": partitions.definition,
        "group_name": survey.name,
        "skippable": True,
        "automation_condition": _in_any_period() if survey.source.asset else None,
    }
    stages = [stage for stage in Stage if stage is not Stage.IMPUTED or survey.imputation]
    specs = [
        dg.AssetSpec(
            asset_key(survey, stage),
            description=_DESCRIPTIONS[stage],
            deps=[asset_key(survey, before)],
            **shared,
        ).with_io_manager_key(_store_key(survey))
        for before, stage in pairwise(stages)
    ]
    if survey.warehouse:
        specs += [_warehouse_spec(partitions, table, shared) for table in WarehouseTable]
    flags = asset_key(survey, Stage.FLAGS)

    # One step makes them all, so that a period's edits and imputation run once, and so that its
    # flags reach the warehouse even if a hard edit fails.
    @dg.multi_asset(
        name=f"{survey.name}__editing",
        specs=specs,
        check_specs=suite_specs(suite, flags, partitions_def=partitions.definition),
        can_subset=True,
        resource_defs=resources,
    )
    def editing(context: dg.AssetExecutionContext) -> Events:
        yield from EditingStep(context, partitions, suite).events()

    return editing


def _warehouse_spec(
    partitions: SurveyPartitions, table: WarehouseTable, shared: dict[str, Any]
) -> dg.AssetSpec:
    survey = partitions.survey
    assert survey.warehouse
    # A database's IO manager replaces the rows that these columns put in the partition.
    columns: str | dict[str, str] = PERIOD_START
    if partitions.dimensions:
        columns = dict(zip(partitions.dimensions, [PERIOD_START, PART], strict=True))
    metadata = {"partition_expr": columns}
    if survey.warehouse.dataset:
        metadata["schema"] = survey.warehouse.dataset
    spec = dg.AssetSpec(
        warehouse_key(survey, table),
        description=_TABLE_DESCRIPTIONS[table],
        deps=[asset_key(survey, Stage.FINAL if table is WarehouseTable.FINAL else Stage.FLAGS)],
        metadata=metadata,
        **shared,
    )
    io_manager = survey.warehouse.io_manager
    return spec.with_io_manager_key(io_manager) if io_manager else spec


def _store_key(survey: Survey) -> str:
    return f"dq_hb_{survey.name}"


def _on_upstream_update(survey: Survey) -> dg.AutomationCondition[Any] | None:
    if not survey.source.asset:
        return None
    # A table of many periods would run them all at each update. The latest one's run stores the
    # others, and the sensor then runs those that have changed.
    if survey.source.period or survey.source.wide:
        return dg.AutomationCondition.eager()
    return _in_any_period()


def _in_any_period() -> dg.AutomationCondition[Any]:
    """Dagster's `eager` by itself would pass over a revision of an earlier period."""
    return dg.AutomationCondition.eager().without(dg.AutomationCondition.in_latest_time_window())
