"""One of GX's own expectations in the shape of an edit, so that suites can mix the two.

GX takes seconds to import, so only a suite that has such an expectation pays for it.
"""

import threading
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from dq_hb.data import provenance
from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows, Table
from dq_hb.engine.edit import EDITS, Edit
from dq_hb.engine.judgement import UNGRADED_SCORE, Columns, Judgement
from dq_hb.engine.model import require_known_fields
from dq_hb.engine.reasons import Reason, is_accepted, mark
from dq_hb.engine.tripwire import is_edit_type
from dq_hb.errors import DataError, suggest
from dq_hb.stats import Mask

# A suite runs its edits in threads, and GX does not promise to bear that.
_ONE_AT_A_TIME = threading.Lock()


class BuiltIn(Edit):
    """A GX expectation. One on rows flags them as `unexpected`; any other judges the table."""

    keeps_hosts_verdict: ClassVar[bool] = True

    type: str
    kwargs: dict[str, Any]

    def model_post_init(self, context: Any, /) -> None:
        from great_expectations.compatibility import pydantic
        from great_expectations.expectations import registry

        known = registry.list_registered_expectation_implementations()
        if self.type not in known:
            known += [edit.expectation_type() for edit in EDITS.values()]
            hint = suggest(self.type, known)
            if is_edit_type(self.type):
                hint += " If the edit is a plugin's, install that or name it under `plugins`."
            raise ValueError(f"unknown expectation {self.type!r}. {hint}")
        expectation = registry.get_expectation_impl(self.type)
        require_known_fields(self.kwargs, expectation.__fields__)
        try:
            expectation(**self.kwargs)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{first['loc'][0]}: {first['msg']}") from None
        except OverflowError:
            raise ValueError("a number is too large") from None

    @property
    def named_columns(self) -> list[str]:
        """The column, the pair or the list of columns that the expectation is about."""
        names = [self.kwargs.get(field) for field in ("column", "column_A", "column_B")]
        return [str(name) for name in [*names, *(self.kwargs.get("column_list") or ())] if name]

    @property
    def subject(self) -> str:
        return next(iter(self.named_columns), "")

    @property
    def number_columns(self) -> tuple[str, ...]:
        limits = (self.kwargs.get("min_value"), self.kwargs.get("max_value"))
        measures = any(word in self.type for word in ("values_to_be_between", "mean", "sum"))
        has_numeric_limit = any(isinstance(limit, int | float) for limit in limits)
        return (self.subject,) if self.subject and measures and has_numeric_limit else ()

    @property
    def default_name(self) -> str:
        short = self.type.removeprefix("expect_").removeprefix("column_").removeprefix("values_")
        return f"{self.subject}_{short}".lstrip("_")

    def for_column(self, column: str) -> Self:
        if "column" not in self.kwargs:
            return super().for_column(column)
        return self.replace(kwargs=self.kwargs | {"column": column})

    def describe(self) -> str:
        settings = ", ".join(f"{name} = {value}" for name, value in self.kwargs.items())
        return f"{self.type.replace('_', ' ')} ({settings})"

    def judge(self, panel: Panel) -> Judgement:
        table = panel.table
        frame = self._frame(table)
        if panel.absent.size:  # the survey's own mark is no column of the delivery
            frame = frame.drop(columns=provenance.markers([]))
        scope = np.arange(len(panel)) if panel.scope is None else np.flatnonzero(panel.scope)
        with _ONE_AT_A_TIME:
            # Some of GX's expectations break on row labels that have gaps.
            success, details = self._validate(frame.iloc[scope].reset_index(drop=True))
        unexpected_rows = details.get("unexpected_index_list") or []
        reasons = np.zeros(len(panel), np.uint8)
        reasons[scope[unexpected_rows]] = Reason.UNEXPECTED
        # Only expectations on rows count elements. Others count missing members of a set.
        if "element_count" in details and details.get("missing_count"):
            mark(reasons, self._ignored_rows(frame), Reason.MISSING)
        is_numeric = table.has(self.subject) and table.is_numeric(self.subject)
        value = table.numbers(self.subject) if is_numeric else np.full(len(panel), np.nan)

        def columns(rows: Rows) -> Columns:
            unknown = np.full(value[rows].shape, np.nan)
            blank = dict.fromkeys(("reference", "expected", "lower", "upper"), unknown)
            score = np.where(is_accepted(reasons[rows]), 0, UNGRADED_SCORE)
            return {"value": value[rows], **blank, "score": score}

        if success or unexpected_rows:
            return Judgement(reasons, columns)
        observed = details.get("observed_value", "otherwise")
        return Judgement(reasons, columns, failure=f"Observed: {observed}.")

    def _frame(self, table: Table) -> pd.DataFrame:
        """The table as GX would see it, by position, with any index level that is asked for."""
        frame = table.pandas().reset_index(drop=True)
        for name in self.named_columns:
            if name in table.columns and name not in frame.columns:
                frame[name] = table.series(name)
        return frame

    def _ignored_rows(self, frame: pd.DataFrame) -> Mask:
        """The rows that GX left out of the share that `mostly` limits, given that it left some."""
        blank = frame[self.named_columns].isna()
        if self.kwargs.get("ignore_row_if") in ("either_value_is_missing", "any_value_is_missing"):
            return blank.any(axis="columns").to_numpy()
        return blank.all(axis="columns").to_numpy()

    def _validate(self, frame: pd.DataFrame) -> tuple[bool, dict[str, Any]]:
        # A bare validator leaves alone whatever GX context the user has.
        from great_expectations.core.batch import Batch
        from great_expectations.execution_engine import PandasExecutionEngine
        from great_expectations.expectations.registry import get_expectation_impl
        from great_expectations.validator.validator import Validator

        class Quiet(Validator):
            def _determine_progress_bars(self) -> bool:
                return False

        validator = Quiet(PandasExecutionEngine(), batches=[Batch(data=cast(Any, frame))])
        [outcome] = validator.graph_validate(
            [get_expectation_impl(self.type)(**self.kwargs).configuration],
            {"result_format": {"result_format": "COMPLETE", "partial_unexpected_count": 0}},
        )
        raised: Any = outcome.exception_info or {}
        # GX reports one exception by itself, and several by metric.
        reports = [raised] if "raised_exception" in raised else raised.values()
        for info in reports:
            if info["raised_exception"]:
                raise DataError(f"{self.type}: {info['exception_message']}")
        return bool(outcome.success), outcome.result
