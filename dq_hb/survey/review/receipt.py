"""Telling a reviewer what became of their decisions."""

from collections.abc import Iterator, Sequence
from typing import Any

from dq_hb.data.table import unit_name
from dq_hb.survey.archive.entries import Cell, cite, column_like, describe_entry, rows_of
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.entries import Action


def receipt(
    after: Review, decisions: Sequence[Decision], recorded: Sequence[dict[str, Any]]
) -> Iterator[str]:
    """Sentences on what `decide` recorded, and on what stands where it had nothing to record.

    Args:
        after: The period, checked again since.
        decisions: What `decide` was given.
        recorded: What it returned.
    """
    numbers = [number for new in recorded for number in new["replaces"]]
    by_number = {entry.id: entry for entry in after.entries.numbered(numbers)}
    for new in recorded:
        replaced = [by_number[number] for number in new["replaces"]]
        instead = "".join(
            f", in place of {cite(entry)}" for entry in replaced if entry.action != Action.WITHDRAW
        )
        yield f"{unit_name(new['unit'])}: {describe_entry(new)}{instead}"
    yield from _recorded_before(after, decisions, recorded)


def _recorded_before(
    after: Review, decisions: Sequence[Decision], recorded: Sequence[dict[str, Any]]
) -> Iterator[str]:
    key = after.survey.key
    rows = rows_of(after.units, key, [decision.unit.strip() for decision in decisions])
    recorded_units = {unit_name(entry["unit"]) for entry in recorded}
    recorded_values = {(unit_name(entry["unit"]), entry["column"]) for entry in recorded}
    for decision in decisions:
        named = column_like(decision.column, after.units) if decision.column else None
        columns = [named] if named else after.units.columns
        for row in rows.get(decision.unit.strip(), []):
            unit = unit_name(after.units.select(key).row(row))
            is_recorded_now = (unit, named) in recorded_values if named else unit in recorded_units
            if is_recorded_now:
                continue
            cells = [Cell(row, column) for column in columns]
            standing = [cite(after.decisions[cell]) for cell in cells if cell in after.decisions]
            stands = "; ".join(standing) if standing else "no decision"
            yield f"{unit}: that was recorded before. What stands is {stands}"
