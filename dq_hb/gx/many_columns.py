"""An expectation for several columns is saved as one, and validated as one for each column."""

from typing import Any, TypeGuard

from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from dq_hb.data.panel import Panel
from dq_hb.engine.binding import bound_key
from dq_hb.engine.edit import Across
from dq_hb.engine.patterns import SAMPLE_ROWS, Unmatched, resolve
from dq_hb.engine.suite_file import across_fields
from dq_hb.engine.tripwire import is_edit_type
from dq_hb.gx.expectation import EditExpectation


def is_for_several_columns(expectation: Expectation) -> TypeGuard[EditExpectation]:
    """Whether it is an edit of one column that was given `columns` in place of `column`."""
    if not isinstance(expectation, EditExpectation):
        return False
    return any(getattr(expectation, name) for name in across_fields(expectation.edit_type))


def by_column(written: ExpectationConfiguration, validator: Any) -> list[ExpectationConfiguration]:
    """An expectation for each of the batch's columns that it is for. Any other stays as it is."""
    if not (is_edit_type(written.type) and written.kwargs.get("columns")):
        return [written]
    expectation = written.to_domain_obj()
    if not is_for_several_columns(expectation):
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
