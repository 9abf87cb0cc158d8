"""Reviewers' corrections in a final that the agency supplies."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from dq_hb.survey.archive.entries import (
    MISSING,
    Cell,
    Entry,
    basis_of,
    cells_of,
    corrected,
    spell,
    with_decided_rows,
)
from dq_hb.survey.archive.fates import Fates, Lapse
from dq_hb.survey.definition import Survey


def within_reach(fates: Fates, supplied: pl.DataFrame, survey: Survey) -> Fates:
    """The fates, with those corrections lapsed that the supplied final has overtaken."""
    corrections = [entry for entry in fates.standing.values() if entry.action == "correct"]
    supplied, cells = _cells(corrections, supplied, survey)
    lapses = []
    for entry in corrections:
        if not (cell := cells.get(entry.id)):
            lapses.append(Lapse(entry, "the supplied final has no such unit or column"))
        elif (value := spell(supplied[cell.row, cell.column])) not in _replaceable(entry):
            lapses.append(Lapse(entry, f"the supplied final has {value or MISSING}"))
    lapsed = {lapse.entry.id for lapse in lapses}
    standing = {cell: entry for cell, entry in fates.standing.items() if entry.id not in lapsed}
    return replace(fates, standing=standing, lapsed=[*fates.lapsed, *lapses])


def _replaceable(entry: Entry) -> set[str | None]:
    """The supplied values that a correction's author saw, or wanted."""
    # In the store's first format no correction changed a supplied final. Nor may an upgrade.
    if not (basis := basis_of(entry)):
        return {entry.new}
    return {entry.new, entry.old, basis.get("supplied", entry.old)}


def amended(supplied: pl.DataFrame, corrections: Sequence[Entry], survey: Survey) -> pl.DataFrame:
    """The final with corrections that are within its reach."""
    supplied, cells = _cells(corrections, supplied, survey)
    return corrected(supplied, {cells[entry.id]: entry for entry in corrections})


def _cells(
    corrections: Sequence[Entry], supplied: pl.DataFrame, survey: Survey
) -> tuple[pl.DataFrame, dict[int, Cell]]:
    """The final with a row for each absent unit that was given a value, and each one's cell."""
    supplied = with_decided_rows(supplied, corrections, survey)
    return supplied, cells_of(corrections, supplied, survey, lambda entry, value: True)
