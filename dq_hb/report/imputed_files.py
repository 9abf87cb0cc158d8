"""An imputation as CSV or Parquet files."""

import io
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from dq_hb.errors import DefinitionError
from dq_hb.imputation.result import Imputation
from dq_hb.report import text
from dq_hb.survey.store.files import write_whole

# From here on, a float can no longer hold every whole number.
_EXACT_LIMIT = 2**53


def require_writable(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse outputs of an unknown format, or that would overwrite an input or each other."""
    taken: set[Path] = set()
    for output in outputs:
        if output.suffix.lower() not in (".csv", ".parquet"):
            raise DefinitionError(f"{output} should end in .csv or .parquet")
        if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
            raise DefinitionError(f"{output} holds reported data, which is never overwritten")
        if output.resolve() in taken:
            raise DefinitionError("--out and --cells need a file each")
        taken.add(output.resolve())


def write_imputation(imputation: Imputation, table_path: Path, cells_path: Path | None) -> None:
    """Write the imputed table with its marks and, if it has a path, the list of imputed values."""
    _write_table(imputation.marked, table_path)
    if cells_path:
        _write_table(imputed_cells(imputation), cells_path)


def imputed_cells(imputation: Imputation) -> pl.DataFrame:
    """A row for each imputed value, with its method and its donor."""
    return pl.from_pandas(imputation.cells).drop("row")


def _write_table(table: pl.DataFrame, path: Path) -> None:
    # The reader gives every number as a float, but a code of 1001 must not come back as 1001.0.
    whole = [column.name for column in table.select(pl.col(pl.Float64)) if _is_whole(column)]
    table = table.cast(dict.fromkeys(whole, pl.Int64))
    if path.suffix.lower() == ".csv":
        write_whole(path, text.csv(table))
    else:
        buffer = io.BytesIO()
        table.write_parquet(buffer)
        write_whole(path, buffer.getvalue())


def _is_whole(column: pl.Series) -> bool:
    return ((column == column.round()) & (column.abs() < _EXACT_LIMIT)).all()
