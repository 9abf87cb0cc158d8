"""`dq-hb check`: an edit or a suite on files."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

from dq_hb.cli import options
from dq_hb.cli.options import LongColumns
from dq_hb.cli.output import (
    ExitCode,
    Format,
    FormatOption,
    exit_code,
    say,
    show,
    summarise,
    working,
)
from dq_hb.edits.hb.edit import HB
from dq_hb.engine.check import Check, Severity
from dq_hb.engine.suite import Suite, SuiteResult
from dq_hb.errors import DefinitionError, listing

# The columns of a result that are worth their room in a terminal.
_TABLE_COLUMNS = (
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
    redundant: Annotated[
        bool, typer.Option("--redundant", help="Also name the rules that others imply. It is slow.")
    ] = False,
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
    output_format: FormatOption = Format.TABLE,
    all_units: Annotated[
        bool, typer.Option("--all", help="Print every unit, not just flags.")
    ] = False,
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
    """Run HB edits, rules or a suite, on files, and print the flags."""
    hb_options = {
        "against": against,
        "by": by,
        "u": u,
        "a": a,
        "weight": weight,
        "quantiles": quantiles,
        "quantile_method": quantile_method,
        "min_units": min_units,
        "ties": ties,
        "c": c[0] if c and len(c) == 1 else c,
    }
    hb_settings = options.without_unset(hb_options)
    sources = [source for source in (column, suite, rules) if source]
    if len(sources) != 1 or (hb_settings and not column) or (suite and hard):
        raise DefinitionError(
            "give either --column with the options of an HB edit, or --suite, or --rules"
        )
    severity = Severity.CRITICAL if hard else Severity.WARNING
    if column:
        edits = [HB(name, **hb_settings) for name in dict.fromkeys(column)]
        checks = Suite(Check(edit, severity=severity) for edit in edits)
    elif suite:
        checks = Suite.load(*suite)
    else:
        from dq_hb.rules import read_rules

        checks = Suite([Check(read_rules(rules or []), severity=severity)])

    panel = options.period_files(context, current, prior, key).panel_for(checks)
    with working("Checking"):
        result = checks.each(panel)
    if result.results:
        rows = pl.from_pandas(result.units if all_units else result.flags)
        if output_format is Format.TABLE:
            rows = _brief(rows, key, with_edit=len(result.findings) > 1, with_status=all_units)
        show(rows, output_format)
    summarise(result)
    if redundant:
        _name_redundant_rules(checks)
    raise typer.Exit(_exit_code(result))


def _name_redundant_rules(suite: Suite) -> None:
    from dq_hb.rules import Rules

    edits = [edit for edit in suite.edits if isinstance(edit, Rules)]
    with working("Looking for redundant rules"):
        found = [pair for edit in edits for pair in edit.redundant().items()]
    for name, implied_by in found:
        others = listing([repr(other) for other in implied_by], most=8)
        why = f"follows from {others}" if implied_by else "always holds"
        say(f"The rule {name!r} is redundant: it {why}.")
    if not found:
        say("No rule is redundant.")


def _brief(
    rows: pl.DataFrame, key: list[str], *, with_edit: bool, with_status: bool
) -> pl.DataFrame:
    """The rows for a terminal: only the main columns, and none that is empty."""
    wanted = ("status", *_TABLE_COLUMNS) if with_status else _TABLE_COLUMNS
    filled = [name for name in wanted if name in rows.columns and rows[name].is_not_null().any()]
    names = [*dict.fromkeys(key), *filled]
    if with_edit:
        names.insert(0, "edit")
    return rows.select(names).with_columns(pl.col("^score$").round(2))


def _exit_code(result: SuiteResult) -> ExitCode:
    """An edit that had nothing to judge by has not done the job, so it must not exit 0."""
    code = exit_code(result)
    judged_nothing = any(edit_result.unchecked for edit_result in result.results.values())
    if code is ExitCode.OK and judged_nothing:
        return ExitCode.NOT_DONE
    return code
