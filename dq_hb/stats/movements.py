"""How far the latest of some totals are from what their history, season and peers suggest.

Arrays are by column, lag from 0, and domain. A move is the logarithm of a total over the one before
it, and a gap is a move less its forecast. The constants were chosen on EIA-861M's state totals.
"""

from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.suspicion import MEDIAN_GAP

# A gap may be _LIMIT + _CAUTION / n spreads, if the spread was estimated from n gaps.
_LIMIT = 4.5
_CAUTION = 8
# No smaller gap is worth a reviewer's time, however steady a total has been.
_LEAST_GAP = np.log(1.1)
# Nor is a change of so few in a total that is a count.
_LEAST_COUNT = 3
# So many domains have a common move, and so many gaps a spread.
_FEWEST = 3
# An earlier gap counts for at most so many median ones, or one error would hide all others.
_LARGEST_GAP = 8
# A gap is no news unless it is so many times one that it undoes, or that was there a season ago.
_ECHO = 1.5
# Columns are partners if their gaps have this correlation, over at least so many.
_PARTNERSHIP = 0.7
_FEWEST_FOR_PARTNERS = 30
# The score that a total needs by itself, to be blamed for having parted from its partner.
_SUSPECT = 0.4
# As in selective editing, a change of sign or a move to or from zero counts as a tenfold one.
_TENFOLD = np.log(10)


class Surprises(NamedTuple):
    """The latest totals, by column and domain. NaN is for those that cannot be judged.

    Attributes:
        expected: The forecast.
        score: The gap as a multiple of the largest usual one.
        partner: The column whose move the forecast follows, or -1.
    """

    expected: Floats
    score: Floats
    partner: Ints


def surprises(totals: Floats, season: int | None) -> Surprises:
    """Judge each total by itself, and beside the column that it usually moves with."""
    moves = _moves(totals)
    gaps, limits = _best_gaps(moves - _common(moves), season)
    gap, score = gaps[:, 0], np.abs(gaps[:, 0]) / limits

    partners = _partners(gaps)
    beside = np.where((partners >= 0)[:, None, None], moves - moves[partners], np.nan)
    gaps, limits = _best_gaps(beside - _common(beside), season)
    score_beside = np.abs(gaps[:, 0]) / limits
    has_parted = (score_beside > 1) & (score > _SUSPECT) & (score <= 1)
    has_parted &= (score > score[partners]) & (gap * gaps[:, 0] > 0)

    gap = np.where(has_parted, gaps[:, 0], gap)
    score = np.where(has_parted, score_beside, score)
    return Surprises(
        expected=_lagged(totals, 1)[:, 0] * np.exp(moves[:, 0] - gap),
        score=np.where(_is_slight(totals), 0, score),
        partner=np.where(has_parted, partners[:, None], -1),
    )


def _moves(totals: Floats) -> Floats:
    totals = np.where(np.isinf(totals), np.nan, totals)
    ratios = totals / _lagged(totals, 1)
    return np.where(np.isinf(ratios), _TENFOLD, np.where(ratios <= 0, -_TENFOLD, np.log(ratios)))


def _common(moves: Floats) -> Floats:
    """The median domain's move."""
    has_enough = np.isfinite(moves).sum(axis=2, keepdims=True) >= _FEWEST
    return np.where(has_enough, _median(moves, axis=2), 0)


def _best_gaps(moves: Floats, season: int | None) -> tuple[Floats, Floats]:
    """Each total's gaps under the forecast that has served it best, and the limit on the latest.

    The forecast repeats none, half or all of the move of a season ago.
    """
    candidates = [moves]
    if season:
        candidates += [moves - share * _lagged(moves, season) for share in (0.5, 1)]
    gaps = np.array(candidates)
    limits = np.array([_limit(candidate, season) for candidate in candidates])
    best = np.where(np.isnan(limits + gaps[:, :, 0]), np.inf, limits).argmin(axis=0)[None]
    return np.take_along_axis(gaps, best[:, :, None], 0)[0], np.take_along_axis(limits, best, 0)[0]


def _limit(gaps: Floats, season: int | None) -> Floats:
    """The largest usual gap. The spread of all domains counts as one more of a domain's own."""
    every_gap = np.abs(gaps).reshape(len(gaps), -1)
    has_enough = np.isfinite(every_gap).sum(axis=1, keepdims=True) >= _FEWEST
    pooled = np.where(has_enough, _median(every_gap, axis=1) / MEDIAN_GAP, np.nan)
    past = np.abs(gaps)
    past[:, 0] = np.nan
    largest = np.fmax(_LARGEST_GAP * _median(past, axis=1), _LEAST_GAP)
    count = np.isfinite(past).sum(axis=1) + 1
    spread = np.sqrt((np.nansum(np.minimum(past, largest) ** 2, axis=1) + pooled**2) / count)

    echo = -_lagged(gaps, 1)[:, 0] * np.sign(gaps[:, 0])
    if season:
        echo = np.fmax(echo, np.abs(_lagged(gaps, season)[:, 0]))
    limit: Floats = np.maximum(
        spread * (_LIMIT + _CAUTION / count), np.fmax(_ECHO * echo, _LEAST_GAP)
    )
    return limit


def _partners(gaps: Floats) -> Ints:
    """For each column, the one whose earlier gaps have been most like its own, or -1."""
    past = gaps[:, 1:].reshape(len(gaps), -1)
    if past.shape[1] < _FEWEST_FOR_PARTNERS:
        return np.full(len(gaps), -1)
    largest = _LARGEST_GAP * _median(np.abs(past), axis=1)
    past = np.nan_to_num(np.clip(past, -largest, largest))
    directions = np.nan_to_num(past / np.linalg.norm(past, axis=1, keepdims=True))
    likeness = directions @ directions.T
    np.fill_diagonal(likeness, 0)
    return np.where(likeness.max(axis=1) >= _PARTNERSHIP, likeness.argmax(axis=1), -1)


def _is_slight(totals: Floats) -> Mask:
    is_count = (np.isnan(totals) | (totals == totals.round())).all(axis=(1, 2))
    change = np.abs(totals - _lagged(totals, 1))[:, 0]
    slight: Mask = is_count[:, None] & (change <= _LEAST_COUNT)
    return slight


def _lagged(values: Floats, lag: int) -> Floats:
    lagged = np.full(values.shape, np.nan)
    lagged[:, :-lag] = values[:, lag:]
    return lagged


def _median(values: Floats, axis: int) -> Floats:
    """As `np.nanmedian` with the axis kept, but quicker, and with no warning if all are NaN."""
    ranked = np.sort(values, axis=axis)
    count = (~np.isnan(values)).sum(axis=axis, keepdims=True)
    low = np.take_along_axis(ranked, np.maximum(count - 1, 0) // 2, axis)
    median: Floats = (low + np.take_along_axis(ranked, count // 2, axis)) / 2
    return median
