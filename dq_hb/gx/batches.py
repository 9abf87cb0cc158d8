"""Run an edit on a GX batch, and give GX's usual account of the unexpected rows."""

from typing import Any

import pandas as pd
import sqlalchemy as sa
from great_expectations.execution_engine import SparkDFExecutionEngine, SqlAlchemyExecutionEngine
from great_expectations.expectations.expectation import _format_map_output

from dq_hb.data.panel import Panel, Prior
from dq_hb.data.table import Key, key_columns, records
from dq_hb.engine.base_result import BaseResult
from dq_hb.engine.edit import Edit
from dq_hb.engine.result import Result
from dq_hb.engine.suite import Suite
from dq_hb.engine.summary import Summary
from dq_hb.errors import DataError, suggest
from dq_hb.stats import Ints

# GX's result format, as `parse_result_format` gives it.
Form = dict[str, Any]
_MOST_STRATA = 100


def judge_batch(
    engine: Any, rows: Any, edit: Edit, prior: Prior, key: Key, form: Form
) -> tuple[BaseResult, dict[str, Any]]:
    """The edit's result, and GX's `result` in the given result format."""
    key = key_columns(key)
    if isinstance(engine, SparkDFExecutionEngine):
        return _judge_on_spark(rows, edit, prior, key, form)
    index_columns = form.get("unexpected_index_column_names") or list(key)
    if isinstance(engine, SqlAlchemyExecutionEngine):
        needed = [*key, *index_columns, *edit.number_columns, *edit.label_columns]
        rows = _fetch(engine, rows, needed)
    result = edit.apply(Panel(rows, prior, key))
    shown = form["partial_unexpected_count"]
    listed = result.flagged_rows if _is_complete(form) else result.flagged_rows[:shown]
    return result, _account(
        form,
        result.summary,
        units=_unexpected_units(result, listed, index_columns),
        index_columns=index_columns,
        top_flags=result.table(result.ranked_rows[:shown]),
        bounds=result.bounds[:_MOST_STRATA],
        whole_rows=rows.iloc[listed[:shown]],
    )


def _is_complete(form: Form) -> bool:
    return bool(form["result_format"] == "COMPLETE")


def _unexpected_units(result: Result, rows: Ints, index_columns: list[str]) -> pd.DataFrame:
    table = result.panel.table
    columns: dict[str, Any] = {name: table.series(name, rows).array for name in index_columns}
    if result.judgement.suspects:
        figures = result.columns(rows)
        columns |= {"fields": figures["fields"], "value": figures["value"]}
    elif subject := result.edit.subject:
        columns[subject] = table.series(subject, rows).array
    return pd.DataFrame(columns, index=table.index(rows, ()))


def _judge_on_spark(
    rows: Any, edit: Edit, prior: Prior, key: tuple[str, ...], form: Form
) -> tuple[BaseResult, dict[str, Any]]:
    from dq_hb.spark.running import judge  # PySpark is an extra

    [result] = judge(Suite([edit]), rows, prior, key).values()
    shown = form["partial_unexpected_count"]
    listed = result.flags if _is_complete(form) else result.flags.limit(shown)
    flags = listed.toArrow().to_pandas()
    units = flags.filter([*key, "fields", "value"])
    if "fields" not in units:
        units = units.rename(columns={"value": edit.subject})
    fitted = result.bounds
    account = _account(
        form,
        result.summary,
        units=units,
        index_columns=list(key),
        top_flags=flags[:shown],
        bounds=fitted.limit(_MOST_STRATA).toArrow().to_pandas() if fitted else pd.DataFrame(),
        whole_rows=units,
    )
    result.unpersist()
    return result, account


def _fetch(engine: SqlAlchemyExecutionEngine, rows: Any, columns: list[str]) -> pd.DataFrame:
    rows = rows.subquery() if isinstance(rows, sa.Select) else rows
    with engine.get_connection() as connection:
        present = connection.execute(sa.select(sa.text("*")).select_from(rows).limit(0)).keys()
        # SQLite would read the name of an absent column as a string.
        for name in columns:
            if name not in present:
                raise DataError(f"the batch has no column {name!r}. {suggest(name, present)}")
        query: Any = sa.select(*map(sa.column, dict.fromkeys(columns))).select_from(rows)
        return pd.read_sql(query, connection, dtype_backend="pyarrow")


def _account(
    form: Form,
    summary: Summary,
    *,
    units: pd.DataFrame,
    index_columns: list[str],
    top_flags: pd.DataFrame,
    bounds: pd.DataFrame,
    whole_rows: pd.DataFrame,
) -> dict[str, Any]:
    """`units` has the unexpected rows' `index_columns`, and their value last."""
    if form["result_format"] == "BOOLEAN_ONLY":
        return {}
    unexpected: list[Any] = records(units)
    account: dict[str, Any] = _format_map_output(
        result_format=form,
        success=True,
        element_count=summary.units,
        nonnull_count=summary.units - summary.excluded,
        unexpected_count=summary.flagged,
        unexpected_list=[unit[units.columns[-1]] for unit in unexpected],
        unexpected_index_list=unexpected if index_columns else units.index.tolist(),
        unexpected_index_column_names=index_columns or None,
        unexpected_rows=whole_rows,
    )["result"]
    details = {"flags": records(top_flags), "bounds": records(bounds), "reasons": summary.reasons}
    return account | {"details": details | {"notes": list(summary.notes)}}
