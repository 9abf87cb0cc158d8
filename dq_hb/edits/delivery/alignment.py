"""Whether a delivery's values belong to its period, its columns and its units."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dq_hb.edits.delivery.inspection import Inspection, Limit, Objection
from dq_hb.edits.delivery.period_pair import LEAST_UNITS, PeriodPair
from dq_hb.stats import Floats, precedent
from dq_hb.stats.groups import median

# The shares of the units that may always repeat a value, or change its sign.
_REPEATED = 0.3
_CHANGED_SIGN = 0.15
# The share that may repeat where nothing tells how many usually do.
_REPEATED_WITHOUT_PRECEDENT = 0.9
# A column whose median log change is under this is too steady to have been swapped.
_LEAST_SWAP_DISTANCE = 0.01
# Stray units suggest another unit of measure if this share of them went the same way, and their
# factors differ by less than this.
_SAME_DIRECTION = 0.85
_SAME_FACTOR = 1.4


class _Departure(NamedTuple):
    """A factor by which units part from the rest, and the share of them that always may."""

    factor: float
    always_allowed: float


_FAR = _Departure(factor=5, always_allowed=0.12)
_NEAR = _Departure(factor=1.7, always_allowed=0.2)


def repeated(delivery: Inspection) -> Iterator[Objection]:
    """Object if a column repeats an earlier period's values more than it usually does."""
    lags = delivery.lags
    columns_judged = 0
    without_precedent = []
    for name, series in delivery.sampled_series.items():
        shares = _equal_shares(series[0], series[1:])
        if np.isnan(shares).all():
            continue
        columns_judged += 1
        earlier_shares = zip(lags, _equal_shares(series[1:-1], series[2:]), strict=False)
        precedents = {lag: share for lag, share in earlier_shares if not np.isnan(share)}
        if precedents:
            limit = precedent.share_limit(_REPEATED, precedents, delivery.season)
        else:
            limit = _REPEATED_WITHOUT_PRECEDENT
        most_alike = int(np.nanargmax(shares))
        if shares[most_alike] > limit:
            sentence = (
                f"{shares[most_alike]:.0%} of the values of {name} are exactly those of "
                f"{delivery.title(lags[most_alike])}: was that period sent again?"
            )
            objection = Objection(name, shares[most_alike] / limit, sentence)
            if precedents:
                yield objection
            else:
                without_precedent.append(objection)
    # With no precedent, a single column may be one that never changes. All of them cannot be.
    if len(without_precedent) == columns_judged:
        yield from without_precedent


def _equal_shares(later: Floats, earlier: Floats) -> Floats:
    """For each period, the share of nonzero values that are the same, or NaN if it has too few."""
    comparable = np.isfinite(later + earlier) & (later != 0)
    counts = comparable.sum(axis=-1)
    shares: Floats = (comparable & (later == earlier)).sum(axis=-1) / counts
    return np.where(counts >= LEAST_UNITS, shares, np.nan)


def swapped(delivery: Inspection) -> Iterator[Objection]:
    """Object if a column has jumped, and is now like what another column was."""
    logs = {name: np.log(series[:3]) for name, series in delivery.sampled_series.items()}
    names = list(logs)
    earlier_logs = np.array([series[1] for series in logs.values()])
    earlier_logs[np.isinf(earlier_logs)] = np.nan
    for name, (now, before, *older) in logs.items():
        distance = _distance(now, before)
        usual_distance = _distance(before, older[0]) if older else 0
        has_jumped = distance > np.fmax(2 * usual_distance, _LEAST_SWAP_DISTANCE)
        if not has_jumped:
            continue
        nearest = _nearest_column(now, earlier_logs, within=distance)
        other = names[nearest]
        if other != name and _follows(now, earlier_logs[nearest], rather_than=before):
            sentence = (
                f"{name} is like the {other} of {delivery.prior_title}, and not like its own: "
                "were columns swapped?"
            )
            yield Objection(name, distance, sentence)


def _distance(now: Floats, before: Floats) -> float:
    """The median gap between two columns of logs, or NaN if no unit has both."""
    gaps = np.abs(now - before)
    return median(gaps[np.isfinite(gaps)])


def _nearest_column(now: Floats, columns: Floats, *, within: float) -> int:
    """Which of some columns is nearest, given a distance within which one of them is."""
    gaps = columns - np.where(np.isinf(now), np.nan, now)
    np.abs(gaps, out=gaps)
    # Medians for every pair of columns are slow, and one is small only if half of its gaps are.
    small = (gaps <= within).sum(axis=1, dtype=np.int32)
    large = (gaps > within).sum(axis=1, dtype=np.int32)
    candidates = np.flatnonzero((small > 0) & (small >= large))
    return int(min(candidates, key=lambda column: median(gaps[column])))


def _follows(now: Floats, other: Floats, *, rather_than: Floats) -> bool:
    """Whether values keep far closer step with one column than with another."""
    known = np.isfinite(now + other + rather_than)
    if np.count_nonzero(known) < LEAST_UNITS:
        return False
    return 2 * _scatter((now - other)[known]) < _scatter((now - rather_than)[known])


def _scatter(values: Floats) -> float:
    """The median absolute deviation."""
    return median(np.abs(values - median(values)))


def changed_sign(delivery: Inspection) -> Iterable[Objection]:
    """Object if too many of a column's values have changed sign."""
    limits = [
        Limit(
            partial(PeriodPair.changed_sign, column=name),
            always_allowed=_CHANGED_SIGN,
            what=f"the values of {name} have changed sign since {delivery.prior_title}",
            column=name,
        )
        for name in delivery.columns
    ]
    return delivery.over_limits(limits).values()


def out_of_line(delivery: Inspection) -> Iterator[Objection]:
    """Object if too many of a column's values moved far from how the typical one did."""
    # With no precedent, a survey may be one whose units simply move by the lesser factor.
    departures = [_FAR, _NEAR] if len(delivery.lags) > 1 else [_FAR]
    prior = delivery.prior_title
    limits = {
        (name, factor): Limit(
            partial(PeriodPair.out_of_line, column=name, factor=factor),
            always_allowed=always_allowed,
            what=f"the values of {name} part from {prior}'s by over a factor of {factor}",
            column=name,
            about_typical=True,
        )
        for name in delivery.columns
        for factor, always_allowed in departures
    }
    objections = delivery.over_limits(list(limits.values()))
    for name in delivery.columns:
        for factor, _ in departures:
            if objection := objections.get(limits[name, factor]):
                cause = _cause_in(delivery, name, factor)
                yield replace(objection, sentence=f"{objection.sentence} {cause}")
                break


def _cause_in(delivery: Inspection, column: str, factor: float) -> str:
    [cause] = delivery.parts.ask(
        lambda part: [part.latest_pair.log_ratios(column)],
        lambda log_ratios: _likely_cause(np.concatenate(log_ratios), factor),
    )
    return cause


def _likely_cause(log_ratios: Floats, factor: float) -> str:
    """Tell one factor that many units share from values that belong to other units."""
    gaps = log_ratios - median(log_ratios)
    far = gaps[np.abs(gaps) > np.log(factor)]
    near = gaps[np.abs(gaps) <= np.log(factor)]
    went_one_way = max(np.mean(far > 0), np.mean(far < 0)) > _SAME_DIRECTION
    if went_one_way and _scatter(far) < np.log(_SAME_FACTOR):
        times = np.exp(median(far) - median(near))
        digits = 2 if 0.1 < times < 10 else 1
        rounded = float(f"{times:.{digits}g}")
        return f"They are about {rounded:,g} times the expected: is it another unit of measure?"
    return "Do the values still line up with their units?"
