"""`dq-hb impute`: a chain of imputers on files."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from dq_hb.cli import files, options
from dq_hb.cli.output import aligned, say, working
from dq_hb.data.panel import Panel
from dq_hb.edits.rules.edit import hard_rules
from dq_hb.engine.check import Check
from dq_hb.engine.document import read_value
from dq_hb.engine.suite import Suite
from dq_hb.errors import DefinitionError, located
from dq_hb.report import text

if TYPE_CHECKING:
    from dq_hb.imputation import Chain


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
) -> None:
    """Fill a file's missing values, and make its rules hold. Exits 1 if any could not be."""
    from dq_hb.imputation.chain import suspects
    from dq_hb.survey.store.files import write_whole

    layout, earlier = options.layout_of(context.params), files.prior_files(prior or ())
    _require_new([out, *filter(None, [cells])], [current, *earlier.values()])
    checks = [*(Suite.load(*suite).checks.values() if suite else ())]
    checks += [Check(files.read_rules(rules), severity="critical")] if rules else []
    edits = Suite(checks) if checks else None
    hard = hard_rules(edits) if edits else None
    steps = chain_of(chain)
    steps = steps.replace(columns=column or steps.columns).completed(
        rules=bool(hard), columns=tuple(edits.figures if edits else ())
    )
    if edits:
        files.require_priors(earlier, edits)
    if earlier and not key:
        raise DefinitionError("give --key, to match units with the earlier periods")

    spellings = [*steps.reads, *(edits.columns if edits else ()), *filter(None, [weight])]
    labels, numbers = (edits.label_columns, edits.number_columns) if edits else ([], [])
    table = files.read(current, key or (), labels, layout.replace(numbers=numbers), spellings)
    lone = min(edits.nearest_lags, default=1) if edits else 1
    earlier = {lag or lone: path for lag, path in earlier.items()}
    panel = Panel(
        table,
        {lag: files.read(own, key or (), (), layout, spellings) for lag, own in earlier.items()},
        key,
        name=str(current),
        prior_names={lag: str(path) for lag, path in earlier.items()},
    )
    with working("Imputing"):
        found = edits.apply(panel) if suite and edits else None
        done = steps.apply(panel, hard, flagged=suspects(found), weight=weight)
    write_whole(out, _encoded(done.marked, out))
    if cells:
        write_whole(cells, _encoded(pl.from_pandas(done.cells).drop("row"), cells))
    totals = pl.from_pandas(done.totals).filter(pl.col("imputed") > 0)
    say(f"{aligned(totals.with_columns(pl.col('change').round_sig_figs(3)))}{done.summary}")
    raise typer.Exit(int(bool(done.problems)))


def chain_of(written: str) -> "Chain":
    from dq_hb.imputation import Chain

    with located(written):
        is_file = written.lower().endswith((".yaml", ".yml", ".json"))
        return Chain.of(read_value(Path(written) if is_file else written))


def _require_new(outputs: list[Path], inputs: list[Path]) -> None:
    for place, path in enumerate(outputs):
        if path.suffix.lower() not in (".csv", ".parquet"):
            raise DefinitionError(f"{path} should end in .csv or .parquet")
        if any(path.exists() and own.exists() and path.samefile(own) for own in inputs):
            raise DefinitionError(f"{path} holds reported data, which is never overwritten")
        if path.resolve() in [own.resolve() for own in outputs[:place]]:
            raise DefinitionError("--out and --cells need a file each")


def _encoded(table: pl.DataFrame, path: Path) -> bytes:
    # The reader gives every number as a float, but a code of 1001 must not come back as 1001.0.
    floats = table.select(pl.col(pl.Float64))
    whole = [own.name for own in floats if ((own == own.round()) & (own.abs() < 2**53)).all()]
    table = table.cast(dict.fromkeys(whole, pl.Int64))
    if path.suffix.lower() == ".csv":
        return text.csv(table)
    table.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()
