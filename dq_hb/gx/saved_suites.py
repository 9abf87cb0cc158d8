"""Add the tripwire when GX saves a suite, and take it out when GX loads the suite's edits.

GX has no hook for either step, so its own methods are wrapped. Suites without edits are left alone.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

from great_expectations.core.expectation_suite import ExpectationSuite, ExpectationSuiteSchema
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.registry import list_registered_expectation_implementations

from dq_hb.engine.tripwire import is_edit_type, is_tripwire, with_tripwire


def guard_saved_suites() -> None:
    """Make a suite saved from now on fail wherever it is loaded without its edits."""
    ExpectationSuiteSchema.dump = _adding_tripwire(ExpectationSuiteSchema.dump)  # type: ignore[method-assign]
    ExpectationSuite.to_json_dict = _adding_tripwire(ExpectationSuite.to_json_dict)  # type: ignore[method-assign]
    ExpectationSuite.__init__ = _removing_tripwire(ExpectationSuite.__init__)  # type: ignore[method-assign]


def _adding_tripwire(serialise: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(serialise)
    def wrapper(*args: Any, **options: Any) -> Any:
        document = serialise(*args, **options)
        document["expectations"] = with_tripwire(document["expectations"])
        return document

    return wrapper


def _removing_tripwire(initialise: Callable[..., None]) -> Callable[..., None]:
    @wraps(initialise)
    def wrapper(
        self: ExpectationSuite,
        name: str | None = None,
        expectations: Sequence[Any] | None = None,
        *args: Any,
        **options: Any,
    ) -> None:
        entries = list(expectations or ())
        if _edits_will_load(entries):
            entries = [entry for entry in entries if not is_tripwire(*_type_and_kwargs(entry))]
        initialise(self, name, entries, *args, **options)

    return wrapper


def _edits_will_load(entries: list[Any]) -> bool:
    """False with no edits too: a script that dropped them may have saved the suite again."""
    types = [_type_and_kwargs(entry)[0] for entry in entries]
    edit_types = set(filter(is_edit_type, types))
    return bool(edit_types) and edit_types <= set(list_registered_expectation_implementations())


def _type_and_kwargs(entry: Any) -> tuple[str, Mapping[str, Any]]:
    """GX takes expectations, their configurations and dictionaries, and reports anything else."""
    if isinstance(entry, Expectation):
        return entry.expectation_type, vars(entry)
    if isinstance(entry, dict):
        return entry.get("type", ""), entry.get("kwargs") or {}
    return getattr(entry, "type", ""), getattr(entry, "kwargs", {})
