"""Compare imputers on periods whose truth is known."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dq_hb.edits.rules.edit import hard_rules
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, DefinitionError, located
from dq_hb.evaluation import indicators
from dq_hb.evaluation.trials import Draw, Planting, Trial
from dq_hb.imputation.chain import Chain, suspects
from dq_hb.imputation.worksheet import weights_of

_PLANTING = Planting(missing=0.1)


def rank_imputers(
    chains: Mapping[str, Any],
    trials: Iterable[Trial],
    planting: Planting = _PLANTING,
    *,
    suite: Suite | None = None,
    weight: str | None = None,
) -> pd.DataFrame:
    """A row per data set, column and imputer, with the best first. Figures are means over runs.

    Y2 has gaps. Y3 has errors as well, and there flagged values are replaced, unless a chain sets
    `fill`. `filled` is the share of the gaps that were filled, and `left` the absolute error of the
    column as a share of its total, with a gap counted as zero. Indicators 10 to 18 follow, over the
    values that were imputed.

    Args:
        chains: By name, each chain, list of steps or single imputer.
        trials: The periods.
        planting: The gaps and errors to plant.
        suite: Its hard rules must hold, and the values that it flags are not learned from.
        weight: A column of sampling weights.
    """
    columns = planting.columns or tuple(suite.figures if suite else ())
    if not columns:
        raise DefinitionError("name the columns to plant gaps in, or give a suite")
    rules, rows = hard_rules(suite) if suite else None, []
    complete = {
        name: Chain.of(chain).completed(rules=bool(rules), columns=columns)
        for name, chain in chains.items()
    }
    for number, trial in enumerate(trials):
        with located(trial.period):
            for data, draw in trial.spoilt(planting.replace(columns=columns), number):
                found = suite.apply(draw.panel) if suite else None
                for name, chain in complete.items():
                    mends = data == "Y3" and "fill" not in chain.model_fields_set
                    steps = chain.replace(fill="flagged") if mends else chain
                    done = steps.apply(draw.panel, rules, flagged=suspects(found), weight=weight)
                    after = draw.revised(done.table)
                    rows += [
                        {"data": data, "imputer": name} | own
                        for own in _measure(draw, after, columns, weight)
                    ]
    if not rows or pd.DataFrame(rows)["filled"].isna().all():
        raise DataError("there is no gap to fill: plant some with a share for missing")
    means = pd.DataFrame(rows).groupby(["data", "column", "imputer"], as_index=False).mean()
    return means.sort_values(["data", "column", "left"], ignore_index=True)


def _measure(
    before: Draw, after: Draw, columns: Iterable[str], weight: str | None
) -> Iterator[dict[str, Any]]:
    weights = weights_of(before.panel, weight)
    for column in columns:
        (true, given), (_, final) = before.cells(column), after.cells(column)
        known, filled = ~pd.isna(true), ~pd.isna(final)
        gaps, imputed = known & pd.isna(given), known & filled & (final != given)
        if true.dtype == object:
            left = np.average((true != final)[known], weights=weights[known])
        else:
            errors = np.abs(np.nan_to_num(final) - true)
            left = weights[known] @ errors[known] / (weights[known] @ np.abs(true[known]) or 1)
        figures = {"column": column, "filled": filled[gaps].mean() if gaps.any() else np.nan}
        measured = (
            indicators.imputation(true[imputed], final[imputed], weights[imputed])
            if imputed.any()
            else {}
        )
        yield figures | {"left": left} | measured
