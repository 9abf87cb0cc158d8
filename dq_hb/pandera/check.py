"""An edit as a Pandera check."""

import warnings
from functools import partial
from typing import Any, TypedDict, Unpack, cast

import narwhals.stable.v1 as nw
import pandas as pd
import polars as pl
from pandera.api.base.checks import CheckResult
from pandera.api.checks import Check
from pandera.constants import CHECK_OUTPUT_KEY
from pandera.errors import SchemaWarning

from dq_hb.data.panel import Panel, Prior
from dq_hb.data.table import Frame, Key, as_text
from dq_hb.engine.binding import DEFAULT_NAME, GxBatch, Supplied, bound_key, bound_prior
from dq_hb.engine.edit import Edit
from dq_hb.engine.result import Result
from dq_hb.errors import DataError, DefinitionError
from dq_hb.stats import Mask
from dq_hb.stats.blocks import by_blocks

NEEDS_WHOLE_TABLE = "an edit needs the whole table: put it in the schema's own checks"


class CheckOptions(TypedDict, total=False):
    """The options of Pandera's own that an edit's check takes."""

    raise_warning: bool
    n_failure_cases: int | None
    title: str | None
    description: str | None
    error: str | None
    ignore_na: bool


_OPTIONS = tuple(CheckOptions.__annotations__)


class TableFailureError(DataError):
    """The table fails as a whole, so there are no rows to name."""


def as_check(
    edit: Edit, prior: Prior | str = DEFAULT_NAME, key: Key = None, **options: Unpack[CheckOptions]
) -> Check:
    """A check for `DataFrameSchema(checks=[...])`, with one failure case per flagged unit.

    Args:
        edit: Any edit.
        prior: The earlier periods, or the name under which `dq_hb.using` supplies them. A schema
            saved as YAML holds the name, never the tables.
        key: The column or columns that identify a unit.
        **options: Pandera's own, such as `raise_warning=True` for a soft edit.

    Examples:
        >>> import pandas as pd
        >>> import pandera.pandas as pa
        >>> import dq_hb
        >>> schema = pa.DataFrameSchema(checks=as_check(dq_hb.Range("staff", min=0), key="id"))
        >>> try:
        ...     schema.validate(pd.DataFrame({"id": [1, 2], "staff": [12, -3]}), lazy=True)
        ... except pa.errors.SchemaErrors as errors:
        ...     print(errors.failure_cases.failure_case.tolist())
        ['id=2, staff=-3 (low)']
    """
    for name in options:
        if name not in _OPTIONS:
            raise DefinitionError(f"unknown option {name!r}. Choose from: {', '.join(_OPTIONS)}.")
    if not isinstance(prior, str):
        _require_tables(prior)
    return EditCheck(_Runner(edit, prior, key), **options)


def _require_tables(prior: Supplied) -> Prior:
    # Any other mapping may load its tables only when they are asked for.
    tables = prior.values() if isinstance(prior, dict) else [prior]
    if any(isinstance(table, GxBatch) for table in tables):
        raise DefinitionError(
            "the prior is a GX batch, which only GX expectations can read. Give a Pandera check "
            "a pandas or Polars table, such as batch.head(fetch_all=True).data."
        )
    return cast(Prior, prior)


class _Runner:
    """An edit with its data. Pandera deep-copies schemas, and this keeps the tables out of that."""

    def __init__(self, edit: Edit, prior: Prior | str, key: Key) -> None:
        self.edit = edit
        self.prior = prior
        self.key = key

    def __deepcopy__(self, memo: object) -> "_Runner":
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Runner) and self.settings() == other.settings()

    def settings(self) -> dict[str, Any]:
        key = self.key if isinstance(self.key, str | None) else list(self.key)
        prior = self.prior if isinstance(self.prior, str) else DEFAULT_NAME
        return self.edit.settings() | {"key": key, "prior": prior}

    def run(self, frame: Frame) -> Result:
        prior = _require_tables(bound_prior(self.edit, self.prior))
        key = bound_key(self.prior, self.key)
        result = self.edit.apply(Panel(frame, prior, key))
        if why := result.failure or result.blank:
            raise TableFailureError(why)
        if result.unchecked:
            warnings.warn(f"{self.edit.default_name}: {result.unchecked}", SchemaWarning, 2)
        return result


class EditCheck(Check):
    """Runs an edit on the whole table, and gives a failure case for each flagged unit."""

    def __init__(self, runner: _Runner, **options: Any) -> None:
        edit = runner.edit
        options = {"error": edit.describe()} | options
        super().__init__(
            _passes, name=check_name(type(edit)), statistics=runner.settings(), **options
        )
        self.runner = runner

    def repeats(self, other: Check) -> bool:
        """Whether another check has the same edit, options and earlier periods."""
        if not isinstance(other, EditCheck) or self != other:
            return False
        # Equal checks name the same periods, but may hold different tables.
        prior, other_prior = self.runner.prior, other.runner.prior
        return prior is other_prior or (isinstance(prior, str) and isinstance(other_prior, str))

    def __call__(self, check_obj: Any, column: str | None = None) -> CheckResult:
        frame = nw.to_native(check_obj, pass_through=True)
        if column is not None or isinstance(frame, pd.Series):
            raise DataError(NEEDS_WHOLE_TABLE)
        result = self.runner.run(frame)
        passes = _passes(result)
        if frame is not check_obj:  # Pandera's Narwhals backend reports rows in its own way
            mask = pd.Series(passes, frame.index) if isinstance(frame, pd.DataFrame) else None
            return Check(lambda *_: pl.Series(passes) if mask is None else mask)(check_obj)
        cases = _cases(result).head(self.n_failure_cases or len(result.panel))
        if isinstance(frame, pd.DataFrame):
            failures = _pandas_failures(frame, result, cases)
            return CheckResult(pd.Series(passes, frame.index), bool(passes.all()), frame, failures)
        output = pl.LazyFrame({CHECK_OUTPUT_KEY: passes})
        return CheckResult(output, output.select(pl.all().all()), frame, cases.to_frame().lazy())


def _pandas_failures(frame: pd.DataFrame, result: Result, cases: pl.Series) -> pd.DataFrame:
    rows = result.flagged_rows[: len(cases)]
    column = result.columns(rows)["field"] if result.judgement.suspects else result.edit.subject
    index = frame.index[rows].to_flat_index()
    return pd.DataFrame(
        {"column": column, "index": index, "failure_case": cases.to_arrow().to_pandas()}
    )


def _passes(result: Result) -> Mask:
    return ~result.is_flagged()


def _cases(result: Result) -> pl.Series:
    """A line per flagged unit, such as `id=17, revenue=5300000 (high)`, or its suspect fields."""
    keys = result.panel.keys
    subject = result.edit.subject
    values = None if result.judgement.suspects else result.panel.values(subject)
    reasons = " (" + result.judgement.reason_names + ")"

    def lines(block: slice) -> pl.Series:
        rows = result.flagged_rows[block]
        parts: list[pl.Expr | pl.Series] = []
        for column in keys:
            parts += [pl.lit(f"{column.name}="), as_text(column[rows]), pl.lit(", ")]
        if values is None:
            parts += [pl.Series(result.columns(rows)["fields"].tolist(), dtype=pl.String)]
        else:
            parts += [pl.lit(f"{subject}="), as_text(pl.Series(values[rows]))]
        parts += [reasons[result.judgement.reasons[rows]]]
        return pl.select(failure_case=pl.concat_str(parts, ignore_nulls=True)).to_series()

    return pl.concat(by_blocks(lines, result.flagged_rows.size))


def check_name(edit: type[Edit]) -> str:
    """What a model's `Config` and a schema in YAML call an edit, such as `hb_edit`."""
    return f"{edit.saved_kind()}_edit"


def register_check(edit: type[Edit]) -> None:
    """Let Pandera build an edit's check from its name and settings."""
    Check.REGISTERED_CUSTOM_CHECKS[check_name(edit)] = partial(_from_settings, edit)


def _from_settings(edit: type[Edit], /, *args: Any, **settings: Any) -> Check:
    if args and isinstance(args[0], list) and any(isinstance(item, dict) for item in args[0]):
        raise DefinitionError(
            f"only a model's Config takes a list of edits. Here, give each {check_name(edit)} "
            "its own entry in the list of checks."
        )
    options = {name: settings.pop(name) for name in ("prior", "key", *_OPTIONS) if name in settings}
    return as_check(edit(*args, **settings), **options)
