"""A batch's place in time, and the other periods of its asset."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, Self

import pandas as pd
from great_expectations.core.batch import BatchData
from great_expectations.datasource.fluent.data_asset.path.directory_asset import DirectoryDataAsset
from great_expectations.datasource.fluent.data_asset.path.file_asset import FileDataAsset
from great_expectations.datasource.fluent.interfaces import Batch

from dq_hb.errors import BaselineError, listing

# pandas' name for each kind of period, by the batch parameters that name one.
_FREQUENCIES = {("year",): "Y", ("year", "month"): "M", ("year", "month", "day"): "D"}


@dataclass(frozen=True)
class AssetPeriods:
    """The periods for which an asset has batches, as seen from one of them.

    Attributes:
        batch: The batch from which lags are counted.
        parts: The batch parameters that name a period.
        current: The batch's period.
    """

    batch: Batch
    parts: tuple[str, ...]
    current: pd.Period

    @classmethod
    def around(cls, batch: Batch) -> Self:
        """Refuses a batch that is not a year, a month or a day."""
        request = batch.batch_request
        names = request.partitioner and batch.data_asset.get_batch_parameters_keys(
            request.partitioner
        )
        parts = tuple(name for name in names or () if name != "path")
        current = _period(request.options, parts) if parts in _FREQUENCIES else None
        if current is None:
            raise BaselineError(
                f"the prior table is missing, and this batch of {batch.data_asset.name!r} has no "
                "year, month or day from which to find earlier ones. Use a yearly, monthly or "
                "daily batch definition, or validate inside `with dq_hb.using(table):`, and give "
                "{} for the table in a survey's first period."
            )
        return cls(batch, parts, current)

    def at(self, lag: int) -> pd.Period:
        return self.current - lag

    def has(self, lag: int) -> bool:
        return self.at(lag) in self._paths

    def gaps(self, lags: Sequence[int]) -> list[int]:
        """Those of some lags that have no batch, although the asset had begun by then."""
        return [lag for lag in lags if not self.has(lag) and self.at(lag) > self._first]

    def data(self, lag: int) -> BatchData:
        """The batch so many periods earlier, which must exist."""
        period, asset = self.at(lag), self.batch.data_asset
        options = {part: getattr(period, part) for part in self.parts}
        if isinstance(asset, FileDataAsset):
            paths = sorted(self._paths[period])
            if len(paths) > 1:
                raise BaselineError(
                    f"the asset {asset.name!r} has several files for {period}: {listing(paths)}. "
                    "Make the batch definition's regex match one for each period."
                )
            options = {"path": paths[0]}
        if isinstance(asset, FileDataAsset | DirectoryDataAsset):
            request = asset.build_batch_request(options, partitioner=self._partitioner)
            return asset.get_batch(request).data
        # `get_batch` would scan the whole table for its periods again.
        spec = copy.copy(self.batch.batch_spec)
        spec["batch_identifiers"] = {self._partitioner.column_name: options}
        data: BatchData = self.batch.data.execution_engine.get_batch_data_and_markers(spec)[0]
        return data

    def notes(self, lags: Sequence[int]) -> list[str]:
        """Sentences on the batches that an edit with these lags had, and on those it lacked."""
        found = [self.at(lag) for lag in lags if self.has(lag)]
        notes = [f"Earlier batches of the asset: {listing(found)}."] if found else []
        if gaps := [self.at(lag) for lag in self.gaps(lags)]:
            notes.append(f"The asset has no batch for {listing(gaps)}.")
        elif lags and self.current == self._first:
            notes.append(f"{self.current} is the asset's first period.")
        elif lags and not found:
            notes.append(f"The asset starts with {self._first}, after {self.at(lags[0])}.")
        return notes

    @property
    def _partitioner(self) -> Any:
        return self.batch.batch_request.partitioner

    @cached_property
    def _first(self) -> pd.Period:
        return min([self.current, *self._paths])

    @cached_property
    def _paths(self) -> dict[pd.Period, set[str]]:
        """Each period that has a batch, with its files if it is a file."""
        paths: dict[pd.Period, set[str]] = {}
        for identifiers in self._identifiers():
            if (period := _period(identifiers, self.parts)) is not None:
                paths.setdefault(period, set()).add(identifiers.get("path", ""))
        return paths

    def _identifiers(self) -> list[dict[str, Any]]:
        asset: Any = self.batch.data_asset
        if isinstance(asset, DirectoryDataAsset):  # GX cannot list the periods in Spark's folders
            whole: Any = asset.get_batch(asset.build_batch_request()).data
            days = whole.dataframe[self._partitioner.column_name].cast("date")
            rows = whole.dataframe.select(days).dropna().distinct().collect()
            return [{part: getattr(day, part) for part in self.parts} for (day,) in rows]
        if isinstance(asset, FileDataAsset):  # GX lists a folder once, and misses later files
            asset._data_connector._data_references_cache.clear()
        request = asset.build_batch_request(partitioner=self._partitioner)
        return list(asset.get_batch_identifiers_list(request))


def _period(identifiers: Mapping[str, Any], parts: tuple[str, ...]) -> pd.Period | None:
    """None for the rows that have no date, and for a file whose name is no date."""
    try:
        numbers = {part: int(identifiers[part]) for part in parts}
        day = date(**{"month": 1, "day": 1} | numbers)
    except (KeyError, TypeError, ValueError):
        return None
    return pd.Period(year=day.year, month=day.month, day=day.day, freq=_FREQUENCIES[parts])
