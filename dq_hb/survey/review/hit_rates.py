"""How often each edit's flags turn out to be errors."""

from collections import Counter
from typing import NamedTuple

import polars as pl

from dq_hb.data.table import unit_name
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.resolving import for_latest_finals
from dq_hb.survey.store.entries import Action
from dq_hb.survey.store.schema import DECISIONS


class _Flag(NamedTuple):
    edit: str
    period: str
    unit: str


def hit_rates(archive: Archive) -> pl.DataFrame:
    """For each edit, how many of its decided flags led to a correction."""
    corrected: Counter[str] = Counter()
    confirmed: Counter[str] = Counter()
    for flag, actions in _actions_by_flag(archive).items():
        if Action.CORRECT in actions:
            corrected[flag.edit] += 1
        elif actions != {Action.WITHDRAW}:
            confirmed[flag.edit] += 1
    still_open: Counter[str] = Counter()
    latest_checks = {check.period: check for check in archive.record.last_checks()}
    for check in latest_checks.values():
        for edit, outcome in check.edits.items():
            still_open[edit] += outcome["open"]
    checks = for_latest_finals(archive, 1).checks.checks
    edits = list(dict.fromkeys([*checks, *corrected, *confirmed]))
    table = pl.DataFrame(
        {
            "edit": edits,
            "open": [still_open[edit] for edit in edits],
            "confirmed": [confirmed[edit] for edit in edits],
            "corrected": [corrected[edit] for edit in edits],
        }
    )
    decided = pl.col("confirmed") + pl.col("corrected")
    return table.with_columns(hit_rate=(pl.col("corrected") / decided).fill_nan(None))


def _actions_by_flag(archive: Archive) -> dict[_Flag, set[str]]:
    """The latest action on each of a flag's values. A ratio's flag, for one, has two values."""
    entries = archive.record.rows(DECISIONS)
    latest = {(entry.period, *entry.unit, entry.column, entry.old): entry for entry in entries}
    actions: dict[_Flag, set[str]] = {}
    for entry in latest.values():
        for edit in entry.edits:
            flag = _Flag(edit, entry.period, unit_name(entry.unit))
            actions.setdefault(flag, set()).add(entry.action)
    return actions
