"""A draft as a suite file, which is the survey's own but for what was tuned."""

import copy
import io
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from dq_hb.engine import suite_file
from dq_hb.engine.check import Check
from dq_hb.engine.document import read_document
from dq_hb.engine.members import Member, entries_of
from dq_hb.engine.suite import Suite
from dq_hb.engine.suite_file import as_entry
from dq_hb.engine.tripwire import is_tripwire
from dq_hb.explorer.tuning.draft import Draft
from dq_hb.survey.definition import Survey
from dq_hb.survey.paths import locate

# A mapping as a file has it, with its comments.
_Node = dict[str, Any]


class SuiteText(NamedTuple):
    """A suite as YAML, and whether that lacks the comments and parameters of a survey's files."""

    contents: bytes
    is_rewritten: bool = False


def suite_text(draft: Draft, survey: Survey | None) -> SuiteText:
    """The whole suite in one file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "suite.yaml")
        if survey:
            path.write_bytes(_amended(draft, survey))
            # Entries that share settings through a YAML alias cannot be changed one by one.
            checks = suite_file.read(path, survey.parameters)
            if _demands(checks) == _demands([*draft.checks.values()]):
                return SuiteText(path.read_bytes())
        Suite(draft.checks.values()).save(path)
        return SuiteText(path.read_bytes(), is_rewritten=survey is not None)


def _demands(checks: list[Check]) -> Counter[str]:
    return Counter(repr(as_entry(entry.written)) for entry in entries_of(checks))


def _amended(draft: Draft, survey: Survey) -> bytes:
    yaml = YAML(pure=True)
    yaml.preserve_quotes = True
    yaml.width = 100
    paths = [locate(path, survey.folder) for path in survey.suites]
    document, *others = (
        read_document(path) if path.suffix == ".json" else yaml.load(path.read_bytes())
        for path in paths
    )
    for other in others:
        document["expectations"].extend(other["expectations"])
        if parameters := other.get("suite_parameters"):
            document["suite_parameters"] = {
                **parameters,
                **(document.get("suite_parameters") or {}),
            }
    written = [check for path in paths for check in suite_file.read(path, survey.parameters)]
    _amend_entries(document["expectations"], written, draft)
    buffer = io.BytesIO()
    yaml.dump(document, buffer)
    return buffer.getvalue()


def _amend_entries(entries: list[_Node], written: list[Check], draft: Draft) -> None:
    """Put a draft's differences into the entries from which the `written` checks were read."""
    nodes = [node for node in entries if not is_tripwire(node["type"], node.get("kwargs", {}))]
    leaving: dict[int, list[Member]] = {}
    for name in draft.differences:
        check, before = draft.checks[name], draft.original.get(name)
        if not before:
            entries.append(as_entry(check))
        elif isinstance(before, Member):
            place = written.index(before.expansion.entry)
            leaving.setdefault(place, []).append(before)
            entries.append(copy.deepcopy(nodes[place]))
            _change(entries[-1], as_entry(written[place]), as_entry(check))
        else:
            _change(nodes[written.index(before)], as_entry(before), as_entry(check))

    for place, members in leaving.items():
        expansion = members[0].expansion
        if len(members) == len(expansion.columns):
            entries.remove(nodes[place])
        else:
            rest = expansion.across.excepting(*(member.column for member in members))
            _change(
                nodes[place],
                as_entry(expansion.entry),
                as_entry(expansion.entry.replace(edit=rest)),
            )


def _change(node: _Node, old: _Node, new: _Node) -> None:
    """Change just the fields that differ, so that the others stay as they were written."""
    for field in old.keys() - new.keys():
        node.pop(field, None)
    for field, value in new.items():
        if field in ("kwargs", "meta") and field in node:
            _change(node[field], old.get(field, {}), value)
        elif value != old.get(field):
            node[field] = value
