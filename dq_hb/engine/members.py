"""The checks that an entry for several columns stands for, a column each."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.engine import patterns
from dq_hb.engine.check import Check, Severity
from dq_hb.engine.edit import Across, Edit
from dq_hb.engine.model import Model
from dq_hb.engine.result import Result


class Expansion(Model):
    """An entry as it was written, the columns that it came to, and those left out as text."""

    entry: Check
    across: Across
    columns: tuple[str, ...]
    text: tuple[str, ...]


class Member(Check):
    """One column's check. It knows its entry, which so survives in any suite that is made of it."""

    column: str = Field(exclude=True)
    expansion: Expansion = Field(exclude=True)

    @property
    def label(self) -> str:
        edit = self.expansion.across.edit.for_column(self.column)
        name = self.expansion.entry.name
        return Check(edit, name=name and f"{self.column}_{name}").label

    def replace(self, **changes: Any) -> Any:
        """A check with other settings no longer belongs to the entry."""
        fields = {name: getattr(self, name) for name in Check.model_fields}
        fields["name"] = self.expansion.entry.name and self.label
        return Check(**fields | changes)

    def apply(self, panel: Panel) -> Result:
        """Run the edit. A column that a pattern has newly found has less history, or none."""
        if self.column in self.expansion.across.columns or not self._is_new(panel):
            return super().apply(panel)
        result = super().apply(self._with_history_of_column(panel))
        return result.with_note(f"The column {self.column} is not in every earlier period.")

    def _is_new(self, panel: Panel) -> bool:
        if self.edit.matches_units:
            tables = [baseline.table for baseline in panel.baselines(self.edit.lags)]
        else:
            tables = list(panel.earlier(self.edit.lags).values())
        return not all(table.has(self.column) for table in tables)

    def _with_history_of_column(self, panel: Panel) -> Panel:
        earlier = panel.earlier([*self.edit.lags, *panel.lags])
        return Panel(
            panel.table.frame,
            {lag: table.frame for lag, table in earlier.items() if table.has(self.column)},
            panel.key,
            name=panel.table.name,
            prior_names={lag: table.name for lag, table in earlier.items()},
            titles={lag: panel.title(lag) for lag in earlier},
        )


class Entry(NamedTuple):
    """An entry as a file would hold it, and its checks. A pattern has none until it is resolved."""

    written: Check
    members: list[Member]


def entries_of(checks: Iterable[Check]) -> list[Entry]:
    """Checks gathered into the entries that they came from, with lists of columns spelt out."""
    entries: list[Entry] = []
    by_expansion: dict[int, Entry] = {}
    for check in checks:
        if isinstance(check, Member):
            if id(check.expansion) not in by_expansion:
                entries.append(Entry(check.expansion.entry, []))
                by_expansion[id(check.expansion)] = entries[-1]
            by_expansion[id(check.expansion)].members.append(check)
        elif isinstance(across := check.edit, Across) and not across.patterns:
            edits = {name: across.edit.for_column(name) for name in across.subjects}
            entries.append(Entry(check, _members(check, across, patterns.Resolution(edits, []))))
        else:
            entries.append(Entry(check, []))
    return [_without_lost_members(entry) for entry in entries]


def _without_lost_members(entry: Entry) -> Entry:
    """The entry without the columns whose checks were taken out, as tuning does."""
    if not entry.members:
        return entry
    expansion = entry.members[0].expansion
    kept = {member.column for member in entry.members}
    if lost := [column for column in expansion.columns if column not in kept]:
        return Entry(entry.written.replace(edit=expansion.across.excepting(*lost)), entry.members)
    return entry


def resolved(check: Check, panel: Panel, ignore: Collection[str]) -> list[Check]:
    """The checks that a pattern stands for in a table. Any other check stands for itself."""
    if not isinstance(check.edit, Across):
        return [check]
    return [*_members(check, check.edit, patterns.resolve(check.edit, panel, ignore))]


def _members(entry: Check, across: Across, resolution: patterns.Resolution) -> list[Member]:
    edits, text = resolution
    expansion = Expansion(entry=entry, across=across, columns=tuple(edits), text=tuple(text))
    return [
        Member(edit, column=column, expansion=expansion, **_consequences(entry, edit))
        for column, edit in edits.items()
    ]


def _consequences(entry: Check, edit: Edit) -> dict[str, Any]:
    if isinstance(edit, patterns.Vanished):  # it blocks, as a named column that is missing does
        return {"severity": Severity.CRITICAL if entry.asks_for_review else Severity.INFO}
    shared = ("severity", "mostly", "row_condition", "description")
    return {name: getattr(entry, name) for name in shared}
