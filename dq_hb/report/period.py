"""One period's report: the same flags as a page, a workbook, CSV and Parquet."""

import io
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from dq_hb.data.table import unit_name, unit_names
from dq_hb.imputation.result import Imputation
from dq_hb.report import groups, spreadsheets, text
from dq_hb.report.flags import callbacks, flag_table, for_export, reference_name
from dq_hb.report.imputed_files import imputed_cells
from dq_hb.report.review_sheet import REVIEW_SHEET, review_rows
from dq_hb.report.templates import template
from dq_hb.stats.blocks import in_threads
from dq_hb.survey.archive.entries import day_of, describe_entry
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.files import write_whole

# The environment variable that says where reports are served, if the survey does not.
REPORTS_URL = "DQ_HB_REPORTS_URL"
# What the page shows. The files beside it have everything.
MOST_CALLBACKS = 500
MOST_EXITS = 20
# How many columns' exits, imputed totals, blockers or flags of one unit are spelt out.
MOST_LINES = 10
# A workbook takes about a second per 5,000 flags, so a larger one waits to be asked for.
MOST_WORKBOOK_FLAGS = 5_000


@dataclass(frozen=True)
class Report:
    """The files that show a checked period's flags.

    Each set of inputs has a folder of its own, so a sheet being filled in is never replaced.
    """

    review: Review

    @property
    def name(self) -> str:
        """The report's folder, relative to that of all reports."""
        return f"{self.review.survey.name}/{self.review.period}/{self.review.inputs.version}"

    @property
    def folder(self) -> Path:
        return self.review.archive.store.folder / "reports" / self.name

    @cached_property
    def flags(self) -> pl.DataFrame:
        """A row per flag of every edit, in the order of the callback list."""
        return flag_table(self.review)

    @property
    def waiting(self) -> int:
        """How many units have an open flag."""
        return self.flags.filter("open")["row"].n_unique()

    @cached_property
    def plots(self) -> dict[str, dict[str, str]]:
        """By group and check, the address of an image. A wide group has only its worst few."""
        return {
            name: groups.plots_of(group, partial(reference_name, self.review))
            for name, group in self.review.result.groups.items()
        }

    @cached_property
    def exits(self) -> pl.DataFrame:
        """Units that were in the nearest baseline and have gone, with their share of its totals."""
        results = [
            result
            for result in self.review.result.results.values()
            if result.edit.matches_units and not result.edit.judges_blanks
        ]
        nearest_lag = min((result.edit.lags[0] for result in results), default=0)
        by_column = {
            result.edit.subject: result for result in results if result.edit.lags[0] == nearest_lag
        }
        schema = {"unit": pl.String, "column": pl.String, "value": pl.Float64, "share": pl.Float64}
        tables = [pl.DataFrame(schema=schema)]
        for column, result in by_column.items():
            exits = pl.from_pandas(result.exits)
            if not exits.is_empty():
                unit = unit_names(exits.select(result.panel.key))
                tables.append(
                    exits.select(unit=unit, column=pl.lit(column), value="reference", share="share")
                )
        return pl.concat(tables).sort("share", descending=True, nulls_last=True)

    @property
    def versions(self) -> dict[str, str]:
        """What the report was made from."""
        inputs = asdict(self.review.inputs)
        baselines = inputs.pop("baselines")
        inputs |= {f"final {period}": version for period, version in baselines.items()}
        inputs["last decision"] = inputs.pop("decision")
        inputs["all inputs"] = self.review.inputs.version
        return {name.replace("_", " "): str(version or "none") for name, version in inputs.items()}

    def write(self, *, workbook: bool = False) -> dict[str, Path]:
        """Write the files that are not there yet, and return all of their paths by name.

        With `workbook`, the Excel file is written however many flags there are.
        """
        exported = for_export(self.review, self.flags)
        makers: dict[str, Callable[[], bytes]] = {
            "flags.parquet": lambda: self._parquet(exported),
            "flags.csv": lambda: text.csv(exported, byte_order_mark=True),  # for Excel
            "flags.xlsx": lambda: self._workbook(exported),
            "report.html": self._page,
        }
        if not workbook and len(exported) > MOST_WORKBOOK_FLAGS:
            del makers["flags.xlsx"]
        absent = [name for name in makers if not (self.folder / name).exists()]

        def write_file(name: str) -> None:
            write_whole(self.folder / name, makers[name]())

        # In threads, one file is made while another waits for the disk.
        in_threads(write_file, absent, len(exported))
        files = {name: self.folder / name for name in makers}
        if imputation := self.review.imputation:
            files["imputed.csv"] = self.write_imputed(imputation)
        return files

    def write_imputed(self, imputation: Imputation) -> Path:
        """Write just the imputed values, which need no table of flags."""
        path = self.folder / "imputed.csv"
        if not path.exists():
            write_whole(path, text.csv(imputed_cells(imputation), byte_order_mark=True))
        return path

    def _parquet(self, flags: pl.DataFrame) -> bytes:
        buffer = io.BytesIO()
        flags.write_parquet(buffer, metadata=self.versions)
        return buffer.getvalue()

    def _workbook(self, flags: pl.DataFrame) -> bytes:
        versions = self.versions
        sheets = {
            REVIEW_SHEET: review_rows(self.review, self.flags),
            "Flags": flags,
            "Exits": self.exits.head(MOST_WORKBOOK_FLAGS),
            "Versions": pl.DataFrame({"input": versions.keys(), "version": versions.values()}),
        }
        result = self.review.result
        if any(group.group.is_wide for group in result.groups.values()):
            sheets[groups.SUMMARY_SHEET] = groups.summary_rows(result)
        return spreadsheets.workbook(sheets)

    def _imputed_totals(self) -> list[Any]:
        """The totals of the imputed columns. If the page cannot show all, the most moved lead."""
        if not self.review.imputation:
            return []
        totals = self.review.imputation.totals
        totals = totals[totals["imputed"] > 0]
        if len(totals) > MOST_LINES:
            totals = totals.sort_values("change", key=abs, ascending=False)
        return list(totals.itertuples())

    def _page(self) -> bytes:
        review = self.review
        exit_shares = self.exits.group_by("column", maintain_order=True).agg(
            pl.len(), pl.col("share").sum()
        )
        exits = self.exits
        if len(exit_shares) > MOST_LINES:
            exit_shares = exit_shares.sort("share", descending=True, nulls_last=True)
            # Or one unit would fill the table with its columns.
            exits = exits.unique("unit", keep="first", maintain_order=True)
        page = template("period.html").render(
            report=self,
            review=review,
            title=review.archive.calendar.title(review.period),
            groups=review.result.groups,
            callbacks=callbacks(self.flags, MOST_CALLBACKS).to_dicts(),
            waiting=self.waiting,
            exits=exits.head(MOST_EXITS).to_dicts(),
            exit_shares=exit_shares.rows(),
            decisions=list(review.decisions.values()),
            lapsed=review.fates.lapsed,
            notes=review.notes,
            imputed_totals=self._imputed_totals(),
            most=MOST_CALLBACKS,
            most_lines=MOST_LINES,
            most_plots=groups.MOST_PLOTS,
            column_counts=groups.column_counts,
            notes_of=groups.notes_of,
            has_workbook=len(self.flags) <= MOST_WORKBOOK_FLAGS,
            unit_name=unit_name,
            describe_entry=describe_entry,
            day_of=day_of,
        )
        return page.encode()
