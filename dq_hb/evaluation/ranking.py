"""Compare imputers on periods whose truth is known."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dq_hb.edits.rules.edit import hard_rules
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, DefinitionError, located
from dq_hb.evaluation import indicators
from dq_hb.evaluation.planting import Planting
from dq_hb.evaluation.trials import Replicate, Trial, resolved_for
from dq_hb.imputation.chain import Chain, WrittenChain, suspects
from dq_hb.imputation.worksheet import sampling_weights
from dq_hb.stats import Floats

_DEFAULT_PLANTING = Planting(missing=0.1)
# EUREDIT's names for the data sets.
WITH_GAPS = "Y2"
WITH_GAPS_AND_ERRORS = "Y3"


def rank_imputers(
    chains: Mapping[str, WrittenChain],
    trials: Iterable[Trial],
    planting: Planting = _DEFAULT_PLANTING,
    *,
    suite: Suite | None = None,
    weight: str | None = None,
) -> pd.DataFrame:
    """Plant gaps and errors in each trial, and measure how well each chain restores the truth.

    The table has a row per `data` set, `column` and `imputer`, with the best first. Figures are
    means over the runs.

    Y2 has gaps. Y3 has errors as well, and there flagged values are replaced, unless a chain sets
    `fill`. `filled` is the share of the gaps that were filled, and `left` the absolute error of the
    column as a share of its total, with a gap counted as zero. Indicators 10 to 18 follow, over the
    values that were imputed.

    Args:
        chains: By name, each chain, list of steps or single imputer.
        trials: The periods to impute.
        planting: The gaps and errors to plant.
        suite: Its hard rules must hold, and the values that it flags are not learned from.
        weight: A column of sampling weights.
    """
    return ranked(imputer_runs(chains, trials, planting, suite=suite, weight=weight))


def ranked(runs: pd.DataFrame) -> pd.DataFrame:
    """The means of `imputer_runs`, with each column's best imputer first."""
    means = runs.drop(columns="run").groupby(["data", "column", "imputer"], as_index=False).mean()
    return means.sort_values(["data", "column", "left"], ignore_index=True)


def imputer_runs(
    chains: Mapping[str, WrittenChain],
    trials: Iterable[Trial],
    planting: Planting,
    *,
    suite: Suite | None,
    weight: str | None,
) -> pd.DataFrame:
    """The figures that `rank_imputers` averages. Rows of one `run` had the same gaps and errors."""
    if suite and suite.patterns:
        trials = list(trials)
        suite = resolved_for(suite, trials)
    columns = planting.columns
    if suite and not columns:
        columns = tuple(suite.figures)
    if not columns:
        raise DefinitionError("name the columns to plant gaps in, or give a suite")
    planting = planting.replace(columns=columns)
    rules = hard_rules(suite) if suite else None
    completed = {
        name: Chain.of(chain).completed(rules=bool(rules), columns=columns)
        for name, chain in chains.items()
    }
    rows = []
    run_numbers = count()
    for number, trial in enumerate(trials):
        with located(trial.period):
            for data_set, spoilt in _data_sets(trial, planting, number):
                run = {"run": next(run_numbers), "data": data_set}
                checked = suite.apply(spoilt.panel) if suite else None
                for name, chain in completed.items():
                    imputation = _chain_for(data_set, chain).apply(
                        spoilt.panel, rules, flagged=suspects(checked), weight=weight
                    )
                    imputed = spoilt.revised(imputation.table)
                    for figures in _measure(spoilt, imputed, columns, weight):
                        rows.append({**run, "imputer": name, **figures})
    runs = pd.DataFrame(rows)
    if runs.empty or runs["filled"].isna().all():
        raise DataError("there is no gap to fill: plant some with a share for missing")
    return runs


def _data_sets(trial: Trial, planting: Planting, number: int) -> Iterator[tuple[str, Replicate]]:
    """Y2 and Y3 by name, for each set of planted gaps and errors."""
    reported = trial.as_reported()
    for planted in trial.planted(planting, number):
        yield WITH_GAPS, reported.revised(planted.y2)
        yield WITH_GAPS_AND_ERRORS, reported.revised(planted.y3)


def _chain_for(data_set: str, chain: Chain) -> Chain:
    if data_set == WITH_GAPS_AND_ERRORS and "fill" not in chain.model_fields_set:
        return chain.replace(fill="flagged")
    return chain


def _measure(
    before: Replicate, after: Replicate, columns: Iterable[str], weight: str | None
) -> Iterator[dict[str, Any]]:
    """Each column's figures for one imputation."""
    weights = sampling_weights(before.panel, weight)
    for column in columns:
        true, given = before.cells(column)
        _, final = after.cells(column)
        known = ~pd.isna(true)
        has_value = ~pd.isna(final)
        gaps = known & pd.isna(given)
        figures = {
            "column": column,
            "filled": has_value[gaps].mean() if gaps.any() else np.nan,
            "left": _error_left(true[known], final[known], weights[known]),
        }
        imputed = known & has_value & (final != given)
        if imputed.any():
            figures |= indicators.imputation(true[imputed], final[imputed], weights[imputed])
        yield figures


def _error_left(true: NDArray[Any], final: NDArray[Any], weights: Floats) -> float:
    """The share of categories that are wrong, or the absolute error as a share of the total."""
    if true.dtype == object:
        return float(np.average(true != final, weights=weights))
    error = weights @ np.abs(np.nan_to_num(final) - true)
    total = weights @ np.abs(true)
    return float(error / total if total else error)
