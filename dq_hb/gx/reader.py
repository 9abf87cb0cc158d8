"""The tables of one validation: the batch, and the earlier batches that its edits read."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import pandas as pd
from great_expectations.core.batch import BatchData
from great_expectations.core.batch_spec import RuntimeDataBatchSpec
from great_expectations.datasource.fluent.interfaces import Batch
from great_expectations.execution_engine.sparkdf_batch_data import SparkDFBatchData
from great_expectations.execution_engine.sqlalchemy_batch_data import SqlAlchemyBatchData

from dq_hb.data import provenance
from dq_hb.errors import DataError, suggest
from dq_hb.gx import sql
from dq_hb.gx.request import Request


class Reader:
    """Reads batches as pandas tables, or as Spark's if both they and the validation are there."""

    def __init__(self, batch: Batch, requests: Sequence[Request]) -> None:
        self._batch = batch
        self._requests = requests
        self._names: dict[int, list[str]] = {}

    @property
    def on_spark(self) -> bool:
        return isinstance(self._batch.data, SparkDFBatchData)

    def require_columns(self, request: Request) -> None:
        """Only some of a SQL batch's columns are fetched, so an edit could not suggest another."""
        if not isinstance(self._batch.data, SqlAlchemyBatchData):
            return
        present = self._sql_names(self._batch, self._batch.data)
        for name in request.columns:
            if name not in present:
                raise DataError(f"the batch has no column {name!r}. {suggest(name, present)}")

    def current(self, request: Request) -> Any:
        """The rows of the batch that meet a request's row condition."""
        if request.scope not in self._rows:
            self._rows.update(self._read_current([request]))
        return self._rows[request.scope]

    def given(self, batch: Batch, columns: Iterable[str]) -> Any:
        """A user's batch as it is now. GX too reads a batch again for every validation."""
        data = batch.data
        if not isinstance(batch.batch_spec, RuntimeDataBatchSpec):
            data, _ = data.execution_engine.get_batch_data_and_markers(batch.batch_spec)
        return self.earlier(batch, data, columns)

    def earlier(self, sibling: Batch, data: Any, columns: Iterable[str]) -> Any:
        """A table with those of some columns that it has. `sibling` is any batch of its asset."""
        if isinstance(data, SqlAlchemyBatchData):
            return sql.fetch(data, _with_markers(columns, self._sql_names(sibling, data)))
        if isinstance(data, SparkDFBatchData) and not self.on_spark:
            return _collect(data.dataframe, columns)
        return data.dataframe

    @cached_property
    def _rows(self) -> dict[str, Any]:
        # A faulty row condition must fail only its edits, so each is then read by itself.
        with suppress(Exception):
            return self._read_current(self._requests)
        return {}

    def _read_current(self, requests: Sequence[Request]) -> dict[str, Any]:
        data: BatchData = self._batch.data
        conditions = {request.scope: request.condition for request in requests}
        rows = {
            scope: data.execution_engine.get_domain_records({"batch_id": self._batch.id} | kwargs)
            for scope, kwargs in conditions.items()
        }
        if not isinstance(data, SqlAlchemyBatchData):
            return rows
        needed = [name for request in self._requests for name in request.columns]
        needed += [name for request in self._requests for name in request.judging_columns]
        columns = _with_markers(needed, self._sql_names(self._batch, data))
        clauses = [rows[scope].whereclause if conditions[scope] else None for scope in rows]
        return dict(zip(rows, sql.fetch_each(data, columns, clauses), strict=True))

    def _sql_names(self, batch: Batch, data: SqlAlchemyBatchData) -> list[str]:
        asset = id(batch.data_asset)
        if asset not in self._names:
            self._names[asset] = sql.column_names(data)
        return self._names[asset]


def _with_markers(columns: Iterable[str], present: Sequence[str]) -> list[str]:
    """Those of some columns, and of the marks on their values, that are present."""
    wanted = set(columns)
    wanted.update([*provenance.markers(wanted), provenance.exclusion_marker()])
    return [name for name in dict.fromkeys(present) if name in wanted]


def _collect(frame: Any, columns: Iterable[str]) -> pd.DataFrame:
    from dq_hb.spark.periods import column  # PySpark is an extra

    chosen = frame.select(*map(column, _with_markers(columns, frame.columns)))
    table: pd.DataFrame = chosen.toArrow().to_pandas()
    return table
