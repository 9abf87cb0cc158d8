"""Results go to standard output, and everything else to standard error."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum, StrEnum
from typing import Annotated, TypeVar

import polars as pl
import typer

from dq_hb.engine.check import Finding
from dq_hb.engine.groups import GroupResult
from dq_hb.engine.reasons import Status
from dq_hb.engine.suite import SuiteResult
from dq_hb.errors import without_secrets
from dq_hb.report import text
from dq_hb.report.groups import column_counts, outcome_in_words, worst_outcome
from dq_hb.report.sentences import delivery_verdict, number

T = TypeVar("T")
# How many of a group's columns get a line of their own.
_MOST_COLUMNS = 5


class ExitCode(IntEnum):
    """How a command ends. Of several outcomes, the highest counts."""

    OK = 0
    FAILED = 1  # the data is at fault, as when a hard edit fails
    NOT_DONE = 2


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]


def say(message: str) -> None:
    """Print a message to standard error, without any password that it may quote."""
    print(text.printable(without_secrets(message)), file=sys.stderr)


def show(table: pl.DataFrame, output_format: Format = Format.TABLE) -> None:
    """Print every row. JSON has null for what is missing or infinite."""
    if output_format is Format.TABLE:
        data = text.printable(aligned(table)).encode(sys.stdout.encoding, "replace")
    elif output_format is Format.CSV:
        data = text.csv(table)
    else:
        data = f"{table.write_json()}\n".encode()
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # as with `| head`, which must not change the exit code
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def aligned(table: pl.DataFrame) -> str:
    """A table as lines of text, with numbers aligned to the right and the rest to the left."""
    if table.is_empty():
        return ""
    columns = pl.DataFrame([_padded(column) for column in table])
    lines = columns.select(pl.concat_str(pl.all(), separator="  ").str.strip_chars_end())
    return "\n".join(lines.to_series()) + "\n"


def _padded(column: pl.Series) -> pl.Series:
    """A column's heading and its cells, as text of one width."""
    is_numeric = column.dtype.is_numeric()
    cell = pl.first()
    spelt = number(cell.cast(float)) if is_numeric else cell.cast(pl.String)
    on_one_line = spelt.str.replace_all(r"\s+", " ").fill_null("")
    cells = column.to_frame().select(on_one_line).to_series()
    cells = pl.concat([pl.Series([column.name]), cells]).alias(column.name)
    width = cells.str.len_chars().sort()[-1]
    return cells.str.pad_start(width) if is_numeric else cells.str.pad_end(width)


def summarise(result: SuiteResult) -> None:
    """Say how each check went, a line each. A wide group has a line, and its worst few columns."""
    for name, group in result.groups.items():
        if group.group.is_wide:
            _summarise_group(name, group)
        else:
            say(_line(name, group.findings[name]))


def _summarise_group(name: str, group: GroupResult) -> None:
    counts = ", ".join(f"{group.count(status):,} {status.value}" for status in Status)
    sentences = [f"{name}: {worst_outcome(group)}.", column_counts(group), f"Values: {counts}."]
    if group.decided:
        sentences.append(f"Decided: {group.decided:,}.")
    say(" ".join(filter(None, [*sentences, group.group.note])))
    failing = list(group.failing.items())
    for check, finding in failing[:_MOST_COLUMNS]:
        say(f"  {_line(check, finding)}")
    if len(failing) > _MOST_COLUMNS:
        say(f"  Those are the worst {_MOST_COLUMNS} of {len(failing):,} that did not pass.")


def _line(name: str, finding: Finding) -> str:
    return f"{name}: {outcome_in_words(finding)}. {_detail(finding)}"


def _detail(finding: Finding) -> str | None:
    if not finding.result:
        return finding.error
    summary = finding.result.summary
    if finding.check.edit.judges_delivery:
        verdict = [] if finding.stops else [delivery_verdict(finding)]
        return " ".join([*verdict, *summary.notes])
    if finding.decided:
        return f"{summary} Decided: {finding.decided:,}."
    return str(summary)


def exit_code(result: SuiteResult) -> ExitCode:
    if any(finding.result is None for finding in result.findings.values()):
        return ExitCode.NOT_DONE
    return ExitCode.FAILED if result.blocked else ExitCode.OK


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
