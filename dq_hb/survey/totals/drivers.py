"""The units that add most to the change in a total."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dq_hb.data import provenance
from dq_hb.data.provenance import Provenance
from dq_hb.data.table import unit_names
from dq_hb.stats import Floats, Ints
from dq_hb.stats.blocks import highest
from dq_hb.survey.store.entries import Action
from dq_hb.survey.totals.change import Change, Role
from dq_hb.survey.totals.current import Current
from dq_hb.survey.totals.sheet import Sheet, marked

SCHEMA = pl.Schema(
    {
        "row": pl.Int64(),
        **dict.fromkeys(("unit", "name"), pl.String()),
        **dict.fromkeys(("value", "previous", "contribution"), pl.Float64()),
        **dict.fromkeys(("kind", "status"), pl.String()),
    }
)


def drivers(change: Change, column: str, domain: int | None, most: int) -> pl.DataFrame:
    """The units of a domain, or of all, by the size of what they add to a column's change."""
    current, before = change.current, change.before
    contributions = current.sheet.amounts(column) - change.amounts_before(column)
    losses = np.where(change.stays, 0, -before.amounts(column))
    if domain is not None:
        contributions = np.where(change.groups.codes == domain, contributions, 0)
        losses = np.where(change.groups_before.codes == domain, losses, 0)
    rows, gone = _largest(contributions, most), _largest(losses, most)
    present = _present(change, column, rows) | {"contribution": contributions[rows]}
    past = _gone(change, column, gone) | {"contribution": losses[gone]}
    table = pl.concat(
        pl.DataFrame({name: pl.Series(part[name]) for name in SCHEMA}).cast(SCHEMA)
        for part in (present, past)
    )
    table = table.with_columns(pl.col("row").replace(-1, None)).fill_nan(None)
    return table.sort(-pl.col("contribution").abs(), "unit").head(most)


def _largest(amounts: Floats, most: int) -> Ints:
    """The rows of the largest amounts that are not zero. Ties keep their order."""
    rows = np.flatnonzero(amounts)
    return rows[highest(np.fmax(np.abs(amounts[rows]), 0), most)]


def _present(change: Change, column: str, rows: Ints) -> dict[str, Any]:
    """Some current rows."""
    current = change.current
    figure = current.figure(column)
    earlier_values = change.before.values(column)
    known = change.stays & ~np.isnan(earlier_values)
    size = len(current.sheet)
    previous = np.bincount(change.successors[known], earlier_values[known], size)[rows]
    is_entry = change.roles[rows] == Role.ENTRY_OR_EXIT
    kinds = {
        "adjustment": current.sheet.is_adjustment[rows],
        "moved in": is_entry & np.isin(rows, change.successors),
        "entry": is_entry,
        "exit": current.closed[rows],
        "nonresponse": figure.missing[rows],
    }
    return _names(current.sheet, rows) | {
        "row": current.rows[rows],
        "value": figure.value[rows],
        "previous": np.where(np.isin(rows, change.successors[known]), previous, np.nan),
        "kind": np.select(list(kinds.values()), list(kinds), "continuing"),
        "status": provenance.in_words(_sources(current, column)[rows]),
    }


def _gone(change: Change, column: str, rows: Ints) -> dict[str, Any]:
    """Some earlier rows that have left their domain."""
    successors = change.successors[rows]
    kinds = {"adjustment": change.before.is_adjustment[rows], "moved out": successors >= 0}
    return _names(change.before, rows) | {
        "row": np.append(change.current.rows, -1)[successors],
        "value": np.full(rows.size, np.nan),
        "previous": change.before.values(column)[rows],
        "kind": np.select(list(kinds.values()), list(kinds), "exit"),
        "status": [None] * rows.size,
    }


def _names(sheet: Sheet, rows: Ints) -> dict[str, Any]:
    key, label = sheet.survey.key, sheet.survey.label
    nothing = [None] * rows.size
    has_label = label and sheet.table.has(label)
    return {
        "unit": unit_names(sheet.table.labels(key)[rows]) if sheet.has_labels(key) else nothing,
        "name": sheet.table.labels([str(label)]).to_series()[rows] if has_label else nothing,
    }


def _sources(current: Current, column: str) -> NDArray[np.uint8]:
    """Where each value comes from, as the final says or would say."""
    sources = provenance.of(current.sheet.table, column)
    undecided = np.zeros(len(current.review.units), bool)
    if not current.final:
        undecided[current.review.unreviewed_cells.get(column, [])] = True
    for source, rows in {
        Provenance.CORRECTED: current.decided(Action.CORRECT, column),
        Provenance.CONFIRMED: current.decided(Action.CONFIRM, column),
        Provenance.UNDECIDED: undecided,
    }.items():
        sources[marked(rows, current.rows) & (sources < Provenance.IMPUTED)] = source
    return sources
