"""What edits need of GX's validators. Those have no hooks, so two of their methods are wrapped."""

from functools import wraps
from typing import Any

from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.validator.v1_validator import Validator as BatchValidator
from great_expectations.validator.validator import Validator

from dq_hb.errors import DefinitionError
from dq_hb.gx.expectation import shared_validation
from dq_hb.gx.many_columns import by_column, is_for_several_columns


def wrap_validators() -> None:
    """Make GX validate an edit once for each of its columns, and tell the edits of their batch."""
    validate_all = Validator.graph_validate
    validate_one = BatchValidator.validate_expectation

    @wraps(validate_all)
    def graph_validate(
        self: Any,
        configurations: list[ExpectationConfiguration],
        runtime_configuration: dict[str, Any] | None = None,
    ) -> Any:
        expanded = [one for written in configurations for one in by_column(written, self)]
        with shared_validation(self.active_batch, expanded, runtime_configuration):
            return validate_all(self, expanded, runtime_configuration)

    @wraps(validate_one)
    def validate_expectation(self: Any, expectation: Expectation, *args: Any, **kwargs: Any) -> Any:
        if is_for_several_columns(expectation):
            raise DefinitionError("with `columns` there is a result for each: put it in a suite")
        return validate_one(self, expectation, *args, **kwargs)

    Validator.graph_validate = graph_validate  # type: ignore[method-assign]
    BatchValidator.validate_expectation = validate_expectation  # type: ignore[method-assign]
