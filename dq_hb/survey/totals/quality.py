"""How much of a total was reported, edited and imputed, and the error that is expected in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dq_hb.engine.check import Finding, Outcome
from dq_hb.engine.selective import Selection
from dq_hb.errors import DataError
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import Groups
from dq_hb.survey.totals.current import Current
from dq_hb.survey.totals.sheet import marked, taken

INDICATORS = (
    *("response_rate", "edit_rate", "imputation_rate"),
    *("response_share", "edit_share", "imputation_share"),
)


@dataclass(frozen=True)
class Quality:
    """The quality of a period's totals. NaN is for what cannot be known."""

    current: Current

    def indicators(self, column: str, groups: Groups, before: Floats | None) -> dict[str, Floats]:
        """Each of the `INDICATORS` in each domain.

        Args:
            column: The figure.
            groups: The domain of each row.
            before: What each row added to the last period's total, if that is known.
        """
        sheet, figure = self.current.sheet, self.current.figure(column)
        sizes = np.abs(sheet.amounts(column))
        flagged = marked(self._flagged(column), self.current.rows)
        edited = figure.responded & (flagged | (figure.value != figure.reported))
        owed = figure.responded | figure.missing
        # A value that nobody has filled in is still missed, by as much as it was last time.
        unfilled = figure.missing & np.isnan(figure.value)
        sizes_owed = sizes if before is None else np.where(unfilled, np.abs(before), sizes)

        def count(rows: Mask) -> Floats:
            return groups.sum(rows.astype(float))

        def size(rows: Mask, sizes: Floats = sizes) -> Floats:
            return groups.sum(np.where(rows, sizes, 0))

        whole = groups.sum(sizes)
        indicators = {
            "response_rate": count(figure.responded) / count(owed),
            "edit_rate": count(edited) / count(figure.responded),
            "imputation_rate": count(figure.imputed) / count(owed | figure.imputed),
            "response_share": size(figure.responded) / size(owed, sizes_owed),
            "edit_share": size(edited) / whole,
            "imputation_share": size(figure.imputed) / whole,
        }
        if before is None:
            indicators["response_share"][count(unfilled) > 0] = np.nan
        if not all(finding.result for finding in self._findings.get(column, [])):
            del indicators["edit_rate"], indicators["edit_share"]
        return indicators

    def error_left(self, column: str, groups: Groups) -> Floats:
        """The error that selective editing expects in each domain, as a share of its size."""
        selection = self._selection if self.is_judged(column) else None
        expected = selection.expected_errors(column) if selection else None
        if not expected:
            return np.full(groups.count, np.nan)
        current = self.current
        figure, amounts = current.figure(column), np.abs(current.sheet.amounts(column))
        # An error in a value that has been replaced is no longer in the total.
        is_blank = np.isnan(figure.value) & np.isnan(figure.corrected)
        stands = (current.rows >= 0) & ((figure.value == figure.corrected) | is_blank)
        errors = groups.sum(np.where(stands, taken(expected.errors, current.rows), 0))
        sizes = groups.sum(np.where(stands, taken(expected.sizes, current.rows), amounts))
        # A total that should be zero is all error.
        return np.where(sizes > 0, errors / sizes, errors > 0)

    def is_judged(self, column: str) -> bool:
        """Whether the edits have had their say on a column, so that no error found means none."""
        findings = self._findings.get(column, [])
        if self._is_stopped or not all(finding.result for finding in findings):
            return False
        if all(finding.outcome is not Outcome.UNCHECKED for finding in findings):
            return bool(findings)
        # In a survey's first year, the last period is enough to judge by.
        return any(
            finding.outcome is not Outcome.UNCHECKED and finding.check.edit.lags
            for finding in findings
            if not finding.check.edit.judges_blanks
        )

    @cached_property
    def _is_stopped(self) -> bool:
        return bool(self.current.review.stops)

    @cached_property
    def _findings(self) -> dict[str, list[Finding]]:
        """By column, the findings of the checks that may ask for it to be reviewed."""
        findings: dict[str, list[Finding]] = {}
        for finding in self.current.review.result.findings.values():
            if finding.check.asks_for_review:
                for column in finding.check.edit.subjects:
                    findings.setdefault(column, []).append(finding)
        return findings

    def _flagged(self, column: str) -> Mask:
        flagged = np.zeros(len(self.current.review.units), bool)
        for rows in self._flagged_rows.get(column, []):
            flagged[rows] = True
        return flagged

    @cached_property
    def _flagged_rows(self) -> dict[str, list[Ints]]:
        flagged: dict[str, list[Ints]] = {}
        for finding in self.current.review.result.findings.values():
            if finding.result and finding.check.asks_for_review:
                rows = finding.result.flagged_rows
                for column, is_suspect in finding.result.suspects(rows).items():
                    flagged.setdefault(column, []).append(rows[is_suspect])
        return flagged

    @cached_property
    def _selection(self) -> Selection | None:
        try:
            return self.current.review.selection()
        except DataError:  # no edit could run
            return None
