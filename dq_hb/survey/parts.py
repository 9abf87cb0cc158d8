"""The rows that belong to one part of a divided survey."""

from dataclasses import replace

from dq_hb.data.table import as_text
from dq_hb.errors import DataError
from dq_hb.reading.header import respelling
from dq_hb.reading.reader import Sheet
from dq_hb.survey.definition import Survey


def rows_of_part(survey: Survey, sheet: Sheet) -> Sheet:
    """A sheet without the other parts' rows. A row of no known part is an error."""
    column = survey.part_column
    if not column:
        return sheet
    renaming = respelling(sheet.table.columns, [column])
    header = next(iter(renaming), column)
    if header not in sheet.table.columns:
        return sheet  # its path, or its partition, has said which part it is
    values = as_text(sheet.table[header])
    strays = (~values.is_in(survey.part_names).fill_null(False)).arg_true()
    if len(strays):
        raise DataError(
            f"{sheet.place}: row {sheet.rows[strays[0]]} has the {column} "
            f"{values[strays[0]]!r}, which is not among the survey's parts"
        )
    is_ours = values == survey.part
    return replace(sheet, table=sheet.table.filter(is_ours), rows=sheet.rows.filter(is_ours))
