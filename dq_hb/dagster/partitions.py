"""A survey's periods, and its parts, as Dagster partitions."""

import datetime
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

import dagster as dg

from dq_hb.dagster.baselines import Partitions
from dq_hb.errors import DefinitionError
from dq_hb.survey.definition import Survey

_DATE_FORMAT = "%Y-%m-%d"
# Dagster's keys are dates in a strftime format, so a quarter goes by its first month.
_SHORT_FORMATS = {"monthly": "%Y-%m", "quarterly": "%Y-%m", "annual": "%Y"}
_CRON_SCHEDULES = {"quarterly": "0 0 1 1,4,7,10 *", "annual": "0 0 1 1 *"}
_TIME_DIMENSION = "period"


class SurveyPeriod(NamedTuple):
    """What one partition stands for. If the survey has parts, `survey` is one of them."""

    survey: Survey
    period: str


@dataclass(frozen=True)
class SurveyPartitions:
    """Translates between a survey's periods and the keys of a partitions definition.

    Attributes:
        windows: The definition's dimension of time, or all of it.
        dimensions: If the survey has parts, the names of the dimensions of time and of parts.
    """

    survey: Survey
    definition: Partitions
    windows: dg.TimeWindowPartitionsDefinition
    dimensions: tuple[str, str] | None = None

    @classmethod
    def of(cls, survey: Survey, given: Partitions | None = None) -> Self:
        """The survey's own partitions, or else the team's, if those fit the survey."""
        definition = given or _default_partitions(survey)
        if not survey.parts:
            return cls(survey, definition, _require_periods(survey, definition))
        time, part = _require_parts(survey, definition)
        windows = _require_periods(survey, time.partitions_def)
        return cls(survey, definition, windows, (time.name, part.name))

    def key(self, survey: Survey, period: str) -> str:
        """The key of a period of the survey, or of one of its parts. It may not exist yet."""
        midnight = datetime.datetime.combine(survey.calendar.first_day(period), datetime.time())
        key = midnight.replace(tzinfo=ZoneInfo(self.windows.timezone)).strftime(self.windows.fmt)
        if not self.dimensions:
            return key
        return dg.MultiPartitionKey(
            dict(zip(self.dimensions, [key, str(survey.part)], strict=True))
        )

    def period_of(self, key: str) -> SurveyPeriod:
        survey = self.survey
        if self.dimensions:
            assert isinstance(self.definition, dg.MultiPartitionsDefinition)
            keys = self.definition.get_partition_key_from_str(key).keys_by_dimension
            time, part = self.dimensions
            key, survey = keys[time], survey.only(keys[part])
        start = self.windows.start_time_for_partition_key(key)
        return SurveyPeriod(survey, survey.calendar.containing(start.date()))


def _default_partitions(survey: Survey) -> Partitions:
    windows = _default_windows(survey)
    if not survey.part_column:
        return windows
    parts = dg.StaticPartitionsDefinition(survey.part_names)
    return dg.MultiPartitionsDefinition({_TIME_DIMENSION: windows, survey.part_column: parts})


def _default_windows(survey: Survey) -> dg.TimeWindowPartitionsDefinition:
    # Beside a team's own assets, the keys are Dagster's defaults, so that all can share a job.
    is_beside_assets = bool(survey.source.asset)
    short_format = _SHORT_FORMATS.get(survey.frequency, _DATE_FORMAT)
    key_format = _DATE_FORMAT if is_beside_assets else short_format
    start = survey.calendar.first_day(survey.first).strftime(key_format)
    settings: dict[str, Any] = {
        "fmt": key_format,
        "timezone": survey.timezone,
        "end_offset": 0 if is_beside_assets else 1,  # files may come before their period is over
    }
    match survey.frequency:
        case "daily":
            return dg.DailyPartitionsDefinition(start, **settings)
        case "weekly":
            days_after_sunday = (survey.calendar.weekday + 1) % 7
            return dg.WeeklyPartitionsDefinition(start, day_offset=days_after_sunday, **settings)
        case "monthly":
            return dg.MonthlyPartitionsDefinition(start, **settings)
    schedule = _CRON_SCHEDULES[survey.frequency]
    return dg.TimeWindowPartitionsDefinition(start=start, cron_schedule=schedule, **settings)


def _require_periods(survey: Survey, windows: Partitions) -> dg.TimeWindowPartitionsDefinition:
    if isinstance(windows, dg.TimeWindowPartitionsDefinition):
        calendar = survey.calendar
        window = windows.get_next_partition_window(windows.start, respect_bounds=False)
        if window:
            period = calendar.containing(window.start.date())
            bounds = calendar.first_day(period), calendar.first_day(calendar.shift(period, 1))
            if (window.start.date(), window.end.date()) == bounds:
                return windows
    raise DefinitionError(
        f"partitions_def must have a time window for each period of the {survey.frequency} survey "
        f"{survey.name}, such as {survey.first}. For a second dimension, give the survey `parts`."
    )


def _require_parts(survey: Survey, definition: Partitions) -> tuple[Any, Any]:
    """The dimension of time, and that of the survey's parts."""
    if isinstance(definition, dg.MultiPartitionsDefinition):
        time, part = definition.primary_dimension, definition.secondary_dimension
        is_static = isinstance(part.partitions_def, dg.StaticPartitionsDefinition)
        if is_static and set(part.partitions_def.get_partition_keys()) == set(survey.part_names):
            return time, part
    raise DefinitionError(
        f"partitions_def must have a dimension of time, and one with the keys "
        f"{', '.join(survey.part_names)}, which are the parts of {survey.name}"
    )
