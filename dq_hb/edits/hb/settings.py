"""HB's parameters, for the whole survey and for single strata."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field

from dq_hb.data.panel import Panel
from dq_hb.data.strata import Strata
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.model import EMPTY, Converted, Model, Several, default
from dq_hb.engine.parameters import Exponent, Share, Side, Widths, Zeros
from dq_hb.engine.reasons import Reasons, is_accepted
from dq_hb.stats import Floats
from dq_hb.stats.groups import QuantileMethod

# One width for both sides or a (lower, upper) pair, which may be given as a list.
WidthsField: TypeAlias = Converted[Widths, float | Sequence[float]]
_OptionalWidthsField: TypeAlias = Converted[Widths | None, float | Sequence[float] | None]
Quantiles = tuple[Annotated[float, Field(gt=0, lt=0.5)], Annotated[float, Field(gt=0.5, lt=1)]]

# The defaults of `max_shift`. A ratio of two columns, such as a price, varies more between strata.
_MAX_SHIFT_BETWEEN_PERIODS = 5
_MAX_SHIFT_BETWEEN_COLUMNS = 100


class StratumSettings(Model):
    """The HB parameters that one stratum sets for itself. It takes any others from the edit.

    Attributes:
        u: How much size counts, from 0 (not at all) to 1.
        a: The least spread, as a share of the median effect.
        c: The width of the accepted region in spreads, or a (lower, upper) pair.
        c_error: A second, wider c, beyond which a flag is marked `likely_error`.
        quantiles: The quantiles whose distances from the median are the spreads.
    """

    u: Exponent | None = None
    a: Share | None = None
    c: _OptionalWidthsField = default(None)
    c_error: _OptionalWidthsField = default(None)
    quantiles: Converted[Quantiles | None, Sequence[float] | None] = default(None)


def _stratum_name(labels: object) -> str:
    return "/".join(map(str, labels)) if isinstance(labels, tuple) else str(labels)


def _name_strata(per_stratum: Any) -> Any:
    if not isinstance(per_stratum, dict):
        return per_stratum
    return {_stratum_name(labels): settings for labels, settings in per_stratum.items()}


_PerStratumField: TypeAlias = Converted[
    Annotated[dict[str, StratumSettings], BeforeValidator(_name_strata)],
    Mapping[Any, StratumSettings | Mapping[str, object]],
]


class HBSettings(Comparison):
    """The parameters of `HB`, which describes each of them."""

    by: Several[str] = EMPTY
    u: Exponent = 0.5
    a: Share = 0.05
    c: WidthsField = default(4)
    quantiles: Converted[Quantiles, Sequence[float]] = default((0.25, 0.75))
    quantile_method: QuantileMethod = "linear"
    min_units: int = Field(default=10, ge=1)
    ties: Literal["robust", "textbook"] = "robust"
    side: Side = "both"
    c_error: _OptionalWidthsField = default(None)
    weight: str | None = None
    per_stratum: _PerStratumField = default(Field(default_factory=dict))
    zeros: Zeros = "flag"
    max_shift: float | None = Field(default=None, gt=1, allow_inf_nan=False)
    rescale: bool = False

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if self.per_stratum and not self.by:
            raise ValueError("per_stratum needs by, the columns that form the strata")
        if self.rescale and not self.against:
            raise ValueError("rescale needs against, the column to rescale")
        _check_widths(self.c, self.c_error)
        for stratum in self.per_stratum.values():
            _check_widths(stratum.c or self.c, stratum.c_error or self.c_error)

    @property
    def robust(self) -> bool:
        """Whether the fit allows for ties and for a far cluster."""
        return self.ties == "robust"

    @property
    def marks_likely_errors(self) -> bool:
        """Whether the edit or any of its strata has a `c_error`."""
        if self.c_error is not None:
            return True
        return any(stratum.c_error is not None for stratum in self.per_stratum.values())

    @property
    def shift_limit(self) -> float:
        """The factor by which a stratum's median ratio may be off: `max_shift` or its default."""
        if self.max_shift is not None:
            return self.max_shift
        return _MAX_SHIFT_BETWEEN_COLUMNS if self.against else _MAX_SHIFT_BETWEEN_PERIODS

    def shift_score(self, ratio: Floats, usual_ratio: float) -> Floats:
        """The factor between each ratio and the usual one, as a multiple of `shift_limit`."""
        score: Floats = np.maximum(ratio / usual_ratio, usual_ratio / ratio) / self.shift_limit
        return score

    def weights(self, panel: Panel, reasons: Reasons) -> Floats | None:
        """What multiplies each magnitude, if anything does."""
        return panel.weights(self.weight, is_accepted(reasons)) if self.weight else None


def _check_widths(c: Widths, c_error: Widths | None) -> None:
    if c_error is not None and np.less(c_error, c).any():
        raise ValueError("c_error must be at least c")


class StratumParameters(NamedTuple):
    """The parameters in force, with a row per stratum. The last three have a column per side."""

    u: Floats
    a: Floats
    quantiles: Floats
    c: Floats
    c_error: Floats

    @classmethod
    def alike(cls, edit: HBSettings, strata: int) -> Self:
        """The edit's parameters, repeated for so many strata."""
        return cls(
            u=np.full(strata, edit.u, float),
            a=np.full(strata, edit.a, float),
            quantiles=np.full((strata, 2), edit.quantiles, float),
            c=np.full((strata, 2), edit.c, float),
            c_error=np.full((strata, 2), edit.c_error or np.inf, float),
        )

    @classmethod
    def of(cls, edit: HBSettings, strata: Strata) -> Self:
        """The edit's parameters, but for those that a stratum sets for itself."""
        parameters = cls.alike(edit, strata.groups.count)
        if not edit.per_stratum:
            return parameters
        for code, stratum in enumerate(strata.names):
            if stratum in edit.per_stratum:
                for name, value in edit.per_stratum[stratum].settings().items():
                    getattr(parameters, name)[code] = value
        return parameters
