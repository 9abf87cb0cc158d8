"""The suite that `init` writes for the user's periods."""

from dataclasses import dataclass

import numpy as np

from dq_hb.edits.adaptive_hb.edit import AdaptiveHB
from dq_hb.edits.delivery.edit import Delivery
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.range import Range
from dq_hb.engine.suite import Suite
from dq_hb.errors import counted, listing
from dq_hb.evaluation.balance_rules import balance_checks, describe_balances
from dq_hb.evaluation.candidates import Candidate
from dq_hb.evaluation.small_counts import is_erratic_count
from dq_hb.evaluation.widths import PastPeriods
from dq_hb.reading.guessing.balances import guess_balances
from dq_hb.reading.guessing.relations import guess_related, guess_strata
from dq_hb.survey.calendar import Frequency
from dq_hb.survey.drafting.guess import Guess

# The share of units to flag on a form of up to so many figures. A longer one has more to get wrong.
_WORKLOAD = 0.02
_SHORT_FORM = 3
# Size counts for more than in textbook HB, so that the few flags go to what moves the totals.
_U = 0.8
# Smaller gaps are mostly the largest units' real ups and downs, month after month.
_TOLERANCE = 0.1
# The widths that edits have until they are set on the user's periods.
_HB_WIDTH = 20
_ADAPTIVE_WIDTH = 8
# With fewer periods there is no history for AdaptiveHB to go by.
_LEAST_PERIODS_FOR_ADAPTIVE = 3


@dataclass(frozen=True)
class Starter:
    """A suite, and sentences on what it is and on the workload to expect."""

    suite: Suite
    notes: list[str]


def starter(guess: Guess) -> Starter:
    """A first suite: AdaptiveHB for each figure, or HB with under three periods.

    A figure that is never negative also gets a range that keeps it so, and the balances that
    hold in nearly all records become rules.
    """
    periods = PastPeriods(guess)
    figures = guess.figures
    ranges = [Range(name, min=0) for name in figures if _is_never_negative(guess, name)]
    # A rule has no way to name a column that has a backtick in its name.
    nameable = [name for name in figures if "`" not in name]
    balances = guess_balances(list(guess.tables.values()), nameable)
    rules = balance_checks(balances)
    if not periods.trials:
        untried = [HB(name, c=_HB_WIDTH, zeros="large") for name in figures]
        note = (
            f"With one period, each gets HB at c = {_HB_WIDTH}. Run init again when there are more."
        )
        return Starter(Suite([*untried, *ranges, *rules]), [note, *describe_balances(balances)])
    units = float(np.median([len(table) for table in guess.tables.values()]))
    budget = _WORKLOAD * units * np.sqrt(max(len(figures) / _SHORT_FORM, 1))
    with np.errstate(all="ignore"):
        edits = periods.rescaled(_edits(guess, periods, budget), ranges, periods.trials, budget)
        # Broken balances add to the workload, but are no reason to look less hard for other errors.
        workloads = periods.workloads(edits, [*ranges, *(check.edit for check in rules)])
    notes = [
        _describe_edits(edits, guess.calendar.frequency),
        *describe_balances(balances),
        _describe_workload(workloads, periods.trials, units),
    ]
    erratic = [name for name in figures if is_erratic_count(periods, name)]
    if not erratic:
        return Starter(Suite([*edits, *ranges, *rules]), notes)
    # A suite's own Delivery takes the place of the one that a survey has for all of its figures.
    steady = [name for name in figures if name not in erratic]
    delivery = Delivery(steady, season=guess.calendar.season)
    note = (
        f"A delivery as a whole is not judged by {listing(erratic)}, as such small counts jump "
        "about by chance. Each unit's values still are."
    )
    return Starter(Suite([*edits, *ranges, *rules, delivery]), [note, *notes])


def _is_never_negative(guess: Guess, name: str) -> bool:
    tables = guess.tables.values()
    return not any((table[name] < 0).any() for table in tables if name in table.columns)


def _edits(guess: Guess, periods: PastPeriods, budget: float) -> list[Candidate]:
    """An edit for each figure, whose width is still to be set."""
    figures = guess.figures
    plain: list[Candidate] = [HB(name, u=_U, c=_HB_WIDTH, zeros="large") for name in figures]
    if len(guess.tables) < _LEAST_PERIODS_FOR_ADAPTIVE:
        return plain
    # In the second period AdaptiveHB falls back on plain HB, which needs a different width.
    plain = periods.rescaled(plain, [], periods.with_baseline[:1], budget)
    season = guess.calendar.season
    lags = [1, season, season + 1] if season else [1]
    panels = [periods.panel(period, lags, guess.tables) for period in periods.trials]
    related = guess_related(panels, figures)
    by = guess_strata(panels, figures, guess.labels, season)
    return [
        AdaptiveHB(
            edit.column,
            related=related[edit.column],
            by=by,
            season=season,
            u=_U,
            c=_ADAPTIVE_WIDTH,
            tolerance=_TOLERANCE,
            zeros="large",
        ).replace(plain_c=edit.c)
        for edit in plain
    ]


def _describe_workload(workloads: list[int], periods: list[str], units: float) -> str:
    usual = round(float(np.median(workloads)))
    expectation = (
        f"Expect about {counted(usual, 'unit')} to review in a period ({usual / units:.1%})."
    )
    if len(periods) == 1:
        return f"{expectation} That is what {periods[0]} would have had."
    return (
        f"{expectation} That is what {periods[0]} to {periods[-1]} would have had, "
        f"from {min(workloads):,} to {max(workloads):,}."
    )


def _describe_edits(edits: list[Candidate], frequency: Frequency) -> str:
    first = edits[0]
    if isinstance(first, HB):
        method = "HB against the prior period. Run init again when there are three periods"
    else:
        sources = ["its history"]
        if first.season:
            sources.append("the day of the week" if frequency == "daily" else "the season")
        if first.by:
            sources.append(f"the movement of its {first.by[0]}")
        if any(isinstance(edit, AdaptiveHB) and edit.related for edit in edits):
            sources.append("related columns")
        method = f"AdaptiveHB, by {', '.join(sources)}"
    return f"Each must not be negative if it never is, and gets {method}."
