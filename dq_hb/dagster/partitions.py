"""A survey's periods as Dagster partitions."""

import dagster as dg

from dq_hb.survey.definition import Survey

# Dagster's keys are dates in a strftime format, so a quarter goes by its first month.
_FORMATS = {"weekly": "%Y-%m-%d", "monthly": "%Y-%m", "quarterly": "%Y-%m", "annual": "%Y"}


def partition_key(survey: Survey, period: str) -> str:
    return survey.calendar.first_day(period).strftime(_FORMATS[survey.frequency])


def build_partitions(survey: Survey) -> dg.TimeWindowPartitionsDefinition:
    schedules = {
        "weekly": f"0 0 * * {(survey.calendar.weekday + 1) % 7}",
        "monthly": "0 0 1 * *",
        "quarterly": "0 0 1 1,4,7,10 *",
        "annual": "0 0 1 1 *",
    }
    return dg.TimeWindowPartitionsDefinition(
        start=partition_key(survey, survey.first),
        cron_schedule=schedules[survey.frequency],
        fmt=_FORMATS[survey.frequency],
        end_offset=1,  # responses may arrive before their period is over
    )
