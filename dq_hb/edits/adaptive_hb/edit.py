"""HB against an expected value that is built for each unit."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.edits.adaptive_hb.run import AdaptiveRun
from dq_hb.edits.hb.edit import HB
from dq_hb.engine.edit import ColumnEdit
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.parameters import Exponent, Width


class AdaptiveHB(ColumnEdit):
    """Flag values whose gap from what was expected is suspicious, and large enough to matter.

    The expected value comes from the unit's history, its season, its stratum's movement and
    related columns. The gap is judged by the unit's usual volatility. With only one earlier
    period, this is plain HB.

    Attributes:
        column: The column to judge.
        related: Columns that move with it, such as sales with revenue.
        by: The columns whose values form the strata, which are taken to move together.
        season: How many periods make a year, if the figures are seasonal.
        window: How many earlier periods to read. The default is 12, or two seasons and one.
        u: How much size counts, from 0 (not at all) to 1.
        c: How many times the survey's usual effect is accepted.
        weight: A column of sampling weights. They multiply the magnitude.
        min_units: The fewest units with a history that the survey can be judged on.
        zeros: Whether every move to or from zero and change of sign is flagged, or only the
            "large" ones, which score above 1 as a tenfold change.
        plain_c: For a period with only one earlier one: plain HB gets this c, and this edit's u.
        tolerance: A value within this share of the expected one passes, however large the unit is.
    """

    kind: ClassVar[str] = "adaptive_hb"

    related: Several[str] = EMPTY
    by: Several[str] = EMPTY
    season: int | None = Field(default=None, ge=2, le=366)
    window: int | None = Field(default=None, ge=1, le=1000)
    u: Exponent = 0.8
    c: Width = 4
    weight: str | None = None
    min_units: int = Field(default=10, ge=1)
    zeros: Literal["flag", "large"] = "flag"
    plain_c: Width | None = None
    tolerance: float = Field(default=0, ge=0, le=1)

    def model_post_init(self, context: Any, /) -> None:
        if len({self.column, *self.related}) <= len(self.related):
            raise ValueError("related must name other columns, each once")

    @property
    def number_columns(self) -> tuple[str, ...]:
        return (self.column, *self.related, *filter(None, [self.weight]))

    @property
    def earlier_columns(self) -> tuple[str, ...]:
        return (self.column, *self.related)

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(range(1, 1 + (self.window or max(12, 2 * (self.season or 0) + 1))))

    @property
    def reference_name(self) -> str:
        return "its expected value"

    def describe(self) -> str:
        sources = ["its own history", *["its season"] * bool(self.season), *self.related]
        sources += [f"the movement of its {' and '.join(self.by)}"] * bool(self.by)
        return (
            f"{self.column} must be near the value expected from {', '.join(sources)} "
            f"(u = {self.u:g}, c = {self.c:g})"
        )

    def judge(self, panel: Panel) -> Judgement:
        history = panel.history(self.lags)
        if len(history) > 1:
            return AdaptiveRun(self, panel, history).judgement
        shared = {name: own for name, own in self.settings().items() if name in HB.model_fields}
        if self.plain_c:
            shared |= {"c": self.plain_c, "u": self.u}
        plain = HB(**shared, lag=min(history, default=1))
        judgement = plain.judge(panel)
        note = ["Only one earlier period was at hand, so this is plain HB."] * len(history)
        return replace(
            judgement,
            notes=lambda: [*note, *judgement.notes()],
            reference_name=plain.reference_name,
        )
