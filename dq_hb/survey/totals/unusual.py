"""Totals that have moved more than their history, the season and the other domains explain."""

from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats

_LIMIT = 6
_LEAST_SPREAD = 0.015
_FEWEST = 5


class Surprises(NamedTuple):
    """By column and domain: the total that was expected, and a score that is over 1 if unusual."""

    expected: Floats
    score: Floats


def surprises(totals: Floats, season: int | None) -> Surprises:
    """Judge the latest of some totals, which are by column, lag from 0, and domain."""
    logs = np.log(np.where(totals > 0, totals, np.nan))
    moves = logs[:, :-1] - logs[:, 1:]
    if season and moves.shape[1] > season + _FEWEST:
        moves = moves[:, :-season] - moves[:, season:]
    if moves.shape[1] <= _FEWEST:
        nothing = np.full(totals[:, 0].shape, np.nan)
        return Surprises(nothing, nothing)
    spread = np.maximum(np.sqrt(np.mean(moves[:, 1:] ** 2, axis=1)), _LEAST_SPREAD)
    return Surprises(totals[:, 0] / np.exp(moves[:, 0]), np.abs(moves[:, 0]) / spread / _LIMIT)


def sentence(total: float, expected: float) -> str:
    """What is unusual about a total."""
    gap = total / expected - 1
    return f"It is {abs(gap):.0%} {'above' if gap > 0 else 'below'} what its history suggests."
