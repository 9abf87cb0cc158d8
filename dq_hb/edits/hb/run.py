"""HB applied to one period: from pairs of values to verdicts."""

from functools import partial

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.edits.hb import stratum_figures
from dq_hb.edits.hb.fitting import FittedStrata
from dq_hb.edits.hb.pairs import JUMPS, HBPairs
from dq_hb.edits.hb.settings import HBSettings
from dq_hb.edits.hb.unit_figures import UnitFigures
from dq_hb.engine.judgement import ON_BOUND, Judgement
from dq_hb.engine.pairs import Pairs
from dq_hb.engine.reasons import Reason, is_accepted
from dq_hb.stats import Floats, Ints, Mask, hb
from dq_hb.stats.blocks import by_blocks


def judge_pairs(edit: HBSettings, panel: Panel, pairs: Pairs) -> Judgement:
    """Fit HB to the pairs, and give every unit a verdict."""
    hb_pairs = HBPairs.of(edit, panel, pairs)
    effects = np.empty(pairs.value.size)
    fitted = FittedStrata.of(edit, panel, hb_pairs, effects)
    _judge_fitted_pairs(hb_pairs, fitted, effects)
    _judge_other_pairs(hb_pairs, fitted)
    may_jump = _may_make_small_jumps(edit, pairs)
    if may_jump.any():
        _accept_small_jumps(hb_pairs, fitted, may_jump)

    figures = partial(UnitFigures.of, hb_pairs, fitted)
    judgement = Judgement(
        hb_pairs.reasons,
        columns=lambda rows: figures(rows).columns(may_jump[rows]),
        scores=lambda rows: figures(rows).scores(),
        bounds=partial(stratum_figures.bounds, fitted),
        notes=partial(stratum_figures.notes, fitted),
        boundary=partial(stratum_figures.boundary, fitted),
        symmetric_boundary=partial(stratum_figures.boundary, fitted, symmetric=True),
    )
    return pairs.as_reported(judgement)


def _judge_fitted_pairs(pairs: HBPairs, fitted: FittedStrata, effects: Floats) -> None:
    """A cheap test of the effects finds the suspects, and only those are scored."""
    groups = fitted.strata.groups
    lower, upper = fitted.fit.bounds(*fitted.c)
    lower[fitted.shifted] = np.inf  # every unit of a shifted stratum is a suspect

    def judge_block(block: slice) -> None:
        effect = effects[block]
        outside = (effect < groups.per_row(lower, block)) | (effect > groups.per_row(upper, block))
        suspects = np.flatnonzero(outside)
        _judge_by_score(pairs, fitted, suspects + block.start, effect[suspects])

    by_blocks(judge_block, effects.size)


def _judge_other_pairs(pairs: HBPairs, fitted: FittedStrata) -> None:
    """Judge the pairs that have a ratio but took no part in the fit."""
    rows = pairs.judged_only[is_accepted(pairs.reasons[pairs.judged_only])]
    fit = fitted.fit.take(fitted.codes[rows])
    effect = hb.effect_of(pairs.ratio(rows), pairs.magnitude(rows), fit.median_ratio, fit.u)
    _judge_by_score(pairs, fitted, rows, effect)


def _judge_by_score(pairs: HBPairs, fitted: FittedStrata, rows: Ints, effect: Floats) -> None:
    """Flag those of the rows that score above 1. The score allows for floors and shifts."""
    codes = fitted.codes[rows].astype(np.intp)
    fit = fitted.fit.take(codes)
    ratio = pairs.ratio(rows)
    symmetric = hb.symmetric_ratio(ratio, fit.median_ratio)
    score = fit.score(symmetric, effect, *fitted.c.take(codes, axis=1))
    reasons = np.where(symmetric < 0, np.uint8(Reason.LOW), np.uint8(Reason.HIGH))
    if fitted.shifted.any():
        shifted = fitted.shifted[codes]
        score = np.where(shifted, fitted.edit.shift_score(ratio, pairs.usual_ratio), score)
        reasons[shifted] = Reason.STRATUM_SHIFT
    pairs.reasons[rows] = np.where(score > 1 + ON_BOUND, reasons, Reason.ACCEPTED.value)


def _may_make_small_jumps(edit: HBSettings, pairs: Pairs) -> Mask:
    """The units whose jumps are flagged only if they are large."""
    may_jump = np.full(pairs.value.size, edit.zeros == "large")
    # A stand-in may be from another season, so a small move between it and zero says little.
    same_sign = pairs.value[pairs.stand_ins] >= 0
    may_jump[pairs.stand_ins[same_sign]] = True
    return may_jump


def _accept_small_jumps(pairs: HBPairs, fitted: FittedStrata, may_jump: Mask) -> None:
    """Take back the flags of jumps that score at most 1. With no fit, they all stand."""
    rows = np.flatnonzero(may_jump & np.isin(pairs.reasons, JUMPS))
    figures = UnitFigures.of(pairs, fitted, rows)
    has_fit = ~np.isnan(figures.fit.median_ratio)
    is_small = figures.score() <= 1 + ON_BOUND
    pairs.reasons[rows[is_small & has_fit]] = Reason.ACCEPTED
