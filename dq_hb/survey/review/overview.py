"""Tables that show where a survey stands."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import polars as pl

from dq_hb.data import provenance
from dq_hb.data.table import Table, unit_name
from dq_hb.errors import DamageError, DataError, DqHbError, counted
from dq_hb.survey.archive.archive import Archive, Inputs
from dq_hb.survey.archive.entries import ACCEPT, Entry, rows_of
from dq_hb.survey.archive.holdings import IMPUTED_CELLS, Version
from dq_hb.survey.review.finalising import current_final, damage, is_current, lineage
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.schema import CHECKS, DECISIONS, TABLES


def last_check(archive: Archive, period: str) -> Entry | None:
    checks = archive.record.rows(CHECKS, period=period)
    return checks[-1] if checks else None


def statuses(archive: Archive, periods: Iterable[str]) -> Iterator[dict[str, object]]:
    """The status of some periods, oldest first.

    A run of an unattended survey first finalises the earlier periods, so until then nothing can be
    said of the later ones.
    """
    first_due = None
    for period in periods:
        if first_due and _is_not_final(archive, period):
            detail = f"a run checks it after finalising the periods from {first_due} on"
            yield {
                "period": period,
                "state": "not run",
                "flags": None,
                "open": None,
                "detail": detail,
            }
            continue
        row = status(archive, period)
        if archive.survey.finalise == "unattended" and row["state"] in ("ready", "in review"):
            first_due = first_due or period
        yield row


def _is_not_final(archive: Archive, period: str) -> bool:
    """False too for a period that cannot be read, which `status` then says."""
    try:
        archive.responses(period)
        return not current_final(archive, period)
    except DataError:
        return False


def status(archive: Archive, period: str) -> dict[str, object]:
    """A period's state and counts."""
    row: dict[str, object] = {"period": period, "state": "unreadable", "flags": None, "open": None}
    try:
        inputs = archive.inputs(period)
        outcomes = _outcomes(archive, period, inputs)
        final, lapsed = archive.final(period), archive.fates(period).lapsed
    except DamageError as error:
        return row | {"state": "damaged", "detail": str(error)}
    except DataError as error:
        return row | {"detail": str(error)}
    blocking = [
        f"stopped: {outcome['stops']}" if "stops" in outcome else f"{name} {outcome['outcome']}"
        for name, outcome in outcomes.items()
        if outcome["blocks"]
    ]
    details = blocking.copy()
    if unchecked := [
        name for name, outcome in outcomes.items() if outcome["outcome"] == "unchecked"
    ]:
        details.append(f"{', '.join(unchecked)} unchecked")
    if lapsed:
        details.append(f"{counted(len(lapsed), 'decision')} lapsed")
    waiting = sum(outcome["open"] for outcome in outcomes.values())
    state = "blocked" if blocking else "in review" if waiting else "ready"
    is_stopped = any("stops" in outcome for outcome in outcomes.values())
    # A supplied final needs no finalising, so it is here that it is held back.
    is_held_back = bool(final and final.is_supplied) and (
        (is_stopped and archive.supplied is archive.inbox) or any(lapse.blocks for lapse in lapsed)
    )
    if final and (fault := damage(archive, final)):
        state = "damaged"
        details.insert(0, f"{fault}. Finalising it again may rebuild it")
    elif final and is_current(final, inputs) and not is_held_back:
        state = "final"
        details.insert(0, "supplied" if final.is_supplied else f"{final.origin} by {final.who}")
    elif final:
        state = "blocked" if is_held_back else state
        details.insert(0, "changed since it was finalised")
    flags = sum(outcome["flagged"] for outcome in outcomes.values())
    return row | {"state": state, "flags": flags, "open": waiting, "detail": "; ".join(details)}


def _outcomes(archive: Archive, period: str, inputs: Inputs) -> dict[str, dict[str, Any]]:
    """Those on record if they still hold or the period is final, and else those of a new check."""
    check, final = last_check(archive, period), archive.final(period)
    if check:
        has_judged = (check.inputs["responses"], check.inputs["decision"]) == (
            inputs.responses,
            inputs.decision,
        )
        if check.inputs == asdict(inputs) or (has_judged and final and is_current(final, inputs)):
            return dict(check.edits)
    outcomes = Review(archive, period).outcomes
    archive.note_outcomes(period, inputs.responses, outcomes)
    return outcomes


def decision_states(archive: Archive, periods: Iterable[str]) -> dict[int, str]:
    """By number, what has become of each decision. Nothing is said if a period cannot be read."""
    states: dict[int, str] = {}
    for period in periods:
        with suppress(DqHbError):
            states |= archive.fates(period).states()
    return states


def audit_trail(archive: Archive) -> pl.DataFrame:
    """Every delivery, decision, imputed value and final, oldest first."""
    tables, entries = archive.record.rows(TABLES), archive.record.rows(DECISIONS)
    states = decision_states(archive, {entry.period for entry in entries})
    events = [
        _table_event(row)
        for row in tables
        # A table of the store's first format is recorded again when it is first read again.
        if row.kind != IMPUTED_CELLS and not ("contents" in (row.parts or {}) and not row.basis)
    ]
    for entry in entries:
        event = entry._asdict() | {"event": entry.action, "edits": ", ".join(entry.edits)}
        event |= {"decision": str(entry.id), "state": states.get(entry.id)}
        if entry.action == ACCEPT:
            events.append(event | {"unit": None, "old": None, "version": entry.old})
        else:
            events.append(event | {"unit": unit_name(entry.unit)})
    names = ["at", "who", "period", "event", "unit", "column", "old", "new", "note", "edits"]
    names += ["route", "version", "decision", "state", "lineage"]
    imputed = [_imputed(archive, row) for row in tables if row.kind == IMPUTED_CELLS]
    rows = [[event.get(name) for name in names] for event in events]
    trail = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
    return pl.concat([trail, *imputed], how="diagonal").sort("at", maintain_order=True)


def _table_event(row: Entry) -> dict[str, Any]:
    held = Version.of(row)
    event = {"at": row.at, "who": row.who, "period": row.period, "event": row.kind}
    event |= {"note": held.origin, "version": held.published}
    return event | {"lineage": lineage(held) if held.basis else None}


def _imputed(archive: Archive, row: Entry) -> pl.DataFrame:
    fixed = {"at": row.at, "who": row.who, "period": row.period, "version": row.version}
    note = pl.concat_str("method", "donor", separator=" from ", ignore_nulls=True)
    return archive.store.get(row.version).select(
        "unit",
        "column",
        "old",
        "new",
        note=note,
        **{name: pl.lit(value) for name, value in (fixed | {"event": "impute"}).items()},
    )


def unit_history(archive: Archive, unit: str) -> pl.DataFrame:
    """What a unit reported in each period, what is final, and what was decided."""
    trail = audit_trail(archive)
    trail = trail.filter(
        (pl.col("unit") == unit) | (pl.col("unit").str.replace_all('"', "") == unit)
    )
    periods, rows = set(archive.periods), []
    columns = list(dict.fromkeys([*archive.suite.number_columns, *trail["column"]]))
    for period in sorted(periods.union(archive.final_periods)):
        versions = {
            "reported": archive.responses(period) if period in periods else None,
            "final": archive.final(period),
        }
        values: dict[str, dict[str, Any]] = {}
        final = None
        for kind, version in versions.items():
            if version:
                table = archive.table(version.version)
                own = table[rows_of(table, archive.survey.key, [unit]).get(unit, [])]
                values |= {kind: own.row(0, named=True)} if len(own) else {}
                final = Table(own, period) if kind == "final" else final
        for column in columns:
            decided = trail.filter(period=period, column=column).to_dicts()
            if not (decided or any(column in row for row in values.values())):
                continue
            notes = list(map(_in_brief, decided))
            if final and provenance.undecided(final, column).any():
                notes.append("undecided")
            cells = {kind: values.get(kind, {}).get(column) for kind in versions}
            rows.append(
                {"period": period, "column": column, **cells, "decisions": "; ".join(notes)}
            )
    if not rows:
        raise DataError(f"no period has a unit with {'/'.join(archive.survey.key)} {unit!r}")
    return pl.DataFrame(rows, strict=False, infer_schema_length=None)


def _in_brief(event: dict[str, Any]) -> str:
    words = f"{event['event']} by {event['who']}: {event['note']}"
    return words if event["state"] in (None, "stands") else f"{words} ({event['state']})"


def hit_rates(archive: Archive) -> pl.DataFrame:
    """For each edit, how many of its decided flags led to a correction."""
    latest = {
        (row.period, *row.unit, row.column, row.old): row for row in archive.record.rows(DECISIONS)
    }
    # Two decisions on one unit, such as on both sides of a ratio, are still one flag.
    actions: dict[tuple[str, ...], set[str]] = {}
    for row in latest.values():
        for name in row.edits:
            actions.setdefault((name, row.period, unit_name(row.unit)), set()).add(row.action)
    corrected = Counter(flag[0] for flag, own in actions.items() if "correct" in own)
    confirmed = Counter(
        flag[0] for flag, own in actions.items() if "correct" not in own and own != {"withdraw"}
    )
    waiting: Counter[str] = Counter()
    for check in {row.period: row for row in archive.record.rows(CHECKS)}.values():
        waiting.update({name: own["open"] for name, own in check.edits.items()})
    names = list(dict.fromkeys([*archive.checks.checks, *corrected, *confirmed]))
    counts = {"open": waiting, "confirmed": confirmed, "corrected": corrected}
    table = pl.DataFrame(
        {"edit": names} | {n: [own[e] for e in names] for n, own in counts.items()}
    )
    decided = pl.col("confirmed") + pl.col("corrected")
    return table.with_columns(hit_rate=(pl.col("corrected") / decided).fill_nan(None))
