"""Put new numbers into a file of any kind that the reader takes."""

import io
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import polars as pl

from dq_hb.data.exact import with_cells
from dq_hb.reading.amending import delimited, workbook
from dq_hb.reading.files import unpacked
from dq_hb.reading.header import respelling
from dq_hb.reading.layout import Layout
from dq_hb.reading.reader import Sheet
from dq_hb.reading.statistical import files as statistical


class Amended(NamedTuple):
    """A file to download. `losses` are sentences on what it could not keep of the original."""

    name: str
    contents: bytes
    losses: list[str]


def amend(
    path: Path, layout: Layout, sheet: Sheet, numbers: Mapping[tuple[int, str], str | None]
) -> Amended:
    """A copy of a file with some new numbers. One that was zipped or gzipped comes unpacked.

    Args:
        path: The file, which has a row for each unit and period.
        layout: How it was read.
        sheet: What was read from it, or any part of that.
        numbers: By the row's number in the file and the column's name, the new number spelt like
            1234.5, or None for a blank.
    """
    original_name, contents = unpacked(path, layout)
    original = PurePosixPath(original_name)
    name = f"{original.stem} corrected{original.suffix}"
    if not numbers:
        return Amended(name, contents, [])

    headers, worksheet, delimiter = sheet.form
    by_row: dict[int, dict[int, str | None]] = {}
    for (row, column), number in numbers.items():
        header = next(iter(respelling(headers, [column])), column)
        if delimiter and number:
            usual = sheet.decimal or ("," if delimiter == ";" else ".")
            number = number.replace(".", sheet.decimals.get(header, usual))
        by_row.setdefault(row, {})[headers.index(header)] = number

    if delimiter:
        text = delimited.with_fields(contents.decode(layout.encoding), delimiter, by_row)
        return Amended(name, text.encode(layout.encoding), [])
    if original.suffix.lower() in statistical.SUFFIXES:
        table, _, encoded, _ = statistical.read_contents(contents, original.suffix.lower(), layout)
        as_text = [
            position
            for position in encoded
            if sheet.table.schema.get(headers[position]) == pl.String
        ]
        table = table.with_columns(
            encoded[position].alias(table.columns[position]) for position in as_text
        )
        loss = "It is Parquet, with the values but no labels, formats or kinds of missing value."
        return Amended(f"{original.stem} corrected.parquet", _parquet_with(table, by_row), [loss])
    if not worksheet:
        return Amended(name, _parquet_with(pl.read_parquet(contents), by_row), [])
    try:
        return Amended(name, workbook.patched(contents, worksheet, by_row), [])
    except workbook.CannotPatchError as why:
        loss = f"It has every sheet's values, but no formats or formulas, as {why}."
        contents = workbook.rewritten(contents, worksheet, by_row)
        return Amended(f"{original.stem} corrected.xlsx", contents, [loss])


def _parquet_with(table: pl.DataFrame, numbers: Mapping[int, Mapping[int, str | None]]) -> bytes:
    for position in {position for cells in numbers.values() for position in cells}:
        new = {row - 1: cells[position] for row, cells in numbers.items() if position in cells}
        values = pl.Series(list(new.values()), dtype=pl.String)
        table = table.with_columns(with_cells(table.to_series(position), list(new), values))
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()
