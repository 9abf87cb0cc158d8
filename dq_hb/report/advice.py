"""Which edit or imputer an evaluation speaks for, and why, in sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dq_hb.errors import counted, listing
from dq_hb.evaluation.comparison import SELECTIVE, Evaluation
from dq_hb.evaluation.ranking import WITH_GAPS, WITH_GAPS_AND_ERRORS
from dq_hb.stats import Floats

DATA_SETS = {WITH_GAPS: "With gaps (Y2)", WITH_GAPS_AND_ERRORS: "With gaps and errors (Y3)"}
# A lead is clear if two equally good methods would show one like it no more often than this.
_SIGNIFICANCE = 0.05


def criterion(review: float) -> str:
    """What edits are ranked by."""
    return (
        f"Edits are compared at equal cost: by the share of a column's error that is left once "
        f"{100 * review:g}% of units are reviewed, highest score first (left_at_review)."
    )


def on_edits(evaluation: Evaluation) -> dict[str, str]:
    """For each column that had errors, which edit to prefer and why."""
    ranking = evaluation.ranking.dropna(subset="left_at_review")
    ranking = ranking[ranking["edit"] != SELECTIVE]
    advice = {}
    for column, rows in ranking.groupby("column", sort=False):
        # A hard edit stays whatever it finds, so it is no rival to the soft ones.
        is_soft = [not evaluation.suite.checks[name].hard for name in rows["edit"]]
        best, *others = (rows[is_soft] if any(is_soft) else rows).to_dict("records")
        if others:
            runs = evaluation.runs[evaluation.runs["column"] == column]
            verdict = _against_runner_up(best, others[0], runs)
        else:
            kind = "soft edit" if any(is_soft) else "edit"
            left = _percent(best["left_at_review"])
            verdict = f"{best['edit']} is its only {kind}, and leaves {left}."
        advice[str(column)] = (
            f"{verdict} As set, it flags {_rounded(best['flagged'], 3)} units a period, which "
            f"leaves {_percent(best['left'])}."
        )
    return advice


def _against_runner_up(best: dict[Any, Any], second: dict[Any, Any], runs: pd.DataFrame) -> str:
    name, rival = best["edit"], second["edit"]
    runs = runs[runs["error"] > 0]
    left, rival_left = (
        runs.loc[runs["edit"] == edit, "left_at_review"].to_numpy() for edit in (name, rival)
    )
    shares = (_percent(best["left_at_review"]), _percent(second["left_at_review"]))
    return _verdict((name, rival), shares, left, rival_left)


def _verdict(
    names: tuple[str, str], errors: tuple[str, str], left: Floats, rival_left: Floats
) -> str:
    """Whether the best is clearly better than the next, by the error that each left in each run."""
    from scipy.special import bdtrc

    name, rival = names
    differs = ~np.isclose(left, rival_left, atol=0)
    if not differs.any():
        return f"{name} does no better than {rival}: each leaves {errors[0]}."
    wins = int((differs & (left < rival_left)).sum())
    losses = int(differs.sum()) - wins
    record = f"did better in {wins} of {counted(left.size, 'run')}"
    if losses:
        record += f" and worse in {losses}"
    why = f"It leaves {errors[0]}, against {errors[1]} for {rival}, and {record}."
    if bdtrc(wins - 1, wins + losses, 0.5) <= _SIGNIFICANCE:  # the sign test
        return f"prefer {name}. {why}"
    return f"{name} is ahead, but that may be chance. {why}"


def on_imputers(runs: pd.DataFrame) -> dict[str, str]:
    """For each data set in some `imputer_runs`, which imputer to prefer and why."""
    return {
        str(data_set): f"{DATA_SETS[str(data_set)]}: {' '.join(_on_best_imputer(rows))}"
        for data_set, rows in runs.groupby("data")
    }


def _on_best_imputer(runs: pd.DataFrame) -> Iterator[str]:
    """Sentences on the imputer that leaves the least error, on average over the columns."""
    by_run = runs.pivot_table("left", index="run", columns="imputer")
    by_column = runs.pivot_table("left", index="column", columns="imputer")
    means = by_run.mean().sort_values(kind="stable")
    best, *others = (str(name) for name in means.index)
    of_what = "the total" if len(by_column) == 1 else "a column's total on average"
    error = f"an error of {_percent(means[best])} of {of_what}"
    if others:
        rival = others[0]
        errors = (error, _percent(means[rival]))
        yield _verdict((best, rival), errors, by_run[best].to_numpy(), by_run[rival].to_numpy())
    else:
        yield f"{best} is the only one tried, and leaves {error}."
    is_beaten = ~np.isclose(by_column[best], by_column.min(axis="columns"), atol=0)
    if is_beaten.any():
        winners = by_column[is_beaten].idxmin(axis="columns")
        exceptions = [f"{column} ({name})" for column, name in winners.items()]
        yield f"Another does better on {listing(exceptions, most=3)}."
    unfilled = 1 - runs.loc[runs["imputer"] == best, "filled"].mean()
    if unfilled > 0:
        yield f"{best} leaves {_percent(unfilled)} of gaps unfilled."


def _percent(share: float) -> str:
    return "under 0.01%" if 0 < share < 1e-4 else f"{_rounded(100 * share, 2)}%"


def _rounded(number: float, digits: int) -> str:
    return f"{float(f'{number:.{digits}g}'):,.12g}"
