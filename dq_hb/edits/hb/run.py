"""HB applied to one period: the fit, the verdicts, and the figures that explain them."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.edits.hb.pairs import JUMPS, HBPairs
from dq_hb.engine.fenced import FAR_CLUSTER
from dq_hb.engine.judgement import ON_BOUND, Columns, Judgement
from dq_hb.engine.pairs import Pairs
from dq_hb.engine.reasons import Reason, mark
from dq_hb.errors import listing
from dq_hb.stats import Floats, Ints, Mask, hb
from dq_hb.stats.blocks import by_blocks
from dq_hb.stats.cluster import ByBlock, Cluster
from dq_hb.stats.groups import Groups, Ranked

if TYPE_CHECKING:
    from dq_hb.edits.hb.edit import HB

_MOST_CURVES = 12


class HBRun(HBPairs):
    """Fits an HB edit to a panel and judges its units."""

    def __init__(self, edit: "HB", panel: Panel, pairs: Pairs) -> None:
        super().__init__(edit, panel, pairs)
        self.strata = panel.strata(edit.by)
        self.codes = self.strata.groups.codes
        self.pairs = pairs
        self.c = self._widths("c")
        effect = self._fit(panel)
        # Strata that moved as one, which HB by itself would take for normal.
        self.shifted = edit.shift(self.fit.median_ratio, self.level) > 1 + ON_BOUND
        # In those, the units that are far from the rest are the right ones.
        self.far_cluster = self.fit.far_cluster & ~self.shifted
        lower, upper = self.fit.bounds(*self.c)
        lower[self.shifted] = np.inf
        by_blocks(lambda rows: self._judge(rows, effect[rows], lower, upper), effect.size)
        self._judge_outsiders()
        # The units whose jumps are flagged only if they are large. A stand-in may be from another
        # season, so a small move between it and zero says little.
        self._lenient = np.full(effect.size, edit.zeros == "large")
        self._lenient[pairs.stand_ins[self.value[pairs.stand_ins] >= 0]] = True
        if self._lenient.any():
            self._accept_small_jumps()

    def _setting(self, name: str) -> Floats:
        """A parameter's value in each stratum: for quantiles and widths, one for each side."""
        default: Any = getattr(self.edit, name)
        shape = (self.strata.groups.count,) + ((2,) if name not in ("u", "a") else ())
        values = np.full(shape, np.inf if default is None else default, float)
        for stratum, label in enumerate(self.strata.names if self.edit.per_stratum else ()):
            if (own := getattr(self.edit.per_stratum.get(label), name, None)) is not None:
                values[stratum] = own
        return values

    def _widths(self, name: str) -> Floats:
        """The lower and the upper c of each stratum, infinite on a side that is not edited."""
        edited = [[self.edit.side != "upper"], [self.edit.side != "lower"]]
        return np.where(edited, self._setting(name).T, np.inf)

    def _to_score(self, name: str, codes: Ints, changed_sign: Mask) -> Floats:
        """The widths that score some units. A change of sign counts whichever side is edited."""
        widths = self._widths(name).take(codes, axis=1)
        widths[:, changed_sign] = self._setting(name)[codes[changed_sign]].T
        return widths

    def _fit(self, panel: Panel) -> Floats:
        """Fit the strata, giving small ones the whole survey's fit. Returns the effects."""
        edit, groups, effect = self.edit, self.strata.groups, np.empty(self.codes.size)
        settings = {name: self._setting(name) for name in ("u", "a", "quantiles")}

        def rank(cluster: Cluster, median: Floats | None = None) -> Ranked:
            values: ByBlock = self.ratio
            if median is not None:
                values = self._effects(groups, median, settings["u"], effect)
            return groups.rank(cluster.confine(values, self.ratio, groups))

        self.fit = edit.fit(rank, rank, **settings)
        self.units = self.fit.units
        self.pooled = self.units < edit.min_units
        if not (self.pooled.any() or (panel.is_part and not edit.by)):
            return effect
        whole = panel.overall("fit", self._fit_whole)
        if whole.units[0] < edit.min_units:
            mark(self.reasons, ~self.unusable, Reason.TOO_FEW_UNITS)
            mark(self.reasons, self.outsiders, Reason.TOO_FEW_UNITS)
            whole = whole._replace(median_ratio=np.array([np.nan]))
        self.fit = self.fit.replace(self.pooled | (not edit.by), whole)
        if not edit.by:
            self.units, self.pooled = whole.units, np.array([False])
        self.pooled &= whole.units[0] >= edit.min_units
        by_blocks(self._effects(groups, self.fit.median_ratio, self.fit.u, effect), effect.size)
        return effect

    def _effects(
        self, groups: Groups, median: Floats, u: Floats, kept: Floats | None = None
    ) -> ByBlock:
        def of(rows: slice) -> Floats:
            figures = groups.each(median, rows), groups.each(u, rows)
            effects = hb.effect_of(self.ratio(rows), self.magnitude(rows), *figures)
            if kept is not None:
                kept[rows] = effects
            return effects

        return of

    def _fit_whole(self) -> hb.Fit:
        groups, everyone = self.strata.groups, Groups.single(self.codes.size)
        left_out = self.edit.unfit_to_pool(self.units, self.fit.median_ratio, self.level)
        factor, u = np.where(left_out, np.nan, 1), np.array([self.edit.u])

        def rank(cluster: Cluster, median: Floats | None = None) -> Ranked:
            values = self.ratio if median is None else self._effects(everyone, median, u)
            confined = cluster.confine(values, self.ratio, everyone)
            return everyone.rank(lambda rows: confined(rows) * groups.each(factor, rows))

        return self.edit.fit(rank, rank)

    def _judge(self, block: slice, effect: Floats, lower: Floats, upper: Floats) -> None:
        # A cheap test finds the suspects. The score, which knows of floors and shifts, decides.
        groups = self.strata.groups
        outside = (effect < groups.each(lower, block)) | (effect > groups.each(upper, block))
        rows = np.flatnonzero(outside)
        self._decide(rows + block.start, effect[rows])

    def _judge_outsiders(self) -> None:
        rows = self.outsiders[self.reasons[self.outsiders] == 0]
        fit, ratio = self.fit.take(self.codes[rows]), self.value[rows] / self.reference[rows]
        self._decide(rows, hb.effect_of(ratio, self.magnitude(rows), fit.median_ratio, fit.u))

    def _decide(self, rows: Ints, effect: Floats) -> None:
        codes, shifted = self.codes[rows].astype(np.intp), self.shifted
        fit, ratio = self.fit.take(codes), self.value[rows] / self.reference[rows]
        symmetric = hb.symmetric_ratio(ratio, fit.median_ratio)
        score = fit.score(symmetric, effect, *self.c.take(codes, axis=1))
        reasons = np.where(symmetric < 0, np.uint8(Reason.LOW), np.uint8(Reason.HIGH))
        if shifted.any():
            score = np.where(shifted[codes], self.edit.shift(ratio, self.level), score)
            reasons[shifted[codes]] = Reason.STRATUM_SHIFT
        self.reasons[rows] = np.where(score > 1 + ON_BOUND, reasons, 0)

    def _accept_small_jumps(self) -> None:
        """Take back the flags of jumps that score at most 1. With no fit, they all stand."""
        rows = np.flatnonzero(self._lenient & np.isin(self.reasons, JUMPS))
        fitted = ~np.isnan(self.fit.median_ratio[self.codes[rows]])
        small = self.columns(rows, limits=False)["score"] <= 1 + ON_BOUND
        self.reasons[rows[small & fitted]] = Reason.ACCEPTED

    @property
    def judgement(self) -> Judgement:
        judgement = Judgement(
            self.reasons,
            self.columns,
            self.bounds,
            self.notes,
            self.boundary,
            scores=partial(self.columns, limits=False),
            symmetric_boundary=partial(self.boundary, symmetric=True),
        )
        return self.pairs.as_reported(judgement)

    def columns(self, rows: Rows, *, limits: bool = True) -> Columns:
        value, reference = self.value[rows], self.reference[rows]
        reasons, codes = self.reasons[rows], self.codes[rows].astype(np.intp)
        fit = self.fit.take(codes)
        ratio, magnitude = value / reference, self.magnitude(rows)
        importance = hb.power(magnitude, fit.u)
        symmetric = hb.symmetric_ratio(ratio, fit.median_ratio)
        jump = (value <= 0) | (reference == 0)
        direction = np.where(reference[jump] == 0, 1, -1)
        finite = symmetric.copy()
        finite[jump], symmetric[jump] = direction * hb.ZERO_SYMMETRIC_RATIO, direction * np.inf
        symmetric[reasons >= Reason.MISSING.value] = np.nan
        changed_sign = (value < 0) & (reference > 0)
        score = fit.score(finite, finite * importance, *self._to_score("c", codes, changed_sign))
        expected = reference * fit.median_ratio
        if (shifted := self.shifted.take(codes)).any():
            expected = np.where(shifted, reference * self.level, expected)
            score = np.where(shifted & ~jump, self.edit.shift(ratio, self.level), score)
        expected[reference == 0] = 0
        flagged = (reasons > 0) & (reasons < Reason.MISSING.value)
        score = np.where(flagged, np.fmax(score, 1 + ON_BOUND), score)
        if not limits:
            return {"value": value, "expected": expected, "score": score}

        base, c = reference * self.scale, self.c.take(codes, axis=1)
        size = base if self.weight is None else base * self.weight[rows]
        rescaled = fit._replace(median_ratio=fit.median_ratio / self.scale)
        lower, upper = (base * limit for limit in rescaled.accepted_ratios(size, *c))
        if shifted.any():
            lower = np.where(shifted, expected / self.edit.shift_limit, lower)
            upper = np.where(shifted, expected * self.edit.shift_limit, upper)
        upper[reference == 0] = np.inf if self.edit.side == "lower" else 0
        if (lenient := self._lenient[rows]).any():
            weight = 1 if self.weight is None else self.weight[rows]
            rise = fit.largest_rise_from_zero(*c) / weight
            upper = np.where(lenient & (reference == 0), rise, upper)
            # A small unit may fall to zero or change sign, though not fall to just above zero.
            lower = np.where(jump & ~flagged, np.minimum(lower, value), lower)
        lower[reference == 0] = 0 - upper[reference == 0]
        columns: Columns = {
            "value": value,
            "reference": reference,
            "expected": expected,
            "lower": lower,
            "upper": upper,
            "score": score,
            "ratio": ratio,
            "magnitude": magnitude,
            "symmetric_ratio": symmetric,
            "effect": symmetric * importance,
        }
        if self.edit.c_error or any(own.c_error for own in self.edit.per_stratum.values()):
            wide = self._to_score("c_error", codes, changed_sign)
            beyond = fit.score(finite, finite * importance, *wide) > 1 + ON_BOUND
            columns["likely_error"] = flagged & (beyond | shifted | np.isinf(value))
        return columns

    def bounds(self) -> pd.DataFrame:
        fit = self.fit
        lower, upper = fit.bounds(*self.c)
        return self.strata.table(
            units=self.units,
            median_ratio=fit.median_ratio,
            lower_quantile=fit.lower_quantile,
            median_effect=fit.median_effect,
            upper_quantile=fit.upper_quantile,
            lower_effect=lower,
            upper_effect=upper,
            pooled=self.pooled,
            tied=fit.tied,
            shifted=self.shifted,
            far_cluster=self.far_cluster,
        )

    def boundary(self, magnitude: Floats, rows: Rows, *, symmetric: bool = False) -> Floats:
        """The curves of the rows' largest strata. Those judged by the whole survey share one."""
        shown = np.bincount(self.codes[rows], minlength=self.units.size) * self.units > 0
        own = np.flatnonzero(shown & ~self.pooled & ~self.shifted)
        largest = own[np.argsort(-self.units[own], kind="stable")][:_MOST_CURVES]
        strata = np.append(largest, np.flatnonzero(self.pooled & shown)[:1])[:, None]
        fit = self.fit.take(strata)
        curves = fit.ratios_at(magnitude, *self.c.take(strata, axis=1))
        return np.vstack(
            [hb.symmetric_ratio(own, fit.median_ratio) if symmetric else own for own in curves]
        )

    def notes(self) -> list[str]:
        used = self.units > 0
        events = {
            "Many ties (over a quarter share a ratio), so the bounds use wider quantiles and a "
            f"spread of at least {hb.TIE_FLOOR:.0%}": self.fit.tied,
            f"The median ratio is off by a factor of over {self.edit.shift_limit:g}": self.shifted,
            FAR_CLUSTER: self.far_cluster,
        }
        notes = self.strata.pooling_note(self.pooled & used, self.edit.min_units)
        notes += [
            f"{event}: {self.strata.naming(strata & used)}."
            for event, strata in events.items()
            if (strata & used).any()
        ]
        if self.edit.per_stratum and (absent := self.edit.per_stratum.keys() - self.strata.names):
            notes.append(f"per_stratum names strata that are absent: {listing(sorted(absent))}.")
        return notes
