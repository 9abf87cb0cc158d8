"""The job with which a reviewer records decisions from Dagster's launchpad."""

import dagster as dg
from pydantic import Field

from dq_hb.errors import DqHbError, ReviewError, counted
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.definition import Survey
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.decisions import accept, decide
from dq_hb.survey.review.review import Review


class DecisionConfig(dg.Config):
    unit: str = Field(description="The unit's key, in quotes, with its parts joined by /")
    action: str = Field(description="confirm, correct, withdraw, closed or late")
    note: str = Field(description="Why")
    column: str | None = Field(default=None, description="Needed if several are flagged")
    new: str | None = Field(default=None, description="The corrected value, in quotes")
    was: str | None = Field(default=None, description="The value that was reviewed, in quotes")
    replaces: int | None = Field(default=None, description="The number of a colleague's decision")


class ReviewConfig(dg.Config):
    reviewer: str = Field(description="Your name, for the audit trail")
    period: str
    decisions: list[DecisionConfig]


class AcceptConfig(dg.Config):
    reviewer: str = Field(description="Your name, for the audit trail")
    period: str
    note: str = Field(description="Why the delivery is right, although it was stopped")


def _review(survey: Survey, config: ReviewConfig | AcceptConfig) -> Review:
    if not config.reviewer.strip():
        raise ReviewError("give your name as the reviewer, for the audit trail")
    return Review(
        Archive(survey, who=config.reviewer.strip()), survey.calendar.parse(config.period)
    )


def build_accept_job(survey: Survey) -> dg.JobDefinition:
    @dg.op(name=f"{survey.name}_accept_delivery")
    def record(context: dg.OpExecutionContext, config: AcceptConfig) -> None:
        try:
            review = _review(survey, config)
            accept(review, config.note, "dagster")
        except DqHbError as error:
            raise dg.Failure(str(error)) from None
        context.log.info(f"Accepted the delivery of {review.period}. {' '.join(review.stops)}")

    @dg.job(
        name=f"{survey.name}_accept",
        description="Lets a stopped delivery through, as it now stands.",
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        record()

    return job


def build_review_job(survey: Survey) -> dg.JobDefinition:
    @dg.op(name=f"{survey.name}_record_decisions")
    def record(context: dg.OpExecutionContext, config: ReviewConfig) -> None:
        try:
            decisions = [
                Decision(**own.model_dump(), who=config.reviewer) for own in config.decisions
            ]
            review = _review(survey, config)
            recorded = decide(review, decisions, route="dagster")
        except DqHbError as error:
            raise dg.Failure(str(error)) from None
        context.log.info(f"Recorded {counted(len(recorded), 'decision')}.")

    @dg.job(
        name=f"{survey.name}_decide",
        description="Confirms or corrects flagged values.",
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        record()

    return job
