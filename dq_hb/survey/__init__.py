"""A survey: its definition, its files, its store and its reviewers' decisions."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dq_hb.reading.layout import Layout
    from dq_hb.reading.reader import read_table
    from dq_hb.survey.archive.archive import Archive
    from dq_hb.survey.definition import Survey
    from dq_hb.survey.review.cautions import cautions
    from dq_hb.survey.review.cutting_off import cut_off
    from dq_hb.survey.review.decision import Decision
    from dq_hb.survey.review.decisions import accept
    from dq_hb.survey.review.finalising import finalise
    from dq_hb.survey.review.from_python import decide
    from dq_hb.survey.review.review import Review
    from dq_hb.survey.totals.totals import Totals

__all__ = [
    "Archive",
    "Decision",
    "Layout",
    "Review",
    "Survey",
    "Totals",
    "accept",
    "cautions",
    "cut_off",
    "decide",
    "finalise",
    "read_table",
]

# Each is imported on first use, so that reading a file does not wait for the store's libraries.
_MODULES = {
    "Archive": "dq_hb.survey.archive.archive",
    "Decision": "dq_hb.survey.review.decision",
    "Layout": "dq_hb.reading.layout",
    "Review": "dq_hb.survey.review.review",
    "Survey": "dq_hb.survey.definition",
    "Totals": "dq_hb.survey.totals.totals",
    "accept": "dq_hb.survey.review.decisions",
    "cautions": "dq_hb.survey.review.cautions",
    "cut_off": "dq_hb.survey.review.cutting_off",
    "decide": "dq_hb.survey.review.from_python",
    "finalise": "dq_hb.survey.review.finalising",
    "read_table": "dq_hb.reading.reader",
}

# Type checkers must not see this, or they would accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return getattr(import_module(_MODULES[name]), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
