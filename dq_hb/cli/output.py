"""Results go to standard output, and everything else to standard error."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated, TypeVar

import polars as pl
import typer

from dq_hb.engine.check import Outcome
from dq_hb.engine.suite import SuiteResult
from dq_hb.errors import without_secrets
from dq_hb.report import text
from dq_hb.report.sentences import delivery_verdict, number

T = TypeVar("T")


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]


def say(message: str) -> None:
    print(text.printable(without_secrets(message)), file=sys.stderr)


def show(table: pl.DataFrame, form: Format = Format.TABLE) -> None:
    """Print every row. JSON has null for what is missing or infinite."""
    if form is Format.TABLE:
        data = text.printable(aligned(table)).encode(sys.stdout.encoding, "replace")
    else:
        data = text.csv(table) if form is Format.CSV else f"{table.write_json()}\n".encode()
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # as with `| head`, which must not change the exit code
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def aligned(table: pl.DataFrame) -> str:
    if table.is_empty():
        return ""
    columns = []
    for name, kind in table.schema.items():
        cell = pl.nth(table.columns.index(name))
        spelt = number(cell.cast(float)) if kind.is_numeric() else cell.cast(pl.String)
        cells = table.select(spelt.str.replace_all(r"\s+", " ").fill_null("")).to_series()
        cells = pl.concat([pl.Series([name]), cells]).alias(name)
        width = cells.str.len_chars().sort()[-1]
        columns.append(
            cells.str.pad_start(width) if kind.is_numeric() else cells.str.pad_end(width)
        )
    lines = pl.DataFrame(columns).select(
        pl.concat_str(pl.all(), separator="  ").str.strip_chars_end()
    )
    return "\n".join(lines.to_series()) + "\n"


def summarise(result: SuiteResult) -> None:
    for name, found in result.findings.items():
        soft = found.outcome is Outcome.FAILED and not found.blocks
        decided = f" Decided: {found.decided:,}." if found.decided else ""
        detail = f"{found.result.summary}{decided}" if found.result else found.error
        if found.result and found.check.edit.judges_delivery:
            verdict = [] if found.stops else [delivery_verdict(found)]
            detail = " ".join([*verdict, *found.result.summary.notes])
        outcome = "stopped" if found.stops else "to review" if soft else found.outcome
        say(f"{name}: {outcome}. {detail}")


def exit_code(result: SuiteResult) -> int:
    return 2 if len(result.results) < len(result.findings) else int(result.blocked)


@contextmanager
def working(description: str) -> Iterator[None]:
    """A spinner, if a person is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(text.printable(description))):
        yield


def progress(items: Sequence[T], description: str) -> Iterable[T]:
    """A progress bar, if a person is watching."""
    if len(items) < 2 or not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, console=Console(stderr=True), transient=True)
