"""Let a `DataFrameModel` keep the edits of the models that it extends.

Pandera merges `Config` classes by attribute name, so a subclass's `hb_edit` would replace its
parent's, even though the two check different columns.
"""

from typing import Any

from pandera.api.checks import Check
from pandera.api.dataframe.model import (
    DataFrameModel,
    _convert_extras_to_checks,
    _RootCheckDescriptor,
)

from dq_hb.engine.edit import EDITS
from dq_hb.pandera.check import EditCheck, check_name


class _ChecksWithInheritedEdits(_RootCheckDescriptor):
    """A model's table-wide checks, with the edits of every `Config` above it."""

    def __get__(self, instance: Any, model: Any) -> list[Check]:
        checks = list(super().__get__(instance, model))
        for edit_check in _declared_edits(model):
            if not any(edit_check.repeats(check) for check in checks):
                checks.append(edit_check)
        return checks


def _declared_edits(model: type) -> list[EditCheck]:
    names = {check_name(edit) for edit in EDITS.values()}
    configs = [vars(base)["Config"] for base in model.__mro__ if "Config" in vars(base)]
    checks = []
    for config in configs:
        # A `Config` can itself extend a class that belongs to no model.
        for base in config.__mro__:
            settings = {name: value for name, value in vars(base).items() if name in names}
            checks += _convert_extras_to_checks(settings)
    return [check for check in checks if isinstance(check, EditCheck)]


def inherit_edits() -> None:
    """Make every model run its parents' edits as well as those that it sets."""
    DataFrameModel.__root_checks__ = _ChecksWithInheritedEdits()  # type: ignore[assignment,no-untyped-call]
