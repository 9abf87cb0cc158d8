"""The cases in which having no flags is no pass, on one machine and on a cluster alike."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from dq_hb.engine.blanks import Blanks, mostly_blank
from dq_hb.engine.declaration import Declaration
from dq_hb.engine.reasons import Reason, Status
from dq_hb.engine.summary import Counts, count_with
from dq_hb.errors import UncheckedWarning


class Overlap(NamedTuple):
    """How many of a period's units have a row in its nearest baseline, and how many that has."""

    matched: int
    baseline_units: int


class BaseResult(ABC):
    """What decides whether a check passes. A subclass supplies the counts."""

    edit: Declaration

    @property
    @abstractmethod
    def counts(self) -> Counts:
        """How many units have each verdict."""

    @property
    @abstractmethod
    def _overlap(self) -> Overlap | None:
        """None if the edit has no baseline to match units with."""

    @abstractmethod
    def _count_blanks(self) -> list[Blanks]:
        """The blanks of each column that the edit reads as numbers."""

    @property
    def _has_earlier_period(self) -> bool:
        return self._overlap is not None

    @property
    def _key_mismatch(self) -> str | None:
        """A sentence on how the keys are spelt differently in the baseline, if that is known."""
        return None

    @property
    def failure(self) -> str | None:
        """Why the table as a whole fails, for edits that do not judge single units."""
        return None

    def count(self, status: str) -> int:
        """How many units were "accepted", "flagged" or "excluded"."""
        return count_with(self.counts, status)

    @cached_property
    def unchecked(self) -> str | None:
        """Why a lack of flags would not be a pass, or None if the edit could do its work."""
        if self.edit.keeps_hosts_verdict:
            return None
        if self.edit.lags and not self._has_earlier_period:
            return "No baseline: there is no earlier period to compare with."
        return self._few_keys_match() or self.blank or self._nothing_judged()

    @cached_property
    def blank(self) -> str | None:
        """A sentence on a column that is too blank for a pass to mean anything, if one is."""
        if self.edit.judges_blanks or self.edit.keeps_hosts_verdict:
            return None
        in_scope = sum(self.counts.values()) - self.counts.get(Reason.OUT_OF_SCOPE.verdict, 0)
        if self.counts.get(Reason.MISSING.verdict, 0) <= in_scope / 2:
            return None
        return mostly_blank(self._count_blanks())

    def _few_keys_match(self) -> str | None:
        overlap, units = self._overlap, sum(self.counts.values())
        if overlap is None or overlap.matched >= min(units, overlap.baseline_units) / 2:
            return None
        cause = self._key_mismatch or "Is it the right table, and were the units renumbered?"
        return f"Only {overlap.matched:,} of {units:,} keys match the baseline. {cause}"

    def _nothing_judged(self) -> str | None:
        counts = self.counts
        if self.failure:
            return None
        if Reason.TOO_FEW_UNITS.verdict in counts:
            return "Too few usable units to fit bounds: see min_units."
        if self.count(Status.ACCEPTED) or self.count(Status.FLAGGED):
            return None
        # A unit that is zero in both periods has no ratio, but nothing is wrong with it.
        if Reason.BOTH_ZERO.verdict in counts:
            return None
        reasons = ", ".join(f"{units:,} {verdict.reason}" for verdict, units in counts.items())
        return f"No unit could be judged ({reasons or 'the table is empty'})."


def warn_of_unchecked(results: Mapping[str, BaseResult]) -> None:
    """Warn the user's code, which called our caller, of each edit that had nothing to judge by."""
    for name, result in results.items():
        if result.unchecked:
            warnings.warn(f"{name}: {result.unchecked}", UncheckedWarning, stacklevel=3)
