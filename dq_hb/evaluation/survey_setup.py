"""What to evaluate or tune on a survey's final periods, and how to describe it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from dq_hb.edits.adaptive_hb.edit import AdaptiveHB
from dq_hb.engine.suite import Suite
from dq_hb.errors import counted, listing
from dq_hb.evaluation import Planting, SurveyTrials, Trial
from dq_hb.evaluation.trials import resolved_for
from dq_hb.imputation import Chain
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.file_imputation import read_chain

# What "all" stands for: the imputers that need no settings, and no extra to be installed.
_PLAIN_IMPUTERS = (
    "recommended",
    "adaptive",
    "last_value",
    "trend",
    "mean",
    "em",
    "nearest",
    "k_nearest",
    "hot_deck",
    "poem",
    "som",
    "waid",
)

# What each kind of planted error does to a value.
_KINDS_IN_WORDS = {
    "thousand": "out by a factor of 1,000",
    "tenfold": "out by a factor of 10",
    "slip": "out by a factor of 1.1 to 3",
    "lost_digit": "short of a digit",
    "swapped_digits": "with two digits swapped",
    "wrong_sign": "of the wrong sign",
    "repeated": "repeated from the prior period",
    "accumulated": "added to the prior period's",
    "swapped_fields": "swapped with another column",
    "wrong_category": "in the wrong category",
    "shared": "sharing another column's error",
    "missing": "blanked",
}


def chains_to_rank(
    archive: Archive, names: Sequence[str], columns: Sequence[str]
) -> dict[str, Chain]:
    """The named imputers or chains and, to compare them with, the survey's own chain.

    A chain that names no columns fills the given ones.
    """
    chains = {}
    for name in names:
        for written in _PLAIN_IMPUTERS if name == "all" else [name]:
            chains[written] = read_chain(written)
    survey_chain = archive.survey.imputation
    if chains and survey_chain:
        # Once `fill` is set explicitly, the ranking leaves it as the survey would run it.
        chains["the survey's"] = survey_chain.replace(fill=survey_chain.fill)
    return {
        name: archive.completed(chain.replace(columns=chain.columns or columns))
        for name, chain in chains.items()
    }


def trials_to_evaluate(
    archive: Archive, periods: int, columns: Sequence[str], chains: Iterable[Chain], *, real: bool
) -> list[Trial]:
    """The latest final periods, with the history that the suite and the chains read."""
    chain_lags = [lag for chain in chains for lag in chain.lags]
    return _latest_trials(archive, periods, columns, chain_lags, real=real)


def trials_to_tune(
    archive: Archive, periods: int, columns: Sequence[str], *, real: bool
) -> list[Trial]:
    """The latest final periods, with the history that any edit which tuning tries would read."""
    adaptive_lags = AdaptiveHB("any column", season=archive.calendar.season).lags
    return _latest_trials(archive, periods, columns, adaptive_lags, real=real)


def _latest_trials(
    archive: Archive, periods: int, columns: Sequence[str], more_lags: Sequence[int], *, real: bool
) -> list[Trial]:
    suite = archive.suite
    lags = sorted({*suite.lags, *more_lags})
    return SurveyTrials(archive, columns).latest(periods, suite.nearest_lags, lags, real=real)


def default_cross(suite: Suite) -> tuple[str, str] | None:
    """The first two edits that judge a column, soft ones before hard ones."""
    names = [name for name, check in suite.checks.items() if check.edit.subject]
    names.sort(key=lambda name: suite.checks[name].hard)
    return (names[0], names[1]) if len(names) > 1 else None


def describe_trials(trials: Sequence[Trial], planting: Planting | None) -> str:
    """Which periods were used and where their errors come from, in a few sentences."""
    span = " to ".join(dict.fromkeys([trials[0].period, trials[-1].period]))
    sentences = [f"{counted(len(trials), 'period')}, {span}."]
    with_real_errors = [trial for trial in trials if trial.truth is not None]
    if with_real_errors:
        count = len(with_real_errors)
        sentences.append(f"Real errors: where responses differ from finals, in {count:,} of them.")
    if planting and isinstance(planting.rate, float):
        times = counted(planting.seeds, "time")
        sentences.append(
            f"Planted errors: in {100 * planting.rate:g}% of values, {times} a period."
        )
    return " ".join(sentences)


def describe_planted(trials: Sequence[Trial], planting: Planting, suite: Suite) -> str:
    """Which columns are spoilt, and how many values in which ways, in a sentence."""
    columns = planting.columns or resolved_for(suite, trials).figures
    planting = planting.replace(columns=columns)
    counts: Counter[str] = Counter()
    # These are the very errors that the runs had, as the seeds are the same.
    for number, trial in enumerate(trials):
        for planted in trial.planted(planting, number):
            counts.update(planted.errors["kind"])
    runs = counted(len(trials) * planting.seeds, "run")
    kinds = "; ".join(f"{count:,} {_KINDS_IN_WORDS[kind]}" for kind, count in counts.most_common())
    return f"Values of {listing(columns)} that were spoilt, over {runs}: {kinds or 'none'}."
