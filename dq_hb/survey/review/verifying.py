"""A search of a whole store for damage."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from dq_hb.errors import DqHbError
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.entries import cite
from dq_hb.survey.archive.fates import Fates
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.archive.placing import place
from dq_hb.survey.review.finalising import current_final
from dq_hb.survey.store.entries import Entry
from dq_hb.survey.store.schema import TABLES


class _Fault(NamedTuple):
    survey: str
    period: str | None
    fault: str


def faults(archive: Archive) -> pl.DataFrame:
    """A row for each thing that is wrong with the store, with its survey and period."""
    rows = [_Fault(archive.survey.name, None, fault) for fault in archive.record.damage()]
    rows += _damaged_tables(archive)
    rows += _lost_corrections(archive)
    return pl.DataFrame(rows, dict.fromkeys(_Fault._fields, pl.String), orient="row")


def _damaged_tables(archive: Archive) -> Iterator[_Fault]:
    """The damaged tables of every survey that keeps its tables in this folder."""
    store = archive.store
    rows = archive.record.rows_of_any_survey(TABLES)
    on_disk = store.versions()
    if on_disk and not rows:
        fault = f"{store.folder} holds tables, but the record has none"
        yield _Fault(archive.survey.name, None, fault)
    surveys_here = {archive.survey.name, *(row.survey for row in rows if row.version in on_disk)}
    seen: set[str] = set()
    for row in rows:
        if row.survey not in surveys_here:
            continue
        for table in sorted(Version.of(row).tables - seen):
            seen.add(table)
            if damage := store.damage(table):
                yield _Fault(row.survey, row.period, f"{row.kind}: {damage}")


def _lost_corrections(archive: Archive) -> Iterator[_Fault]:
    """Each correction must be in its period's final, unless that waits to be made again."""
    survey = archive.survey.name
    for period in sorted(archive.holdings.periods("responses")):
        try:
            fates = archive.fates(period)
            lacking = _lacking_from_final(archive, period, fates)
        except DqHbError as error:
            yield _Fault(survey, period, f"its decisions cannot be checked: {error}")
            continue
        for entry in lacking:
            yield _Fault(survey, period, f"the final lacks {cite(entry)}. Finalise again.")
        for lapse in fates.blocking:
            yield _Fault(survey, period, str(lapse))


def _lacking_from_final(archive: Archive, period: str, fates: Fates) -> list[Entry]:
    # A value that was corrected to missing may have been imputed.
    corrections = fates.corrections.where(pl.col("new").is_not_null())
    final = current_final(archive, period) if corrections else None
    if not final:
        return []
    found = place(corrections, archive.table(final.version), archive.survey, "new")
    return list(corrections.without(found.entries.numbers))
