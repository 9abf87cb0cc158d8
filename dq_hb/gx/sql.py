"""Fetch some columns of a SQL batch."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import sqlalchemy as sa
from great_expectations.execution_engine.sqlalchemy_batch_data import SqlAlchemyBatchData


def column_names(data: SqlAlchemyBatchData) -> list[str]:
    """The batch's columns, from a statement that returns no rows."""
    query: Any = sa.select(sa.text("*")).select_from(_source(data)).limit(0)
    with data.execution_engine.get_connection() as connection:
        return list(connection.execute(query).keys())


def fetch(data: SqlAlchemyBatchData, columns: Sequence[str]) -> pd.DataFrame:
    """Some columns, which must exist: SQLite would read the name of an absent one as a string."""
    return _run(data, sa.select(*map(sa.column, columns)))


def fetch_each(
    data: SqlAlchemyBatchData, columns: Sequence[str], conditions: Sequence[Any]
) -> list[pd.DataFrame]:
    """The rows that meet each condition, from one query. A condition of None takes them all."""
    clauses = {f"dq_hb_condition_{n}": clause for n, clause in enumerate(conditions)}
    marks = {
        name: sa.case((clause, 1), else_=0).label(name)
        for name, clause in clauses.items()
        if clause is not None
    }
    query: Any = sa.select(*map(sa.column, columns), *marks.values())
    if len(marks) == len(conditions):
        query = query.where(sa.or_(*conditions))
    table = _run(data, query)
    rows = table[list(columns)]
    return [
        rows[table[name].to_numpy(bool)].reset_index(drop=True) if name in marks else rows
        for name in clauses
    ]


def _run(data: SqlAlchemyBatchData, query: Any) -> pd.DataFrame:
    with data.execution_engine.get_connection() as connection:
        return pd.read_sql(query.select_from(_source(data)), connection, dtype_backend="pyarrow")


def _source(data: SqlAlchemyBatchData) -> Any:
    if isinstance(data.selectable, sa.TextClause):
        # The line break ends any comment that the user's query ends with.
        return sa.text(data.selectable.text + "\n").columns().subquery()
    return data.selectable
