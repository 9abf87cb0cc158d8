"""Open a source that is a database, in the cheapest way that its kind and its layout allow."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from dq_hb.reading.cells import Cells
from dq_hb.reading.database import database_url
from dq_hb.reading.databases.connecting import has_session
from dq_hb.reading.reader import Sheet, interpret
from dq_hb.reading.sql import OpenTable, SqlTable
from dq_hb.reading.sql_groups import Groups
from dq_hb.survey.database.overview import RowPeriods
from dq_hb.survey.database.periods import DatabasePeriods
from dq_hb.survey.database.watching import WatchedTable
from dq_hb.survey.memos import Memos
from dq_hb.survey.parts import rows_of_part
from dq_hb.survey.paths import expand
from dq_hb.survey.submission import Submission


def open_database(memos: Memos, submit: Callable[[Sheet], Submission]) -> Mapping[str, Submission]:
    """The periods of a source's table or query. `submit` puts one period's rows in the store."""
    columns = memos.columns
    survey, source = columns.survey, columns.source
    url = database_url(expand(str(source.url)), survey.folder)
    watched = WatchedTable(SqlTable(url, source.table, source.query), memos)

    def taken(sheet: Sheet) -> Sheet:
        return rows_of_part(survey, columns.narrow(sheet))

    def submit_all(cells: Cells) -> dict[str, Submission]:
        if not len(cells.columns[0]):
            return {}
        sheet = interpret(cells, survey.key, [*columns.labels, *source.period], source)
        sheets = source.split(taken(sheet), survey.calendar)
        return {period: submit(sheet) for period, sheet in sheets.items()}

    def read_wide(table: OpenTable, _: Groups) -> dict[str, Any]:
        return {period: asdict(found) for period, found in submit_all(table.rows()).items()}

    if not has_session(url):
        all_columns = source.columns is None
        return submit_all(watched.table.read_whole(watched.choose, all_columns=all_columns))
    if source.wide:
        found = watched.findings(lambda _: [], read_wide)
        return {period: Submission(**fields) for period, fields in found.items()}
    row_periods = RowPeriods(columns)
    overview = watched.findings(row_periods.group_by, row_periods.overview)
    return DatabasePeriods(watched, row_periods, overview, lambda sheet: submit(taken(sheet)))
