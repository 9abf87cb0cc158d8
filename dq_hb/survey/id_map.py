"""A survey's file of renumbered and merged units."""

from pathlib import Path

from dq_hb.errors import DataError, DefinitionError, located
from dq_hb.reading.columns import require_filled
from dq_hb.reading.reader import read_table
from dq_hb.survey.calendar import Calendar


def read_id_map(
    path: Path, calendar: Calendar, day_first: bool | None
) -> dict[str, dict[str, str]]:
    """The new id for each old one, by the first period to use it."""
    changes: dict[str, dict[str, str]] = {}
    try:
        sheet = read_table(path, key=["old"], labels=["period", "new"])
        with located(path):
            require_filled(sheet.table.select("period"), sheet.rows)
        if day_first is None:
            day_first = calendar.day_order(sheet.table["period"])
        entries = sheet.table.select("period", "old", "new").iter_rows()
        for row, (period, old, new) in zip(sheet.rows, entries, strict=True):
            with located(f"{path}, row {row}"):
                new_ids = changes.setdefault(calendar.parse(period, day_first), {})
                if not new or old in new_ids:
                    raise DataError(f"{old} needs exactly one new id")
                new_ids[old] = new
    except DataError as error:  # it is a fault of the definition, and not of any one period
        raise DefinitionError(f"id_map: {error}") from None
    return changes
