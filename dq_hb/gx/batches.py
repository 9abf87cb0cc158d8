"""Run an edit on a GX batch, and give GX's usual account of the unexpected rows."""

from typing import Any

import pandas as pd
import sqlalchemy as sa
from great_expectations.execution_engine import SparkDFExecutionEngine, SqlAlchemyExecutionEngine
from great_expectations.expectations.expectation import _format_map_output

from dq_hb.data.panel import Key, Panel, Prior
from dq_hb.data.table import records
from dq_hb.engine.base_result import BaseResult
from dq_hb.engine.edit import Edit
from dq_hb.engine.suite import Suite
from dq_hb.engine.summary import Summary
from dq_hb.errors import DataError, suggest

Form = dict[str, Any]
_MOST_STRATA = 100


def judge_batch(
    engine: Any, rows: Any, edit: Edit, prior: Prior, key: Key, form: Form
) -> tuple[BaseResult, dict[str, Any]]:
    """The edit's result, and GX's `result` in the given result format."""
    key = [key] if isinstance(key, str) else list(key or ())
    names, shown = (
        form.get("unexpected_index_column_names") or key,
        form["partial_unexpected_count"],
    )
    complete = form["result_format"] == "COMPLETE"
    if isinstance(engine, SparkDFExecutionEngine):
        from dq_hb.spark.result import judge

        [spread] = judge(Suite([edit]), rows, prior, key).values()
        flags = (spread.flags if complete else spread.flags.limit(shown)).toArrow().to_pandas()
        units = flags.filter([*key, "fields", "value"])
        units = units if "fields" in units else units.rename(columns={"value": edit.subject})
        fitted = spread.bounds
        bounds = fitted.limit(_MOST_STRATA).toArrow().to_pandas() if fitted else pd.DataFrame()
        found = _account(form, spread.summary, units, key, flags[:shown], bounds, units)
        spread.unpersist()
        return spread, found

    if isinstance(engine, SqlAlchemyExecutionEngine):
        rows = _fetch(engine, rows, [*key, *names, *edit.number_columns, *edit.label_columns])
    result = edit.apply(Panel(rows, prior, key))
    table, listed = result.panel.table, result.flagged_rows[: None if complete else shown]
    columns: dict[str, Any] = {name: table.series(name, listed).array for name in names}
    if result.judgement.suspects:
        columns |= {name: result.columns(listed)[name] for name in ("fields", "value")}
    elif edit.subject:
        columns[edit.subject] = table.series(edit.subject, listed).array
    units = pd.DataFrame(columns, index=table.index(listed, ()))
    top, bounds = result.table(result.ranked_rows[:shown]), result.bounds[:_MOST_STRATA]
    return result, _account(
        form, result.summary, units, names, top, bounds, rows.iloc[listed[:shown]]
    )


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
    units: pd.DataFrame,
    names: list[str],
    top: pd.DataFrame,
    bounds: pd.DataFrame,
    whole_rows: pd.DataFrame,
) -> dict[str, Any]:
    """`units` has the unexpected rows' `names` columns, and their value last."""
    if form["result_format"] == "BOOLEAN_ONLY":
        return {}
    unexpected: list[Any] = records(units)
    found: dict[str, Any] = _format_map_output(
        result_format=form,
        success=True,
        element_count=summary.units,
        nonnull_count=summary.units - summary.excluded,
        unexpected_count=summary.flagged,
        unexpected_list=[unit[units.columns[-1]] for unit in unexpected],
        unexpected_index_list=unexpected if names else units.index.tolist(),
        unexpected_index_column_names=names or None,
        unexpected_rows=whole_rows,
    )["result"]
    details = {"flags": records(top), "bounds": records(bounds), "reasons": summary.reasons}
    return found | {"details": details | {"notes": list(summary.notes)}}
