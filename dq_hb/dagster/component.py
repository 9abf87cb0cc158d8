"""A survey's definition as Dagster definitions: from Python, or as a component."""

from os import PathLike
from typing import Self

import dagster as dg
from pydantic import BaseModel

from dq_hb.dagster.assets import AUTOMATIC, FINALISING, asset_key, build_assets
from dq_hb.dagster.automation import build_schedule, build_sensor
from dq_hb.dagster.partitions import build_partitions
from dq_hb.dagster.review import build_accept_job, build_review_job
from dq_hb.survey.definition import Survey


def build_definitions(survey: Survey | str | PathLike[str]) -> dg.Definitions:
    """A survey's assets, checks, jobs, schedule and sensor. `survey` may be its file."""
    if not isinstance(survey, Survey):
        survey = Survey.load(survey)
    partitions = build_partitions(survey)
    assets = build_assets(survey, partitions)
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
        [asset_key(survey, "final")],
        description="Applies the decisions and stores the final period.",
        tags={FINALISING: "true"},
        executor_def=dg.in_process_executor,
    )
    return dg.Definitions(
        assets=assets,
        jobs=[check, finalise, build_review_job(survey), build_accept_job(survey)],
        schedules=[build_schedule(survey, check, partitions)],
        sensors=[build_sensor(survey, check, partitions)],
    )


class SurveyComponent(dg.Component):
    """A survey, edited period by period against its earlier finals.

    The attributes are the fields of a survey's definition. Paths start at the folder of defs.yaml.
    """

    def __init__(self, survey: Survey) -> None:
        self.survey = survey

    @classmethod
    def get_model_cls(cls) -> type[BaseModel]:
        return Survey

    @classmethod
    def load(cls, attributes: BaseModel | None, context: dg.ComponentLoadContext) -> Self:
        assert isinstance(attributes, Survey)
        return cls(attributes.replace(folder=context.path, file=context.path / "defs.yaml"))

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(self.survey)
