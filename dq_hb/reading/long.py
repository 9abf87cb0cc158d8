"""From a long table, with a row for each unit and item, to one with a column for each item."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from dq_hb.data.table import joined
from dq_hb.errors import DataError, listing, suggest
from dq_hb.reading.columns import require_columns, require_filled, tidy_text
from dq_hb.reading.header import folded, respelling
from dq_hb.reading.layout import MAX_CELLS, MAX_COLUMNS, Layout, Long
from dq_hb.stats import Ints

_NO_ROW = -1


class RawTable(NamedTuple):
    """The cells of the units, before they are read as numbers or as text.

    Attributes:
        cells: A row for each unit, in each period.
        rows: Each row's number in the source. For a long table, it is that of the unit's first.
        item_rows: For each item of a long table, the number of the row that each cell came from.
        notes: Sentences on what was left out.
    """

    cells: pl.DataFrame
    rows: pl.Series
    item_rows: dict[str, pl.Series]
    notes: list[str]

    def rows_of(self, column: str) -> pl.Series:
        """The source's row for each cell of a column."""
        return self.item_rows.get(column, self.rows)


def widen(
    raw: RawTable, long: Long, key: Sequence[str], labels: Sequence[str], layout: Layout
) -> RawTable:
    """A row for each unit and period, with the columns that describe it, and then its items."""
    if not key:
        raise DataError("is read as a long table, which needs a key to tell its units apart")
    if taken := {long.item, long.value} & {*key, *labels}:
        raise DataError(f"its {min(taken)!r} is named under long, so it can be no key or label")
    needed = [*labels, *layout.numbers]
    others = raw.cells.drop(long.item, long.value)
    items = _item_names(raw, long, layout, wanted=needed)
    names = sorted(items.unique())
    if clashes := set(names) & set(others.columns):
        raise DataError(
            f"has both a column and an item named {min(clashes)!r}, in row "
            f"{raw.rows[items.index_of(min(clashes)) or 0]}"
        )
    require_columns([*others.columns, *names], labels)

    text = pl.DataFrame([tidy_text(column, is_label=True) for column in others])
    require_filled(text.select(key), raw.rows)
    # Only a survey's source has columns that hold the period.
    periods = getattr(layout, "period", ())
    require_columns(text.columns, periods)
    identity = text.select(list(dict.fromkeys([*key, *periods])))
    units, first_rows = _number_units(identity)
    absent = [name for name in layout.numbers if name not in (*names, *others.columns)]
    positions = _cell_positions(units, items, [*names, *absent])
    if np.count_nonzero(positions != _NO_ROW) < len(items):
        raise _repeats(identity.with_columns(items), raw.rows)

    described, notes = _describing_columns(raw, text, units, first_rows, needed)
    notes += [
        f"No row has the {long.item} {name!r}, so it is blank. {suggest(name, names)}"
        for name in absent
    ]
    sources = {
        name: pl.Series(rows).replace(_NO_ROW, None)
        for name, rows in zip([*names, *absent], positions, strict=True)
    }
    values = [raw.cells[long.value].gather(sources[name]).alias(name) for name in sorted(sources)]
    return RawTable(
        cells=pl.DataFrame([*described, *values]),
        rows=raw.rows.gather(first_rows),
        item_rows={name: raw.rows.gather(rows) for name, rows in sources.items()},
        notes=[*raw.notes, *notes],
    )


def _item_names(raw: RawTable, long: Long, layout: Layout, wanted: Sequence[str]) -> pl.Series:
    """Each row's item, renamed and respelt as a header would be."""
    items = tidy_text(raw.cells[long.item], is_label=True)
    require_filled(items.to_frame(), raw.rows)
    written = items.unique(maintain_order=True)
    if len(written) > MAX_COLUMNS:
        raise DataError(f"has more than {MAX_COLUMNS:,} items in {long.item!r}")
    as_in_rename = respelling(written, layout.rename)
    spellings = {folded(name): name for name in wanted}
    names = {}
    for item in written:
        name = layout.rename.get(as_in_rename.get(item, item), item)
        names[item] = spellings.setdefault(folded(name), name)
    return items.replace_strict(names)


def _number_units(identity: pl.DataFrame) -> tuple[Ints, Ints]:
    """Each row's unit, counted in order of appearance, and each unit's first row."""
    rows = identity.to_struct("unit").to_frame().with_row_index("row")
    firsts = rows.select(pl.col("row").first().over("unit")).to_series().to_numpy()
    is_first = firsts == np.arange(firsts.size)
    return (np.cumsum(is_first) - 1)[firsts], np.flatnonzero(is_first)


def _cell_positions(units: Ints, items: pl.Series, names: list[str]) -> Ints:
    """By `[item, unit]`, the position of the row that holds the value."""
    unit_count = int(units.max()) + 1
    if unit_count * len(names) > MAX_CELLS:
        raise DataError(f"would have more than {MAX_CELLS:,} cells, with a column for each item")
    positions = np.full((len(names), unit_count), _NO_ROW, np.int32)
    positions[items.cast(pl.Enum(names)).to_physical().to_numpy(), units] = np.arange(units.size)
    return positions


def _repeats(cells: pl.DataFrame, row_numbers: pl.Series) -> DataError:
    """The error for rows that have the same unit, period and item."""
    is_repeated = cells.is_duplicated()
    repeated = pl.DataFrame({"cell": joined(cells), "row": row_numbers}).filter(is_repeated)
    rows_by_cell = repeated.group_by("cell", maintain_order=True).agg("row")
    shown = [f"{cell} (rows {listing(rows)})" for cell, rows in rows_by_cell.head().iter_rows()]
    return DataError(
        f"has more than one row for {'/'.join(cells.columns)} "
        f"{listing(shown, total=len(rows_by_cell))}. Remove the repeats, or add the column that "
        "tells them apart to the key."
    )


def _describing_columns(
    raw: RawTable, text: pl.DataFrame, units: Ints, first_rows: Ints, needed: Sequence[str]
) -> tuple[list[pl.Series], list[str]]:
    """The columns that have one value for each unit, and a note on each of the others.

    One that is `needed` cannot be left out, and is refused instead.
    """
    kept = []
    notes = []
    for column in text:
        sources = first_rows
        if column.name in needed:  # a name is often written in only one of a unit's rows
            filled = column.is_not_null().arg_true().to_numpy()
            named_units, firsts = np.unique(units[filled], return_index=True)
            sources = first_rows.copy()
            sources[named_units] = filled[firsts]
            differs = column != column.gather(sources[units])
        else:
            differs = column.ne_missing(column.gather(sources[units]))
        if not differs.any():
            kept.append(raw.cells[column.name].gather(sources))
            continue
        row = int(differs.arg_true()[0])
        rows = f"rows {raw.rows[int(sources[units[row]])]} and {raw.rows[row]}"
        if column.name in needed:
            raise DataError(f"{rows} are of one unit, but differ in {column.name!r}")
        notes.append(
            f"Column {column.name!r} was left out, as it varies within a unit, as in {rows}."
        )
    return kept, notes
