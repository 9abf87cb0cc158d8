"""A period's final as a file for its users, with the status of each value."""

import io
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from dq_hb.data import provenance
from dq_hb.data.table import Table, as_text
from dq_hb.errors import DataError, DefinitionError, ReviewError, listing
from dq_hb.report import text
from dq_hb.report.spreadsheets import workbook
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.fates import describe_blocking
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.archive.placing import with_decided_marks
from dq_hb.survey.archive.resolving import for_period
from dq_hb.survey.review.finalising import current_final, damage
from dq_hb.survey.store.entries import Action

# What a cell of Excel's can hold.
_EXCEL_DIGITS = 15
_EXCEL_CHARACTERS = 32_767


class StatedFinal(NamedTuple):
    """A final as it is published, with its marks put in words.

    Attributes:
        rows: The rows without marks, but for that of the rows which are no respondents.
        statuses: By figure, the status of each value.
        absent: Whether each row stands for a unit that sent none.
    """

    rows: pl.DataFrame
    statuses: dict[str, pl.Series]
    absent: pl.Series


def stated(archive: Archive, final: Version) -> StatedFinal:
    """A final with a status for each figure, in place of marks that only some periods have."""
    decided = final.basis.get("decisions") if final.basis else []
    entries = archive.decisions(final.period)
    applied = set(entries.numbers.tolist() if decided is None else decided)
    if final.is_supplied:  # it takes only corrections, so it does not list the confirmations
        applied.update(entries.in_force.where(action=Action.CONFIRM.value).numbers.tolist())
    marked = with_decided_marks(
        archive.table(final.published), entries.numbered(applied), archive.survey
    )
    table = Table(marked, "the final")
    statuses = {
        name: provenance.in_words(provenance.of(table, name))
        for name in for_period(archive, final.period).figures
        if table.has_numbers(name)
    }
    absent = pl.Series(provenance.absent(table))
    return StatedFinal(provenance.without_marks(marked), statuses, absent)


def export(archive: Archive, period: str, suffix: str) -> bytes:
    """A period's final as a file, with a "NAME status" column after each figure.

    A status is reported, confirmed, corrected, imputed, undecided or missing.

    Args:
        archive: The survey's periods.
        period: The period, as the survey's calendar names it, such as "2024-02".
        suffix: ".csv", ".xlsx" or ".parquet".

    Raises:
        ReviewError: The period has no final, or has changed since that was made.
        DefinitionError: The suffix is none of those.
    """
    write = _WRITERS.get(f".{suffix.lower().removeprefix('.')}")
    if not write:
        raise DefinitionError(f"the file's name should end in one of {listing(SUFFIXES)}")
    rows, statuses, _ = stated(archive, _required_final(archive, period))
    status_names = {f"{name} status" for name in statuses}
    columns = []
    for column in rows:
        name = column.name
        while name in status_names or (name != column.name and name in rows.columns):
            name = f"source_{name}"
        columns.append(column.alias(name))
        if column.name in statuses:
            columns.append(statuses[column.name].alias(f"{column.name} status"))
    return write(pl.DataFrame(columns))


def _required_final(archive: Archive, period: str) -> Version:
    if final := current_final(archive, period):
        # A correction that has been lost must not go unnoticed because the final is supplied.
        if final.is_supplied and (lapses := archive.fates(period).blocking):
            raise ReviewError(f"{period} cannot be exported: {describe_blocking(lapses)}")
        return final
    final = archive.final(period)
    if not final:
        archive.responses(period)  # says so if there is no such period
        raise ReviewError(f"{period} has no final to export. Finalise it first.")
    why = damage(archive, final) or "it is older than the period's responses, decisions or baseline"
    raise ReviewError(f"the final of {period} cannot be exported: {why}. Finalise it again.")


def _csv(table: pl.DataFrame) -> bytes:
    return text.csv(table.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String)))


def _excel(table: pl.DataFrame) -> bytes:
    return workbook({"Final": pl.DataFrame([_for_excel(column) for column in table])})


def _for_excel(column: pl.Series) -> pl.Series:
    """A column as numbers if Excel can hold them as they are, and else as text."""
    if column.dtype == pl.Boolean:
        return column
    if column.dtype.is_float():
        # By way of its digits, or a 32-bit 0.1 would become 0.10000000149.
        return column.cast(pl.String).cast(pl.Float64).fill_nan(None)
    spelt = as_text(column)
    if column.dtype.is_numeric():
        digits = spelt.str.replace_all(r"\D", "").str.strip_chars("0").str.len_bytes()
        return spelt if (digits > _EXCEL_DIGITS).any() else spelt.cast(pl.Float64)
    if (spelt.str.len_chars() > _EXCEL_CHARACTERS).any():
        raise DataError(f"{column.name!r} has text that is too long for Excel. Use CSV or Parquet.")
    return spelt


def _parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()


_WRITERS: dict[str, Callable[[pl.DataFrame], bytes]] = {
    ".csv": _csv,
    ".xlsx": _excel,
    ".parquet": _parquet,
}
SUFFIXES = tuple(_WRITERS)
