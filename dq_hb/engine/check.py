"""An edit with its consequences: a name, a severity, and how many flags are too many."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

from pydantic import Field, SerializeAsAny, model_validator

from dq_hb.data.panel import Panel
from dq_hb.engine.base_result import BaseResult
from dq_hb.engine.condition import Condition
from dq_hb.engine.edit import Edit
from dq_hb.engine.model import Converted, Model, default
from dq_hb.engine.reasons import Status
from dq_hb.engine.result import Result
from dq_hb.errors import describe
from dq_hb.stats import Mask


class Outcome(StrEnum):
    """How a check went. Only "passed" is a pass: an unchecked edit had nothing to judge by."""

    PASSED = "passed"
    FAILED = "failed"
    UNCHECKED = "unchecked"
    COULD_NOT_RUN = "could not run"


class Severity(StrEnum):
    """What a failed check means, in GX's words."""

    CRITICAL = "critical"  # a hard edit, which blocks
    WARNING = "warning"  # a soft edit, which asks for review
    INFO = "info"  # only reported


class Check(Model):
    """One entry of a suite.

    Attributes:
        edit: What is measured.
        name: What reports call it. The default comes from the column and the kind of edit.
        severity: "critical" is a hard edit and blocks, "warning" is a soft edit and asks for
            review, and "info" only reports. The default is "warning", and for `Delivery`
            "critical".
        mostly: The share of judged units that must be accepted for the check to pass.
        row_condition: Limits the edit, and its fit, to some units.
        description: Replaces the edit's own sentence.

    Examples:
        >>> import dq_hb
        >>> check = Check(dq_hb.Range("staff", min=0), severity="critical")
        >>> check.label, check.hard
        ('staff_range', True)
    """

    edit: SerializeAsAny[Edit] = Field(kw_only=False)
    name: str | None = None
    severity: Converted[Severity, Severity | Literal["critical", "warning", "info"]] = default(
        Severity.WARNING
    )
    mostly: float = Field(default=1, ge=0, le=1)
    row_condition: Converted[Condition | None, Condition | dict[str, Any] | None] = default(None)
    description: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _hard_for_a_delivery(cls, fields: Any) -> Any:
        edit = fields.get("edit") if isinstance(fields, dict) else None
        if isinstance(edit, Edit) and edit.judges_delivery:
            return {"severity": Severity.CRITICAL} | fields
        return fields

    def model_post_init(self, context: Any, /) -> None:
        if self.row_condition and self.edit.judges_delivery:
            raise ValueError("a delivery is judged as a whole, so it takes no row_condition")

    @property
    def hard(self) -> bool:
        """Whether a failure blocks the period."""
        return self.severity is Severity.CRITICAL

    @property
    def asks_for_review(self) -> bool:
        """Whether its flags count in callbacks and imputation, and are not just reported."""
        return self.severity is not Severity.INFO

    @property
    def label(self) -> str:
        """The name, in the letters, digits and underscores that every host accepts."""
        name = self.name or self.edit.default_name
        return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_") or "edit"

    def describe(self) -> str:
        """What the check demands, as a sentence."""
        return self.description or f"{self.edit.describe()}."

    def outcome(self, result: BaseResult, decided: int = 0) -> Outcome:
        """Whether a result passes, once a reviewer has settled so many of its flags."""
        accepted = result.count(Status.ACCEPTED)
        judged = accepted + result.count(Status.FLAGGED)
        if result.failure or (judged and (accepted + decided) / judged < self.mostly):
            return Outcome.FAILED
        return Outcome.UNCHECKED if result.unchecked else Outcome.PASSED

    def scoped(self, panel: Panel) -> Panel:
        """The panel, limited to the units that meet the row condition."""
        return panel.within(self.row_condition.holds(panel.table)) if self.row_condition else panel

    def apply(self, panel: Panel) -> Result:
        """Run the edit on units that are already matched."""
        return self.edit.apply(self.scoped(panel))

    def attempt(self, panel: Panel) -> "Finding":
        """Run, and keep any error as a finding, so that the other checks still report."""
        try:
            return Finding(self, self.apply(panel))
        except Exception as error:
            return Finding(self, error=describe(error))


@dataclass(frozen=True)
class Finding:
    """How one check went: its result, or why there is none.

    Attributes:
        check: The check.
        result: What its edit found, unless that could not run.
        error: Why it could not run.
        decided: How many of the flags a reviewer has settled.
        accepted: Whether a reviewer has let the delivery through, although this check stops it.
        below_cut_off: Whether a cut-off lets all of its undecided flags pass, unreviewed.
    """

    check: Check
    result: Result | None = None
    error: str | None = None
    decided: int = 0
    accepted: bool = False
    below_cut_off: bool = False

    @cached_property
    def outcome(self) -> Outcome:
        """Whether the check passes, given the decisions."""
        if not self.result:
            return Outcome.COULD_NOT_RUN
        if self.accepted and self.check.edit.judges_delivery:
            return Outcome.PASSED
        return self.check.outcome(self.result, self.decided)

    @property
    def objection(self) -> str | None:
        """What a hard edit has against the delivery as a whole, even if it has been accepted."""
        if not (self.result and self.check.hard):
            return None
        return self.result.failure if self.check.edit.judges_delivery else self.result.blank

    @property
    def stops(self) -> bool:
        """The delivery is wrong as a whole, and nobody has accepted it."""
        return bool(self.objection) and not self.accepted

    @property
    def blocks(self) -> bool:
        """A hard edit failed or stopped the delivery, or some edit could not run."""
        if not self.result or self.stops:
            return True
        return self.check.hard and self.outcome is Outcome.FAILED


def suspect_cells(findings: Iterable[Finding]) -> dict[str, Mask]:
    """By column, the units that any of the checks flags. Checks that only inform have no say."""
    cells: dict[str, Mask] = {}
    for finding in findings:
        if finding.result and finding.check.asks_for_review:
            for column, flagged in finding.result.suspects().items():
                cells[column] = cells[column] | flagged if column in cells else flagged
    return cells
