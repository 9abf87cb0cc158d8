"""Read a SAS, Stata or SPSS file through pyreadstat."""

import pickle
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from dq_hb.errors import DataError
from dq_hb.reading.cells import Cells
from dq_hb.reading.layout import MAX_SHEET_CELLS, Layout
from dq_hb.reading.statistical import dates
from dq_hb.reading.statistical.variables import Variable
from dq_hb.reading.typed import cells_of_table

_PARSER = Path(__file__).with_name("parser.py")
# A transport file is made of lines of this length, and each of its tables starts with this one.
_TRANSPORT_LINE_BYTES = 80
_TRANSPORT_TABLE = b"HEADER RECORD*******MEMB"


class _Kind(NamedTuple):
    """A kind of file: what it is called, pyreadstat's function for it, and its dates' formats."""

    title: str
    function: str
    formats: dates.Formats


_TRANSPORT = _Kind("a SAS transport file", "read_xport", dates.SAS)
_SPSS = _Kind("an SPSS file", "read_sav", dates.SPSS)
_KINDS = {
    ".sas7bdat": _Kind("a SAS file", "read_sas7bdat", dates.SAS),
    ".xpt": _TRANSPORT,
    ".dta": _Kind("a Stata file", "read_dta", dates.STATA),
    ".sav": _SPSS,
    ".zsav": _SPSS,
}
SUFFIXES = tuple(_KINDS)


class Contents(NamedTuple):
    """A file's contents.

    Attributes:
        table: The values, with every kind of missing value blank.
        codes: By position, the code of each special missing value, for the columns that have any.
        encoded: By position, the text that a column's numbers stand in for in this one file.
        in_float32: The positions of the columns that the file holds in single precision.
    """

    table: pl.DataFrame
    codes: dict[int, pl.Series]
    encoded: dict[int, pl.Series]
    in_float32: list[int]


def read_statistical(
    data: bytes, suffix: str, place: str, layout: Layout, wanted: Sequence[str]
) -> Cells:
    """The cells of a file. A special missing value is blank, unless `codes` gives it a meaning."""
    table, codes, encoded, in_float32 = read_contents(data, suffix, layout)
    cells = cells_of_table(table, place, layout, wanted)
    columns = list(cells.columns)
    declared = [code.strip().lower() for code in layout.codes]
    for position, code in codes.items():
        is_declared = code.str.to_lowercase().is_in(declared)
        if is_declared.any() and table.dtypes[position].is_numeric():
            text = pl.when(is_declared).then(code)
            columns[position] = pl.select(number=columns[position], text=text).to_struct()
    # An id or a year is a double only for want of another type.
    types = {position: dtype for position, dtype in cells.types.items() if not dtype.is_numeric()}
    labels = set(wanted) - set(layout.numbers)
    types |= {at: pl.Float32() for at in in_float32 if cells.names[at] not in labels}
    return replace(cells, columns=columns, types=types, encoded=encoded)


def read_contents(data: bytes, suffix: str, layout: Layout) -> Contents:
    """The contents of a file, whose kind the suffix tells."""
    kind = _KINDS[suffix]
    columns = []
    codes = {}
    encoded = {}
    in_float32 = []
    for position, variable in enumerate(_parse(data, kind, layout)):
        values, code = variable.values_and_codes()
        if code.count():
            codes[position] = code
        text = variable.encoded_text(values)
        if text is not None and variable.may_be_answers:
            encoded[position] = text
        elif text is not None:
            values = text
        elif values.dtype.is_numeric():
            values = dates.as_displayed(values, variable.display_format, kind.formats)
        if variable.is_float32 and values.dtype.is_numeric():
            in_float32.append(position)
        columns.append(values.alias(variable.name))
    return Contents(pl.DataFrame(columns), codes, encoded, in_float32)


def _parse(data: bytes, kind: _Kind, layout: Layout) -> list[Variable]:
    """Run pyreadstat in a process of its own, so that no file can bring down a server."""
    if not find_spec("pyreadstat"):
        extra = "the readstat extra: pip install 'dq-hb[readstat]'"
        raise DataError(f"is {kind.title}, which needs {extra}")
    options: dict[str, Any] = {}
    if kind is _TRANSPORT:
        _require_one_whole_table(data)
    else:
        options["user_missing"] = True
    if layout.encoding != "utf-8":  # otherwise the file's own word holds
        options["encoding"] = layout.encoding
    request = pickle.dumps((data, kind.function, options, MAX_SHEET_CELLS))
    # With -P, the files beside the script cannot stand in for other modules.
    parser = subprocess.run([sys.executable, "-P", _PARSER], input=request, capture_output=True)

    if parser.returncode:
        lines = parser.stderr.decode(errors="replace").splitlines()
        reason = lines[-1] if lines else "the parser crashed on it, or ran out of memory"
        if "encoding" in reason:
            raise DataError(
                "is damaged, or has text in another encoding than it says. Set encoding, perhaps "
                "to cp1252."
            )
        raise DataError(f"is cut short, is damaged or is not {kind.title}: {reason}")
    variables = pickle.loads(parser.stdout)
    if variables is None:
        raise DataError(f"has more than {MAX_SHEET_CELLS:,} cells")
    if not variables:
        raise DataError("is empty")
    return [Variable(**fields) for fields in variables]


def _require_one_whole_table(data: bytes) -> None:
    """A transport file does not count its rows, so pyreadstat reads whatever is there as rows."""
    if len(data) % _TRANSPORT_LINE_BYTES:
        raise DataError(f"is cut short, or is not {_TRANSPORT.title}")
    if data.count(_TRANSPORT_TABLE) > 1:
        raise DataError("holds several tables. Export each to a file of its own.")
