"""Run an edit on a GX batch, and give GX's usual account of the unexpected rows."""

from typing import Any

import pandas as pd
from great_expectations.expectations.expectation import _format_map_output

from dq_hb.data.panel import Prior
from dq_hb.data.table import records
from dq_hb.engine.base_result import BaseResult
from dq_hb.engine.edit import Edit
from dq_hb.engine.result import Result
from dq_hb.engine.suite import Suite
from dq_hb.engine.summary import Summary
from dq_hb.gx.request import Request
from dq_hb.gx.validation import Validation
from dq_hb.stats import Ints

# GX's result format, as `parse_result_format` gives it.
Form = dict[str, Any]
_MOST_STRATA = 100


def judge_batch(
    validation: Validation, request: Request, form: Form
) -> tuple[BaseResult, dict[str, Any]]:
    """The edit's result, and GX's `result` in the given result format."""
    if validation.reader.on_spark:
        rows, prior = validation.reader.current(request), validation.prior(request)
        return _judge_on_spark(rows, request.edit, prior, request.key, form)
    index_columns = list(request.index_columns or request.key)
    result = request.edit.apply(validation.panel(request))
    shown = form["partial_unexpected_count"]
    listed = result.flagged_rows if _is_complete(form) else result.flagged_rows[:shown]
    return result, _account(
        form,
        result.summary,
        key=request.key,
        units=_unexpected_units(result, listed, index_columns),
        index_columns=index_columns,
        top_flags=result.table(result.ranked_rows[:shown]),
        bounds=result.bounds[:_MOST_STRATA],
        whole_rows=result.panel.table.pandas().iloc[listed[:shown]],
    )


def _is_complete(form: Form) -> bool:
    return bool(form["result_format"] == "COMPLETE")


def _unexpected_units(result: Result, rows: Ints, index_columns: list[str]) -> pd.DataFrame:
    table = result.panel.table
    columns: dict[str, Any] = {name: table.cells(name, rows) for name in index_columns}
    if result.judgement.suspects:
        figures = result.columns(rows)
        columns |= {"fields": figures["fields"], "value": figures["value"]}
    elif subject := result.edit.subject:
        columns[subject] = table.cells(subject, rows)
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
        key=key,
        units=units,
        index_columns=list(key),
        top_flags=flags[:shown],
        bounds=fitted.limit(_MOST_STRATA).toArrow().to_pandas() if fitted else pd.DataFrame(),
        whole_rows=units,
    )
    result.unpersist()
    return result, account


def _account(
    form: Form,
    summary: Summary,
    *,
    key: tuple[str, ...],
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
    return account | {"details": details | {"notes": list(summary.notes), "key": list(key)}}
