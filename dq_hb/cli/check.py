"""`dq-hb check`: an edit or a suite on files."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

from dq_hb.cli import files, options
from dq_hb.cli.output import Format, FormatOption, exit_code, show, summarise, working
from dq_hb.data.panel import Panel
from dq_hb.edits.hb.edit import HB
from dq_hb.engine.check import Check
from dq_hb.engine.edit import Edit
from dq_hb.engine.suite import Suite, SuiteResult
from dq_hb.errors import DefinitionError

_SHOWN = (
    "status",
    "reason",
    "field",
    "value",
    "reference",
    "lower",
    "upper",
    "score",
    "unit_error",
    "fields",
    "broken",
)


def _hb(help: str, *names: str) -> Any:
    return typer.Option(
        *names, help=help, rich_help_panel="An HB edit for each column", show_default=False
    )


def check(
    context: typer.Context,
    current: Annotated[Path, typer.Argument(help="The period to check.")],
    key: Annotated[list[str], typer.Option(help="The column that identifies a unit. May repeat.")],
    prior: Annotated[
        list[str] | None, typer.Option(help="The reference period's file, or LAG=FILE. May repeat.")
    ] = None,
    suite: Annotated[
        list[Path] | None, typer.Option(help="A suite file to run. May repeat.")
    ] = None,
    rules: Annotated[
        list[Path] | None, typer.Option(help="A text file of rules, one to a line. May repeat.")
    ] = None,
    column: Annotated[list[str] | None, _hb("A column to judge. May repeat.")] = None,
    against: Annotated[str | None, _hb("Another column to compare with.")] = None,
    by: Annotated[list[str] | None, _hb("The column that forms strata. May repeat.")] = None,
    c: Annotated[
        list[float] | None, _hb("The width (4). Twice: lower, upper.", "-c", "--c")
    ] = None,
    u: Annotated[float | None, _hb("How much size counts (0.5).", "-u", "--u")] = None,
    a: Annotated[float | None, _hb("The least spread (0.05).", "-a", "--a")] = None,
    quantiles: Annotated[tuple[float, float] | None, _hb("The quantile pair (0.25 0.75).")] = None,
    quantile_method: Annotated[str | None, _hb("As in NumPy (linear).")] = None,
    min_units: Annotated[int | None, _hb("The smallest stratum to fit (10).")] = None,
    ties: Annotated[str | None, _hb("robust (the default) or textbook.")] = None,
    weight: Annotated[str | None, _hb("The column of sampling weights.")] = None,
    hard: Annotated[bool, _hb("Exit 1 if any unit is flagged.", "--hard")] = False,
    form: FormatOption = Format.TABLE,
    every: Annotated[bool, typer.Option("--all", help="Print every unit, not just flags.")] = False,
    sheet: options.Sheet = None,
    header_row: options.HeaderRow = None,
    header_rows: options.HeaderRows = None,
    rename: options.Rename = None,
    delimiter: options.Delimiter = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    codes: options.Codes = None,
) -> None:
    """Run HB edits, rules or a suite, on files, and print the flags."""
    given = {
        **{"against": against, "by": by, "u": u, "a": a, "weight": weight},
        **{"quantiles": quantiles, "quantile_method": quantile_method, "min_units": min_units},
        **{"ties": ties, "c": c and (c[0] if len(c) == 1 else c)},
    }
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    chosen = [choice for choice in (column, suite, rules) if choice]
    if len(chosen) != 1 or (settings and not column) or (suite and hard):
        raise DefinitionError(
            "give either --column with the options of an HB edit, or --suite, or --rules"
        )
    if suite:
        checks = Suite.load(*suite)
    else:
        edits: list[Edit] = [HB(name, **settings) for name in dict.fromkeys(column or ())]
        if rules:
            edits.append(files.read_rules(rules))
        checks = Suite(Check(edit, severity="critical" if hard else "warning") for edit in edits)
    layout, paths = options.layout_of(context.params), files.prior_files(prior or ())
    files.require_priors(paths, checks)
    paths = paths if checks.lags else {}
    now, then = (
        layout.replace(numbers=own) for own in (checks.number_columns, checks.earlier_columns)
    )
    table = files.read(current, key, checks.label_columns, now, checks.columns)
    earlier = {
        lag: files.read(path, key, checks.earlier_labels, then, checks.columns)
        for lag, path in paths.items()
    }
    panel = Panel(
        table,
        earlier.get(0, earlier),
        key,
        name=str(current),
        prior_names={lag: str(path) for lag, path in paths.items()},
    )
    with working("Checking"):
        result = checks.each(panel)
    if result.results:
        show(_rows(result, key, form, every=every), form)
    summarise(result)
    raise typer.Exit(exit_code(result) or 2 * _judged_nothing(result))


def _rows(result: SuiteResult, key: list[str], form: Format, *, every: bool) -> pl.DataFrame:
    rows = pl.from_pandas(result.units if every else result.flags)
    if form is not Format.TABLE:
        return rows
    wanted = [name for name in _SHOWN[0 if every else 1 :] if name in rows.columns]
    shown = [name for name in wanted if rows[name].is_not_null().any()]
    names = ["edit"] * (len(result.findings) > 1) + [*dict.fromkeys(key), *shown]
    return rows.select(names).with_columns(pl.col("^score$").round(2))


def _judged_nothing(result: SuiteResult) -> bool:
    """An edit that had nothing to judge by has not done the job, so it must not exit 0."""
    return any(own.unchecked for own in result.results.values())
