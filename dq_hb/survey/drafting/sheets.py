"""Guess the setting `sheet` for workbooks in which several sheets could be the data."""

from collections.abc import Sequence
from pathlib import Path

from dq_hb.errors import DataError, listing
from dq_hb.reading.layout import Layout
from dq_hb.reading.reader import read_table
from dq_hb.reading.sheet_names import matching
from dq_hb.reading.workbook import SeveralSheetsError
from dq_hb.survey.drafting.periods import common_pattern, without_periods


def guess_sheet(files: Sequence[Path], layout: Layout, key: Sequence[str]) -> Layout:
    """The layout with a name, a pattern or some names that choose one sheet in every workbook."""
    options = {path: names for path in files if (names := _sheets_that_fit(path, layout, key))}
    chosen = _counterparts(list(options.values()))
    distinct = list(dict.fromkeys(chosen))
    for declared in ([common_pattern(distinct)], distinct):
        found = [matching(declared, names) for names in options.values()]
        if found == [[name] for name in chosen]:
            # Any other entries choose a file in an archive.
            all_names = [name for names in options.values() for name in names]
            others = [entry for entry in layout.sheets if not matching([entry], all_names)]
            return layout.replace(sheet=[*others, *declared])
    firsts = [f"{name!r} in {path.name}" for path, name in zip(options, chosen, strict=True)]
    raise DataError(
        f"the data seems to be on the sheets {listing(firsts)}, but a workbook has more than one "
        "of those. Give that sheet one name in all of them, and set sheet to it."
    )


def _sheets_that_fit(path: Path, layout: Layout, key: Sequence[str]) -> Sequence[str]:
    try:
        worksheet = read_table(path, key=key, layout=layout).form.worksheet
    except SeveralSheetsError as error:
        return error.sheets
    return [worksheet] if worksheet else []


def _counterparts(options: list[Sequence[str]]) -> list[str]:
    """In each workbook, the first sheet that is named like the lead, or else its very first.

    The lead is the first sheet of the workbook that has the fewest.
    """
    lead = without_periods(min(options, key=len)[0])
    return [
        next((name for name in names if without_periods(name) == lead), names[0])
        for names in options
    ]
