"""Which partitions of an asset hold the periods before the one that is being checked."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import dagster as dg

from dq_hb.survey.calendar import Calendar

Partitions = dg.PartitionsDefinition[Any]


def has_time(partitions: Partitions | None) -> bool:
    """Whether there is one way to count back from a partition to earlier ones."""
    if isinstance(partitions, dg.MultiPartitionsDefinition):
        return _time_dimension(partitions) is not None
    if isinstance(partitions, dg.StaticPartitionsDefinition):
        return _are_periods_in_order(partitions.get_partition_keys())
    return isinstance(partitions, dg.TimeWindowPartitionsDefinition)


def _are_periods_in_order(keys: Sequence[str]) -> bool:
    for calendar in (Calendar("annual"), Calendar("weekly")):  # between them, every spelling
        for day_first in (True, False):
            days = [day for key in keys if (day := calendar.day(key, day_first))]
            if len(days) == len(keys) and all(one < later for one, later in pairwise(days)):
                return True
    return False


def _time_dimension(partitions: dg.MultiPartitionsDefinition) -> str | None:
    dimensions = {part.name: part.partitions_def for part in partitions.partitions_defs}
    windows = [
        name
        for name, dimension in dimensions.items()
        if isinstance(dimension, dg.TimeWindowPartitionsDefinition)
    ]
    # Beside a time window, keys that look like years are something else, such as cohorts.
    names = windows or [name for name, dimension in dimensions.items() if has_time(dimension)]
    return names[0] if len(names) == 1 else None


def earlier_keys(partitions: Partitions, key: str, lags: Sequence[int]) -> dict[int, str]:
    """The partition at each lag that does not reach back past the first. Only its time differs."""
    if isinstance(partitions, dg.MultiPartitionsDefinition):
        parts = partitions.get_partition_key_from_str(key).keys_by_dimension
        time = str(_time_dimension(partitions))
        periods = earlier_keys(partitions.get_partitions_def_for_dimension(time), parts[time], lags)
        return {
            lag: dg.MultiPartitionKey({**parts, time: period}) for lag, period in periods.items()
        }
    keys = list(partitions.get_partition_keys())
    position = keys.index(key)
    return {lag: keys[position - lag] for lag in lags if lag <= position}


def corresponds(ours: Partitions | None, theirs: Partitions) -> bool:
    """Whether each of our partitions picks out one of theirs."""
    if isinstance(theirs, dg.MultiPartitionsDefinition):
        return (
            isinstance(ours, dg.MultiPartitionsDefinition)
            and ours.partition_dimension_names == theirs.partition_dimension_names
        )
    if isinstance(ours, dg.MultiPartitionsDefinition):
        return _shared_dimension(ours, theirs) is not None
    return ours is not None and has_time(ours) == has_time(theirs)


def corresponding_key(ours: Partitions | None, theirs: Partitions, key: str) -> str:
    """Our key as theirs. They may have only one of our two dimensions."""
    if isinstance(ours, dg.MultiPartitionsDefinition) and (name := _shared_dimension(ours, theirs)):
        return ours.get_partition_key_from_str(key).keys_by_dimension[name]
    return key


def _shared_dimension(ours: dg.MultiPartitionsDefinition, theirs: Partitions) -> str | None:
    if isinstance(theirs, dg.MultiPartitionsDefinition):
        return None
    if has_time(theirs):
        return _time_dimension(ours)
    return next((part.name for part in ours.partitions_defs if part.partitions_def == theirs), None)
