"""Fitting HB to each stratum, and to the whole survey for the strata that are too small."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.data.strata import Strata
from dq_hb.edits.hb.pairs import HBPairs
from dq_hb.edits.hb.settings import HBSettings, StratumParameters
from dq_hb.engine.judgement import ON_BOUND
from dq_hb.engine.reasons import Reason, mark
from dq_hb.stats import Floats, Ints, Mask, hb
from dq_hb.stats.blocks import by_blocks
from dq_hb.stats.cluster import Cluster
from dq_hb.stats.groups import ByBlock, Groups, Ranked

# The name under which `Panel.overall` has the fit of the whole survey.
SURVEY_FIT = "fit"


@dataclass(frozen=True)
class FittedStrata:
    """The fit by which each stratum is judged.

    Attributes:
        units: How many usable units each stratum has.
        pooled: Which strata have so few that their fit is the whole survey's.
        shifted: Which strata moved as one, which HB by itself would take for normal.
    """

    edit: HBSettings
    strata: Strata
    parameters: StratumParameters
    fit: hb.Fit
    units: Ints
    pooled: Mask
    shifted: Mask

    @classmethod
    def of(cls, edit: HBSettings, panel: Panel, pairs: HBPairs, effects: Floats) -> Self:
        """Fit the strata, and fill `effects` on the way, which saves working them out again.

        If even the whole survey is too small to fit, the pairs are given that as their reason.
        """
        strata = panel.strata(edit.by)
        groups = strata.groups
        parameters = StratumParameters.of(edit, strata)
        fit = _fit_strata(edit, parameters, pairs, groups, effects)
        units = fit.units
        pooled = units < edit.min_units
        # A part of a survey always holds whole strata. With no strata, it is just some rows.
        is_fragment = panel.is_part and not edit.by
        if pooled.any() or is_fragment:
            survey_fit = panel.overall(SURVEY_FIT, lambda: _fit_survey(edit, pairs, groups, fit))
            survey_is_too_small = survey_fit.units[0] < edit.min_units
            if survey_is_too_small:
                mark(pairs.reasons, ~pairs.left_out, Reason.TOO_FEW_UNITS)
                mark(pairs.reasons, pairs.judged_only, Reason.TOO_FEW_UNITS)
                survey_fit = survey_fit._replace(median_ratio=np.array([np.nan]))
            if edit.by:
                fit = fit.replace(pooled, survey_fit)
            else:
                fit = survey_fit
                units = survey_fit.units
            if survey_is_too_small or not edit.by:
                pooled = np.zeros_like(pooled)
            by_blocks(_kept_effects(pairs, groups, fit.median_ratio, fit.u, effects), effects.size)

        shifted = _has_shifted(edit, fit.median_ratio, pairs.usual_ratio)
        return cls(edit, strata, parameters, fit, units=units, pooled=pooled, shifted=shifted)

    @property
    def codes(self) -> Ints:
        """The stratum of each unit."""
        return self.strata.groups.codes

    @property
    def far_cluster(self) -> Mask:
        """The strata with a far cluster. In a shifted one, the far units are the right ones."""
        return self.fit.far_cluster & ~self.shifted

    @cached_property
    def c(self) -> Floats:
        """A row with the lower c of each stratum, and a row with the upper."""
        return self.on_edited_sides(self.parameters.c)

    def on_edited_sides(self, widths: Floats) -> Floats:
        """The strata's widths with a row per side, infinite on a side that is not edited."""
        is_edited = [[self.edit.side != "upper"], [self.edit.side != "lower"]]
        return np.where(is_edited, widths.T, np.inf)


def fit_groups(
    edit: HBSettings,
    parameters: StratumParameters,
    rank_ratios: Callable[[Cluster], Ranked],
    rank_effects: Callable[[Cluster, Floats], Ranked],
) -> hb.Fit:
    """`hb.fit` with an edit's settings."""
    return hb.fit(
        rank_ratios,
        rank_effects,
        u=parameters.u,
        a=parameters.a,
        quantiles=parameters.quantiles,
        method=edit.quantile_method,
        robust=edit.robust,
    )


def unfit_to_pool(edit: HBSettings, units: Ints, median_ratio: Floats, usual_ratio: float) -> Mask:
    """The shifted strata, which would drag the survey's bounds along, if enough others remain."""
    shifted = _has_shifted(edit, median_ratio, usual_ratio) & (units >= edit.min_units)
    if units[~shifted].sum() < edit.min_units:
        return np.zeros_like(shifted)
    return shifted


def _has_shifted(edit: HBSettings, median_ratio: Floats, usual_ratio: float) -> Mask:
    return edit.shift_score(median_ratio, usual_ratio) > 1 + ON_BOUND


def _fit_strata(
    edit: HBSettings, parameters: StratumParameters, pairs: HBPairs, strata: Groups, effects: Floats
) -> hb.Fit:
    """Fit each stratum by itself, however small it is, and fill `effects`."""

    def rank(cluster: Cluster, values: ByBlock) -> Ranked:
        return strata.rank(cluster.confine(values, pairs.ratio_to_fit, strata))

    def rank_effects(cluster: Cluster, median_ratio: Floats) -> Ranked:
        return rank(cluster, _kept_effects(pairs, strata, median_ratio, parameters.u, effects))

    return fit_groups(
        edit, parameters, lambda cluster: rank(cluster, pairs.ratio_to_fit), rank_effects
    )


def _kept_effects(
    pairs: HBPairs, strata: Groups, median_ratio: Floats, u: Floats, kept: Floats
) -> ByBlock:
    """The effects about each stratum's median ratio. Each block is also written into `kept`."""

    def effects(rows: slice) -> Floats:
        block = pairs.effect_to_fit(
            rows, strata.per_row(median_ratio, rows), strata.per_row(u, rows)
        )
        kept[rows] = block
        return block

    return effects


def _fit_survey(edit: HBSettings, pairs: HBPairs, strata: Groups, strata_fit: hb.Fit) -> hb.Fit:
    """Fit all of the units as one group, but for those of strata that are unfit to pool."""
    everyone = Groups.single(pairs.value.size)
    parameters = StratumParameters.alike(edit, strata=1)
    unfit = unfit_to_pool(edit, strata_fit.units, strata_fit.median_ratio, pairs.usual_ratio)
    nan_if_unfit = np.where(unfit, np.nan, 1)

    def rank(cluster: Cluster, values: ByBlock) -> Ranked:
        confined = cluster.confine(values, pairs.ratio_to_fit, everyone)
        return everyone.rank(lambda rows: confined(rows) * strata.per_row(nan_if_unfit, rows))

    def rank_effects(cluster: Cluster, median_ratio: Floats) -> Ranked:
        return rank(cluster, lambda rows: pairs.effect_to_fit(rows, median_ratio, parameters.u))

    return fit_groups(
        edit, parameters, lambda cluster: rank(cluster, pairs.ratio_to_fit), rank_effects
    )
