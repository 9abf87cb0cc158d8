"""Whether a delivery's values belong to its period, its columns and its units."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dq_hb.edits.delivery.inspection import Inspection, Objection
from dq_hb.edits.delivery.step import LEAST_UNITS, Step
from dq_hb.stats import Floats, precedent
from dq_hb.stats.groups import median

# The shares of the units that may always repeat a value, or change its sign.
_REPEATED, _CHANGED_SIGN = 0.3, 0.15
_NEARLY_ALL = 0.9
# A factor by which units part from the rest, and the share of them that always may.
_FAR, _NEAR = (5, 0.12), (1.7, 0.2)


def repeated(delivery: Inspection) -> Iterator[Objection]:
    lags, judged, without_habit = list(delivery.history), 0, []
    for name, series in delivery.sampled.items():
        shares = _equal_shares(series[0], series[1:])
        if np.isnan(shares).all():
            continue
        judged += 1
        habits = zip(lags, _equal_shares(series[1:-1], series[2:]), strict=False)
        precedents = {lag: share for lag, share in habits if not np.isnan(share)}
        limit = _NEARLY_ALL
        if precedents:
            limit = precedent.share_limit(_REPEATED, precedents, delivery.season)
        place = int(np.nanargmax(shares))
        if shares[place] > limit:
            sentence = (
                f"{shares[place]:.0%} of the values of {name} are exactly those of "
                f"{delivery.panel.title(lags[place])}: was that period sent again?"
            )
            objection = Objection(name, shares[place] / limit, sentence)
            if precedents:
                yield objection
            else:
                without_habit.append(objection)
    # With nothing known of its habits, a single column may be one that never changes.
    if len(without_habit) == judged:
        yield from without_habit


def _equal_shares(later: Floats, earlier: Floats) -> Floats:
    """For each period, the share of nonzero values that are the same, or NaN if it has too few."""
    pairs = np.isfinite(later + earlier) & (later != 0)
    count = pairs.sum(axis=-1)
    shares: Floats = (pairs & (later == earlier)).sum(axis=-1) / count
    return np.where(count >= LEAST_UNITS, shares, np.nan)


def swapped(delivery: Inspection) -> Iterator[Objection]:
    logs = {name: np.log(series[:3]) for name, series in delivery.sampled.items()}
    for name, (now, before, *older) in logs.items():
        usual = _distance(before, older[0]) if older else 0
        if not (distance := _distance(now, before)) > np.fmax(2 * usual, 0.01):
            continue
        distances = {other: _distance(now, series[1]) for other, series in logs.items()}
        other = min(distances, key=lambda column: np.nan_to_num(distances[column], nan=np.inf))
        if other != name and _follows(now, logs[other][1], rather_than=before):
            sentence = (
                f"{name} is like the {other} of {delivery.prior}, and not like its own: "
                "were columns swapped?"
            )
            yield Objection(name, distance, sentence)


def _distance(now: Floats, before: Floats) -> float:
    gaps = np.abs(now - before)
    return median(gaps[np.isfinite(gaps)])


def _follows(now: Floats, other: Floats, *, rather_than: Floats) -> bool:
    """Whether values keep far closer step with one column than with another."""
    both = np.isfinite(now + other + rather_than)
    if np.count_nonzero(both) < LEAST_UNITS:
        return False
    return 2 * _scatter((now - other)[both]) < _scatter((now - rather_than)[both])


def _scatter(values: Floats) -> float:
    return median(np.abs(values - median(values)))


def changed_sign(delivery: Inspection) -> Iterator[Objection]:
    for name in delivery.columns:
        measure = partial(Step.changed_sign, column=name)
        what = f"the values of {name} have changed sign since {delivery.prior}"
        yield from delivery.over_limit(measure, _CHANGED_SIGN, what, name)


def out_of_line(delivery: Inspection) -> Iterator[Objection]:
    # With no precedent, a survey may be one whose units simply move by the lesser factor.
    tests = [_FAR, _NEAR] if len(delivery.history) > 1 else [_FAR]
    for name in delivery.columns:
        for factor, least in tests:
            measure = partial(Step.apart, column=name, factor=factor)
            what = f"the values of {name} part from {delivery.prior}'s by over a factor of {factor}"
            if found := next(delivery.over_limit(measure, least, what, name), None):
                cause = _cause(delivery.step.ratios(name), factor)
                yield replace(found, sentence=f"{found.sentence} {cause}")
                break


def _cause(ratios: Floats, factor: float) -> str:
    """Tell one factor that many units share from values that belong to other units."""
    gaps = ratios - median(ratios)
    far = gaps[np.abs(gaps) > np.log(factor)]
    one_way = max(np.mean(far > 0), np.mean(far < 0)) > 0.85
    if one_way and _scatter(far) < np.log(1.4):
        times = np.exp(median(far) - median(gaps[np.abs(gaps) <= np.log(factor)]))
        times = float(f"{times:.2g}" if 0.1 < times < 10 else f"{times:.1g}")
        return f"They are about {times:,g} times the expected: is it another unit of measure?"
    return "Do the values still line up with their units?"
