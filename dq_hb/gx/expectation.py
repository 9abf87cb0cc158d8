"""An expectation class for each edit."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, ClassVar, cast

from great_expectations.compatibility import pydantic
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.suite_parameters import is_suite_parameter
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.expectations.expectation_configuration import (
    ExpectationConfiguration,
    parse_result_format,
)
from great_expectations.expectations.metadata_types import FailureSeverity
from great_expectations.expectations.model_field_types import ConditionParser, MostlyField
from great_expectations.expectations.row_conditions import RowConditionType
from great_expectations.render import (
    LegacyDiagnosticRendererType,
    LegacyRendererType,
    RenderedStringTemplateContent,
)
from great_expectations.render.renderer.renderer import renderer

from dq_hb.data.table import key_columns
from dq_hb.engine.base_result import BaseResult
from dq_hb.engine.binding import DEFAULT_NAME, bound_key
from dq_hb.engine.check import Check, Outcome
from dq_hb.engine.edit import Across, Edit
from dq_hb.engine.suite_file import across_fields, as_edit
from dq_hb.engine.tripwire import is_edit_type
from dq_hb.errors import DataError, DefinitionError, describe, listing
from dq_hb.gx.batches import judge_batch
from dq_hb.gx.data_docs import finding_blocks, sentence_block
from dq_hb.gx.periods import AssetPeriods
from dq_hb.gx.request import Request
from dq_hb.gx.validation import Validation

_validation: ContextVar[Validation] = ContextVar("dq_hb_validation")


class EditExpectation(BatchExpectation):
    """Runs an edit on the columns that it needs, fetched from the batch."""

    edit_type: ClassVar[type[Edit]]
    domain_keys: ClassVar[tuple[str, ...]] = ("batch_id", "row_condition", "condition_parser")

    key: Any = None
    prior: str | dict[str, str] = DEFAULT_NAME
    mostly: MostlyField = 1
    row_condition: RowConditionType = None
    condition_parser: ConditionParser | None = None

    @classmethod
    def is_abstract(cls) -> bool:
        return not hasattr(cls, "edit_type")

    @pydantic.root_validator(skip_on_failure=True)
    def _valid_edit(cls, fields: dict[str, Any]) -> dict[str, Any]:  # noqa: N805
        if not any(is_suite_parameter(value) for value in fields.values()):
            cls._edit(fields)
        return fields

    @classmethod
    def _edit(cls, fields: dict[str, Any]) -> Edit:
        names = [*cls.edit_type.model_fields, *across_fields(cls.edit_type)]
        return as_edit(cls.edit_type.expectation_type(), {name: fields.get(name) for name in names})

    def _request(self, runtime_configuration: dict[str, Any] | None) -> Request:
        edit = self._edit(dict(self))
        if isinstance(edit, Across):  # any that could be expanded has been
            raise DataError(f"some of {listing(edit.patterns)} matches no column of numbers")
        if self.row_condition and edit.judges_delivery:
            raise DefinitionError("a delivery is judged as a whole: drop the row_condition")
        form = parse_result_format(self._get_result_format(runtime_configuration))
        condition = self._get_domain_kwargs() if self.row_condition else {}
        condition.pop("batch_id", None)
        return Request(
            prior=str(self.prior),
            key=key_columns(bound_key(str(self.prior), self.key)),
            index_columns=tuple(form.get("unexpected_index_column_names") or ()),
            condition=condition,
            check=self._check(edit),
        )

    def _check(self, edit: Edit) -> Check:
        saved: Any = self.configuration.to_json_dict()
        try:
            return Check(edit, row_condition=saved["kwargs"].get("row_condition"))
        except DefinitionError:  # the condition is code for pandas or Spark, which only GX runs
            return Check(edit)

    def _validate(
        self,
        metrics: dict[str, Any],
        runtime_configuration: dict[str, Any] | None = None,
        execution_engine: Any = None,
    ) -> dict[str, Any]:
        """Unused: `metrics_validate` builds the whole result, in order to set its severity."""
        raise NotImplementedError

    def metrics_validate(
        self,
        metrics: dict[str, Any],
        runtime_configuration: dict[str, Any] | None = None,
        execution_engine: Any = None,
        **kwargs: Any,
    ) -> ExpectationValidationResult:
        configuration = self.configuration
        form = parse_result_format(self._get_result_format(runtime_configuration))
        try:
            validation, request = _validation.get(), self._request(runtime_configuration)
            result, account = judge_batch(validation, request, form)
            outcome = Check(request.edit, mostly=cast(float, self.mostly)).outcome(result)
        except Exception as error:
            # GX would keep the edit's own severity, and a crash would read as a mere warning.
            configuration.severity = FailureSeverity.CRITICAL
            return ExpectationValidationResult(
                success=False,
                expectation_config=configuration,
                result={"observed_value": Outcome.COULD_NOT_RUN.value},
                exception_info={
                    "raised_exception": True,
                    "exception_message": f"Could not run: {describe(error)}",
                    "exception_traceback": traceback.format_exc(),
                },
            )
        if remark := result.unchecked if outcome is Outcome.UNCHECKED else result.failure:
            account["observed_value"] = remark
        has_gap = False
        if request.reads_asset:
            _name_earlier_batches(account, result, validation.periods)
            has_gap = bool(validation.periods.gaps(request.edit.lags[:1]))
        # A hard edit still blocks a column that is mostly blank, or a gap in the asset.
        if outcome is Outcome.UNCHECKED and not (result.blank or has_gap):
            configuration.severity = min(configuration.severity, FailureSeverity.WARNING)
        # Set afterwards, because GX's constructor walks every flagged row to check its types.
        verdict = ExpectationValidationResult(outcome is Outcome.PASSED, configuration)
        verdict.result = account
        return verdict

    @classmethod
    @renderer(renderer_type=LegacyRendererType.PRESCRIPTIVE)
    def _prescriptive_renderer(
        cls,
        configuration: ExpectationConfiguration | None = None,
        result: ExpectationValidationResult | None = None,
        runtime_configuration: dict[str, Any] | None = None,
    ) -> list[RenderedStringTemplateContent]:
        configuration = configuration or (result.expectation_config if result else None)
        kwargs = dict(configuration.kwargs) if configuration else {}
        later = {name: value for name, value in kwargs.items() if is_suite_parameter(value)}
        if later:
            names = ", ".join(f"{name} = {value['$PARAMETER']}" for name, value in later.items())
            kind = cls.edit_type.__name__
            sentence = f"values must pass the {kind} edit, with these suite parameters: {names}"
        else:
            sentence = cls._edit(kwargs).describe()
        if "mostly" in kwargs.keys() - later.keys():
            sentence += f", for at least {100 * kwargs['mostly']:g}% of units"
        if kwargs.get("row_condition"):
            sentence += f", where {cls(**kwargs).row_condition!r}"
        return [sentence_block(f"{sentence}.")]

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_TABLE)
    def _diagnostic_unexpected_table_renderer(
        cls,
        configuration: ExpectationConfiguration | None = None,
        result: ExpectationValidationResult | None = None,
        runtime_configuration: dict[str, Any] | None = None,
    ) -> list[Any] | None:
        return (finding_blocks(result.result) or None) if result else None


def _name_earlier_batches(
    account: dict[str, Any], result: BaseResult, periods: AssetPeriods
) -> None:
    """Say in GX's `result` which batches the edit had, and which it lacked."""
    lags = result.edit.lags
    notes = periods.notes(lags)
    if "details" in account:
        account["details"]["notes"] += notes
    if lags and not periods.has(lags[0]):
        remarks = [account.get("observed_value"), *notes]
        account["observed_value"] = " ".join(filter(None, remarks))


@contextmanager
def shared_validation(
    batch: Any,
    configurations: list[ExpectationConfiguration],
    runtime_configuration: dict[str, Any] | None,
) -> Iterator[None]:
    """Let the edits that are validated in the block know of each other, and of their batch."""
    requests = []
    for configuration in configurations:
        if is_edit_type(configuration.type):
            with suppress(Exception):  # the expectation reports it when its turn comes
                expectation = cast(EditExpectation, configuration.to_domain_obj())
                requests.append(expectation._request(runtime_configuration))
    token = _validation.set(Validation(batch, requests))
    try:
        yield
    finally:
        _validation.reset(token)


def register_expectation(edit: type[Edit]) -> None:
    """Make an edit's expectation class. GX registers a class as soon as it is defined."""
    # The edit checks its own parameters, and any of them may be a suite parameter.
    fields = [*edit.model_fields, *across_fields(edit)]
    namespace = {
        "__module__": __name__,
        "__doc__": edit.__doc__,
        "__annotations__": dict.fromkeys(fields, Any),
        "edit_type": edit,
        "success_keys": (*fields, "key", "prior", "mostly"),
        **dict.fromkeys(fields),
    }
    name = edit.expectation_type().title().replace("_", "")
    metaclass: Any = type(EditExpectation)
    EXPECTATIONS[edit.kind] = metaclass(name, (EditExpectation,), namespace)


# Each edit's expectation, by the edit's kind.
EXPECTATIONS: dict[str, type[EditExpectation]] = {}
