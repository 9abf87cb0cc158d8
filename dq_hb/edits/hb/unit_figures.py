"""The figures that explain HB's verdict on each unit. They are worked out only when asked for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dq_hb.data.table import Rows
from dq_hb.edits.hb.fitting import FittedStrata
from dq_hb.edits.hb.pairs import HBPairs
from dq_hb.engine.judgement import ON_BOUND, Columns
from dq_hb.engine.reasons import is_excluded, is_flagged
from dq_hb.stats import Floats, Ints, Mask, hb


@dataclass(frozen=True)
class UnitFigures:
    """Some rows of the pairs, each beside the fit of its stratum.

    Attributes:
        codes: The stratum of each row.
        importance: The magnitude to the power u.
        symmetric: The symmetric ratio as it is scored, with a jump as a tenfold change.
        is_jump: Which rows moved to or from zero, or changed their sign.
        shifted: Which rows are in a shifted stratum.
    """

    pairs: HBPairs
    fitted: FittedStrata
    rows: Rows
    codes: Ints
    fit: hb.Fit
    value: Floats
    reference: Floats
    ratio: Floats
    magnitude: Floats
    importance: Floats
    symmetric: Floats
    is_jump: Mask
    shifted: Mask
    flagged: Mask

    @classmethod
    def of(cls, pairs: HBPairs, fitted: FittedStrata, rows: Rows) -> Self:
        codes = fitted.codes[rows].astype(np.intp)
        fit = fitted.fit.take(codes)
        value = pairs.value[rows]
        reference = pairs.reference[rows]
        ratio = value / reference
        magnitude = pairs.magnitude(rows)
        is_jump = (value <= 0) | (reference == 0)
        symmetric = hb.symmetric_ratio(ratio, fit.median_ratio)
        symmetric[is_jump] = np.where(reference[is_jump] == 0, 1, -1) * hb.ZERO_SYMMETRIC_RATIO
        return cls(
            pairs=pairs,
            fitted=fitted,
            rows=rows,
            codes=codes,
            fit=fit,
            value=value,
            reference=reference,
            ratio=ratio,
            magnitude=magnitude,
            importance=hb.power(magnitude, fit.u),
            symmetric=symmetric,
            is_jump=is_jump,
            shifted=fitted.shifted.take(codes),
            flagged=is_flagged(pairs.reasons[rows]),
        )

    def scores(self) -> Columns:
        """The few columns that ranking needs, which come far cheaper than the limits."""
        return {"value": self.value, "expected": self._expected(), "score": self.score()}

    def columns(self, may_jump: Mask) -> Columns:
        """All of the columns. `may_jump` marks the rows whose small jumps are accepted."""
        expected = self._expected()
        lower, upper = self._limits(expected, may_jump)
        symmetric = self._shown_symmetric_ratio()
        columns: Columns = {
            "value": self.value,
            "reference": self.reference,
            "expected": expected,
            "lower": lower,
            "upper": upper,
            "score": self.score(),
            "ratio": self.ratio,
            "magnitude": self.magnitude,
            "symmetric_ratio": symmetric,
            "effect": symmetric * self.importance,
        }
        if self.fitted.edit.marks_likely_errors:
            beyond = self._score_at(self.fitted.parameters.c_error) > 1 + ON_BOUND
            columns["likely_error"] = self.flagged & (beyond | self.shifted | np.isinf(self.value))
        return columns

    def score(self) -> Floats:
        """How far out each row is, with 1 on its bound. A flagged row always scores above 1."""
        score = self._score_at(self.fitted.parameters.c)
        if self.shifted.any():
            shift_score = self.fitted.edit.shift_score(self.ratio, self.pairs.usual_ratio)
            score = np.where(self.shifted & ~self.is_jump, shift_score, score)
        return np.where(self.flagged, np.fmax(score, 1 + ON_BOUND), score)

    def _score_at(self, stratum_widths: Floats) -> Floats:
        widths = self.fitted.on_edited_sides(stratum_widths).take(self.codes, axis=1)
        # A change of sign counts whichever side is edited.
        changed_sign = (self.value < 0) & (self.reference > 0)
        widths[:, changed_sign] = stratum_widths[self.codes[changed_sign]].T
        return self.fit.score(self.symmetric, self.symmetric * self.importance, *widths)

    def _expected(self) -> Floats:
        expected = self.reference * self.fit.median_ratio
        if self.shifted.any():
            expected = np.where(self.shifted, self.reference * self.pairs.usual_ratio, expected)
        expected[self.reference == 0] = 0
        return expected

    def _shown_symmetric_ratio(self) -> Floats:
        """The true symmetric ratio: infinite for a jump, and NaN for an excluded unit."""
        symmetric = self.symmetric.copy()
        symmetric[self.is_jump] *= np.inf
        symmetric[is_excluded(self.pairs.reasons[self.rows])] = np.nan
        return symmetric

    def _limits(self, expected: Floats, may_jump: Mask) -> tuple[Floats, Floats]:
        """The least and the greatest value that would pass."""
        edit = self.fitted.edit
        c = self.fitted.c.take(self.codes, axis=1)
        weight = None if self.pairs.weight is None else self.pairs.weight[self.rows]
        lower, upper = self._limits_from_fit(c, weight)
        if self.shifted.any():
            lower = np.where(self.shifted, expected / edit.shift_limit, lower)
            upper = np.where(self.shifted, expected * edit.shift_limit, upper)

        from_zero = self.reference == 0
        upper[from_zero] = np.inf if edit.side == "lower" else 0
        if may_jump.any():
            largest_rise = self.fit.largest_rise_from_zero(*c)
            if weight is not None:
                largest_rise /= weight
            upper = np.where(may_jump & from_zero, largest_rise, upper)
            # A small unit may fall to zero or change sign, though not fall to just above zero.
            lower = np.where(self.is_jump & ~self.flagged, np.minimum(lower, self.value), lower)
        lower[from_zero] = 0 - upper[from_zero]  # `-upper` would turn 0 into -0
        return lower, upper

    def _limits_from_fit(self, c: Floats, weight: Floats | None) -> tuple[Floats, Floats]:
        scaled_reference = self.reference * self.pairs.scale
        scaled_fit = self.fit._replace(median_ratio=self.fit.median_ratio / self.pairs.scale)
        size = scaled_reference if weight is None else scaled_reference * weight
        lowest_ratio, highest_ratio = scaled_fit.accepted_ratios(size, *c)
        return scaled_reference * lowest_ratio, scaled_reference * highest_ratio
