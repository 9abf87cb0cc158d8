"""Is this the delivery that was expected?"""

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.edits.delivery import alignment, coverage, movement
from dq_hb.edits.delivery.inspection import Inspection, Objection
from dq_hb.edits.delivery.parts import DeliveryPart, OnePart, Parts
from dq_hb.engine.edit import Edit
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.reasons import Reason
from dq_hb.errors import counted, listing

# The name under which `Panel.overall` has what is wrong with the delivery.
FAILURE = "failure"
# Without a season, as much history is read as a monthly survey needs.
_USUAL_SEASON = 12
# Units that are absent or new do not account for a fault in the values of the others.
_TESTS_OF_UNITS = (coverage.absent, coverage.new)
# A cause comes before its effects, since only the first of these to object to a column is heard.
_TESTS_OF_VALUES = (
    alignment.repeated,
    alignment.swapped,
    coverage.blank,
    alignment.changed_sign,
    alignment.out_of_line,
    coverage.zero,
    movement.moved,
)


class Delivery(Edit):
    """Stop a period that is wrong as a whole, by limits that are learned from earlier periods.

    It fails if too many units, or too much of a total, are absent, blank, zero or new; if an
    earlier period is repeated; if a median or a total moves more than history and season make
    likely; or if values no longer line up with their units or columns. It flags no unit: the
    result's `failure` says what is wrong. A fault in one or two units, however large, is left to
    the other edits.

    Attributes:
        columns: The figures to judge. With none, it only asks who is in the period.
        season: How many periods make a year. Without it, the common seasons are tried.
        window: How many earlier periods to read. The default is 25, or two seasons and one.

    Examples:
        Half of the units are missing from this delivery:

        >>> import pandas as pd
        >>> from dq_hb import Delivery
        >>> prior = pd.DataFrame({"id": range(40), "revenue": range(100, 140)})
        >>> current = prior.assign(revenue=prior.revenue + 2)
        >>> edit = Delivery("revenue")
        >>> edit.run(current, prior, key="id").failure is None
        True
        >>> failure = edit.run(current[:20], prior, key="id").failure
        >>> print(failure.split(";")[0])
        54% of the revenue of the prior period has no row (the limit is 16%)
    """

    kind: ClassVar[str] = "delivery"
    judges_delivery: ClassVar[bool] = True
    judges_blanks: ClassVar[bool] = True

    columns: Several[str] = Field(default=EMPTY, kw_only=False)
    season: int | None = Field(default=None, ge=2, le=366)
    window: int | None = Field(default=None, ge=1, le=1000)

    @property
    def subject(self) -> str:
        return self.columns[0] if self.columns else ""

    @property
    def subjects(self) -> tuple[str, ...]:
        return ()

    @property
    def number_columns(self) -> tuple[str, ...]:
        return self.columns

    @property
    def earlier_columns(self) -> tuple[str, ...]:
        return self.columns

    @property
    def lags(self) -> tuple[int, ...]:
        season = self.season or _USUAL_SEASON
        window = self.window or 2 * season + 1
        return tuple(range(1, window + 1))

    @property
    def default_name(self) -> str:
        return "delivery"

    def describe(self) -> str:
        figures = f" and in {listing(self.columns)}" if self.columns else ""
        return f"The period as a whole must be like earlier ones, in its units{figures}"

    def judge(self, panel: Panel) -> Judgement:
        for name in self.columns:
            panel.table.numbers(name)  # a column that is absent or holds text is an error
        history = panel.history(self.lags)
        reasons = np.full(len(panel), Reason.ACCEPTED if history else Reason.NO_BASELINE, np.uint8)
        reasons[panel.absent] = Reason.ABSENT

        def no_figures(rows: Rows) -> Columns:
            size = reasons[rows].size
            names = ("value", "reference", "expected", "lower", "upper")
            return {name: np.full(size, np.nan) for name in names} | {"score": np.zeros(size)}

        if not history:
            return Judgement(reasons, no_figures)
        lags = list(history)
        parts = OnePart(DeliveryPart(panel, lags))
        failure = panel.overall(FAILURE, lambda: self.failure_of(parts, lags, panel.title))
        return Judgement(reasons, no_figures, failure=failure)

    def failure_of(
        self, parts: Parts, lags: Sequence[int], title: Callable[[int], str]
    ) -> str | None:
        """What is wrong with a delivery that has earlier periods at some lags, if anything is."""
        inspection = Inspection(parts, lags, title, self.columns, self.season)
        return " ".join(_what_is_wrong(inspection)) or None


def _what_is_wrong(delivery: Inspection) -> list[str]:
    """A sentence for each kind of fault."""
    faults = [list(test(delivery)) for test in _TESTS_OF_UNITS]
    explained: set[str | None] = set()
    for test in _TESTS_OF_VALUES:
        objections = [
            objection for objection in test(delivery) if objection.column not in explained
        ]
        explained.update(objection.column for objection in objections)
        faults.append(objections)
    return [_describe_worst(objections) for objections in faults if objections]


def _describe_worst(objections: list[Objection]) -> str:
    worst = max(objections, key=lambda objection: objection.excess)
    others = {objection.column for objection in objections} - {worst.column, None}
    if worst.column and others:
        return f"{worst.sentence} It is much the same in {counted(len(others), 'other column')}."
    return worst.sentence
