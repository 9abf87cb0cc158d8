"""The record's log of decisions: one entry, and many of them as a table."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
import polars as pl

from dq_hb.stats import Ints, Mask

# The action of an entry that lets a stopped delivery through. It is about no one value, and its
# `old` is the delivery's version.
ACCEPT = "accept"
# The action of an entry that lets many flagged values pass unreviewed. Its `new` is their number,
# and its basis lists them.
CUT_OFF = "cut-off"
ON_WHOLE_PERIOD = (ACCEPT, CUT_OFF)


class Action(StrEnum):
    """What a reviewer can say about a value. The record holds the plain word.

    Attributes:
        CONFIRM: The value is right.
        CORRECT: Another value is to take its place.
        WITHDRAW: An earlier decision no longer holds.
        CLOSED: The unit sent nothing, and is no longer expected.
        LATE: The value is not there, but is still expected.
    """

    CONFIRM = "confirm"
    CORRECT = "correct"
    WITHDRAW = "withdraw"
    CLOSED = "closed"
    LATE = "late"


class Entry(NamedTuple):
    """One row of the log. The store's first format has no `basis` and no `replaces`."""

    id: int
    survey: str
    period: str
    at: str
    who: str
    column: str
    action: str
    old: str | None
    new: str | None
    note: str
    route: str
    unit: list[str | None]
    edits: list[str]
    basis: dict[str, Any] | None
    replaces: list[int] | None


_DOCUMENTS = ("edits", "basis", "replaces")


@dataclass(frozen=True, eq=False)
class Entries(Sequence[Entry]):
    """Some decisions, oldest first.

    A period may have many thousands, so they stay in a table. An `Entry` is made when asked for.

    Attributes:
        table: A column for each field of an `Entry`. The last three hold JSON.
    """

    table: pl.DataFrame

    @classmethod
    def parse(cls, texts: pl.DataFrame) -> "Entries":
        """The entries in a table that has each of the log's columns as text, in any order."""
        # Format 1 may hold ü as two characters, where files are now read with one.
        parts = pl.col("unit").str.json_decode(pl.List(pl.String))
        unit = parts.list.eval(pl.element().str.normalize("NFC"))
        table = texts.lazy().with_columns(pl.col("id").cast(pl.Int64), unit)
        return cls(table.select(Entry._fields).sort("id").collect())

    @classmethod
    def merged(cls, several: Sequence["Entries"]) -> "Entries":
        """The decisions of several periods together."""
        return cls(pl.concat(entries.table for entries in several).sort("id"))

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[Entry]:
        return map(_entry, self.table.iter_rows())

    @overload
    def __getitem__(self, place: int) -> Entry: ...
    @overload
    def __getitem__(self, place: slice | Ints) -> "Entries": ...
    def __getitem__(self, place: int | slice | Ints) -> "Entry | Entries":
        if isinstance(place, np.ndarray) and np.array_equal(place, np.arange(len(self))):
            return self  # with all that has been worked out about them
        if not isinstance(place, int):
            return Entries(self.table[place])
        if not -len(self) <= place < len(self):
            raise IndexError(place)
        return _entry(self.table.row(place))

    def __add__(self, later: "Entries") -> "Entries":
        return Entries(pl.concat([self.table, later.table]))

    def starts_with(self, earlier: "Entries") -> bool:
        """Whether these are the earlier ones and any more. The last one's time stamp tells."""
        return not earlier or self[len(earlier) - 1 : len(earlier)] == earlier[-1:]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    @cached_property
    def numbers(self) -> Ints:
        """The `id` of each."""
        return self.table["id"].to_numpy()

    @property
    def last_number(self) -> int:
        """The number of the latest, or 0 if there is none."""
        return int(self.numbers[-1]) if self else 0

    def where(self, *conditions: pl.Expr, **values: object) -> "Entries":
        """Those that meet some conditions on `table`, and have the given values."""
        return Entries(self.table.filter(*conditions, **values)) if self else self

    def numbered(self, numbers: Collection[int]) -> "Entries":
        """Those that have one of some numbers."""
        return self.where(_is_among(numbers))

    def without(self, numbers: Collection[int]) -> "Entries":
        """Those that have none of some numbers."""
        return self.where(~_is_among(numbers)) if len(numbers) else self

    @cached_property
    def bases(self) -> list[dict[str, Any]]:
        """Each different `basis`. Most decisions share theirs."""
        return [json.loads(text or "null") or {} for text in self._basis_texts]

    @cached_property
    def _basis_texts(self) -> pl.Series:
        return self.table["basis"].unique()

    def basis_of_each(self) -> list[dict[str, Any]]:
        """For each decision, the one of `bases` that is its own."""
        by_text = dict(zip(self._basis_texts, self.bases, strict=True))
        return [by_text[text] for text in self.table["basis"].to_list()]

    def is_based_on(self, name: str, value: object, default: object = None) -> Mask:
        """Which have a value for an item of their `basis`. One that lacks it has the default."""
        fits = [basis.get(name, default) == value for basis in self.bases]
        if all(fits) or not any(fits):
            return np.full(len(self), any(fits))
        texts = self._basis_texts.filter(fits)
        return self.table["basis"].is_in(texts.implode(), nulls_equal=True).to_numpy()

    @cached_property
    def replaced(self) -> dict[int, int]:
        """By a decision's number, that of the later decision which took its place."""
        if len(self) < 2:
            return {}
        on_value = pl.struct(pl.col("unit").list.join("/"), "column", "old")
        involved = self.where(on_value.is_duplicated() | (pl.col("replaces") != "[]")).table
        if involved.is_empty():
            return {}
        named = pl.col("replaces").str.json_decode(pl.List(pl.Int64))
        rows = involved.select("id", "action", "unit", "column", "old", named).rows()
        replaced: dict[int, int] = {}
        latest: dict[tuple[object, ...], int] = {}
        for number, action, unit, column, old, replaces in rows:
            replaced |= dict.fromkeys(replaces or (), number)
            # In format 1, a decision replaced the last one on its value without a word.
            value = (*unit, column, old)
            if value in latest and action not in ON_WHOLE_PERIOD:
                replaced.setdefault(latest[value], number)
            latest[value] = number
        return replaced

    @cached_property
    def in_force(self) -> "Entries":
        """The decisions on values that nobody has replaced or withdrawn. Some may have lapsed."""
        is_idle = pl.col("action").is_in([*ON_WHOLE_PERIOD, Action.WITHDRAW.value])
        return self.where(~is_idle).without(self.replaced)

    @cached_property
    def amending(self) -> "Entries":
        """The corrections in force, but for format 1's, which change no supplied final."""
        return self.in_force.where(pl.col("basis") != "null", action=Action.CORRECT.value)


# Not by `parse`: a query on import would start Polars' threads, and a forked process would hang.
_TYPES: dict[str, pl.DataType] = {"id": pl.Int64(), "unit": pl.List(pl.String)}
NO_ENTRIES = Entries(
    pl.DataFrame(schema={name: _TYPES.get(name, pl.String) for name in Entry._fields})
)


def _entry(row: tuple[Any, ...]) -> Entry:
    plain = len(row) - len(_DOCUMENTS)
    return Entry(*row[:plain], *(text and json.loads(text) for text in row[plain:]))


def _is_among(numbers: Collection[int]) -> pl.Expr:
    values = numbers if isinstance(numbers, np.ndarray) else list(numbers)
    return pl.col("id").is_in(pl.Series(values, dtype=pl.Int64).implode())
