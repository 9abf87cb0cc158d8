"""`dq-hb impute`: a chain of imputers on files."""

from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from dq_hb.cli import options
from dq_hb.cli.options import LongColumns
from dq_hb.cli.output import ExitCode, aligned, say


def impute(
    context: typer.Context,
    current: Annotated[Path, typer.Argument(help="The period to impute. It is not changed.")],
    out: Annotated[Path, typer.Option(help="The .csv or .parquet file to write.")],
    key: Annotated[
        list[str] | None, typer.Option(help="The column that identifies a unit. May repeat.")
    ] = None,
    column: Annotated[list[str] | None, typer.Option(help="A column to fill. May repeat.")] = None,
    prior: Annotated[
        list[str] | None, typer.Option(help="The period before, or LAG=FILE. May repeat.")
    ] = None,
    rules: Annotated[
        list[Path] | None, typer.Option(help="A text file of rules that must hold. May repeat.")
    ] = None,
    suite: Annotated[
        list[Path] | None, typer.Option(help="A suite, whose flagged values are not learned from.")
    ] = None,
    chain: Annotated[
        str, typer.Option(help="A chain's YAML file, or its steps, such as '[trend, nearest]'.")
    ] = "recommended",
    weight: Annotated[str | None, typer.Option(help="The column of sampling weights.")] = None,
    cells: Annotated[
        Path | None, typer.Option(help="A file for each imputed value, its method and its donor.")
    ] = None,
    sheet: options.Sheet = None,
    header_row: options.HeaderRow = None,
    header_rows: options.HeaderRows = None,
    rename: options.Rename = None,
    delimiter: options.Delimiter = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    codes: options.Codes = None,
    long: LongColumns = None,
) -> None:
    """Fill a file's missing values, and make its rules hold. Exits 1 if any could not be."""
    from dq_hb.report.imputed_files import require_writable, write_imputation
    from dq_hb.survey.file_imputation import impute_files

    files = options.period_files(context, current, prior, key)
    outputs = [out, cells] if cells else [out]
    require_writable(outputs, inputs=[current, *files.priors.paths])
    imputation = impute_files(
        files,
        chain,
        columns=column or [],
        suite_files=suite or [],
        rule_files=rules or [],
        weight=weight,
    )
    write_imputation(imputation, out, cells)
    totals = pl.from_pandas(imputation.totals).filter(pl.col("imputed") > 0)
    totals = totals.with_columns(pl.col("change").round_sig_figs(3))
    say(f"{aligned(totals)}{imputation.summary}")
    raise typer.Exit(ExitCode.FAILED if imputation.problems else ExitCode.OK)
