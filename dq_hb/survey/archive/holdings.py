"""The versions of each period's tables: those on record, and those that are about to be."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from dq_hb.errors import DamageError, without_secrets
from dq_hb.survey.store.contents import contents_digest
from dq_hb.survey.store.folder import Store
from dq_hb.survey.store.record import Row
from dq_hb.survey.store.schema import TABLES
from dq_hb.survey.submission import Submission

Kind = Literal["responses", "final"]
# The kind of the stored table that lists a final's imputed cells.
IMPUTED_CELLS = "imputed"
# The parts of a version that come from a source, as opposed to those that are made here.
_SOURCE_PARTS = ("others", "types")


@dataclass(frozen=True)
class Version:
    """One version of a period's responses or final.

    Attributes:
        period: The period that it is of.
        kind: "responses", "final", or "imputed" for the list of a final's imputed cells.
        version: The stored table, as edits read it: the respondents, with their labels as text.
        origin: The file or query that it came from, or how it was finalised.
        who: In whose name it is recorded.
        basis: What a final was made from. It is None for a table that came from a source.
        parts: The other stored tables that go with it, or None in the store's first format.
            "others" has the rows that are no respondents, "types" has the source's column types
            and no rows, and "published" is a final with both. "contents" is the present name of
            a table that the first format named otherwise.
        id: Its number in the record, or None until it is there.
    """

    period: str
    kind: str
    version: str
    origin: str
    who: str
    basis: dict[str, Any] | None = None
    parts: dict[str, str] | None = None
    id: int | None = None

    @classmethod
    def of(cls, row: Row) -> Self:
        """The version that a row of the record describes."""
        return cls(
            period=row.period,
            kind=row.kind,
            version=row.version,
            origin=without_secrets(row.origin),
            who=row.who,
            basis=row.basis,
            parts=row.parts,
            id=row.id,
        )

    @property
    def is_supplied(self) -> bool:
        """Whether it is the agency's table, with or without reviewers' corrections."""
        return self.basis is None or self.is_amended

    @property
    def is_amended(self) -> bool:
        """Whether it is a supplied final to which reviewers' corrections have been applied."""
        return self.basis is not None and "supplied" in self.basis

    def part(self, name: str) -> str | None:
        """The stored table that is one of its `parts`, if it has that part."""
        return self.parts.get(name) if self.parts else None

    @property
    def source_parts(self) -> dict[str, str]:
        """The parts that a source gave with it."""
        parts = self.parts or {}
        return {name: table for name, table in parts.items() if name in _SOURCE_PARTS}

    @property
    def published(self) -> str:
        """The stored table that users get."""
        return self.part("published") or self.version

    @property
    def tables(self) -> set[str]:
        """All the stored tables that it needs."""
        return {self.version, self.published, *self.source_parts.values()}


class Holdings:
    """The record's versions as they were when it was opened, and the new ones since."""

    def __init__(self, store: Store, definition: str | None, frequency: str) -> None:
        self._store = store
        self._definition = definition
        self._frequency = frequency
        # The store's first two formats did not record it.
        self.recorded_frequency: str | None = None
        self._versions: dict[tuple[str, str], list[Version]] = {}
        # The periods and kinds that have a version which is not on record, in order of arrival.
        self._unrecorded: dict[tuple[str, str], None] = {}

    @classmethod
    def load(cls, store: Store, definition: str | None, frequency: str) -> Self:
        """Read every period's versions in one query. The arguments are recorded with new ones."""
        holdings = cls(store, definition, frequency)
        for row in store.record.rows(TABLES):
            holdings.add(Version.of(row))
            holdings.recorded_frequency = holdings.recorded_frequency or row.frequency
        return holdings

    def periods(self, kind: Kind) -> set[str]:
        """The periods that have a version of this kind."""
        return {period for period, held_kind in self._versions if held_kind == kind}

    def versions(self, period: str, kind: str) -> list[Version]:
        """A period's versions of one kind, oldest first."""
        return self._versions.get((period, kind), [])

    def holders_of(self, table: str) -> list[Version]:
        """The versions that a stored table is part of."""
        return [
            version
            for versions in self._versions.values()
            for version in versions
            if table in version.tables
        ]

    def add(self, version: Version) -> Version:
        """Hold a version. If it is not on record yet, `keep` records it."""
        self._versions.setdefault((version.period, version.kind), []).append(version)
        if not version.id:
            self._unrecorded[version.period, version.kind] = None
        return version

    def recognise(self, known: Version | None, submission: Submission) -> Version | None:
        """The known version if a submission brings nothing new, and otherwise None."""
        if not known or known.basis:
            return None
        if known.parts is None:
            return self._recognise_format_1(known, submission)
        contents = known.parts.get("contents", known.version)
        if contents == submission.version and known.source_parts == submission.parts:
            return known
        return None

    def _recognise_format_1(self, known: Version, submission: Submission) -> Version | None:
        """The delivery keeps its old name, and gains the parts that format 1 did not keep."""
        try:
            if contents_digest(self._store.get(known.version)) != submission.version:
                return None
        except DamageError:
            return None
        parts = submission.parts | {"contents": submission.version}
        return self.add(replace(known, parts=parts, id=None))

    def row(self, version: Version) -> dict[str, Any]:
        """A version as the record takes it."""
        fields = {name: value for name, value in asdict(version).items() if name != "id"}
        return fields | {"definition": self._definition, "frequency": self._frequency}

    def keep(self) -> None:
        """Write the new tables, and then record the new versions."""
        self._store.keep()
        changed = list(self._unrecorded)
        if not changed:
            return
        with self._store.record.transaction() as record:
            for period, kind in changed:
                versions = self._versions[period, kind]
                new = [version for version in versions if not version.id]
                recorded = record.rows(TABLES, period=period, kind=kind)
                # If another process has recorded a version since, it may know better.
                if len(recorded) == len(versions) - len(new):
                    record.add(TABLES, *map(self.row, new))
        for period, kind in changed:
            self.reload(period, kind)

    def reload(self, period: str, kind: str) -> None:
        """Replace a period's versions of one kind with those that are now on record."""
        rows = self._store.record.rows(TABLES, period=period, kind=kind)
        self._versions[period, kind] = [Version.of(row) for row in rows]
        self._unrecorded.pop((period, kind), None)
