"""The jobs with which a reviewer decides from Dagster's launchpad."""

from collections.abc import Callable, Mapping
from typing import Any

import dagster as dg

from dq_hb.dagster.runs import lasting_failure
from dq_hb.errors import DqHbError, ReviewError, StoreError, counted
from dq_hb.report.state import restate
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.definition import Survey
from dq_hb.survey.review.cautions import CAUTION
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.recording import accept_delivery, record_decisions
from dq_hb.survey.store.entries import Action

_ROUTE = "dagster"
# An enum is refused in the launchpad, before there is a run to fail.
_ACTION = dg.Enum(
    "DqHbAction",
    [
        dg.EnumValue(spelling)
        for action in Action
        for spelling in (action.value, action.value.capitalize())
    ],
)


def _text_or_number(description: str, *, is_required: bool = True) -> dg.Field:
    return dg.Field(dg.Any, description=description, is_required=is_required)


_DECISION = {
    "unit": _text_or_number("The unit's key, with its parts joined by /. Quote leading zeros."),
    "action": dg.Field(_ACTION),
    "note": dg.Field(str, description="Why"),
    "column": dg.Field(dg.Noneable(str), description="Needed if several are flagged"),
    "new": _text_or_number("The corrected value, or missing", is_required=False),
    "was": _text_or_number("The value that was reviewed", is_required=False),
    "replaces": dg.Field(dg.Noneable(int), description="The number of a colleague's decision"),
}


def build_review_job(survey: Survey) -> dg.JobDefinition:
    def record(archive: Archive, config: Mapping[str, Any]) -> list[str]:
        decisions = [
            Decision(**fields | {"action": fields["action"].lower()}, who=archive.who)
            for fields in config["decisions"]
        ]
        recorded = record_decisions(archive, str(config["period"]), decisions, _ROUTE)
        restate(archive, recorded.period)
        return [f"Recorded {counted(recorded.new, 'decision')}.", *recorded.receipt]

    example = {"unit": 1247, "action": "correct", "new": 11498.676, "note": ""}
    return _job(
        survey,
        record,
        names=("decide", "record_decisions"),
        description="Confirms or corrects flagged values.",
        fields={"decisions": [_DECISION]},
        example={"decisions": [example]},
    )


def build_accept_job(survey: Survey) -> dg.JobDefinition:
    def record(archive: Archive, config: Mapping[str, Any]) -> list[str]:
        acceptance = accept_delivery(archive, str(config["period"]), config["note"], _ROUTE)
        restate(archive, acceptance.period)
        return [f"Accepted the delivery of {acceptance.period}.", *acceptance.stops]

    return _job(
        survey,
        record,
        names=("accept", "accept_delivery"),
        description="Lets a stopped delivery through, as it now stands.",
        fields={"note": dg.Field(str, description="Why it is right, although it was stopped")},
        example={"note": ""},
    )


def _job(
    survey: Survey,
    record: Callable[[Archive, Mapping[str, Any]], list[str]],
    *,
    names: tuple[str, str],
    description: str,
    fields: dict[str, Any],
    example: dict[str, Any],
) -> dg.JobDefinition:
    """A job of one op, with the job's and the op's `names`. It asks for a reviewer and a period."""
    job_name, op_name = (f"{survey.name}_{name}" for name in names)
    schema = {
        "reviewer": dg.Field(str, description="Your name, for the audit trail"),
        "period": _text_or_number("The period, such as 2021-10"),
    }
    # The blank name and note keep the example from being recorded as it stands.
    example = {"reviewer": "", "period": survey.first} | example
    if survey.parts:
        schema["part"] = _text_or_number(f"The {survey.part_column}")
        example["part"] = survey.part_names[0]

    @dg.op(name=op_name, config_schema=schema | fields)
    def op(context: dg.OpExecutionContext) -> None:
        config = context.op_config
        try:
            if not config["reviewer"].strip():
                raise ReviewError("give your name as the reviewer, for the audit trail")
            part = survey.only(str(config["part"])) if survey.parts else survey
            for sentence in record(Archive(part, who=config["reviewer"].strip()), config):
                log = context.log.warning if sentence.startswith(CAUTION) else context.log.info
                log(sentence)
        except StoreError:
            raise
        except DqHbError as error:
            raise lasting_failure(context, str(error)) from None

    @dg.job(
        name=job_name,
        description=description,
        config={"ops": {op_name: {"config": example}}},
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        op()

    return job
