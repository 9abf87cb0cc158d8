"""A survey: its definition, its files, its store and its reviewers' decisions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dq_hb.survey.archive import Archive
    from dq_hb.survey.decision import Decision
    from dq_hb.survey.decisions import accept, decide
    from dq_hb.survey.definition import Survey
    from dq_hb.survey.finalising import finalise
    from dq_hb.survey.reading.layout import Layout
    from dq_hb.survey.reading.reader import read_table
    from dq_hb.survey.review import Review

__all__ = [
    "Archive",
    "Decision",
    "Layout",
    "Review",
    "Survey",
    "accept",
    "decide",
    "finalise",
    "read_table",
]

_MODULES = {
    "Archive": "archive",
    "Decision": "decision",
    "Layout": "reading.layout",
    "Review": "review",
    "Survey": "definition",
    "accept": "decisions",
    "decide": "decisions",
    "finalise": "finalising",
    "read_table": "reading.reader",
}


def __getattr__(name: str) -> Any:
    # Reading a file should not wait for the store's libraries to load.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
