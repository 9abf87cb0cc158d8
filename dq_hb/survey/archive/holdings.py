"""The versions of each period's tables: those on record, and those that are about to be."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from dq_hb.errors import DamageError, without_secrets
from dq_hb.survey.inbox import Submission
from dq_hb.survey.store.contents import contents_digest
from dq_hb.survey.store.folder import Store
from dq_hb.survey.store.record import Row
from dq_hb.survey.store.schema import TABLES

Kind = Literal["responses", "final"]
# The kind of the stored table that lists a final's imputed cells.
IMPUTED_CELLS = "imputed"


@dataclass(frozen=True)
class Version:
    """One version of a period's responses or final.

    Attributes:
        version: The stored table, as edits read it: the respondents, with their labels as text.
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
        origin = without_secrets(row.origin)
        return cls(row.period, row.kind, row.version, origin, row.who, row.basis, row.parts, row.id)

    @property
    def is_supplied(self) -> bool:
        """Whether it is the agency's table, with or without reviewers' corrections."""
        return self.basis is None or self.is_amended

    @property
    def is_amended(self) -> bool:
        return "supplied" in (self.basis or {})

    @property
    def surroundings(self) -> dict[str, str]:
        """The parts that a source gave with it."""
        return {
            name: part for name, part in (self.parts or {}).items() if name in ("others", "types")
        }

    @property
    def published(self) -> str:
        """The stored table that users get."""
        return (self.parts or {}).get("published", self.version)

    @property
    def tables(self) -> set[str]:
        return {self.version, self.published, *self.surroundings.values()}


class Holdings:
    """The record's versions as they were when it was opened, and the new ones since."""

    def __init__(self, store: Store, definition: str | None) -> None:
        self._store, self._definition = store, definition
        self._versions: dict[tuple[str, str], list[Version]] = {}
        for row in store.record.rows(TABLES):  # one query serves years of periods
            self._versions.setdefault((row.period, row.kind), []).append(Version.of(row))

    def periods(self, kind: Kind) -> set[str]:
        return {period for period, held in self._versions if held == kind}

    def versions(self, period: str, kind: str) -> list[Version]:
        """Oldest first."""
        return self._versions.get((period, kind), [])

    def holding(self, table: str) -> list[Version]:
        """The versions that a stored table is part of."""
        every = (version for versions in self._versions.values() for version in versions)
        return [version for version in every if table in version.tables]

    def add(self, version: Version) -> Version:
        """Hold a new version, which `keep` then records."""
        self._versions.setdefault((version.period, version.kind), []).append(version)
        return version

    def recognise(self, known: Version | None, submission: Submission) -> Version | None:
        """The known version, if the source has nothing new."""
        if not known or known.basis:
            return None
        if known.parts is None:
            try:
                if contents_digest(self._store.get(known.version)) != submission.version:
                    return None
            except DamageError:
                return None
            # The same delivery, under its old name, with what the first format did not keep.
            parts = submission.parts | {"contents": submission.version}
            return self.add(replace(known, parts=parts, id=None))
        contents = known.parts.get("contents", known.version)
        is_same = (contents, known.surroundings) == (submission.version, submission.parts)
        return known if is_same else None

    def row(self, version: Version) -> dict[str, Any]:
        """A version as the record takes it."""
        fields = {name: value for name, value in asdict(version).items() if name != "id"}
        return fields | {"definition": self._definition}

    def keep(self) -> None:
        """Write the new tables, and then record the new versions."""
        self._store.keep()
        changed = [place for place, versions in self._versions.items() if not versions[-1].id]
        if not changed:
            return
        with self._store.record.transaction() as record:
            for period, kind in changed:
                versions = self._versions[period, kind]
                new = [version for version in versions if not version.id]
                # If another process has recorded a version since, it may know better.
                if len(record.rows(TABLES, period=period, kind=kind)) == len(versions) - len(new):
                    record.add(TABLES, *map(self.row, new))
        for period, kind in changed:
            self.reload(period, kind)

    def reload(self, period: str, kind: str) -> None:
        rows = self._store.record.rows(TABLES, period=period, kind=kind)
        self._versions[period, kind] = [Version.of(row) for row in rows]
