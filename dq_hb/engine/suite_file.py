"""Checks to and from GX's suite format."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pydantic import Field

from dq_hb.engine.builtin import BuiltIn
from dq_hb.engine.check import Check
from dq_hb.engine.document import read_document, write_document
from dq_hb.engine.edit import EDITS, WILDCARD, Across, ColumnEdit, Edit
from dq_hb.engine.model import Model, require_known_fields
from dq_hb.engine.suite_parameters import fill
from dq_hb.engine.tripwire import EDITS_WERE_LOST, is_edit_type, is_tripwire, with_tripwire
from dq_hb.errors import DefinitionError, located

# What GX needs in order to run an expectation, and our engine gets from its caller.
_HOST_FIELDS = ("key", "prior", "batch_id", "result_format", "catch_exceptions", "condition_parser")
_CHECK_FIELDS = ("mostly", "row_condition")
# What an edit of one column may have in place of `column`.
_ACROSS_FIELDS = ("columns", "except_columns")


class _SuiteFile(Model):
    expectations: list[dict[str, Any]]
    name: str | None = None
    suite_parameters: dict[str, Any] | None = None
    id: Any = None
    meta: Any = None
    notes: Any = None


class _Entry(Model):
    type: str
    kwargs: dict[str, Any] = Field(default_factory=dict)
    severity: str = "critical"  # as in GX
    description: str | None = None
    meta: dict[str, Any] | None = None
    id: Any = None
    notes: Any = None
    rendered_content: Any = None


def read(
    path: Path, parameters: Mapping[str, Any] | None = None, *, may_read_clock: bool = True
) -> list[Check]:
    """The checks in a file. A mistake is reported with the file, the entry and the field."""
    with located(path):
        suite = _SuiteFile(**_with_whole_accents(read_document(path)))
        if not suite.expectations:
            raise DefinitionError("has no expectations")
        values = {**(suite.suite_parameters or {}), **(parameters or {})}
        checks = []
        has_edits = any(is_edit_type(str(fields.get("type"))) for fields in suite.expectations)
        for number, fields in enumerate(suite.expectations, 1):
            with located(f"expectation {number}"):
                entry = _Entry(**fields)
                if not is_tripwire(entry.type, entry.kwargs):
                    kwargs = {
                        name: fill(value, values, may_read_clock=may_read_clock)
                        for name, value in entry.kwargs.items()
                    }
                    checks.append(_as_check(entry, kwargs))
                elif not has_edits:
                    raise DefinitionError(EDITS_WERE_LOST)
        return checks


def _with_whole_accents(value: Any) -> Any:
    """A document with ü as one character, as the text of data files is read."""
    if isinstance(value, dict):
        return {_with_whole_accents(key): _with_whole_accents(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_whole_accents(item) for item in value]
    return normalize("NFC", value) if isinstance(value, str) else value


def _as_check(entry: _Entry, kwargs: dict[str, Any]) -> Check:
    options = {name: kwargs.pop(name) for name in _CHECK_FIELDS if kwargs.get(name) is not None}
    kwargs = {name: value for name, value in kwargs.items() if name not in _HOST_FIELDS}
    edit = as_edit(entry.type, kwargs)
    label = (entry.meta or {}).get("name")
    options["severity"] = entry.severity.lower()
    return Check(edit, name=label, description=entry.description, **options)


def as_edit(expectation_type: str, kwargs: Mapping[str, Any]) -> Edit:
    """The edit that an entry's type and parameters describe."""
    edit_type = {edit.expectation_type(): edit for edit in EDITS.values()}.get(expectation_type)
    if edit_type:
        known = [*edit_type.model_fields, *across_fields(edit_type), *_CHECK_FIELDS, "key", "prior"]
        require_known_fields(kwargs, known)
        kwargs = {name: value for name, value in kwargs.items() if value is not None}
    fields = across_fields(edit_type) if edit_type else _ACROSS_FIELDS
    across = {name: kwargs[name] for name in fields if name in kwargs}
    settings = {name: value for name, value in kwargs.items() if name not in across}
    if across:
        if "column" in settings:
            raise DefinitionError(f"give column or {next(iter(across))}, not both")
        settings["column"] = WILDCARD
    edit = edit_type(**settings) if edit_type else BuiltIn(type=expectation_type, kwargs=settings)
    return Across(edit=edit, **across) if across else edit


def across_fields(edit_type: type[Edit]) -> tuple[str, ...]:
    """The fields that an entry may have in place of `column`. An edit's own fields come first."""
    is_free = edit_type.model_fields.keys().isdisjoint(_ACROSS_FIELDS)
    return _ACROSS_FIELDS if issubclass(edit_type, ColumnEdit) and is_free else ()


def type_and_kwargs(edit: Edit) -> tuple[str, dict[str, Any]]:
    """What `as_edit` makes an edit from."""
    if isinstance(edit, BuiltIn):
        return edit.type, edit.settings()["kwargs"]
    if not isinstance(edit, Across):
        return edit.expectation_type(), edit.settings()
    expectation_type, kwargs = type_and_kwargs(edit.edit)
    del kwargs["column"]
    across = edit.model_dump(mode="json", include=set(_ACROSS_FIELDS), exclude_defaults=True)
    if edit.columns == edit.patterns[:1]:
        across["columns"] = edit.patterns[0]
    return expectation_type, across | kwargs


def as_entry(check: Check) -> dict[str, Any]:
    """A check as GX would save it."""
    expectation_type, kwargs = type_and_kwargs(check.edit)
    settings = check.settings()
    entry = {
        "type": expectation_type,
        "kwargs": kwargs | {name: settings[name] for name in _CHECK_FIELDS if name in settings},
        "severity": check.severity.value,
        "description": check.description,
        "meta": check.name and {"name": check.name},
    }
    return {name: value for name, value in entry.items() if value is not None}


def write(path: Path, checks: Iterable[Check]) -> None:
    entries = [as_entry(check) for check in checks]
    if path.suffix == ".json":
        # GX can read JSON without dq_hb's help, and would then drop the edits.
        document = {"name": path.stem, "expectations": with_tripwire(entries)}
        path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
    else:
        write_document(path, {"name": path.stem, "expectations": entries})
