"""Results as pandas tables, built a block or a column at a time on every thread."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from dq_hb.edits.judgement import REASON_NAMES, Columns, Reason, Reasons
from dq_hb.edits.panel import Panel
from dq_hb.edits.table import Rows
from dq_hb.errors import DataError
from dq_hb.stats import Ints
from dq_hb.stats.blocks import blocks, descending, gather, spread

if TYPE_CHECKING:
    from dq_hb.edits.result import Result

# Plain lists: Polars work at import would start its threads, and a later fork would then hang.
_STATUSES = ["accepted", "flagged", "excluded"]
_STATUS_OF = np.array([_STATUSES.index(reason.status) for reason in Reason], np.uint8)


def stacked(parts: Sequence[tuple["Result", Ints]]) -> Columns:
    """The columns of some rows of each result, end to end. One that a result lacks is NaN there."""
    ends = np.cumsum([0] + [rows.size for _, rows in parts])
    jobs = [
        (result, rows[block], start + block.start)
        for (result, rows), start in zip(parts, ends, strict=False)
        for block in blocks(rows.size)
    ]
    if len(jobs) == 1:
        return parts[0][0].block(parts[0][1])
    shapes = [result.block(rows[:0]) for result, rows in parts]
    columns = {
        name: np.empty(ends[-1], own.dtype)
        if all(name in other for other in shapes)
        else np.full(ends[-1], np.nan, object if own.dtype == object else float)
        for shape in shapes
        for name, own in shape.items()
    }

    def fill(job: tuple["Result", Ints, int]) -> None:
        result, rows, start = job
        for name, values in result.block(rows).items():
            columns[name][start : start + rows.size] = values

    spread(fill, jobs, ends[-1])
    return columns


def ranked_flags(results: Sequence["Result"], names: Sequence[str] = ()) -> pd.DataFrame:
    """The flags of some results on one panel, highest score first. `names` fill an edit column."""
    columns = stacked([(result, result.flagged_rows) for result in results])
    order = descending(columns["score"])

    def ranked(name: str) -> Any:
        values = gather(columns.pop(name), order)
        has_gaps = name == "likely_error" and values.dtype != bool
        return pd.array(values, "boolean") if has_gaps else values

    def joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return gather(np.concatenate(arrays), order)

    makers = {name: partial(ranked, name) for name in columns}
    if names:
        edits = [np.full(own.flagged_rows.size, n, np.uint16) for n, own in enumerate(results)]
        makers["edit"] = partial(_named, pl.Series(names), joined(edits))
    rows = joined([result.flagged_rows for result in results])
    reasons = joined([result.judgement.reasons[result.flagged_rows] for result in results])
    return frame(results[0].panel, rows, reasons, makers)


def _named(names: pl.Series, codes: Ints) -> Any:
    if codes.size and codes.min() == codes.max():
        return pd.array(pa.repeat(names.to_arrow()[codes[0]], codes.size), dtype="str")
    return pd.array(names[codes].to_arrow(), dtype="str")


def _typed(values: Any) -> Any:
    """An edit gives text as an array of objects."""
    is_text = isinstance(values, np.ndarray) and values.dtype == object
    return pd.array(values, dtype="str") if is_text else values


def frame(
    panel: Panel, rows: Rows, reasons: Reasons, columns: Mapping[str, Callable[[], Any]]
) -> pd.DataFrame:
    """A result's table. Its columns come as functions, so that threads can share the work."""
    if clash := set(panel.key) & {"status", "reason", *columns}:
        raise DataError(f"key column {clash.pop()!r} has the name of a result column: rename it")

    def key(name: str) -> Any:
        own = panel.table.series(name, rows).array
        return own.copy() if isinstance(rows, slice) else own

    makers = {name: columns[name] for name in columns.keys() & {"edit"}}
    makers |= {name: partial(key, name) for name in panel.key}
    makers["status"] = lambda: _named(pl.Series(_STATUSES), _STATUS_OF.take(reasons))
    makers["reason"] = partial(_named, REASON_NAMES, reasons)
    makers |= columns
    made = spread(lambda make: _typed(make()), list(makers.values()), reasons.size)
    index = None if "edit" in columns else panel.table.index(rows, panel.key)
    return pd.DataFrame(dict(zip(makers, made, strict=True)), index=index, copy=False)
