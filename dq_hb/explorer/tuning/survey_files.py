"""The files of a survey's source, and a copy of one with reviewers' corrections."""

from pathlib import Path

import polars as pl

from dq_hb.data.table import as_text
from dq_hb.errors import counted
from dq_hb.reading.amending.files import Amended, amend
from dq_hb.reading.reader import Sheet
from dq_hb.report import text
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.placing import place
from dq_hb.survey.definition import Survey
from dq_hb.survey.paths import expand
from dq_hb.survey.review.review import Review
from dq_hb.survey.source_columns import SourceColumns


def local_files(survey: Survey) -> dict[Path, str | None]:
    """The source's files, if they are on this machine, each with any period in its name."""
    source = survey.source
    if not source.path or "://" in expand(source.path):
        return {}
    return source.files(survey.folder, survey.calendar)


def corrected_source(archive: Archive, period: str) -> Amended:
    """The file that a period came in, with the corrections of every period that it holds."""
    found = _only_file_of(archive, period)
    if not found:
        return _corrected_table(archive, period)
    path, sheets = found
    numbers = {}
    left_out = 0
    for held, sheet in sheets.items():
        corrections = archive.fates(held).corrections
        cells = place(corrections, sheet.table, archive.survey).cells()
        left_out += len(corrections) - len(cells)
        for entry in corrections:
            if cell := cells.get(entry.id):
                numbers[sheet.rows[cell.row], cell.column] = entry.new
    file = amend(path, archive.survey.source, sheets[period], numbers)
    if left_out:
        file.losses.append(f"It lacks {counted(left_out, 'correction')} of units not in this file.")
    return file


def _only_file_of(archive: Archive, period: str) -> tuple[Path, dict[str, Sheet]] | None:
    """The one file that has a row for each of a period's units, with the rows of its periods."""
    survey = archive.survey
    source = survey.source
    delivery = archive.inbox.get(period)
    if not delivery or source.long or source.wide:
        return None
    labels = SourceColumns(survey, source, tuple).labels
    for path, named_period in local_files(survey).items():
        if delivery.origin.startswith(str(path)):
            sheet = source.read(path, survey.key, labels)
            if sheet.place == delivery.origin:  # that of merged files names them all
                is_whole = {named_period: sheet} if named_period else None
                return path, is_whole or source.split(sheet, survey.calendar)
    return None


def _corrected_table(archive: Archive, period: str) -> Amended:
    table = Review(archive, period).corrected
    contents = text.csv(pl.DataFrame(map(as_text, table)), byte_order_mark=True)
    loss = (
        "It has only this period's respondents, as a plain table, since they did not come in one "
        "local file with a row for each."
    )
    return Amended(f"{archive.survey.name} {period} corrected.csv", contents, [loss])
