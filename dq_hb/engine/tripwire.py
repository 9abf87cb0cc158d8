"""A built-in expectation that makes a saved suite fail where GX has dropped its edits.

GX leaves out the expectations that it does not know, and passes what remains. So a suite with edits
is saved with a demand for a column that no table has, and only dq_hb takes that demand out again.
"""

import re
from collections.abc import Mapping
from typing import Any

_TYPE = "expect_column_to_exist"
_COLUMN = "(import dq_hb.gx before loading this suite)"

EDITS_WERE_LOST = (
    "this entry guards dq_hb's edits, but the suite has none. A script that did not import "
    "dq_hb.gx may have saved the suite without them. Restore them, or delete this entry."
)


def is_edit_type(expectation_type: str) -> bool:
    """Whether an expectation is named like an edit's, be that edit loaded or not."""
    return bool(re.fullmatch(r"expect_column_values_to_pass_\w+_edit", expectation_type))


def is_tripwire(expectation_type: str, kwargs: Mapping[str, Any]) -> bool:
    return expectation_type == _TYPE and kwargs.get("column") == _COLUMN


def with_tripwire(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A suite's entries, with one tripwire if any of them is an edit."""
    has_edits = any(is_edit_type(entry["type"]) for entry in entries)
    if not has_edits or any(is_tripwire(entry["type"], entry["kwargs"]) for entry in entries):
        return entries
    tripwire = {
        "type": _TYPE,
        "kwargs": {"column": _COLUMN},
        "severity": "critical",
        "description": "The suite's dq_hb edits must be loaded: import dq_hb.gx first.",
    }
    return [*entries, tripwire]
