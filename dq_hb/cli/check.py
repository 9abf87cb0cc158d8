"""`dq-hb check`: an edit or a suite on files."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

from dq_hb.cli import options
from dq_hb.cli.output import Format, FormatOption, exit_code, say, show, summarise, working
from dq_hb.edits.check import Check
from dq_hb.edits.hb import HB
from dq_hb.edits.panel import Panel
from dq_hb.edits.rules import Rules
from dq_hb.edits.suite import Suite, SuiteResult
from dq_hb.errors import BaselineError, DefinitionError
from dq_hb.survey.reading.header import respelling
from dq_hb.survey.reading.layout import Layout
from dq_hb.survey.reading.reader import read_table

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
    return typer.Option(*names, help=help, rich_help_panel="One HB edit", show_default=False)


def check(
    current: Annotated[Path, typer.Argument(help="The period to check.")],
    key: Annotated[list[str], typer.Option(help="The column that identifies a unit. May repeat.")],
    prior: Annotated[
        list[str] | None, typer.Option(help="The reference period's file, or LAG=FILE. May repeat.")
    ] = None,
    suite: Annotated[list[Path] | None, typer.Option(help="A suite file to run.")] = None,
    rules: Annotated[Path | None, typer.Option(help="A text file of rules, one to a line.")] = None,
    column: Annotated[str | None, _hb("The column to judge.")] = None,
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
    """Run an HB edit, or a suite, on files, and print the flags."""
    given = {
        **{"column": column, "against": against, "by": by, "u": u, "a": a, "weight": weight},
        **{"quantiles": quantiles, "quantile_method": quantile_method, "min_units": min_units},
        **{"ties": ties, "c": c and (c[0] if len(c) == 1 else c)},
    }
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if bool(suite) + bool(rules) + bool(settings) != 1 or (suite and hard):
        raise DefinitionError(
            "give either --column with the options of one HB edit, or --suite, or --rules"
        )
    if suite:
        checks = Suite.load(*suite)
    else:
        checks = Suite(
            [
                Check(
                    Rules.load(rules) if rules else HB(**settings),
                    severity="critical" if hard else "warning",
                )
            ]
        )
    layout = options.layout_of(
        sheet=sheet,
        header_row=header_row,
        header_rows=header_rows,
        rename=rename,
        delimiter=delimiter,
        encoding=encoding,
        decimal=decimal,
        codes=codes,
    )

    files = _prior_files(prior or [], checks)
    table = _read(current, key, checks.label_columns, checks.number_columns, checks, layout)
    lagged = checks.earlier_columns
    earlier = {
        lag: _read(path, key, checks.earlier_labels, lagged, checks, layout)
        for lag, path in files.items()
    }
    panel = Panel(
        table,
        earlier.get(0, earlier),
        key,
        name=str(current),
        prior_names={lag: str(path) for lag, path in files.items()},
    )
    with working("Checking"):
        result = checks.each(panel)
    if result.results:
        show(_rows(result, key, form, every=every), form)
    summarise(result)
    raise typer.Exit(exit_code(result) or 2 * _judged_nothing(result))


def _prior_files(given: list[str], suite: Suite) -> dict[int, Path]:
    """The file at each lag. Lag 0 is one file that serves whatever the lag."""
    files: dict[int, Path] = {}
    for text in given:
        lag, _, path = text.partition("=")
        files |= {int(lag): Path(path)} if lag.isdigit() and path else {0: Path(text)}
    if len(files) < len(given) or (0 in files and len(files) > 1):
        raise DefinitionError("give one --prior, or several as LAG=FILE, such as 12=october.csv")
    needs = {name: own.edit.lags for name, own in suite.checks.items() if own.edit.lags}
    if 0 in files and len({lags[0] for lags in needs.values()}) > 1:
        raise DefinitionError("the suite reads different periods: give each --prior as LAG=FILE")
    for name, lags in needs.items():
        if not files.keys() & {0, *lags}:
            wanted = f"--prior {lags[0]}=FILE" if files else "--prior FILE"
            raise BaselineError(f"{name} could not run: it needs an earlier period, {wanted}")
    return files if needs else {}


def _read(
    path: Path, key: list[str], labels: list[str], numbers: list[str], suite: Suite, layout: Layout
) -> pl.DataFrame:
    with working(f"Reading {path}"):
        sheet = read_table(path, key=key, labels=labels, layout=layout.replace(numbers=numbers))
    for note in sheet.notes:
        say(f"{sheet.place}: {note}")
    return sheet.table.rename(respelling(sheet.table.columns, suite.columns))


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
