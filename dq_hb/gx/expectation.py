"""An expectation class for each edit."""

import traceback
from html import escape
from itertools import takewhile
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
    RenderedTableContent,
)
from great_expectations.render.renderer.renderer import renderer

from dq_hb.engine.binding import DEFAULT_NAME, bound_key, bound_prior
from dq_hb.engine.check import Check, Outcome
from dq_hb.engine.edit import Edit
from dq_hb.errors import DefinitionError, describe
from dq_hb.gx.batches import judge_batch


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
        settings = {name: fields.get(name) for name in cls.edit_type.model_fields}
        return cls.edit_type(
            **{name: value for name, value in settings.items() if value is not None}
        )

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
            edit = self._edit(dict(self))
            if self.row_condition and edit.judges_delivery:
                raise DefinitionError("a delivery is judged as a whole: drop the row_condition")
            prior = bound_prior(edit, str(self.prior))
            key = bound_key(str(self.prior), self.key)
            rows = execution_engine.get_domain_records(domain_kwargs=self._get_domain_kwargs())
            result, account = judge_batch(execution_engine, rows, edit, prior, key, form)
            outcome = Check(edit, mostly=cast(float, self.mostly)).outcome(result)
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
        if outcome is Outcome.UNCHECKED:
            if not result.blank:  # a hard edit still blocks a column that is mostly blank
                configuration.severity = min(configuration.severity, FailureSeverity.WARNING)
            account["observed_value"] = result.unchecked
        elif result.failure:
            account["observed_value"] = result.failure
        # Set afterwards, because GX's constructor walks every flagged row to check its types.
        validation = ExpectationValidationResult(outcome is Outcome.PASSED, configuration)
        validation.result = account
        return validation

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
        template = {"template": "$sentence.", "params": {"sentence": sentence}}
        return [RenderedStringTemplateContent(string_template=template)]

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_TABLE)
    def _diagnostic_unexpected_table_renderer(
        cls,
        configuration: ExpectationConfiguration | None = None,
        result: ExpectationValidationResult | None = None,
        runtime_configuration: dict[str, Any] | None = None,
    ) -> list[Any] | None:
        flags = result.result.get("details", {}).get("flags") if result else None
        if not flags:
            return None
        # A flag's key columns are those that come before its status.
        names = [*takewhile(lambda name: name != "status", flags[0]), "reason"]
        if "fields" in flags[0]:
            names.append("fields")
        names += ["value", "reference", "lower", "upper"]
        cells: list[Any] = [[_cell(flag[name]) for name in names] for flag in flags]
        return [RenderedTableContent(cells, header_row=[_cell(name) for name in names])]


def _cell(value: object) -> str:
    """Data Docs take a table's cells for HTML."""
    if value is None:
        return ""
    return f"{value:,.9g}" if isinstance(value, float) else escape(str(value))


def register_expectation(edit: type[Edit]) -> None:
    """Make an edit's expectation class. GX registers a class as soon as it is defined."""
    # The edit checks its own parameters, and any of them may be a suite parameter.
    fields = edit.model_fields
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
