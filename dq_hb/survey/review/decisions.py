"""Recording reviewers' decisions, so that nobody overrules a colleague unawares."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from dq_hb.data.exact import with_cells
from dq_hb.data.table import unit_name
from dq_hb.errors import ReviewError, located
from dq_hb.survey.archive.entries import (
    ACCEPT,
    Cell,
    Entry,
    cells_of,
    cite,
    column_like,
    describe_entry,
    rows_of,
)
from dq_hb.survey.archive.fates import replacements
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.desk import Desk, Proposal
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.schema import DECISIONS

SHEET = "sheet"
_MOST_REFUSALS = 10


def decide(review: Review, decisions: Sequence[Decision], route: str) -> list[dict[str, Any]]:
    """Record all of the decisions, or none if one is refused. Gives those that are new."""
    archive, desk, refusals = review.archive, Desk(review, decisions), _Refusals()
    proposals: dict[object, Proposal] = {}
    for decision in decisions:
        with refusals.of(decision):
            for proposal in desk.proposals(decision):
                first = proposals.setdefault(proposal.cell or tuple(proposal.settles), proposal)
                if first.entry != proposal.entry:
                    column = proposal.entry["column"]
                    raise ReviewError(f"{column} is decided twice, in different ways")
    if desk.supplied is not None:
        _require_sound(review, [*proposals.values()], refusals)
    refusals.raise_any()

    archive.keep()
    with archive.record.transaction() as record:
        # The review may be old, so go by what is on record now that nobody else can add to it.
        entries = record.rows(DECISIONS, period=review.period)
        said, replaced, new = _by_cell(entries, review), replacements(entries), []
        for proposal in proposals.values():
            with refusals.of(proposal.decision):
                earlier = said.get(proposal.cell, [])
                settles = [number for number in proposal.settles if number not in replaced]
                entry = proposal.entry | {"route": route}
                is_new = proposal.cell and is_news(entry, proposal.decision.replaces, earlier)
                if is_new or settles:
                    new.append(entry | {"replaces": [*settles, *(e.id for e in earlier[-1:])]})
        refusals.raise_any()
        if new:
            record.add(DECISIONS, *new)
    if new and desk.supplied is not None:
        archive.final(review.period)  # which now has the corrections
        archive.keep()
    return new


def _by_cell(entries: Sequence[Entry], review: Review) -> dict[Cell | None, list[Entry]]:
    """The decisions and withdrawals on each cell's present value, oldest first."""
    entries = [entry for entry in entries if entry.action != ACCEPT]
    cells, lapsed = cells_of(entries, review.units, review.survey), review.fates.lapsed
    overtaken = {lapse.entry.id for lapse in lapsed}
    by_cell: dict[Cell | None, list[Entry]] = {}
    for entry in entries:
        if entry.id in cells and entry.id not in overtaken:
            by_cell.setdefault(cells[entry.id], []).append(entry)
    return by_cell


def is_news(entry: dict[str, Any], replaces: int | None, earlier: Sequence[Entry]) -> bool:
    """Whether to record a decision on a cell. One that overrules another unawares is refused."""
    is_withdrawal, route = entry["action"] == "withdraw", entry["route"]
    if not earlier:
        if is_withdrawal:
            raise ReviewError(f"there is no decision on {entry['column']} to withdraw")
        return True
    latest = earlier[-1]
    repeats = [e for e in earlier if (e.action, e.new, e.note) == _gist(entry)]
    if latest in repeats or (is_withdrawal and latest.action == "withdraw"):
        return False
    if replaces == latest.id:
        return True
    # A sheet may be handed back twice, and must not undo what was decided in between.
    if repeats and route == SHEET:
        return False
    agrees = (latest.action, latest.new) == (entry["action"], entry["new"])
    if latest.action == "withdraw" or agrees:
        return True
    is_own = latest.who == entry["who"] and (route != SHEET or latest.route == SHEET)
    # Whoever withdraws means to undo someone's decision, but may think that it is still their own.
    is_meant = is_withdrawal and all(e.who != entry["who"] for e in earlier)
    if replaces is None and (is_own or is_meant):
        return True
    raise ReviewError(f"{cite(latest)}, stands. To replace it, give replaces {latest.id}.")


def _gist(entry: dict[str, Any]) -> tuple[object, ...]:
    return entry["action"], entry["new"], entry["note"]


def _require_sound(review: Review, proposals: Sequence[Proposal], refusals: "_Refusals") -> None:
    """Refuse a correction that breaks a hard edit, as a supplied final would take it at once."""
    corrections = {p.cell: p for p in proposals if p.cell and p.entry["action"] == "correct"}
    table = review.corrected
    for column in {cell.column for cell in corrections}:
        cells = [cell for cell in corrections if cell.column == column]
        new = pl.Series([corrections[cell].entry["new"] for cell in cells], dtype=pl.String)
        table = table.with_columns(with_cells(table[column], [cell.row for cell in cells], new))
    panel = review.baselines.panel(table)
    for name, found in review.result.findings.items() if corrections else ():
        if not (found.result and found.check.hard) or found.check.edit.judges_delivery:
            continue
        after = found.check.attempt(panel)
        if after.result and after.blocks:
            newly = np.setdiff1d(after.result.flagged_rows, found.result.flagged_rows)
            for cell, proposal in corrections.items():
                with refusals.of(proposal.decision):
                    if cell.row in newly:
                        raise ReviewError(f"the final would then fail the hard edit {name}")


class _Refusals:
    """Gathers every refusal, so that a reviewer can mend them all at once."""

    def __init__(self) -> None:
        self._sentences: list[str] = []

    @contextmanager
    def of(self, decision: Decision) -> Iterator[None]:
        try:
            with located(decision.place or decision.unit):
                yield
        except ReviewError as error:
            self._sentences.append(str(error))

    def raise_any(self) -> None:
        if self._sentences:
            lines = ["Nothing was recorded.", *self._sentences[:_MOST_REFUSALS]]
            if len(self._sentences) > _MOST_REFUSALS:
                lines.append(f"and {len(self._sentences) - _MOST_REFUSALS} more")
            raise ReviewError("\n".join(lines))


def accept(review: Review, note: str, route: str, who: str | None = None) -> Review:
    """Let a stopped delivery through as it now stands, and give the period checked anew.

    Another delivery for the period is judged afresh.
    """
    if not note.strip():
        raise ReviewError("give a note that says why the delivery is right")
    if review.acceptance:
        return review
    if not review.stops:
        raise ReviewError(f"the delivery of {review.period} is not stopped")
    entry = {
        "period": review.period,
        "who": who or review.archive.who,
        "unit": [],
        "action": ACCEPT,
        "old": review.inputs.responses,
        "note": note.strip(),
        "route": route,
        "edits": [name for name, found in review.result.findings.items() if found.stops],
    }
    review.record()
    with review.archive.record.transaction() as record:
        acceptances = record.rows(DECISIONS, period=review.period, action=ACCEPT)
        if all(earlier.old != entry["old"] for earlier in acceptances):
            record.add(DECISIONS, entry)
    accepted = Review(review.archive, review.period)
    accepted.record()
    return accepted


def receipt(
    after: Review, decisions: Sequence[Decision], recorded: Sequence[dict[str, Any]]
) -> Iterator[str]:
    """Sentences on what `decide` recorded, and on what stands where it had nothing to record."""
    entries = {entry.id: entry for entry in after.archive.decisions(after.period)}
    for new in recorded:
        replaced = [entries[n] for n in new["replaces"] if entries[n].action != "withdraw"]
        instead = "".join(f", in place of {cite(entry)}" for entry in replaced)
        yield f"{unit_name(new['unit'])}: {describe_entry(new)}{instead}"
    key, units = after.survey.key, [decision.unit.strip() for decision in decisions]
    rows, done = (
        rows_of(after.units, key, units),
        {(unit_name(e["unit"]), e["column"]) for e in recorded},
    )
    for unit, decision in zip(units, decisions, strict=True):
        named = decision.column and column_like(decision.column, after.units)
        for row in rows.get(unit, []):
            name = unit_name(after.units.select(key).row(row))
            if (name, named) in done or (not named and name in {unit for unit, _ in done}):
                continue
            columns = [named] if named else after.units.columns
            standing = [after.decisions.get(Cell(row, column)) for column in columns]
            stands = "; ".join(map(cite, filter(None, standing))) or "no decision"
            yield f"{name}: that was recorded before. What stands is {stands}"
