"""A period's tables as they were last stored, for whoever builds on a survey."""

import polars as pl

from dq_hb.report.flags import for_export
from dq_hb.report.imputed_files import imputed_cells
from dq_hb.report.period import Report
from dq_hb.report.state import period_folder
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.digest import digest
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.archive.publishing import for_publication
from dq_hb.survey.archive.stored_tables import source_types
from dq_hb.survey.definition import Survey
from dq_hb.survey.review.review import Review


def responses(archive: Archive, period: str) -> pl.DataFrame | None:
    """The last responses that were received, in the source's types."""
    versions = archive.holdings.versions(period, "responses")
    if not versions:
        return None
    table = archive.table(versions[-1].version)
    return for_publication(table, None, source_types(archive, versions[-1]))


def flags(archive: Archive, period: str) -> pl.DataFrame | None:
    """The flags of the period's last check, with their decisions."""
    check = archive.record.last_check(period)
    if not check:
        return None
    path = period_folder(archive, period) / digest(check.inputs) / "flags.parquet"
    if not path.exists():  # reports may be deleted, and a decision writes none
        return report_flags(Report(Review(archive, period)))
    table = pl.read_parquet(path.read_bytes())
    return _with_typed_keys(table, archive, archive.holdings.versions(period, "responses")[-1])


def report_flags(report: Report) -> pl.DataFrame:
    """A report's flags, with keys that can be joined to the source's and the final's."""
    review = report.review
    return _with_typed_keys(for_export(review, report.flags), review.archive, review.responses)


def imputed(archive: Archive, period: str) -> pl.DataFrame | None:
    """Each value that imputation gives the period as it stands."""
    imputation = Review(archive, period).imputation if archive.record.last_check(period) else None
    return imputed_cells(imputation) if imputation else None


def final(archive: Archive, period: str) -> pl.DataFrame | None:
    """The period's latest final, as `dq-hb finalise` hands it out."""
    version = archive.final(period)
    return archive.table(version.published) if version else None


def labelled(table: pl.DataFrame, survey: Survey, period: str) -> pl.DataFrame:
    """A table with its period and part, unless it has such columns, to stack with others."""
    labels = {"period": period}
    if survey.part_column and survey.part:
        labels[survey.part_column] = survey.part
    return table.with_columns(
        pl.lit(value).alias(name) for name, value in labels.items() if name not in table.columns
    )


def _with_typed_keys(table: pl.DataFrame, archive: Archive, responses: Version) -> pl.DataFrame:
    types = source_types(archive, responses)
    key = archive.survey.key
    # A key column whose name the flags have already is there with a prefix.
    names = {name: f"key_{name}" if f"key_{name}" in table.columns else name for name in key}
    return for_publication(table, None, {names[name]: types[name] for name in key if name in types})
