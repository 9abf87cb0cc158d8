"""Let a `DataFrameModel` hold several edits of one kind, and keep those that it inherits.

Pandera makes one check of each attribute of `Config`, and merges `Config` classes by attribute
name. So a subclass's `hb_edit` would replace its parent's, even if they check different columns.
"""

import ast
import inspect
from collections import Counter
from collections.abc import Collection
from textwrap import dedent
from typing import Any

from pandera.api.checks import Check
from pandera.api.dataframe.model import (
    DataFrameModel,
    _convert_extras_to_checks,
    _RootCheckDescriptor,
)

from dq_hb.engine.edit import EDITS
from dq_hb.errors import DefinitionError, located
from dq_hb.pandera.check import check_name


class _ChecksWithEdits(_RootCheckDescriptor):
    """A model's table-wide checks, with the edits of its own `Config` and of every one above it."""

    def __get__(self, instance: Any, model: Any) -> list[Check]:
        names = {check_name(edit) for edit in EDITS.values()}
        edit_checks = []
        for config in _configs(model):
            with located(config.__qualname__):
                edit_checks += _edit_checks(config, names)
        # Pandera would take a list of settings for one edit's first argument.
        extras = model.__extras__ or {}
        model.__extras__ = {name: value for name, value in extras.items() if name not in names}
        checks = list(super().__get__(instance, model))
        for edit_check in edit_checks:
            if not any(edit_check.repeats(check) for check in checks):
                checks.append(edit_check)
        return checks


def _configs(model: type) -> list[type]:
    """A `Config` can itself extend a class that belongs to no model."""
    configs = [vars(base)["Config"] for base in model.__mro__ if "Config" in vars(base)]
    return list(dict.fromkeys(base for config in configs for base in config.__mro__))


def _edit_checks(config: type, names: Collection[str]) -> list[Any]:
    checks = []
    for attribute, value in vars(config).items():
        if attribute in names:
            if _assignments(config)[attribute] > 1:
                raise DefinitionError(
                    f"{attribute} is set more than once, and Python keeps only the last. "
                    f"{_list_advice(attribute)}"
                )
            with located(attribute):
                for settings in _each_edit(value):
                    checks += _convert_extras_to_checks({attribute: settings})
        elif not hasattr(Check, attribute):
            for name in filter(attribute.startswith, names):
                raise DefinitionError(f"there is no check {attribute}. {_list_advice(name)}")
    return checks


def _each_edit(value: object) -> list[Any]:
    """A list without settings is one edit's first argument, such as its columns."""
    if value is None or (isinstance(value, list | tuple) and not value):
        raise DefinitionError("has no settings. It cannot switch off a parent's edit: delete it.")
    if not (isinstance(value, list | tuple) and any(isinstance(item, dict) for item in value)):
        return [value]
    for item in value:
        if not isinstance(item, dict):
            raise DefinitionError(f"each edit should be a dictionary of settings, not {item!r}")
    return list(value)


def _list_advice(name: str) -> str:
    return f"For several edits of one kind, write {name} = [{{...}}, {{...}}]."


def _assignments(config: type) -> Counter[str]:
    """How often a class's body sets each name, which only its source can tell."""
    try:
        definition: Any = ast.parse(dedent(inspect.getsource(config))).body[0]
    except (OSError, TypeError, SyntaxError):  # as in a notebook
        return Counter()
    targets = []
    for statement in definition.body:
        if isinstance(statement, ast.Assign):
            targets += statement.targets
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            targets.append(statement.target)
    return Counter(target.id for target in targets if isinstance(target, ast.Name))


def collect_edits() -> None:
    """Make every model run all the edits that it and its parents set."""
    DataFrameModel.__root_checks__ = _ChecksWithEdits()  # type: ignore[assignment,no-untyped-call]
