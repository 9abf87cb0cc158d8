"""An expectation for several columns is saved as one, and validated as one for each column."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeGuard

from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.validator.v1_validator import Validator as BatchValidator
from great_expectations.validator.validator import Validator

from dq_hb.data.panel import Panel
from dq_hb.engine.binding import bound_key
from dq_hb.engine.edit import Across
from dq_hb.engine.patterns import SAMPLE_ROWS, Unmatched, resolve
from dq_hb.engine.suite_file import across_fields
from dq_hb.engine.tripwire import is_edit_type
from dq_hb.errors import DefinitionError
from dq_hb.gx.expectation import EditExpectation


def validate_each_column() -> None:
    """Make GX expand such expectations for each batch. It has no hook, so its method is wrapped."""
    Validator.graph_validate = _expanding(Validator.graph_validate)  # type: ignore[method-assign]
    BatchValidator.validate_expectation = _one_column_only(BatchValidator.validate_expectation)  # type: ignore[method-assign]


def _one_column_only(validate: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(validate)
    def wrapper(self: Any, expectation: Expectation, *args: Any, **options: Any) -> Any:
        if _has_columns_for_column(expectation):
            raise DefinitionError("with `columns` there is a result for each: put it in a suite")
        return validate(self, expectation, *args, **options)

    return wrapper


def _has_columns_for_column(expectation: Expectation) -> TypeGuard[EditExpectation]:
    if not isinstance(expectation, EditExpectation):
        return False
    return any(getattr(expectation, name) for name in across_fields(expectation.edit_type))


def _expanding(validate: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(validate)
    def wrapper(
        self: Any,
        configurations: list[ExpectationConfiguration],
        runtime_configuration: dict[str, Any] | None = None,
    ) -> Any:
        expanded = [one for written in configurations for one in _by_column(written, self)]
        return validate(self, expanded, runtime_configuration)

    return wrapper


def _by_column(written: ExpectationConfiguration, validator: Any) -> list[ExpectationConfiguration]:
    if not (is_edit_type(written.type) and written.kwargs.get("columns")):
        return [written]
    expectation = written.to_domain_obj()
    if not _has_columns_for_column(expectation):
        return [written]
    across = expectation._edit(dict(expectation))
    assert isinstance(across, Across)
    columns = list(across.subjects)
    if across.patterns:
        key = bound_key(str(expectation.prior), expectation.key)
        sample = Panel(validator.head(SAMPLE_ROWS), key=key)
        edits = resolve(across, sample, ignore=()).edits
        if any(isinstance(edit, Unmatched) for edit in edits.values()):
            return [written]  # which reports that it could not run
        columns = list(edits)
    unset = dict.fromkeys(across_fields(expectation.edit_type))
    return [expectation.copy(update=unset | {"column": name}).configuration for name in columns]
