"""The rows that belong to one part of a divided survey."""

from collections.abc import Sequence
from dataclasses import replace

from dq_hb.data.table import as_text
from dq_hb.errors import DataError
from dq_hb.reading.header import respelling
from dq_hb.reading.reader import Sheet
from dq_hb.survey.definition import Survey


def part_header(survey: Survey, headers: Sequence[str]) -> str | None:
    """How a table spells the column that tells the parts apart, if it has that column."""
    column = survey.part_column
    if not column or column in headers:
        return column
    return next(iter(respelling(headers, [column])), None)


def rows_of_part(survey: Survey, sheet: Sheet) -> Sheet:
    """A sheet without the other parts' rows. A row of no known part is an error."""
    header = part_header(survey, sheet.table.columns)
    if not header:
        return sheet  # its path, or its partition, has said which part it is
    values = as_text(sheet.table[header])
    strays = (~values.is_in(survey.part_names).fill_null(False)).arg_true()
    if len(strays):
        raise DataError(
            f"{sheet.place}: row {sheet.rows[strays[0]]} has the {survey.part_column} "
            f"{values[strays[0]]!r}, which is not among the survey's parts"
        )
    is_ours = values == survey.part
    return replace(sheet, table=sheet.table.filter(is_ours), rows=sheet.rows.filter(is_ours))
