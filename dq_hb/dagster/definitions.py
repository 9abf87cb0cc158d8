"""A survey's definition as Dagster definitions."""

from os import PathLike

import dagster as dg

from dq_hb.dagster.assets import build_assets
from dq_hb.dagster.automation import build_schedule, build_sensor
from dq_hb.dagster.baselines import Partitions
from dq_hb.dagster.keys import Stage, asset_key, warehouse_key
from dq_hb.dagster.partitions import SurveyPartitions
from dq_hb.dagster.review import build_accept_job, build_review_job
from dq_hb.dagster.runs import AUTOMATIC, FINALISING
from dq_hb.errors import DefinitionError
from dq_hb.report.warehouse import WarehouseTable
from dq_hb.survey.definition import Survey


def build_definitions(
    survey: Survey | str | PathLike[str], *, partitions_def: Partitions | None = None
) -> dg.Definitions:
    """A survey's assets, checks, jobs, schedule and sensor, to be merged with your own.

    Your assets can load its `responses`, `flags`, `imputed` and `final` as pandas or Polars tables.

    Args:
        survey: The definition, or its file.
        partitions_def: Your own partitions, so that the survey can share a job with your assets.
            They need a time window for each period and, if the survey has `parts`, a second
            dimension with those.
    """
    if not isinstance(survey, Survey):
        survey = Survey.load(survey)
    if survey.part:
        raise DefinitionError("in Dagster, each part is a partition: give the whole survey")
    partitions = SurveyPartitions.of(survey, partitions_def)
    assets = build_assets(partitions)
    finals = [asset_key(survey, Stage.FINAL)]
    if survey.warehouse:
        finals += [warehouse_key(survey, table) for table in WarehouseTable]
    # A process per step would spend longer on imports than on the work.
    check = dg.define_asset_job(
        f"{survey.name}_check",
        assets,
        description="Loads a period and checks it.",
        tags={AUTOMATIC: "true"},
        executor_def=dg.in_process_executor,
    )
    finalise = dg.define_asset_job(
        f"{survey.name}_finalise",
        finals,
        description="Applies the decisions and stores the final period.",
        tags={FINALISING: "true"},
        executor_def=dg.in_process_executor,
    )
    return dg.Definitions(
        assets=assets,
        jobs=[check, finalise, build_review_job(survey), build_accept_job(survey)],
        schedules=[build_schedule(partitions, check)],
        sensors=[build_sensor(partitions, check)],
    )
