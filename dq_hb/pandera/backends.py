"""Stop Pandera's backends from skipping an edit, or losing what it found."""

import warnings
from typing import Any

import narwhals.stable.v1 as nw
import pandas as pd
import pandera.pandas
import pandera.polars
import polars as pl
from pandera.api.base.checks import CheckResult
from pandera.backends.base import CoreCheckResult
from pandera.backends.narwhals.base import NarwhalsSchemaBackend
from pandera.config import ValidationDepth, get_config_context, get_config_global
from pandera.errors import SchemaDefinitionError, SchemaErrorReason, SchemaErrors, SchemaWarning

from dq_hb.errors import counted, listing
from dq_hb.pandera.check import NEEDS_WHOLE_TABLE, EditCheck, TableFailureError

_MOST_SPELT = 20


def guard_backends() -> None:
    """Wrap the pandas and Polars backends. Schemas without edits behave as before."""
    _guard(pandera.pandas.DataFrameSchema, pd.DataFrame)
    _guard(pandera.polars.DataFrameSchema, pl.DataFrame)
    _guard(pandera.polars.DataFrameSchema, pl.LazyFrame)


def _guard(schema_type: Any, frame_type: type) -> None:
    backend: Any = type(schema_type.get_backend(check_type=frame_type))

    class Guarded(backend):  # type: ignore[misc]
        def validate(self, check_obj: Any, schema: Any, **options: Any) -> Any:
            _refuse_to_skip_edits(check_obj, schema, options)
            return super().validate(check_obj, schema, **options)

        def run_check(self, table: Any, schema: Any, check: Any, index: int, *args: Any) -> Any:
            try:
                if isinstance(check, EditCheck) and isinstance(table, pd.DataFrame):
                    return _brief_outcome(check, index, check(table, *args))
                return super().run_check(table, schema, check, index, *args)
            except TableFailureError as failure:
                return _failure(check, index, str(failure), failure_cases=str(failure))

        def drop_invalid_rows(self, check_obj: Any, error_handler: Any) -> Any:
            # Pandera forgets every error here, even one for which it drops no row.
            errors = error_handler.schema_errors
            for error in errors:
                if isinstance(error.check, EditCheck) and not _drops_rows(self, error):
                    table = nw.to_native(check_obj, pass_through=True)
                    raise SchemaErrors(error.schema, errors, table)
            return super().drop_invalid_rows(check_obj, error_handler)

    schema_type.register_backend(frame_type, Guarded, force=True)


def _drops_rows(backend: Any, error: Any) -> bool:
    """An error or a whole table's failure names no rows. Narwhals drops only by expression."""
    return error.check_output is not None and not isinstance(backend, NarwhalsSchemaBackend)


def _has_edits(schema: Any) -> bool:
    return any(isinstance(check, EditCheck) for check in schema.checks)


def _refuse_to_skip_edits(table: Any, schema: Any, options: dict[str, Any]) -> None:
    """Refuse the calls in which Pandera would skip an edit, or fit it to a sample."""
    # On any other column, the check itself reports this mistake.
    if any(column.drop_invalid_rows and _has_edits(column) for column in schema.columns.values()):
        raise SchemaDefinitionError(NEEDS_WHOLE_TABLE)
    if not _has_edits(schema):
        return
    if any(options.get(name) is not None for name in ("head", "tail", "sample")):
        raise SchemaDefinitionError(
            "edits are fitted to the whole table: drop head=, tail= and sample="
        )
    skips = get_config_context().validation_depth is ValidationDepth.SCHEMA_ONLY
    asked = get_config_global().validation_depth is ValidationDepth.SCHEMA_ONLY
    if isinstance(table, pl.LazyFrame) and skips and not asked:
        raise SchemaDefinitionError(
            "Pandera would skip the edits on a LazyFrame: validate frame.collect()"
        )


def _failure(check: EditCheck, index: int, why: str, **cases: Any) -> CoreCheckResult:
    """A failed check or, if it is only to warn, a warning and a pass."""
    message = f"{check.error}. {why}"
    if check.raise_warning:
        warnings.warn(message, SchemaWarning, 2)
        return CoreCheckResult(passed=True, check=check)
    return CoreCheckResult(
        passed=False,
        check=check,
        check_index=index,
        reason_code=SchemaErrorReason.DATAFRAME_CHECK,
        message=message,
        **cases,
    )


def _brief_outcome(check: EditCheck, index: int, outcome: CheckResult) -> CoreCheckResult:
    """Pandera's own message spells out every case, which takes longer than the edit does."""
    cases = outcome.failure_cases
    count = int((~outcome.check_output).sum())
    shown = listing(list(cases["failure_case"][:_MOST_SPELT]), total=count, most=_MOST_SPELT)
    why = f"Flagged {counted(count, 'unit')}: {shown}"
    if not outcome.check_passed:
        return _failure(check, index, why, check_output=outcome.check_output, failure_cases=cases)
    if count:
        warnings.warn(f"{check.error}. {why}", SchemaWarning, 2)
    return CoreCheckResult(passed=True, check=check)
