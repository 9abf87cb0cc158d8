"""What has been worked out about a source, and stays true until it or the settings change."""

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version as package_version
from typing import Any

from dq_hb.survey.source_columns import SourceColumns
from dq_hb.survey.store.folder import Store

_RELEASE = package_version("dq-hb")
# The fields of a survey, beside its source and calendar, that change how a file is read.
_READING_FIELDS = {"key", "label", "exclude", "adjustments", "final_if", "parts", "part"}


@dataclass(eq=False)
class Memos:
    """One source's part of the store's cache.

    Attributes:
        columns: The survey and its source, and which columns are read.
        store: Where the memos are kept.
        trusted: Whether to go by them. If not, all is worked out again.
    """

    columns: SourceColumns
    store: Store
    trusted: bool = field(default=True, init=False)

    def name(self, *subject: object) -> str:
        """The name for what was worked out about a subject, under the present settings."""
        return sha256(repr([subject, self._settings]).encode()).hexdigest()[:32]

    def recall(self, name: str) -> Any:
        """What was remembered under a name, or None."""
        return self.store.recall(name) if self.trusted else None

    def remember(self, name: str, value: object) -> None:
        """Put a JSON value in the cache."""
        self.store.remember(name, value)

    @cached_property
    def _settings(self) -> str:
        survey = self.columns.survey
        fields = survey.model_dump(include=_READING_FIELDS)
        return repr([_RELEASE, self.columns.source, survey.calendar, fields, self.columns.carried])
