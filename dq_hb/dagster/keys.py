"""What a survey's assets are called."""

from enum import StrEnum

import dagster as dg

from dq_hb.report.warehouse import WarehouseTable
from dq_hb.survey.definition import Survey


class Stage(StrEnum):
    """A survey's own assets, in the order in which they are made."""

    RESPONSES = "responses"
    FLAGS = "flags"
    IMPUTED = "imputed"
    FINAL = "final"


def asset_key(survey: Survey, stage: Stage) -> dg.AssetKey:
    return dg.AssetKey([survey.name, stage.value])


def warehouse_key(survey: Survey, table: WarehouseTable) -> dg.AssetKey:
    """The schema and the table, which is how IO managers and dbt's sources name one."""
    dataset = survey.warehouse.dataset if survey.warehouse else None
    name = table.name_in(survey)
    return dg.AssetKey([dataset, name] if dataset else [name])


def upstream_key(survey: Survey) -> dg.AssetKey | None:
    """The asset that holds the survey's responses, if its source names one."""
    path = [part for written in survey.source.asset for part in written.split("/")]
    return dg.AssetKey(path) if path else None
