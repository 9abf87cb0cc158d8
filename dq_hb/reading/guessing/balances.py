"""Find the figures that add up to another in nearly all records, from their values alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.rounding import adds_up, rounding_tolerance
from dq_hb.stats.sums import fit_sum

# A balance must hold in this share of the records that have a figure in it.
_NEARLY_ALL = 0.9
# It must hold in so many different records, and two more for each term, or it may be chance.
_LEAST_RECORDS = 10
# Three of its terms must each count in so many records, or it only says that a column is a copy.
_LEAST_USES = 5
# It must hold in this share of the records in which any one term counts.
_LEAST_SHARE_FOR_A_TERM = 0.6
# A figure can be negative, and not just by mistake, if it is in over this share of records.
_NEGATIVE_SHARE = 0.02

# The bounds of the search. Each figure is fitted on so many records, from so many of the figures
# nearest to it on the form, and again without the terms of each sum that it is found in, up to so
# many times.
_FITTED_RECORDS = 600
_NEAREST_FIGURES = 250
_MOST_FITS = 4
# A fit is tried on a sample of records first, and then on all, up to so many values.
_SAMPLED_RECORDS = 10_000
_MOST_VALUES = 20_000_000
# No amount is this large, and its square would overflow.
_LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Balance:
    """Some figures that, less some others, come to a total.

    Attributes:
        added: The figures that are added, in the form's order.
        subtracted: Those that are taken away.
        total: The figure that they come to.
        tolerance: How far rounding may leave them from it.
        blank_is_zero: Whether the records show that a blank part counts as zero.
        held: How many records it holds in.
        judged: How many it could be tried on, other than those that have only zeros in it.
    """

    added: tuple[str, ...]
    subtracted: tuple[str, ...]
    total: str
    tolerance: float
    blank_is_zero: bool
    held: int
    judged: int

    @property
    def figures(self) -> tuple[str, ...]:
        """Every figure in it, with the total last."""
        return (*self.added, *self.subtracted, self.total)


class _Trial(NamedTuple):
    """How a sum fares: which records could be judged, and in which of those it holds."""

    tolerance: float
    blank_is_zero: bool
    judged: Mask
    holds: Mask


def guess_balances(tables: Sequence[pl.DataFrame], figures: Sequence[str]) -> list[Balance]:
    """The shortest balances that hold in nearly all records, none of which follows from the rest.

    Here a sum is an array of signs, one for each figure, with which the figures come to zero.
    """
    names, records = _records(tables, figures)
    sample = np.ascontiguousarray(records[:, :_SAMPLED_RECORDS])
    chosen = np.zeros((0, len(names)), np.int64)
    balances = []
    for candidate in sorted(_with_shorter_forms(_sums(sample)), key=_complexity):
        if not _is_independent(candidate, chosen):
            continue
        signs, trial = _completed(candidate, records)
        if _is_convincing(signs, records, trial) and _is_independent(signs, chosen):
            chosen = np.vstack([chosen, signs])
            balances.append(_balance(signs, records, names, trial))
    return sorted(balances, key=lambda balance: names.index(balance.total))


def _records(tables: Sequence[pl.DataFrame], figures: Sequence[str]) -> tuple[list[str], Floats]:
    """The figures that are neither empty nor copies, and a row of shuffled records for each."""
    count = sum(map(len, tables))
    rows = np.random.default_rng(0).permutation(count)[: _MOST_VALUES // max(len(figures), 1)]
    columns: dict[bytes, str] = {}
    for name in figures:
        values = np.concatenate([_numbers(table, name) for table in tables])[rows]
        values[np.abs(values) > _LARGEST_VALUE] = np.nan
        if np.any(np.abs(values) > 0):
            columns.setdefault(values.tobytes(), name)
    records = np.frombuffer(b"".join(columns)).reshape(len(columns), rows.size)
    return list(columns.values()), records


def _numbers(table: pl.DataFrame, name: str) -> Floats:
    if name not in table.columns:
        return np.full(len(table), np.nan)
    return table[name].cast(pl.Float64, strict=False).to_numpy()


def _sums(records: Floats) -> Iterator[Ints]:
    """The sums that are found by fitting each figure from the others. Most come several times."""
    places = np.arange(len(records))
    for figure in range(len(records)):
        nearest = np.argsort(np.abs(places - figure), kind="stable")[1 : _NEAREST_FIGURES + 1]
        for _ in range(_MOST_FITS):
            signs = _sum_for(figure, nearest, records)
            if signs is None:
                break
            yield signs
            nearest = nearest[signs[nearest] == 0]


def _sum_for(figure: int, others: Ints, records: Floats) -> Ints | None:
    """A convincing sum of a figure and some of the others, if one is found."""
    rows = np.flatnonzero(np.abs(records[figure]) > 0)[:_FITTED_RECORDS]
    if rows.size < _LEAST_USES or others.size < 2:
        return None
    columns = records[np.ix_(others, rows)]
    for blank_is_zero in (True, False) if np.isnan(columns).any() else (True,):
        signs = np.zeros(len(records), np.int64)
        signs[others] = fit_sum(records[figure, rows], columns, blank_is_zero=blank_is_zero)
        if np.abs(signs).max() != 1:
            continue
        signs[figure] = -1
        # Most fits are nothing like a balance, which a few records are enough to show.
        if _try(signs, records[:, rows]).holds.any():
            completed, trial = _completed(signs, records)
            if _is_convincing(completed, records, trial):
                return completed
    return None


def _with_shorter_forms(sums: Iterable[Ints]) -> list[Ints]:
    """Each sum once, and the shorter ones that come of putting a subtotal in place of its parts."""
    known: dict[bytes, Ints] = {}
    waiting = sorted(sums, key=_complexity, reverse=True)
    while waiting:
        signs = _first_positive(waiting.pop())
        if signs.tobytes() in known:
            continue
        shorter_forms = []
        for other in known.values():
            overlap = int(signs @ other)
            # The two together must be shorter than the longer of them.
            if 2 * abs(overlap) > min(signs @ signs, other @ other):
                shorter = signs - np.sign(overlap) * other
                if np.abs(shorter).max() == 1 and _first_positive(shorter).tobytes() not in known:
                    shorter_forms.append(shorter)
        # Following only the shortest keeps the work in proportion to the number of sums.
        waiting += sorted(shorter_forms, key=_complexity)[:1]
        known[signs.tobytes()] = signs
    return list(known.values())


def _first_positive(signs: Ints) -> Ints:
    turned: Ints = signs * signs[np.flatnonzero(signs)[0]]
    return turned


def _terms(signs: Ints, records: Floats) -> Floats:
    """A row for each figure of a sum, with its sign."""
    terms: Floats = records[signs != 0] * signs[signs != 0, None]
    return terms


def _try(signs: Ints, records: Floats) -> _Trial:
    terms = _terms(signs, records)
    has_blank = np.isnan(terms).any(axis=0)
    terms = np.nan_to_num(terms)
    judged = terms.any(axis=0) & ~np.isnan(records[_total(signs, records)])
    tolerance = rounding_tolerance(terms[:, judged]) if judged.any() else 0.0
    holds = judged & adds_up(terms, tolerance)
    with_blanks = holds[judged & has_blank]
    blank_is_zero = bool(with_blanks.size and with_blanks.mean() >= _NEARLY_ALL)
    if not blank_is_zero:
        judged &= ~has_blank
    return _Trial(tolerance, blank_is_zero, judged, holds & judged)


def _completed(signs: Ints, records: Floats) -> tuple[Ints, _Trial]:
    """A sum with the parts that a fit overlooks, as they are seldom anything but zero."""
    while True:
        trial = _try(signs, records)
        failing = np.nan_to_num(records[:, trial.judged & ~trial.holds])
        gaps = signs @ failing
        slack = trial.tolerance + 1e-9 * np.abs(gaps)
        mended = np.count_nonzero(np.abs(np.abs(failing) - np.abs(gaps)) <= slack, axis=1)
        for figure in np.argsort(-mended, kind="stable")[: np.count_nonzero(mended)]:
            spoilt = np.count_nonzero(trial.holds & (np.abs(records[figure]) > trial.tolerance))
            if not signs[figure] and mended[figure] > 2 * spoilt:
                signs = signs.copy()
                signs[figure] = -1 if np.sign(failing[figure] * gaps).sum() > 0 else 1
                break
        else:
            return signs, trial


def _is_convincing(signs: Ints, records: Floats, trial: _Trial) -> bool:
    """Whether a sum holds in nearly all records, not by chance, and with a need for each term."""
    if trial.holds.sum() < _NEARLY_ALL * trial.judged.sum():
        return False
    terms = np.nan_to_num(_terms(signs, records))
    counts = np.abs(terms) > trial.tolerance
    uses = (counts & trial.holds).sum(axis=1)
    chances = (counts & trial.judged).sum(axis=1)
    # Records are told apart by a weighted sum, which is much quicker than sorting them whole.
    marks = np.sqrt(np.arange(len(terms)) + np.pi) @ terms[:, trial.holds]
    return bool(
        np.all(uses > _LEAST_SHARE_FOR_A_TERM * chances)
        and np.count_nonzero(uses >= _LEAST_USES) >= 3
        and np.unique(marks).size >= _LEAST_RECORDS + 2 * len(terms)
    )


def _complexity(signs: Ints) -> tuple[int, int]:
    """Plain sums come before those with something taken away, and then short ones before long."""
    shorter_side = min(np.count_nonzero(signs > 0), np.count_nonzero(signs < 0))
    return int(shorter_side), int(np.count_nonzero(signs))


def _is_independent(signs: Ints, chosen: Ints) -> bool:
    if np.any(signs[~chosen.any(axis=0)]):
        return True
    return bool(np.linalg.matrix_rank(np.vstack([chosen, signs])) > len(chosen))


def _total(signs: Ints, records: Floats) -> int:
    """The figure that gets a side to itself: the one that the others add up to, or else the last.

    A last figure that can be negative, such as profit, is the result of the others too.
    """
    last = int(np.flatnonzero(signs)[-1])
    opposite = np.flatnonzero(signs == -signs[last])
    is_part = opposite.size == 1 and np.count_nonzero(signs) > 2
    is_net = np.mean(records[last] < 0) > _NEGATIVE_SHARE
    return int(opposite[0]) if is_part and not is_net else last


def _balance(signs: Ints, records: Floats, names: Sequence[str], trial: _Trial) -> Balance:
    total = _total(signs, records)
    parts = [place for place in np.flatnonzero(signs).tolist() if place != total]
    return Balance(
        added=tuple(names[place] for place in parts if signs[place] != signs[total]),
        subtracted=tuple(names[place] for place in parts if signs[place] == signs[total]),
        total=names[total],
        tolerance=trial.tolerance,
        blank_is_zero=trial.blank_is_zero,
        held=int(trial.holds.sum()),
        judged=int(trial.judged.sum()),
    )
