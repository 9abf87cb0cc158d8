"""Find the header among a file's top rows, and name the columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from dq_hb.errors import DataError
from dq_hb.reading.layout import MAX_COLUMNS, Layout

Row = Sequence[str]
# A column's headings, from the top of the header down.
Headings = tuple[str, ...]

# A header of more rows than this must be declared.
_DEEPEST_GUESS = 4
# Only so many of the rows that have a wanted name in them are tried as the header.
_MOST_ROWS_TRIED = 20
_SPACING = re.compile(r"[\s_\-\u200b\ufeff]+")


def folded(name: str) -> str:
    """A name without the differences of case and spacing that creep in between periods."""
    return _SPACING.sub("", normalize("NFC", name)).casefold()


def _folded_cells(row: Row) -> list[str]:
    """A row's cells, folded in one go, as a wide file has tens of thousands to search."""
    return folded("\0".join(row)).split("\0")


def respelling(names: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """The renaming that spells columns as `wanted` does, where only case or spacing differs."""
    spellings = defaultdict(list)
    for name in names:
        spellings[folded(name)].append(name)
    renaming = {}
    for name in wanted:
        alike = spellings[folded(name)]
        if len(alike) == 1 and name not in alike:
            renaming[alike[0]] = name
    return renaming


@dataclass(frozen=True)
class Header:
    """The header of a table.

    Attributes:
        names: Each column's name, which is empty where it has none.
        end: The index of the first row of data.
        wanted_count: How many of the wanted columns are among the names.
    """

    names: list[str]
    end: int
    wanted_count: int


def find_header(rows: Sequence[Row], layout: Layout, wanted: Sequence[str]) -> Header:
    """The header is where the wanted columns are, or else the first row that is about full."""
    filled_counts = [len([cell for cell in row if cell.strip()]) for row in rows]
    if not any(filled_counts):
        raise DataError("is empty")
    if max(filled_counts) > MAX_COLUMNS:
        raise DataError(f"has more than {MAX_COLUMNS:,} columns")
    depth = layout.header_rows or 1
    if layout.header_row:
        if layout.header_row > len(rows):
            raise DataError(f"has no row {layout.header_row}, which header_row names")
        start = layout.header_row - 1
        return _header(rows, start, start + depth, layout, wanted)

    likeliest_end = _first_full_row(filled_counts) + 1
    ends = {likeliest_end}
    sought = _sought_names(layout, wanted)
    rows_with_names = [
        index for index, row in enumerate(rows) if not sought.isdisjoint(_folded_cells(row))
    ]
    for index in rows_with_names[:_MOST_ROWS_TRIED]:
        # The last row of a header has the wanted names, unless they are merged down from above.
        ends.update(range(index + 1, index + 1 + depth))
    headers = [
        _header(rows, end - (layout.header_rows or _depth_needed(rows, end)), end, layout, wanted)
        for end in sorted(ends)
        if end >= depth
    ]
    if not headers:
        raise DataError(f"has no header of {depth} rows. Set header_row to its first row.")
    return max(headers, key=lambda header: (header.wanted_count, header.end == likeliest_end))


def _first_full_row(filled_counts: list[int]) -> int:
    """The index of the first row that is at most one cell short, and is not a lone title."""
    fullest = max(filled_counts)
    enough = fullest - 1 if fullest > 2 else fullest
    return next(index for index, count in enumerate(filled_counts) if count >= enough)


def _sought_names(layout: Layout, wanted: Sequence[str]) -> set[str]:
    return {folded(name) for name in [*wanted, *layout.rename]}


def _depth_needed(rows: Sequence[Row], end: int) -> int:
    """How many rows, counting up from `end`, tell all columns apart. It is 1 if none do."""
    for depth in range(1, min(end, _DEEPEST_GUESS) + 1):
        columns = [headings for headings in _headings(rows[end - depth : end]) if headings]
        if len(set(columns)) == len(columns):
            return depth
    return 1


def _header(
    rows: Sequence[Row], start: int, end: int, layout: Layout, wanted: Sequence[str]
) -> Header:
    names = name_columns(rows[start:end], layout, wanted)
    return Header(names, end, wanted_count=len(set(names) & set(wanted)))


def _headings(rows: Sequence[Row]) -> list[Headings]:
    """Each column's headings.

    A merged heading fills only its first cell, so a column takes those above its first from the
    column on its left.
    """
    columns = []
    levels = [""] * len(rows)
    for position in range(max(map(len, rows))):
        cells = [_tidy(row[position]) if position < len(row) else "" for row in rows]
        first_filled = next((level for level, cell in enumerate(cells) if cell), 0)
        levels = levels[:first_filled] + cells[first_filled:]
        columns.append(tuple(heading for heading in levels if heading))
    return columns


def _tidy(heading: str) -> str:
    return " ".join(normalize("NFC", heading).split())


def name_columns(rows: Sequence[Row], layout: Layout, wanted: Sequence[str]) -> list[str]:
    """Name each column by the fewest of its headings that no other column shares."""
    if layout.long:
        wanted = [*wanted, layout.long.item, layout.long.value]
    candidates_by_column = [_candidate_names(headings) for headings in _headings(rows)]
    uses = Counter(name for candidates in candidates_by_column for name in set(candidates))
    sought = _sought_names(layout, wanted)
    names = [_choose_name(candidates, uses, sought) for candidates in candidates_by_column]

    as_in_rename = respelling(names, layout.rename)
    names = [layout.rename.get(as_in_rename.get(name, name), name) for name in names]
    as_wanted = respelling(names, wanted)
    return [as_wanted.get(name, name) for name in names]


def _candidate_names(headings: Headings) -> list[str]:
    """Every run of a column's headings, the shortest first, and of those the lowest first."""
    return [
        " ".join(headings[start : start + length])
        for length in range(1, len(headings) + 1)
        for start in reversed(range(len(headings) - length + 1))
    ]


def _choose_name(candidates: list[str], uses: Counter[str], sought: set[str]) -> str:
    if not candidates:
        return ""
    unique = [name for name in candidates if uses[name] == 1]
    if not unique:
        return candidates[-1]
    return next((name for name in unique if folded(name) in sought), unique[0])
