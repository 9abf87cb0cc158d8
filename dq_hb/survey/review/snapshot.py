"""Everything that one review of a period reads, taken at one time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from dq_hb.data.panel import Panel
from dq_hb.survey.archive.absent import decided_absent
from dq_hb.survey.archive.archive import Archive, Inputs
from dq_hb.survey.archive.baselines import Baselines
from dq_hb.survey.archive.entries import brought_up_to_date
from dq_hb.survey.archive.fates import Fates
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.archive.placing import corrected
from dq_hb.survey.archive.respondents import with_absent
from dq_hb.survey.store.entries import ACCEPT, CUT_OFF, Entries, Entry


@dataclass(frozen=True)
class Snapshot:
    """A period's responses, baselines and decisions, all as its `inputs` name them.

    `Review` describes the fields. `panel` is `units` with the baselines as its history, and
    `entries` are the period's decisions, oldest first.
    """

    archive: Archive
    period: str
    inputs: Inputs
    responses: Version
    reported: pl.DataFrame
    baselines: Baselines
    units: pl.DataFrame
    panel: Panel
    fates: Fates
    corrected: pl.DataFrame
    entries: Entries

    @classmethod
    def take(cls, archive: Archive, period: str) -> Self:
        """Fix the versions first, and then read just those.

        A final is stored only if the versions are still the latest, so nothing newer may get in.
        """
        inputs = archive.inputs(period)
        responses = archive.responses(period)
        reported = archive.table(inputs.responses)
        baselines = Baselines.load(archive, period, inputs)
        entries = archive.decisions(period).where(pl.col("id") <= inputs.decision)
        units, panel = with_absent(reported, baselines, entries)
        fates = archive.fates(period, entries, units)
        return cls(
            archive=archive,
            period=period,
            inputs=inputs,
            responses=responses,
            reported=reported,
            baselines=baselines,
            units=units,
            panel=panel,
            fates=fates,
            corrected=corrected(units, fates.standing),
            entries=entries,
        )

    def with_latest_decisions(self) -> Self | None:
        """The same tables with the decisions now on record, unless those need other rows."""
        entries = brought_up_to_date(self.entries, self.archive.record, self.period)
        # A record that was restored from a backup may have given old numbers to new decisions.
        known = self.fates if entries.starts_with(self.entries) else None
        fates = self.archive.fates(self.period, entries, self.units, known)
        if self._frees_a_row(entries) or len(fates.lapsed) > len(self.fates.lapsed):
            return None
        return replace(
            self,
            inputs=replace(self.inputs, decision=entries.last_number),
            fates=fates,
            corrected=corrected(self.units, fates.standing),
            entries=entries,
        )

    def _frees_a_row(self, entries: Entries) -> bool:
        """Whether an absent unit, which may have its row only through a decision, now has none."""
        if len(self.units) == len(self.reported):
            return False
        before, now = (
            set(decided_absent(self.reported, log, self.archive.survey))
            for log in (self.entries, entries)
        )
        return bool(before - now)

    @cached_property
    def acceptance(self) -> Entry | None:
        acceptances = self.entries.where(action=ACCEPT, old=self.inputs.responses)
        return acceptances[0] if acceptances else None

    @cached_property
    def cut_off(self) -> Entry | None:
        """Each cut-off takes the place of the one before."""
        cut_offs = self.entries.where(action=CUT_OFF)
        return cut_offs[-1] if cut_offs else None
