"""Which partitions of an asset hold the periods before the one that is being checked."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import dagster as dg

from dq_hb.errors import DefinitionError
from dq_hb.survey.calendar import Calendar

Partitions = dg.PartitionsDefinition[Any]


def has_time(partitions: Partitions | None) -> bool:
    """Whether there is one way to count back from a partition to earlier ones."""
    if isinstance(partitions, dg.MultiPartitionsDefinition):
        return _time_dimension(partitions) is not None
    if isinstance(partitions, dg.StaticPartitionsDefinition):
        days = _days(partitions.get_partition_keys())
        return bool(days) and all(earlier < later for earlier, later in pairwise(days))
    return isinstance(partitions, dg.TimeWindowPartitionsDefinition)


def _days(keys: Sequence[str]) -> list[datetime.date]:
    """A day in the period that each key names, or nothing unless they all name one."""
    for calendar in (Calendar("annual"), Calendar("weekly")):  # between them, every spelling
        for day_first in (True, False):
            days = [day for key in keys if (day := calendar.day(key, day_first))]
            if len(days) == len(keys):
                return days
    return []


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


@dataclass(frozen=True)
class Timeline:
    """The order in time of some partitions.

    Attributes:
        places: Each key of the dimension of time, with how many periods it is after the first.
        dimension: That dimension's name, if there is another.
    """

    partitions: Partitions
    places: dict[str, int]
    dimension: str | None = None

    @classmethod
    def of(cls, partitions: Partitions, instance: dg.DagsterInstance) -> Self | None:
        """None if the partitions have no time to count back in."""
        if isinstance(partitions, dg.DynamicPartitionsDefinition):
            places = _places_by_date(instance.get_dynamic_partitions(str(partitions.name)))
            return cls(partitions, places) if places else None
        if not has_time(partitions):
            return None
        periods, dimension = partitions, None
        if isinstance(partitions, dg.MultiPartitionsDefinition):
            dimension = str(_time_dimension(partitions))
            periods = partitions.get_partitions_def_for_dimension(dimension)
        places = {key: place for place, key in enumerate(periods.get_partition_keys())}
        return cls(partitions, places, dimension)

    def earlier_keys(self, key: str, lags: Sequence[int]) -> dict[int, str]:
        """The partition at each lag, where there is one. Only its time differs from `key`."""
        if not self.dimension:
            return self._earlier_periods(key, lags)
        assert isinstance(self.partitions, dg.MultiPartitionsDefinition)
        parts = self.partitions.get_partition_key_from_str(key).keys_by_dimension
        return {
            lag: dg.MultiPartitionKey({**parts, self.dimension: period})
            for lag, period in self._earlier_periods(parts[self.dimension], lags).items()
        }

    def _earlier_periods(self, period: str, lags: Sequence[int]) -> dict[int, str]:
        by_lag = {self.places[period] - place: key for key, place in self.places.items()}
        return {lag: by_lag[lag] for lag in lags if lag in by_lag}


def _places_by_date(keys: Sequence[str]) -> dict[str, int]:
    """Dynamic keys come in any order and may have gaps, so a lag goes by the calendar."""
    days = _days(keys)
    are_months = len({(day.year, day.month) for day in days}) == len(days) and all(
        day.day == 1 or (day + datetime.timedelta(1)).day == 1 for day in days
    )
    moments = [12 * day.year + day.month if are_months else day.toordinal() for day in days]
    if not moments or len(set(moments)) < len(moments):
        return {}
    step = math.gcd(*(moment - min(moments) for moment in moments)) or 1
    return {key: (moment - min(moments)) // step for key, moment in zip(keys, moments, strict=True)}


def needs_prior(asset: dg.AssetKey, partitions: Partitions | None) -> str:
    """Why an asset's own partitions cannot serve as its earlier periods."""
    name = asset.to_user_string()
    if not partitions:
        return f"{name} has no partitions, so it needs prior"
    return (
        f"the partitions of {name} have no single time dimension for a lag to count back in, so it "
        "needs prior: an asset, or a function of the partition key, that gives the same "
        "partition's earlier table"
    )


def require_earlier_periods(
    asset: dg.AssetKey, partitions: Partitions | None, prior: object
) -> None:
    """Refuse now what no run could compare. Dynamic partitions are known only in a run."""
    if prior is None:
        if not (has_time(partitions) or isinstance(partitions, dg.DynamicPartitionsDefinition)):
            raise DefinitionError(needs_prior(asset, partitions))
    elif (
        isinstance(prior, dg.AssetsDefinition)
        and prior.partitions_def
        and not _corresponds(partitions, prior.partitions_def)
    ):
        raise DefinitionError(
            f"{prior.key.to_user_string()} is not partitioned like {asset.to_user_string()}, "
            "so nothing says which of its partitions to compare with. Give prior a function "
            "instead."
        )


def _corresponds(checked: Partitions | None, prior: Partitions) -> bool:
    """Whether each checked partition picks out one of the prior asset's."""
    if isinstance(prior, dg.MultiPartitionsDefinition):
        return (
            isinstance(checked, dg.MultiPartitionsDefinition)
            and checked.partition_dimension_names == prior.partition_dimension_names
        )
    if isinstance(checked, dg.MultiPartitionsDefinition):
        return _shared_dimension(checked, prior) is not None
    return checked is not None and has_time(checked) == has_time(prior)


def corresponding_key(checked: Partitions | None, prior: Partitions, key: str) -> str:
    """A checked partition's key for the prior asset, which may have only one of its dimensions."""
    if isinstance(checked, dg.MultiPartitionsDefinition) and (
        name := _shared_dimension(checked, prior)
    ):
        return checked.get_partition_key_from_str(key).keys_by_dimension[name]
    return key


def _shared_dimension(checked: dg.MultiPartitionsDefinition, prior: Partitions) -> str | None:
    if isinstance(prior, dg.MultiPartitionsDefinition):
        return None
    if has_time(prior):
        return _time_dimension(checked)
    return next(
        (part.name for part in checked.partitions_defs if part.partitions_def == prior), None
    )
