"""Reviewers' corrections in a final that the agency supplies."""

from dataclasses import replace

import numpy as np
import polars as pl

from dq_hb.survey.archive.absent import with_decided_rows
from dq_hb.survey.archive.entries import MISSING, basis_of, spell
from dq_hb.survey.archive.fates import Fates, Lapse
from dq_hb.survey.archive.placing import corrected, place
from dq_hb.survey.definition import Survey
from dq_hb.survey.store.entries import Entries, Entry


def lapse_overtaken(fates: Fates, supplied: pl.DataFrame, survey: Survey) -> Fates:
    """The fates, with each correction lapsed whose value the agency has since revised."""
    corrections = fates.corrections
    supplied = with_decided_rows(supplied, corrections, survey)
    cells = place(corrections, supplied, survey, fit=None).cells()
    lapses = []
    for entry in corrections:
        cell = cells.get(entry.id)
        if not cell:
            lapses.append(Lapse(entry, "the supplied final has no such unit or column"))
            continue
        value = spell(supplied[cell.row, cell.column])
        if value not in _replaceable_values(entry):
            lapses.append(Lapse(entry, f"the supplied final has {value or MISSING}"))
    lapsed = [lapse.entry.id for lapse in lapses]
    standing = fates.standing.only(~np.isin(fates.standing.entries.numbers, lapsed))
    return replace(fates, standing=standing, lapsed=[*fates.lapsed, *lapses])


def _replaceable_values(correction: Entry) -> set[str | None]:
    """The supplied values that a correction's author saw, or wanted."""
    basis = basis_of(correction)
    # In the store's first format no correction changed a supplied final. Nor may an upgrade.
    if not basis:
        return {correction.new}
    return {correction.new, correction.old, basis.get("supplied", correction.old)}


def amended(supplied: pl.DataFrame, corrections: Entries, survey: Survey) -> pl.DataFrame:
    """A supplied final with corrections, none of which it may have overtaken."""
    supplied = with_decided_rows(supplied, corrections, survey)
    return corrected(supplied, place(corrections, supplied, survey, fit=None))
