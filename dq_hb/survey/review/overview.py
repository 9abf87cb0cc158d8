"""Tables that show where a survey stands."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import polars as pl

from dq_hb.data import provenance
from dq_hb.data.table import Table, unit_name
from dq_hb.errors import DataError, DqHbError
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.entries import rows_of
from dq_hb.survey.archive.fates import STANDS
from dq_hb.survey.archive.holdings import IMPUTED_CELLS, Version
from dq_hb.survey.archive.resolving import for_latest_finals
from dq_hb.survey.review.finalising import current_final, lineage
from dq_hb.survey.review.status import PeriodState, PeriodStatus, period_status
from dq_hb.survey.store.entries import ON_WHOLE_PERIOD, Entry
from dq_hb.survey.store.record import Row
from dq_hb.survey.store.schema import CHECKS, DECISIONS, TABLES

_TRAIL_COLUMNS = (
    *("at", "who", "period", "event", "unit", "column", "old", "new", "note", "edits"),
    *("route", "version", "decision", "state", "lineage"),
)


def statuses(archive: Archive, periods: Iterable[str]) -> list[dict[str, object]]:
    """A row with the state and counts of each of some periods, which are given oldest first.

    A run of an unattended survey first finalises the earlier periods, so until then nothing can be
    said of the later ones.
    """
    with archive.record.reading_once(CHECKS, DECISIONS):
        return [status.row() for status in _statuses(archive, periods)]


def _statuses(archive: Archive, periods: Iterable[str]) -> Iterator[PeriodStatus]:
    is_unattended = archive.survey.finalise == "unattended"
    first_due = None
    for period in periods:
        if first_due and _awaits_a_final(archive, period):
            detail = f"a run checks it after finalising the periods from {first_due} on"
            yield PeriodStatus(period, PeriodState.NOT_RUN, detail=detail)
            continue
        status = period_status(archive, period)
        is_due = is_unattended and status.state in (PeriodState.READY, PeriodState.IN_REVIEW)
        if is_due and not first_due:
            first_due = period
        yield status


def _awaits_a_final(archive: Archive, period: str) -> bool:
    """Whether a period can be read, and has no current final."""
    try:
        archive.responses(period)
        return not current_final(archive, period)
    except DataError:
        return False


def audit_trail(archive: Archive, period: str | None = None) -> pl.DataFrame:
    """Every delivery, decision, imputed value and final, oldest first, perhaps of one period."""
    return _with_states(archive, _events(archive, period))


def _events(archive: Archive, period: str | None = None) -> pl.DataFrame:
    """The audit trail, without what has become of the decisions."""
    where = {"period": period} if period else {}
    tables = archive.record.rows(TABLES, **where)
    entries = archive.record.decisions(period) if period else archive.record.all_decisions()
    events = [
        _table_event(row)
        for row in tables
        if row.kind != IMPUTED_CELLS and not _is_recorded_again(row)
    ]
    events += [_decision_event(entry) for entry in entries]
    rows = [[event.get(name) for name in _TRAIL_COLUMNS] for event in events]
    trail = pl.DataFrame(rows, dict.fromkeys(_TRAIL_COLUMNS, pl.String), orient="row")
    imputed = [_imputation_events(archive, row) for row in tables if row.kind == IMPUTED_CELLS]
    return pl.concat([trail, *imputed], how="diagonal").sort("at", maintain_order=True)


def _with_states(archive: Archive, events: pl.DataFrame) -> pl.DataFrame:
    """Add what has become of each decision. Nothing is said if its period cannot be read."""
    states: dict[int, str] = {}
    for period in set(events.drop_nulls("decision")["period"]):
        with suppress(DqHbError):
            states |= archive.fates(period).states()
    by_row = [states.get(int(number)) if number else None for number in events["decision"]]
    return events.with_columns(state=pl.Series(by_row, dtype=pl.String))


def _is_recorded_again(row: Row) -> bool:
    """Whether a row only adds its present name to a delivery of the store's first format."""
    return bool(row.parts) and "contents" in row.parts and not row.basis


def _table_event(row: Row) -> dict[str, Any]:
    version = Version.of(row)
    return {
        "at": row.at,
        "who": row.who,
        "period": row.period,
        "event": row.kind,
        "note": version.origin,
        "version": version.published,
        "lineage": lineage(version) if version.basis else None,
    }


def _decision_event(entry: Entry) -> dict[str, Any]:
    event = entry._asdict() | {
        "event": entry.action,
        "edits": ", ".join(entry.edits),
        "decision": str(entry.id),
    }
    if entry.action in ON_WHOLE_PERIOD:
        return event | {"unit": None, "old": None, "version": entry.old}
    return event | {"unit": unit_name(entry.unit)}


def _imputation_events(archive: Archive, row: Row) -> pl.DataFrame:
    """An event for each cell in a stored list of imputed cells."""
    return archive.store.get(row.version).select(
        "unit",
        "column",
        "old",
        "new",
        note=pl.concat_str("method", "donor", separator=" from ", ignore_nulls=True),
        at=pl.lit(row.at),
        who=pl.lit(row.who),
        period=pl.lit(row.period),
        version=pl.lit(row.version),
        event=pl.lit("impute"),
    )


def unit_history(archive: Archive, unit: str) -> pl.DataFrame:
    """What a unit reported in each period, what is final, and what was decided."""
    is_unit = (pl.col("unit") == unit) | (pl.col("unit").str.replace_all('"', "") == unit)
    with_responses = set(archive.periods)
    periods = sorted(with_responses.union(archive.final_periods))
    with archive.record.reading_once(DECISIONS):
        trail = _with_states(archive, _events(archive).filter(is_unit))
        finals = {period: archive.final(period) for period in periods}
    notes_by_cell = defaultdict(list)
    for event in trail.iter_rows(named=True):
        notes_by_cell[event["period"], event["column"]].append(_in_brief(event))
    suite = for_latest_finals(archive, 1).suite
    columns = list(dict.fromkeys([*suite.number_columns, *trail["column"]]))

    @lru_cache(maxsize=1)  # a final in which nothing was changed is its responses' table
    def rows_in(version: str) -> pl.DataFrame:
        table = archive.table(version)
        return table[rows_of(table, archive.survey.key, [unit]).get(unit, [])]

    def rows_of_unit(version: Version | None) -> pl.DataFrame:
        return rows_in(version.version) if version else pl.DataFrame()

    history = []
    for period in periods:
        responses = archive.responses(period) if period in with_responses else None
        reported = _first_row(rows_of_unit(responses))
        final_rows = rows_of_unit(finals[period])
        final = _first_row(final_rows)
        for column in columns:
            notes = notes_by_cell[period, column]
            if not notes and column not in reported and column not in final:
                continue
            if final and provenance.undecided(Table(final_rows, period), column).any():
                notes.append("undecided")
            history.append(
                {
                    "period": period,
                    "column": column,
                    "reported": reported.get(column),
                    "final": final.get(column),
                    "decisions": "; ".join(notes),
                }
            )
    if not history:
        raise DataError(f"no period has a unit with {'/'.join(archive.survey.key)} {unit!r}")
    return pl.DataFrame(history, strict=False, infer_schema_length=None)


def _first_row(table: pl.DataFrame) -> dict[str, Any]:
    return {} if table.is_empty() else table.row(0, named=True)


def _in_brief(event: dict[str, Any]) -> str:
    words = f"{event['event']} by {event['who']}: {event['note']}"
    return words if event["state"] in (None, STANDS) else f"{words} ({event['state']})"
