"""Find the header among a file's top rows, and name the columns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dq_hb.errors import DataError
from dq_hb.reading.layout import MAX_COLUMNS, Layout

Row = Sequence[str]


def folded(name: str) -> str:
    """A name without the differences of case and spacing that creep in between periods."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", name).casefold()


def respelling(names: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """The renaming that gives each wanted column the user's own spelling."""
    names, renaming = list(names), {}
    for name in wanted:
        alike = [other for other in names if folded(other) == folded(name)]
        if name not in names and len(alike) == 1:
            renaming[alike[0]] = name
    return renaming


@dataclass(frozen=True)
class Header:
    """The columns' names (empty where there is none), and the index of the first data row."""

    names: list[str]
    end: int
    found: int  # how many of the wanted columns are among the names


def find_header(rows: Sequence[Row], layout: Layout, wanted: Sequence[str]) -> Header:
    """The header is where the wanted columns are, or else the first row that is about full."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise DataError("is empty")
    if max(filled) > MAX_COLUMNS:
        raise DataError(f"has more than {MAX_COLUMNS:,} columns")
    depth = layout.header_rows or 1
    if layout.header_row:
        if layout.header_row > len(rows):
            raise DataError(f"has no row {layout.header_row}, which header_row names")
        return _header(rows, layout.header_row - 1, layout.header_row - 1 + depth, layout, wanted)

    full = next(
        n for n, count in enumerate(filled) if count >= min(max(filled), max(2, max(filled) - 1))
    )
    sought = {folded(name) for name in [*wanted, *layout.rename]}
    named = [n for n, row in enumerate(rows) if any(folded(cell) in sought for cell in row)]
    # The last row of a header has the wanted names, unless they are merged down from above.
    ends = {n + 1 + below for n in named[:20] for below in range(depth)} | {full + 1}
    headers = [_ending_at(rows, end, layout, wanted) for end in sorted(ends) if end >= depth]
    if not headers:
        raise DataError(f"has no header of {depth} rows. Set header_row to its first row.")
    return max(headers, key=lambda header: (header.found, header.end == full + 1))


def _ending_at(rows: Sequence[Row], end: int, layout: Layout, wanted: Sequence[str]) -> Header:
    """Unless its depth is declared, a header takes in the rows above that tell columns apart."""
    for depth in () if layout.header_rows else range(1, min(end, 4) + 1):
        paths = [path for path in _paths(rows[end - depth : end]) if path]
        if len(set(paths)) == len(paths):
            return _header(rows, end - depth, end, layout, wanted)
    return _header(rows, end - (layout.header_rows or 1), end, layout, wanted)


def _header(
    rows: Sequence[Row], start: int, end: int, layout: Layout, wanted: Sequence[str]
) -> Header:
    names = name_columns(rows[start:end], layout, wanted)
    return Header(names, end, len(set(names) & set(wanted)))


def _paths(rows: Sequence[Row]) -> list[tuple[str, ...]]:
    """Each column's headings from the top down. A merged one fills only its first cell."""
    paths: list[tuple[str, ...]] = []
    above = [""] * len(rows)
    for column in range(max(map(len, rows))):
        cells = [" ".join(row[column].split()) if column < len(row) else "" for row in rows]
        first = next((level for level, cell in enumerate(cells) if cell), 0)
        above = above[:first] + cells[first:]
        paths.append(tuple(filter(None, above)))
    return paths


def name_columns(rows: Sequence[Row], layout: Layout, wanted: Sequence[str]) -> list[str]:
    """Name each column by the fewest of its headings that no other column shares."""
    options = [
        [
            " ".join(path[start : start + size])
            for size in range(1, len(path) + 1)
            for start in range(len(path) - size, -1, -1)
        ]
        for path in _paths(rows)
    ]
    uses = Counter(name for own in options for name in set(own))
    asked = {folded(name) for name in [*wanted, *layout.rename]}
    names = []
    for own in options:
        unique = [name for name in own if uses[name] == 1] or own[-1:] or [""]
        names.append(next((name for name in unique if folded(name) in asked), unique[0]))

    renaming = respelling(names, layout.rename)
    names = [layout.rename.get(renaming.get(name, name), name) for name in names]
    renaming = respelling(names, wanted)
    return [renaming.get(name, name) for name in names]
