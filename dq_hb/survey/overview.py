"""Tables that show where a survey stands."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import polars as pl

from dq_hb.edits import provenance
from dq_hb.edits.table import Table, joined
from dq_hb.errors import DataError
from dq_hb.survey.archive import IMPUTED_CELLS, Archive
from dq_hb.survey.entries import ACCEPT, Entry, unit_name
from dq_hb.survey.finalising import current_final, is_current, is_supplied
from dq_hb.survey.review import Review
from dq_hb.survey.store import CHECKS, DECISIONS, TABLES


def last_check(archive: Archive, period: str) -> Entry | None:
    checks = archive.store.rows(CHECKS, period=period)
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
    """A period's state and counts. It is checked again only if its inputs have changed."""
    row: dict[str, object] = {"period": period, "state": "unreadable", "flags": None, "open": None}
    try:
        inputs, check = archive.inputs(period), last_check(archive, period)
        if not check or check.inputs != asdict(inputs):
            check = Review(archive, period).record()
        final = archive.final(period)
    except DataError as error:
        return row | {"detail": str(error)}
    edits = check.edits.values()
    blocking = [
        f"stopped: {own['stops']}" if "stops" in own else f"{name} {own['outcome']}"
        for name, own in check.edits.items()
        if own["blocks"]
    ]
    unchecked = [name for name, own in check.edits.items() if own["outcome"] == "unchecked"]
    details = blocking + [f"{', '.join(unchecked)} unchecked"] * bool(unchecked)
    waiting = sum(own["open"] for own in edits)
    state = "blocked" if blocking else "in review" if waiting else "ready"
    outlived = final and is_supplied(final) and any("stops" in own for own in edits)
    if final and is_current(final, inputs) and not (outlived and archive.supplied is archive.inbox):
        state = "final"
        details.insert(0, "supplied" if is_supplied(final) else f"{final.origin} by {final.who}")
    elif final:
        details.insert(0, "changed since it was finalised")
    flags = sum(own["flagged"] for own in edits)
    return row | {"state": state, "flags": flags, "open": waiting, "detail": "; ".join(details)}


def audit_trail(archive: Archive) -> pl.DataFrame:
    """Every delivery, decision, imputed value and final, oldest first."""
    tables = archive.store.rows(TABLES)
    events = [
        row._asdict() | {"event": row.kind, "note": row.origin}
        for row in tables
        if row.kind != IMPUTED_CELLS
    ]
    events += [
        row._asdict()
        | {"event": row.action, "unit": unit_name(row.unit), "edits": ", ".join(row.edits)}
        | ({"unit": None, "old": None, "version": row.old} if row.action == ACCEPT else {})
        for row in archive.store.rows(DECISIONS)
    ]
    names = ["at", "who", "period", "event", "unit", "column", "old", "new", "note", "edits"]
    schema = dict.fromkeys([*names, "route", "version"], pl.String)
    imputed = [_imputed(archive, row) for row in tables if row.kind == IMPUTED_CELLS]
    trail = pl.concat([pl.DataFrame(events, schema), *imputed], how="diagonal")
    return trail.sort("at", maintain_order=True)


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
    trail = audit_trail(archive).filter(unit=unit)
    periods, rows = set(archive.periods), []
    columns = [
        *dict.fromkeys([*archive.suite.number_columns, *trail.filter(event="impute")["column"]])
    ]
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
                own = table.filter(joined(table.select(archive.survey.key)) == unit)
                values |= {kind: own.row(0, named=True)} if len(own) else {}
                final = Table(own, period) if kind == "final" else final
        for column in columns if values else ():
            decided = trail.filter(period=period, column=column).iter_rows(named=True)
            notes = [f"{entry['event']} by {entry['who']}: {entry['note']}" for entry in decided]
            if final and provenance.undecided(final, column).any():
                notes.append("undecided")
            cells = {kind: values.get(kind, {}).get(column) for kind in versions}
            rows.append(
                {"period": period, "column": column, **cells, "decisions": "; ".join(notes)}
            )
    if not rows:
        raise DataError(f"no period has a unit with {'/'.join(archive.survey.key)} {unit!r}")
    return pl.DataFrame(rows, strict=False, infer_schema_length=None)


def hit_rates(archive: Archive) -> pl.DataFrame:
    """For each edit, how many of its decided flags led to a correction."""
    latest = {
        (row.period, *row.unit, row.column, row.old): row for row in archive.store.rows(DECISIONS)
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
    for check in {row.period: row for row in archive.store.rows(CHECKS)}.values():
        waiting.update({name: own["open"] for name, own in check.edits.items()})
    names = list(dict.fromkeys([*archive.checks.checks, *corrected, *confirmed]))
    counts = {"open": waiting, "confirmed": confirmed, "corrected": corrected}
    table = pl.DataFrame(
        {"edit": names} | {n: [own[e] for e in names] for n, own in counts.items()}
    )
    decided = pl.col("confirmed") + pl.col("corrected")
    return table.with_columns(hit_rate=(pl.col("corrected") / decided).fill_nan(None))
