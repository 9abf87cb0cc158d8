"""A search of a whole store for damage."""

from collections.abc import Iterator

import polars as pl

from dq_hb.errors import DqHbError
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.entries import cells_of, cite
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.review.finalising import current_final
from dq_hb.survey.store.schema import TABLES


def faults(archive: Archive) -> pl.DataFrame:
    """A row for each thing that is wrong with the store, with its survey and period."""
    found = [(archive.survey.name, None, fault) for fault in archive.record.damage()]
    rows = [*found, *_damaged_tables(archive), *_lost_corrections(archive)]
    return pl.DataFrame(rows, dict.fromkeys(("survey", "period", "fault"), pl.String), orient="row")


def _damaged_tables(archive: Archive) -> Iterator[tuple[str, str | None, str]]:
    """Those of every survey that keeps its tables in this folder."""
    store, rows = archive.store, archive.record.rows_of_any_survey(TABLES)
    files = store.versions()
    if files and not rows:
        yield archive.survey.name, None, f"{store.folder} holds tables, but the record has none"
    here = {archive.survey.name, *(row.survey for row in rows if row.version in files)}
    seen: set[str] = set()
    for row in rows:
        for table in sorted(Version.of(row).tables - seen) if row.survey in here else ():
            seen.add(table)
            if fault := store.damage(table):
                yield row.survey, row.period, f"{row.kind}: {fault}"


def _lost_corrections(archive: Archive) -> Iterator[tuple[str, str | None, str]]:
    """Each correction must be in its period's final, unless that waits to be made again."""
    survey = archive.survey
    for period in sorted(archive.holdings.periods("responses")):
        try:
            fates = archive.fates(period)
            corrections = [entry for entry in fates.standing.values() if entry.action == "correct"]
            # A value that was corrected to missing may have been imputed.
            corrections = [entry for entry in corrections if entry.new is not None]
            if corrections and (final := current_final(archive, period)):
                table = archive.table(final.version)
                cells = cells_of(corrections, table, survey, lambda e, value: value == e.new)
                for entry in corrections:
                    if entry.id not in cells:
                        yield survey.name, period, f"the final lacks {cite(entry)}. Finalise again."
        except DqHbError as error:
            yield survey.name, period, f"its decisions cannot be checked: {error}"
            continue
        for lapse in fates.blocking:
            yield survey.name, period, str(lapse)
