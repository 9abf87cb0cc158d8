"""Results as pandas tables, built a block or a column at a time on every thread."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from dq_hb.data.pandas_versions import text_array
from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.reasons import CODES, STATUS_PLACES, STATUSES
from dq_hb.errors import DataError
from dq_hb.stats import Ints
from dq_hb.stats.blocks import blocks, descending, gather, in_threads

# Columns come as functions, so that threads can share the work of making them.
ColumnMakers = Mapping[str, Callable[[], Any]]
_STATUS_NAMES = pl.Series([status.value for status in STATUSES])


class JudgedRows(NamedTuple):
    """Some rows of one edit's judgement."""

    judgement: Judgement
    rows: Ints


def stacked_figures(parts: Sequence[JudgedRows]) -> Columns:
    """The figures of all the parts, end to end. A column that a part lacks is NaN there."""
    starts = np.cumsum([0] + [part.rows.size for part in parts])
    jobs = [
        (JudgedRows(part.judgement, part.rows[block]), start + block.start)
        for part, start in zip(parts, starts, strict=False)
        for block in blocks(part.rows.size)
    ]
    if len(jobs) == 1:
        return parts[0].judgement.figures(parts[0].rows)
    columns = _empty_columns(parts, starts[-1])

    def fill(job: tuple[JudgedRows, int]) -> None:
        (judgement, rows), start = job
        for name, values in judgement.figures(rows).items():
            columns[name][start : start + rows.size] = values

    in_threads(fill, jobs, starts[-1])
    return columns


def _empty_columns(parts: Sequence[JudgedRows], size: int) -> Columns:
    layouts = [part.judgement.figures(part.rows[:0]) for part in parts]
    types = {name: values.dtype for layout in layouts for name, values in layout.items()}
    columns = {}
    for name, dtype in types.items():
        if all(name in layout for layout in layouts):
            columns[name] = np.empty(size, dtype)
        else:
            columns[name] = np.full(size, np.nan, object if dtype == np.object_ else float)
    return columns


def units_table(panel: Panel, judgement: Judgement, rows: Rows, figures: Columns) -> pd.DataFrame:
    """Some units in the order of `rows`, under the user's own row labels."""
    reasons = judgement.reasons[rows]
    makers = {
        "status": partial(_statuses, reasons),
        "reason": partial(_spelt, judgement.reason_names, reasons),
    } | {name: partial(figures.get, name) for name in figures}
    table = _table(_key_makers(panel, rows, makers) | makers, reasons.size)
    table.index = panel.table.index(rows, panel.key)
    return table


def ranked_flags(
    panel: Panel, parts: Sequence[JudgedRows], edit_names: Sequence[str] = ()
) -> pd.DataFrame:
    """The flags of some edits, highest score first. `edit_names` fill a first column, `edit`."""
    figures = stacked_figures(parts)
    order = descending(figures["score"])

    def ranked(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return gather(np.concatenate(arrays), order)

    def ranked_figure(name: str) -> Any:
        values = gather(figures.pop(name), order)
        has_gaps = name == "likely_error" and values.dtype != bool
        return pd.array(values, "boolean") if has_gaps else values

    rows = ranked([part.rows for part in parts])
    reasons = ranked([part.judgement.reasons[part.rows] for part in parts])
    edits = ranked([np.full(part.rows.size, n, np.uint32) for n, part in enumerate(parts)])
    # Each edit has its own names for the codes, so their lists are laid end to end.
    reason_names = pl.concat([part.judgement.reason_names for part in parts])
    makers = {
        "status": partial(_statuses, reasons),
        "reason": partial(_spelt, reason_names, edits * CODES + reasons),
    } | {name: partial(ranked_figure, name) for name in figures}
    leading = {"edit": partial(_spelt, pl.Series(edit_names), edits)} if edit_names else {}
    table = _table(leading | _key_makers(panel, rows, leading | makers) | makers, rows.size)
    if not edit_names:
        table.index = panel.table.index(rows, panel.key)
    return table


def require_free_names(key: Sequence[str], result_columns: Sequence[str]) -> None:
    for name in key:
        if name in result_columns:
            raise DataError(f"key column {name!r} has the name of a result column: rename it")


def _key_makers(panel: Panel, rows: Rows, others: ColumnMakers) -> dict[str, Callable[[], Any]]:
    require_free_names(panel.key, list(others))

    def key_column(name: str) -> Any:
        values = panel.table.cells(name, rows)
        # A slice is a view, through which the user's own table could be changed.
        return values.copy() if isinstance(rows, slice) else values

    return {name: partial(key_column, name) for name in panel.key}


def _table(makers: ColumnMakers, size: int) -> pd.DataFrame:
    columns = in_threads(lambda make: _typed(make()), list(makers.values()), size)
    return pd.DataFrame(dict(zip(makers, columns, strict=True)), copy=False)


def _statuses(reasons: NDArray[np.uint8]) -> Any:
    return _spelt(_STATUS_NAMES, STATUS_PLACES.take(reasons))


def _spelt(names: pl.Series, codes: Ints) -> Any:
    texts = names.to_arrow()
    if codes.size and codes.min() == codes.max():
        return text_array(pa.repeat(texts[codes[0]], codes.size))
    return text_array(texts.take(codes))


def _typed(values: Any) -> Any:
    """An edit gives text as an array of objects."""
    is_text = isinstance(values, np.ndarray) and values.dtype == object
    return text_array(values) if is_text else values
