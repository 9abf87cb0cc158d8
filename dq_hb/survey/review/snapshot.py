"""Everything that one review of a period reads, taken at one time."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from dq_hb.data.panel import Panel
from dq_hb.survey.archive.archive import Archive, Inputs
from dq_hb.survey.archive.baselines import Baselines
from dq_hb.survey.archive.entries import ACCEPT, Entry, corrected
from dq_hb.survey.archive.fates import Fates
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.archive.respondents import with_absent


@dataclass(frozen=True)
class Snapshot:
    """A period's responses, baselines and decisions, all as its `inputs` name them.

    `Review` describes the fields. `panel` is `units` with the baselines as its history.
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
    acceptance: Entry | None

    @classmethod
    def take(cls, archive: Archive, period: str) -> Self:
        """Fix the versions first, and then read just those.

        A final is stored only if the versions are still the latest, so nothing newer may get in.
        """
        inputs = archive.inputs(period)
        responses = archive.responses(period)
        reported = archive.table(inputs.responses)
        baselines = Baselines.load(archive, period, inputs)
        entries = [entry for entry in archive.decisions(period) if entry.id <= inputs.decision]
        units, panel = with_absent(reported, baselines, entries)
        fates = archive.fates(period, entries, units)
        acceptances = (
            entry for entry in entries if entry.action == ACCEPT and entry.old == inputs.responses
        )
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
            acceptance=next(acceptances, None),
        )
