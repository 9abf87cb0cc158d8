"""What the edits of one validation share: their tables, and the matching of their units."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from great_expectations.datasource.fluent.interfaces import Batch

from dq_hb.data.panel import Panel
from dq_hb.engine.binding import bound_prior
from dq_hb.engine.suite import Suite
from dq_hb.engine.unreviewed import lags_to_load, mark_earlier_flags
from dq_hb.gx.periods import AssetPeriods
from dq_hb.gx.reader import Reader
from dq_hb.gx.request import Request


@dataclass
class Validation:
    """One run of some expectations on a batch. Nothing that it reads outlives it.

    Attributes:
        batch: The batch that is validated.
        requests: What each of the run's edits asks for.
    """

    batch: Batch
    requests: Sequence[Request]
    _given: dict[int, Any] = field(default_factory=dict)
    _found: dict[int, Any] = field(default_factory=dict)
    _marked: dict[tuple[object, ...], Mapping[int, Any]] = field(default_factory=dict)
    _panels: dict[tuple[object, ...], Panel] = field(default_factory=dict)

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.batch, self.requests)

    @cached_property
    def periods(self) -> AssetPeriods:
        return AssetPeriods.around(self.batch)

    def panel(self, request: Request) -> Panel:
        """The request's rows, with their earlier periods."""
        self.reader.require_columns(request)
        prior = self.prior(request)
        source = None if request.reads_asset else request.prior
        identity = (source, request.key, request.scope)
        if identity not in self._panels:
            titles = (
                {lag: str(self.periods.at(lag)) for lag in prior} if request.reads_asset else {}
            )
            self._panels[identity] = Panel(
                self.reader.current(request),
                prior,
                request.key,
                prior_names={lag: f"the batch for {title}" for lag, title in titles.items()},
                titles=titles,
            )
        return self._panels[identity]

    def prior(self, request: Request) -> Any:
        """The request's earlier periods, with tables in place of batches."""
        if request.reads_asset:
            identity = (request.key, request.scope)
            if identity not in self._marked:
                self._marked[identity] = self._earlier_batches(request)
            return self._marked[identity]
        prior = bound_prior(request.edit, request.prior)
        return _OnDemand(prior, self._table) if isinstance(prior, Mapping) else self._table(prior)

    def _table(self, given: Any) -> Any:
        if not isinstance(given, Batch):
            return given
        if id(given) not in self._given:
            columns = [name for request in self.requests for name in request.earlier_columns]
            # The batch is kept, so that no other can come to have its id.
            self._given[id(given)] = given, self.reader.given(given, columns)
        return self._given[id(given)][1]

    def _earlier_batches(self, request: Request) -> Mapping[int, Any]:
        """Nobody has reviewed them, so their passing errors are marked as undecided."""
        suite = Suite(
            each.check
            for each in self.requests
            if each.reads_asset and (each.key, each.scope) == (request.key, request.scope)
        )
        if self.reader.on_spark:  # marking would bring every unit to the driver
            return self._batches_at(suite.lags)
        tables = self._batches_at(lags_to_load(suite))
        return mark_earlier_flags(suite, tables, request.key, current=self.reader.current(request))

    def _batches_at(self, lags: Sequence[int]) -> dict[int, Any]:
        """An edit with no lags that names the earlier batches is helped by the last one."""
        return {lag: self._batch_at(lag) for lag in lags or [1] if self.periods.has(lag)}

    def _batch_at(self, lag: int) -> Any:
        if lag not in self._found:
            readers = [request for request in self.requests if request.reads_asset]
            columns = [name for each in readers for name in each.earlier_columns]
            self._found[lag] = self.reader.earlier(self.batch, self.periods.data(lag), columns)
        return self._found[lag]


class _OnDemand(Mapping[int, Any]):
    """Earlier periods that are read only if an edit asks for them."""

    def __init__(self, given: Mapping[int, Any], read: Callable[[Any], Any]) -> None:
        self._given = given
        self._read = read

    def __getitem__(self, lag: int) -> Any:
        return self._read(self._given[lag])

    def __iter__(self) -> Iterator[int]:
        return iter(self._given)

    def __len__(self) -> int:
        return len(self._given)
