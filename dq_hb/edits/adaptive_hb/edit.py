"""HB against an expected value that is built for each unit."""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

from dq_hb.data.panel import Panel
from dq_hb.edits.adaptive_hb.run import judge_by_history
from dq_hb.edits.adaptive_hb.settings import AdaptiveSettings
from dq_hb.edits.hb.edit import HB
from dq_hb.engine.judgement import Judgement


class AdaptiveHB(AdaptiveSettings):
    """Flag values whose gap from what was expected is suspicious, and large enough to matter.

    The expected value comes from the unit's history, its season, its stratum's movement and
    related columns. The gap is judged by the unit's usual volatility. With only one earlier
    period, this is plain HB.

    Attributes:
        column: The column to judge.
        related: Columns that move with it, such as sales with revenue.
        by: The columns whose values form the strata, which are taken to move together.
        season: How many periods make a year, if the figures are seasonal.
        window: How many earlier periods to read. The default is 12, or two years and one period
            if there is a `season` and that is more.
        u: How much size counts, from 0 (not at all) to 1.
        c: How many times the survey's usual effect is accepted.
        weight: A column of sampling weights. They multiply the magnitude.
        min_units: The fewest units with a history that the survey can be judged on.
        zeros: Whether every move to or from zero and change of sign is flagged, or only the
            "large" ones, which score above 1 as a tenfold change.
        plain_c: For a period with only one earlier one: plain HB gets this c, and this edit's u.
        tolerance: A value within this share of the expected one passes, however large the unit is.

    Examples:
        Every unit swings between two levels, but this period unit E does not swing back.

        >>> import pandas as pd
        >>> from dq_hb import AdaptiveHB
        >>> low = pd.DataFrame({"id": list("ABCDEFGHIJ"), "sales": range(100, 200, 10)})
        >>> high = low.assign(sales=2 * low.sales)
        >>> earlier = {1: high, 2: low, 3: high, 4: low}
        >>> current = low.assign(sales=[101, 109, 121, 129, 275, 151, 159, 171, 179, 191])
        >>> result = AdaptiveHB("sales", season=2).run(current, earlier, key="id")
        >>> result.flags[["id", "reason"]].to_dict("records")
        [{'id': 'E', 'reason': 'high'}]
    """

    kind: ClassVar[str] = "adaptive_hb"

    @property
    def reference_name(self) -> str:
        return "its expected value"

    def describe(self) -> str:
        sources = ["its own history"]
        if self.season:
            sources.append("its season")
        sources.extend(self.related)
        if self.by:
            sources.append(f"the movement of its {' and '.join(self.by)}")
        return (
            f"{self.column} must be near the value expected from {', '.join(sources)} "
            f"(u = {self.u:g}, c = {self.c:g})"
        )

    def judge(self, panel: Panel) -> Judgement:
        history = panel.history(self.lags)
        if len(history) > 1:
            return judge_by_history(self, panel, history)

        plain = self.as_plain_hb(history)
        judgement = plain.judge(panel)
        notes = ["Only one earlier period was at hand, so this is plain HB."] if history else []
        return replace(
            judgement,
            notes=lambda: [*notes, *judgement.notes()],
            reference_name=plain.reference_name,
        )

    def as_plain_hb(self, lags: Iterable[int]) -> HB:
        """HB against the nearest of some lags, with its defaults for what was not changed here."""
        shared = {name: value for name, value in self.settings().items() if name in HB.model_fields}
        if self.plain_c:
            shared |= {"c": self.plain_c, "u": self.u}
        return HB(**shared, lag=min(lags, default=1))
