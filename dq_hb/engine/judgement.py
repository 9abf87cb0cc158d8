"""What an edit concludes, as arrays: the raw material of a result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import ArrayLike, NDArray

from dq_hb.data.table import Rows
from dq_hb.engine.reasons import (
    CODES,
    REASON_NAMES,
    Reason,
    Reasons,
    Status,
    Verdict,
    codes_for,
    has_reason,
    is_accepted,
    is_excluded,
    is_flagged,
    mark,
    screen,
    status_of,
)
from dq_hb.errors import DefinitionError
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import by_blocks
from dq_hb.stats.groups import distinct
from dq_hb.stats.unit_errors import probable_factor

Columns = dict[str, NDArray[Any]]
# From a grid of magnitudes and some units, the curves that bound those units, a row each.
Boundary = Callable[[Floats, Rows], Floats]

# Rounding in the arithmetic must not flag a value that lies on its bound.
ON_BOUND = 1e-11
# The score of a flag whose edit has no measure of how far out it is.
UNGRADED_SCORE = 2.0
# Roughly how many numbers a step of scoring holds for each row, which sizes the blocks.
_NUMBERS_PER_ROW = 4


@dataclass(frozen=True)
class Judgement:
    """What an edit concludes about every unit. `Judgement.of` is the simple way to make one.

    The costly parts are functions, which are called only when someone asks.

    Attributes:
        reasons: A code for each unit: a `Reason`, or one of `custom_reasons`.
        columns: For some rows: value, reference, expected, lower, upper, score, and any others.
        bounds: The fitted bounds, a row per stratum.
        notes: Sentences on anything that the edit did differently for this data.
        boundary: The lowest and highest accepted ratios.
        failure: Why the table as a whole fails, for edits that do not judge single units.
        scores: Just value, expected, score and any suspicion, if those come cheaper than `columns`.
        reference_name: What the reference is, if not what the edit usually calls it.
        symmetric_boundary: The boundary on HB's symmetric scale.
        suspects: For an edit of several columns, which it blames in some rows: a row per subject.
            Its `columns` then have `field`, the one that their figures are of, and `fields`.
        custom_reasons: By code, the names of the reasons that are the edit's own.
    """

    reasons: Reasons
    columns: Callable[[Rows], Columns]
    bounds: Callable[[], pd.DataFrame] = pd.DataFrame
    notes: Callable[[], Sequence[str]] = tuple
    boundary: Boundary | None = None
    failure: str | None = None
    scores: Callable[[Rows], Columns] | None = None
    reference_name: str | None = None
    symmetric_boundary: Boundary | None = None
    suspects: Callable[[Rows], Mask] | None = None
    custom_reasons: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        value: Floats,
        *,
        flagged: Mapping[str, ArrayLike],
        excluded: Mapping[str, ArrayLike] | None = None,
        reference: ArrayLike = np.nan,
        expected: ArrayLike = np.nan,
        lower: ArrayLike = np.nan,
        upper: ArrayLike = np.nan,
        score: ArrayLike | None = None,
        notes: Sequence[str] = (),
    ) -> Self:
        """Judge units by some masks, each under the name of its reason. The rest are accepted.

        A missing value is excluded and an infinite one is flagged, whatever the masks say. After
        those, a unit takes the first reason that holds for it, exclusions first. Every array has
        an entry for each unit of the panel, or one for all.

        Args:
            value: The figure that is judged.
            flagged: For each reason, which units need a look.
            excluded: For each reason, which units cannot be judged.
            reference: What each value was compared with.
            expected: What each value would be if it were right. Callbacks are ranked by the gap.
            lower: The least value that would pass.
            upper: The greatest value that would pass.
            score: How far out each unit is, with 1 on the limit. Flags are sorted by it.
            notes: Sentences for the summary.

        Examples:
            >>> value = np.array([12.0, 5000.0, np.nan])
            >>> judgement = Judgement.of(value, flagged={"looks_rounded": value % 1000 == 0})
            >>> judgement.reason_names[judgement.reasons].to_list()
            [None, 'looks_rounded', 'missing']
        """
        reasons, names = screen(value), {}
        for status, masks in ((Status.EXCLUDED, excluded or {}), (Status.FLAGGED, flagged)):
            for name, code in codes_for(list(masks), status).items():
                mark(reasons, _per_unit(masks[name], value.size, name, bool), code)
                names[code] = name
        given = {"reference": reference, "expected": expected, "lower": lower, "upper": upper}
        figures = {name: _per_unit(given[name], value.size, name, float) for name in given}
        flags = is_flagged(reasons)
        if score is None:
            score = np.where(flags, UNGRADED_SCORE, 0)
        scores = _per_unit(score, value.size, "score", float)
        # Ranking and tuning rely on a score being above 1 exactly where there is a flag.
        figures["score"] = np.where(flags, np.fmax(scores, 1 + ON_BOUND), np.clip(scores, 0, 1))

        def columns(rows: Rows) -> Columns:
            return {name: values[rows] for name, values in ({"value": value} | figures).items()}

        return cls(reasons, columns, notes=lambda: notes, custom_reasons=names)

    @property
    def reason_names(self) -> pl.Series:
        """The name of each code, to be indexed by `reasons`. An accepted unit has none."""
        return _names_by_code(tuple(self.custom_reasons.items()))

    def verdict(self, code: int) -> Verdict:
        """The status and the name of the reason that a code stands for."""
        return Verdict(status_of(code), self.custom_reasons.get(code) or REASON_NAMES.get(code))

    def figures(self, rows: Ints) -> Columns:
        """The numeric columns of a result's table, for some rows."""
        columns = self._blanked(self.columns, rows)
        with np.errstate(all="ignore"):
            factor = probable_factor(columns["value"], columns["expected"])
        factor[is_accepted(self.reasons[rows]) | np.isnan(columns["reference"])] = np.nan
        return columns | {"unit_error": factor}

    def score_figures(self, rows: Ints) -> Columns:
        """At least the value, the expected value and the score of some rows."""
        return self._blanked(self.scores or self.columns, rows)

    def _blanked(self, make_columns: Callable[[Rows], Columns], rows: Ints) -> Columns:
        """An edit's columns, without the figures of units that it did not judge."""
        reasons = self.reasons[rows]
        with np.errstate(all="ignore"):
            columns = make_columns(rows)
        excluded = is_excluded(reasons)
        if excluded.any():
            for name in columns.keys() & {"expected", "lower", "upper", "score", "suspicion"}:
                columns[name] = np.where(excluded, np.nan, columns[name])
        columns["score"] = np.where(has_reason(reasons, Reason.INFINITE), np.inf, columns["score"])
        return columns


def in_blocks(columns_of: Callable[[slice], Columns], rows: int) -> Columns:
    """The columns of so many rows, worked out a block at a time."""
    parts = by_blocks(columns_of, rows, _NUMBERS_PER_ROW)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@lru_cache
def _names_by_code(custom_reasons: tuple[tuple[int, str], ...]) -> pl.Series:
    names = REASON_NAMES | dict(custom_reasons)
    return pl.Series([names.get(code) for code in range(CODES)], dtype=pl.String)


def _per_unit(given: ArrayLike, units: int, name: str, dtype: type) -> NDArray[Any]:
    values: NDArray[Any] = np.asarray(given)
    if values.shape not in ((), (units,)):
        raise DefinitionError(f"{name} has the shape {values.shape}, but there are {units:,} units")
    if dtype is bool and values.dtype != bool:
        raise DefinitionError(f"{name} should be true or false for each unit, not {values.dtype}")
    return np.broadcast_to(values.astype(dtype, copy=False), units)


def named_sets(marks: Mask, names: Sequence[str], separator: str) -> NDArray[Any]:
    """For each column of marks, the names of its marked rows as one text, or None."""
    patterns, codes = distinct(marks)
    texts = [separator.join(compress(names, pattern)) or None for pattern in patterns.T]
    return np.array(texts, object)[codes]
