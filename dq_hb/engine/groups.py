"""A suite's checks by name, and in the groups in which reports and hosts show them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count

from dq_hb.engine.check import Check, Finding, Outcome
from dq_hb.engine.edit import WILDCARD, Across
from dq_hb.engine.members import Entry, Member, entries_of
from dq_hb.engine.reasons import Status
from dq_hb.errors import DefinitionError, listing

# More checks than this that differ only in their column are shown as one group.
MOST_SEPARATE = 50
_WORST_FIRST = (Outcome.COULD_NOT_RUN, Outcome.FAILED, Outcome.UNCHECKED, Outcome.PASSED)


@dataclass(frozen=True)
class Group:
    """One entry of a suite as it was written, or many that differ only in their column.

    Attributes:
        entry: What is demanded of each column.
        checks: By name, the check of each column. A pattern has none until it is resolved.
    """

    entry: Check
    checks: dict[str, Check]

    @property
    def hard(self) -> bool:
        """Whether a failure blocks the period."""
        return self.entry.hard

    @property
    def is_wide(self) -> bool:
        """Whether it is for a list or a pattern of columns, and not a single check."""
        return isinstance(self.entry.edit, Across)

    @property
    def note(self) -> str | None:
        """A sentence on the columns that fit its pattern but hold no numbers, if there are any."""
        first = next(iter(self.checks.values()), None)
        if isinstance(first, Member) and first.expansion.text:
            return f"Left out, as they hold no numbers: {listing(first.expansion.text)}."
        return None

    def describe(self) -> str:
        """What the group demands, as a sentence that names only its first few columns."""
        return self.entry.describe()


def by_label(entries: list[Entry]) -> dict[str, Check]:
    """Every check by name. Entries are named first, so that no table can change their names."""
    labels = _labels(entries)
    taken = set(labels)
    checks: dict[str, Check] = {}
    for label, (written, members) in zip(labels, entries, strict=True):
        if not members:
            checks[label] = written
        for member in members:
            # An entry for one column by name has the name of that column's check.
            is_only = member.label == label and label not in checks
            name = label if is_only else _free(member.label, taken)
            taken.add(name)
            checks[name] = member
    return checks


def _labels(entries: Iterable[Entry]) -> list[str]:
    """Default names that repeat are numbered. A name that the user gave must be unique."""
    labels: dict[str, None] = {}
    for check, _ in entries:
        if check.name and check.label in labels:
            raise DefinitionError(f"two checks are named {check.name!r}")
        labels[_free(check.label, labels)] = None
    return list(labels)


def _free(label: str, taken: Collection[str]) -> str:
    labels = chain([label], (f"{label}_{number}" for number in count(2)))
    return next(label for label in labels if label not in taken)


def groups_of(checks: Mapping[str, Check]) -> dict[str, Group]:
    """A suite's checks as groups, whose names are the same before and after it is resolved."""
    entries = entries_of(checks.values())
    member_names = {id(check): name for name, check in checks.items()}
    groups = {}
    for label, (written, members) in zip(_labels(entries), entries, strict=True):
        if isinstance(written.edit, Across):
            groups[label] = Group(written, {member_names[id(one)]: one for one in members})
        else:
            groups[label] = Group(written, {label: written})
    return _with_alike_merged(groups) if len(groups) > MOST_SEPARATE else groups


def _with_alike_merged(groups: dict[str, Group]) -> dict[str, Group]:
    alike: dict[object, dict[str, Check]] = defaultdict(dict)
    for name, group in groups.items():
        with suppress(DefinitionError):  # it is no edit of one column
            edit = group.entry.edit.for_column(WILDCARD)
            settings = [value for field, value in group.entry if field != "edit"]
            alike[type(edit), repr([dict(edit), settings])][name] = group.entry
    merged = {name: same for same in alike.values() if len(same) > MOST_SEPARATE for name in same}
    shown: dict[str, Group] = {}
    for name, group in groups.items():
        if name not in merged:
            shown[name] = group
        elif name == next(iter(merged[name])):
            columns = [check.edit.subject for check in merged[name].values()]
            across = Across(edit=group.entry.edit.for_column(WILDCARD), columns=columns)
            entry = group.entry.replace(edit=across)
            shown[_free(entry.label, {*groups, *shown})] = Group(entry, merged[name])
    return shown


@dataclass(frozen=True)
class GroupResult:
    """How a group's checks went, taken together.

    Attributes:
        group: The group.
        findings: By name, the finding of each of its checks.
    """

    group: Group
    findings: dict[str, Finding]

    @property
    def outcome(self) -> Outcome:
        """The worst outcome of any column."""
        return min((finding.outcome for finding in self.findings.values()), key=_WORST_FIRST.index)

    @property
    def blocks(self) -> bool:
        """Whether any column blocks the period."""
        return any(finding.blocks for finding in self.findings.values())

    @property
    def decided(self) -> int:
        """How many of the flags a reviewer has settled."""
        return sum(finding.decided for finding in self.findings.values())

    def count(self, status: str) -> int:
        """How many values were "accepted", "flagged" or "excluded", in all of the columns."""
        return sum(one.result.count(status) for one in self.findings.values() if one.result)

    @property
    def failing(self) -> dict[str, Finding]:
        """The findings that are no pass, worst first: by outcome, and then by undecided flags."""

        def rank(name: str) -> tuple[bool, int, int]:
            finding = self.findings[name]
            flags = finding.result.count(Status.FLAGGED) if finding.result else 0
            return not finding.stops, _WORST_FIRST.index(finding.outcome), finding.decided - flags

        names = [name for name, one in self.findings.items() if one.outcome is not Outcome.PASSED]
        return {name: self.findings[name] for name in sorted(names, key=rank)}
