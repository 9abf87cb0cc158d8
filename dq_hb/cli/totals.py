"""Commands for what a period delivers: its totals, and its final as a file."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import polars as pl
import typer

from dq_hb.cli.options import Period, SurveyFile, open_archive
from dq_hb.cli.output import ExitCode, Format, FormatOption, say, show
from dq_hb.report.sentences import number

if TYPE_CHECKING:
    from dq_hb.survey.review.review import Review
    from dq_hb.survey.totals.totals import Totals

_MOST_UNUSUAL = 10


class Against(StrEnum):
    PREVIOUS = "previous"
    LAST_YEAR = "last_year"


def totals(
    survey: SurveyFile,
    period: Period,
    by: Annotated[
        list[str] | None, typer.Option(help="A column whose values are the domains.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(help="Only this figure, with the causes of its change.")
    ] = None,
    domain: Annotated[str | None, typer.Option(help="Only this domain of --by.")] = None,
    units: Annotated[
        int | None,
        typer.Option(min=1, help="List so many of the units that drive each change instead."),
    ] = None,
    against: Annotated[
        Against, typer.Option(help="The total that the causes and the units explain a change from.")
    ] = Against.PREVIOUS,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show a period's totals, their changes and their quality, and point out the unusual ones."""
    from dq_hb.survey import Review, Totals

    archive = open_archive(survey)
    review = Review(archive, archive.calendar.parse(period))
    found = Totals(review)
    breakdown = tuple(by or ())
    since: Literal["previous", "last_year"] = against.value
    table = found.table(breakdown, column, against=since)
    if domain is not None:
        found.require_domain(breakdown, domain)
        table = table.filter(pl.col("domain") == domain)
    if units:
        parts = [
            found.drivers(name, breakdown, domain, units, against=since).select(
                pl.lit(name).alias("column"), pl.exclude("row")
            )
            for name in table["column"].unique(maintain_order=True)
        ]
        show(pl.concat(parts) if parts else pl.DataFrame(), output_format)
    elif output_format is Format.TABLE:
        show(_readable(table, found.parts if column or domain else ()))
    else:
        show(table, output_format)
    for sentence in [*found.notes, *_obstacle(review), *_unusual(found, breakdown, table)]:
        say(sentence)
    raise typer.Exit(_exit_code(review))


def _readable(table: pl.DataFrame, parts: tuple[str, ...]) -> pl.DataFrame:
    """As much as a terminal has room for: the causes of the changes, or else the quality."""
    shares = {"change": "change", "on year": "change_on_year", "error left": "error_left"}
    if not parts:
        shares |= {"responded": "response_share", "imputed": "imputation_share"}
    return table.select(
        "column",
        *(["domain"] if table["domain"].count() else []),
        "total",
        "previous",
        *(name for name in parts if (table[name] != 0).any()),
        *((pl.col(name) * 100).round(1).alias(f"{title} %") for title, name in shares.items()),
        pl.when(pl.col("unusual").is_not_null()).then(pl.lit("unusual")).alias("note"),
    )


def _obstacle(review: "Review") -> list[str]:
    if not review.blockers:
        return []
    return [f"{review.period} is held up: {review.obstacle(brief=True)}."]


def _unusual(found: "Totals", by: tuple[str, ...], table: pl.DataFrame) -> list[str]:
    """A sentence on each unusual total of the table or, if that is overall, of any breakdown."""
    from dq_hb.survey.totals.unusual import title_of

    if by:
        rows = table.drop_nulls("unusual").with_columns(by=pl.lit(list(by)))
    else:
        rows = found.unusual.filter(pl.col("column").is_in(table["column"].implode()))
    worst = rows.head(_MOST_UNUSUAL).iter_rows(named=True)
    lines = [f"Unusual: {title_of(row)}. {row['unusual']}{_driver(found, row)}" for row in worst]
    if len(rows) > _MOST_UNUSUAL:
        lines.append(f"Those are {_MOST_UNUSUAL} of {len(rows):,} unusual totals.")
    return lines


def _driver(found: "Totals", row: dict[str, Any]) -> str:
    """A sentence on the unit that has moved a total most."""
    units = found.drivers(row["column"], row["by"], row["domain"], most=1)
    if units.is_empty():
        return ""
    unit, name, amount = units.select("unit", "name", number(pl.col("contribution"))).row(0)
    return f" {f'{unit} ({name})' if name else unit} moved it most, by {amount}."


def _exit_code(review: "Review") -> ExitCode:
    """Totals can be given without the soft edits, but not vouched for without the hard ones."""
    hard = [finding for finding in review.result.findings.values() if finding.check.hard]
    if not all(finding.result for finding in hard):
        return ExitCode.NOT_DONE
    return ExitCode.FAILED if any(finding.blocks for finding in hard) else ExitCode.OK


def export(
    survey: SurveyFile,
    period: Period,
    out: Annotated[Path, typer.Option(help="The file to write: .csv, .xlsx or .parquet.")],
) -> None:
    """Write a period's final, with the status of each value."""
    from dq_hb.report.export import export as exported
    from dq_hb.survey.store.files import write_whole

    archive = open_archive(survey)
    period = archive.calendar.parse(period)
    write_whole(out, exported(archive, period, out.suffix))
    say(f"Wrote the final of {period} to {out}.")
