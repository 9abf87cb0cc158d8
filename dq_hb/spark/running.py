"""Running an edit or a suite on a Spark DataFrame."""

from collections.abc import Mapping

from pyspark.sql import DataFrame

from dq_hb.data.table import Key
from dq_hb.edits.delivery.edit import Delivery
from dq_hb.engine.base_result import warn_of_unchecked
from dq_hb.engine.edit import Edit
from dq_hb.engine.suite import Suite
from dq_hb.spark.gathered import GatheredResult
from dq_hb.spark.periods import SparkPrior
from dq_hb.spark.resolving import resolved
from dq_hb.spark.result import SparkResult, SparkSuiteResult
from dq_hb.spark.verdicts import judge_on_executors


def run(edit: Edit, current: DataFrame, prior: SparkPrior = None, *, key: Key) -> SparkResult:
    """Judge every unit of a Spark DataFrame, with the verdicts that `Edit.run` gives.

    Args:
        edit: Any edit that does not train on whole periods.
        current: A table with a row per unit.
        prior: The reference period, or a mapping from lag to table: Spark, pandas or Polars.
        key: The columns that identify a unit.
    """
    results = judge(Suite([edit]), current, prior, key)
    warn_of_unchecked(results)
    [result] = results.values()
    return result


def run_suite(
    suite: Suite, current: DataFrame, prior: SparkPrior = None, *, key: Key
) -> SparkSuiteResult:
    """Run a suite on a Spark DataFrame, with one matching for all of its edits.

    Args:
        suite: The checks. GX's built-in expectations are refused.
        current: A table with a row per unit.
        prior: The reference period, or a mapping from lag to table: Spark, pandas or Polars.
        key: The columns that identify a unit.
    """
    suite, prior = resolved(suite, current, prior, key)
    results = judge(suite, current, prior, key)
    warn_of_unchecked(results)
    return SparkSuiteResult(results)


def judge(suite: Suite, current: DataFrame, prior: SparkPrior, key: Key) -> dict[str, SparkResult]:
    """Each check's result, with no warnings."""
    if len(suite.nearest_lags) > 1 and not isinstance(prior, Mapping | None):
        prior = {suite.nearest_lags[0]: prior}  # last month must not pass for last year
    spread = {name: check for name, check in suite.checks.items() if not _is_gathered(check.edit)}
    results = judge_on_executors(Suite(spread.values()), current, prior, key) if spread else {}
    return {
        name: results[name] if name in spread else GatheredResult.of(check, current, prior, key)
        for name, check in suite.checks.items()
    }


def _is_gathered(edit: Edit) -> bool:
    """Whether an edit needs the units that have left, and cannot look at them part by part."""
    return edit.judges_blanks and type(edit) is not Delivery
