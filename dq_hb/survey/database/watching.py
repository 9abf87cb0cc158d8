"""Know that a database's table is as it was, at the least cost that proves it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from dq_hb.errors import located
from dq_hb.reading.cells import column_text
from dq_hb.reading.databases.session import SqlColumn
from dq_hb.reading.sql import OpenTable, SqlTable
from dq_hb.reading.sql_groups import Groups, find_groups
from dq_hb.survey.memos import Memos


def fingerprint(*contents: object) -> str:
    """A digest of some plain values."""
    return sha256(repr(contents).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class WatchedTable:
    """A source's table or query, with what the store remembers of it."""

    table: SqlTable
    memos: Memos

    def choose(self, headers: list[str]) -> dict[int, str]:
        """By position, the name of each column to read."""
        with located(self.table.place):
            return self.memos.columns.choose(headers)

    @contextmanager
    def open(self) -> Iterator[OpenTable]:
        """The table as it stands now, with the columns that the survey reads."""
        with self.table.open(self.choose) as table:
            yield table

    def findings(
        self,
        group_by: Callable[[OpenTable], Sequence[SqlColumn]],
        examine: Callable[[OpenTable, Groups], Any],
    ) -> Any:
        """The JSON value that `examine` gives for the table as it is now.

        If the database's stamp has not moved, the table is not read. If it has, the database works
        out checksums, and `examine` is called only if those have moved too.
        """
        memo = self.memos.name("database", self.table.place)
        known = self.memos.recall(memo) or {}
        # Taken first, so that a write during the reading is seen the next time.
        stamp = self.table.stamp()
        if stamp and stamp == known.get("stamp"):
            return known["findings"]
        with self.open() as table:
            groups = find_groups(table, group_by(table))
            names = [column_text(cells).to_list() for cells in groups.least]
            contents = fingerprint(table.columns, names, groups.checksums)
            is_same = contents == known.get("contents")
            findings = known["findings"] if is_same else examine(table, groups)
            if stamp and not table.session.is_self_contained(table.query):
                stamp = None
        self.memos.remember(memo, {"stamp": stamp, "contents": contents, "findings": findings})
        return findings
