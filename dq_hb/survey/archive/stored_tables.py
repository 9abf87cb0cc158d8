"""Reading a survey's stored tables, and making them anew if their files are damaged."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from dq_hb.data import provenance
from dq_hb.engine.patterns import fits
from dq_hb.errors import DamageError, DataError
from dq_hb.reading.header import respelling
from dq_hb.survey.archive.entries import column_like
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.archive.open_survey import OpenSurvey
from dq_hb.survey.archive.publishing import for_publication
from dq_hb.survey.archive.supplied import amended


def load_table(opened: OpenSurvey, version: str) -> pl.DataFrame:
    """A stored table under the present column names. A damaged one is rebuilt if it can be."""
    try:
        table = opened.store.get(version)
    except DamageError as error:
        holders = opened.holdings.holders_of(version)
        for holder in holders:
            rebuild(opened, holder)
        if not opened.store.has(version):
            raise DamageError(f"{error}. {remedy(holders)}") from None
        table = opened.store.get(version)
    return with_present_names(opened, _with_whole_accents(table))


def _with_whole_accents(table: pl.DataFrame) -> pl.DataFrame:
    """Format 1 may hold ü as two characters, where files are now read with one."""
    texts = [table[name] for name, dtype in table.schema.items() if dtype == pl.String]
    accented = [text for text in texts if not text.str.join("").item().isascii()]
    return table.with_columns(text.str.normalize("NFC") for text in accented) if accented else table


def with_present_names(opened: OpenSurvey, table: pl.DataFrame) -> pl.DataFrame:
    """A table with its columns named as the definition and the suite now name them."""
    # A final that was made before a column was renamed still serves as a baseline.
    for old, new in opened.survey.source.rename.items():
        stored_name = column_like(old, table)
        if stored_name and not column_like(new, table):
            table = _renamed(table, {stored_name: new})
    return _renamed(table, respelling(table.columns, opened.named_columns))


def _renamed(table: pl.DataFrame, renaming: dict[str, str]) -> pl.DataFrame:
    if not renaming:
        return table
    return table.rename(renaming | provenance.marker_names(renaming), strict=False)


def source_types(opened: OpenSurvey, version: Version) -> dict[str, pl.DataType]:
    """The types that a version's columns had in its source, and should have when published."""
    stored = version.part("types")
    types = load_table(opened, stored).schema if stored else {}
    # Amounts that a source holds as text are still amounts.
    return {
        name: dtype
        for name, dtype in types.items()
        if not (dtype == pl.String and fits(name, opened.figures))
    }


def with_published(opened: OpenSurvey, final: Version) -> Version:
    """Put a final in the store in the form in which users get it, and add that to its parts."""
    parts = final.source_parts
    if not parts:
        return final
    others = load_table(opened, parts["others"]) if "others" in parts else None
    types = source_types(opened, final)
    published = for_publication(load_table(opened, final.version), others, types)
    return replace(final, parts=(final.parts or {}) | {"published": opened.store.put(published)})


def rebuild(opened: OpenSurvey, damaged: Version) -> None:
    """Make a version's tables anew, as far as a source still has them. `keep` writes them."""
    store = opened.store
    read_source_again(opened, damaged)
    # A table of the store's first format is read under its present name, and kept under its old.
    present_name = damaged.part("contents")
    if present_name and store.has(present_name):
        store.put(store.get(present_name), damaged.version)
    basis = damaged.basis
    if basis and damaged.is_amended and not store.has(damaged.version):
        corrections = opened.decisions(damaged.period).numbered(basis["decisions"])
        store.put(amended(load_table(opened, basis["supplied"]), corrections, opened.survey))
    if damaged.published != damaged.version:
        ingredients = damaged.tables - {damaged.published}
        if all(store.has(table) for table in ingredients):
            with_published(opened, damaged)


def read_source_again(opened: OpenSurvey, version: Version) -> None:
    """Read a version's period from its source and not from the cache, to get its tables back."""
    is_supplied_final = version.kind == "final" and version.is_supplied
    inbox = opened.final_inbox if is_supplied_final else opened.inbox
    inbox.read_again()
    with suppress(DataError):  # then the table stays damaged, which is the fault to report
        inbox.get(version.period)


def remedy(holders: Sequence[Version]) -> str:
    """What to do about a damaged table that is part of some versions."""
    for holder in holders:
        if holder.kind == "final" and not holder.is_supplied:
            return f"It is the final of {holder.period}: finalise that again, or restore the file."
    return "No source has it any more. Restore it from a backup."
