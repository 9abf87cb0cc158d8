"""Recording reviewers' decisions, so that nobody overrules a colleague unawares."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from dq_hb.errors import ReviewError
from dq_hb.survey.archive.entries import Cell, brought_up_to_date, cite
from dq_hb.survey.archive.placing import place
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.proposals import DecisionValidator, Proposal
from dq_hb.survey.review.rechecking import Revision
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.entries import ACCEPT, Action, Entries, Entry
from dq_hb.survey.store.schema import DECISIONS

# The route of decisions from a review sheet, which may be old by the time that it is handed back.
SHEET = "sheet"
_MOST_REFUSALS_SHOWN = 10


class _Refusals:
    """Gathers every refusal, so that a reviewer can mend them all at once."""

    def __init__(self) -> None:
        self.found: list[tuple[Decision, str]] = []

    @contextmanager
    def catching(self, decision: Decision) -> Iterator[None]:
        try:
            yield
        except ReviewError as error:
            self.found.append((decision, str(error)))

    def raise_any(self) -> None:
        if not self.found:
            return
        lines = ["Nothing was recorded."]
        for decision, reason in self.found[:_MOST_REFUSALS_SHOWN]:
            lines.append(f"{decision.place or decision.unit}: {reason}")
        if len(self.found) > _MOST_REFUSALS_SHOWN:
            lines.append(f"and {len(self.found) - _MOST_REFUSALS_SHOWN} more")
        raise ReviewError("\n".join(lines))


def decide(review: Review, decisions: Sequence[Decision], route: str) -> list[dict[str, Any]]:
    """Record all of some decisions or none, and give the new entries.

    This is `dq_hb.survey.decide` for a route that shows the cautions itself.
    """
    archive = review.archive
    validator = DecisionValidator.prepare(review, decisions)
    refusals = _Refusals()
    proposals = _distinct_proposals(validator, decisions, refusals)
    refusals.raise_any()

    archive.keep()
    with archive.record.transaction() as record:
        # The review may be old, so go by what is on record now that nobody else can add to it.
        on_record = brought_up_to_date(review.entries, record, review.period)
        new_entries = _new_entries(review, proposals, on_record, route, refusals)
        refusals.raise_any()
        if new_entries:
            record.add(DECISIONS, *new_entries)
    if new_entries and validator.supplied is not None:
        archive.final(review.period)  # which now has the corrections
        archive.keep()
    return new_entries


def refusals_of(
    review: Review, decisions: Sequence[Decision], route: str
) -> list[tuple[Decision, str]]:
    """Every decision that `decide` would refuse, with the reason. Nothing is recorded."""
    refusals = _Refusals()
    validator = DecisionValidator.prepare(review, decisions)
    proposals = _distinct_proposals(validator, decisions, refusals)
    on_record = brought_up_to_date(review.entries, review.archive.record, review.period)
    _new_entries(review, proposals, on_record, route, refusals)
    return refusals.found


def _distinct_proposals(
    validator: DecisionValidator, decisions: Sequence[Decision], refusals: _Refusals
) -> list[Proposal]:
    """One proposal for each cell, or lapsed decision, that the decisions are about."""
    by_subject: dict[Cell | tuple[int, ...], Proposal] = {}
    for decision in decisions:
        with refusals.catching(decision):
            for proposal in validator.proposals(decision):
                subject = proposal.cell if proposal.cell else tuple(proposal.settles)
                first = by_subject.setdefault(subject, proposal)
                if first.entry != proposal.entry:
                    column = proposal.entry["column"]
                    raise ReviewError(f"{column} is decided twice, in different ways")
    proposals = list(by_subject.values())
    if validator.supplied is not None:
        _refuse_hard_failures(validator.review, proposals, refusals)
    return proposals


def _refuse_hard_failures(
    review: Review, proposals: Sequence[Proposal], refusals: _Refusals
) -> None:
    """Refuse a correction that breaks a hard edit, as a supplied final would take it at once."""
    corrections = {
        proposal.cell: proposal
        for proposal in proposals
        if proposal.cell and proposal.decision.action is Action.CORRECT
    }
    if not corrections:
        return
    new_values = {cell: proposal.entry["new"] for cell, proposal in corrections.items()}
    revision = Revision(review, new_values)
    for name, (check, before) in revision.affected().items():
        if not check.hard:
            continue
        after = revision.recheck(check, before)
        for cell, proposal in corrections.items():
            is_newly_flagged = after.flags(cell.row) and cell.row not in before.flagged_rows
            if is_newly_flagged and after.finding.blocks:
                with refusals.catching(proposal.decision):
                    raise ReviewError(f"the final would then fail the hard edit {name}")


def _new_entries(
    review: Review,
    proposals: Sequence[Proposal],
    on_record: Entries,
    route: str,
    refusals: _Refusals,
) -> list[dict[str, Any]]:
    """The proposals that say something new, each with the numbers of what it replaces."""
    # Only a decision on the very same value can be about a proposal's cell.
    values = pl.Series([proposal.entry["old"] for proposal in proposals], dtype=pl.String)
    on_values = on_record.where(pl.col("old").is_in(values.implode(), nulls_equal=True))
    earlier_by_cell = _by_cell(on_values, review, {proposal.cell for proposal in proposals})
    replaced = on_record.replaced if any(one.settles for one in proposals) else {}
    new_entries = []
    for proposal in proposals:
        with refusals.catching(proposal.decision):
            entry = proposal.entry | {"route": route}
            replaces = [number for number in proposal.settles if number not in replaced]
            is_worth_recording = bool(replaces)
            if proposal.cell:
                earlier = earlier_by_cell.get(proposal.cell, [])
                if is_news(entry, proposal.decision.replaces, earlier):
                    is_worth_recording = True
                if earlier:
                    replaces.append(earlier[-1].id)
            if is_worth_recording:
                new_entries.append(entry | {"replaces": replaces})
    return new_entries


def _by_cell(entries: Entries, review: Review, cells: set[Cell | None]) -> dict[Cell, list[Entry]]:
    """The decisions and withdrawals on some cells' present values, oldest first."""
    entries = entries.without([lapse.entry.id for lapse in review.fates.lapsed])
    placed = place(entries, review.units, review.survey).on_rows([one.row for one in cells if one])
    by_cell: dict[Cell, list[Entry]] = {}
    for entry, cell in zip(placed.entries, placed.cells().values(), strict=True):
        by_cell.setdefault(cell, []).append(entry)
    return by_cell


def is_news(entry: dict[str, Any], replaces: int | None, earlier: Sequence[Entry]) -> bool:
    """Whether to record a decision on a cell. One that overrules another unawares is refused.

    Args:
        entry: The new decision, with its route.
        replaces: The number of the decision that the reviewer means to replace.
        earlier: The decisions and withdrawals on the cell so far, oldest first.
    """
    is_withdrawal = entry["action"] == Action.WITHDRAW
    if not earlier:
        if is_withdrawal:
            raise ReviewError(f"there is no decision on {entry['column']} to withdraw")
        return True
    latest = earlier[-1]
    is_withdrawn = latest.action == Action.WITHDRAW
    if _repeats(entry, latest) or (is_withdrawal and is_withdrawn):
        return False
    if replaces == latest.id:
        return True
    # A sheet may be handed back twice, and must not undo what was decided in between.
    if entry["route"] == SHEET and any(_repeats(entry, decided) for decided in earlier):
        return False
    if is_withdrawn or _agrees(entry, latest):
        return True
    if replaces is None and _overrules_knowingly(entry, earlier):
        return True
    raise ReviewError(f"{cite(latest)}, stands. To replace it, give replaces {latest.id}.")


def _agrees(entry: dict[str, Any], earlier: Entry) -> bool:
    return bool(entry["action"] == earlier.action and entry["new"] == earlier.new)


def _repeats(entry: dict[str, Any], earlier: Entry) -> bool:
    return _agrees(entry, earlier) and entry["note"] == earlier.note


def _overrules_knowingly(entry: dict[str, Any], earlier: Sequence[Entry]) -> bool:
    """Whether a reviewer who names no decision to replace must know of the latest one."""
    latest = earlier[-1]
    if latest.who == entry["who"]:
        # A sheet may be older than what the same reviewer has decided by another route.
        return bool(entry["route"] != SHEET or latest.route == SHEET)
    # Whoever withdraws means to undo someone's decision, but may think that it is still their own.
    has_decided = any(decided.who == entry["who"] for decided in earlier)
    return entry["action"] == Action.WITHDRAW and not has_decided


def entry_on_period(
    review: Review, action: str, note: str, route: str, who: str | None
) -> dict[str, Any]:
    """A row for the record that is about the reviewed delivery as a whole, and no one value."""
    return {
        "period": review.period,
        "who": who or review.archive.who,
        "unit": [],
        "action": action,
        "old": review.inputs.responses,
        "note": note.strip(),
        "route": route,
        "edits": [],
    }


def accept(review: Review, note: str, route: str, who: str | None = None) -> Review:
    """Let a stopped delivery through as it now stands.

    Hard edits on single units still apply, and another delivery for the period is judged afresh.

    Args:
        review: The period, whose delivery is stopped.
        note: Why the delivery is right.
        route: How the decision came, such as "python", for the audit trail.
        who: The reviewer. The default is the archive's `who`.

    Returns:
        The period checked anew, or the same review if its delivery had been accepted already.

    Raises:
        ReviewError: The note is blank, or the delivery is not stopped.
    """
    if not note.strip():
        raise ReviewError("give a note that says why the delivery is right")
    if review.acceptance:
        return review
    if not review.stops:
        raise ReviewError(f"the delivery of {review.period} is not stopped")
    stopping = [name for name, finding in review.result.findings.items() if finding.stops]
    entry = entry_on_period(review, ACCEPT, note, route, who) | {"edits": stopping}
    review.record()
    with review.archive.record.transaction() as record:
        acceptances = record.rows(DECISIONS, period=review.period, action=ACCEPT)
        if all(earlier.old != entry["old"] for earlier in acceptances):
            record.add(DECISIONS, entry)
    accepted = review.with_latest_decisions()
    accepted.record()
    return accepted
