"""One period's report: the same flags as a page, a workbook, CSV and Parquet."""

import io
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from operator import call
from pathlib import Path
from typing import Any

import polars as pl

from dq_hb.data.table import unit_name
from dq_hb.engine.check import Outcome
from dq_hb.imputation.result import Imputation
from dq_hb.report import groups, spreadsheets, svg, text
from dq_hb.report.addresses import desk_address
from dq_hb.report.charts import Chart
from dq_hb.report.exits import Exits
from dq_hb.report.flags import callbacks, flag_table, for_export, reference_name
from dq_hb.report.imputed_files import imputed_cells
from dq_hb.report.plots import MOST_PLOTS, charts_of
from dq_hb.report.review_sheet import REVIEW_SHEET, review_rows
from dq_hb.report.state import PAGE, Lead, period_folder
from dq_hb.report.templates import template
from dq_hb.report.totals_section import TotalsSection, all_totals
from dq_hb.stats.blocks import in_threads
from dq_hb.survey.archive.entries import day_of, describe_entry
from dq_hb.survey.review.review import Review
from dq_hb.survey.review.settling import rows_in
from dq_hb.survey.store.files import write_whole
from dq_hb.survey.totals.totals import Totals

# What the page shows. The files beside it have everything.
MOST_CALLBACKS = 500
MOST_EXITS = 20
MOST_EXIT_COLUMNS = 3
# How many entries of a suite are plotted. The desk plots any of them.
MOST_CHARTED = 30
# How many imputed totals, blockers or flags of one unit are spelt out.
MOST_LINES = 10
# A workbook takes about a second per 5,000 flags, so a larger one waits to be asked for.
MOST_WORKBOOK_FLAGS = 5_000
# No spreadsheet opens a longer file, and programs are better served by the Parquet one.
MOST_CSV_FLAGS = spreadsheets.SHEET_ROWS
_TOTALS = "totals.csv"
# These also depend on finals that are no inputs of the check, such as the period's own.
_REWRITTEN = (PAGE, _TOTALS)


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
        return period_folder(self.review.archive, self.review.period) / self.review.inputs.version

    @cached_property
    def flags(self) -> pl.DataFrame:
        """A row per flag of every edit, in the order of the callback list."""
        return flag_table(self.review)

    @property
    def waiting(self) -> int:
        """How many units have an open flag."""
        return self.flags.filter("open")["row"].n_unique()

    @cached_property
    def charts(self) -> dict[str, dict[str, Chart]]:
        """By group and check, its chart. Of very many groups or columns, the worst have them."""
        by_name = self.review.result.groups
        charts: dict[str, dict[str, Chart]] = {name: {} for name in by_name}
        charted = 0
        for name in groups.worst_first(by_name):
            charts[name] = charts_of(by_name[name], partial(reference_name, self.review))
            charted += bool(charts[name])
            if charted == MOST_CHARTED:
                break
        return charts

    @cached_property
    def plots(self) -> dict[str, dict[str, str]]:
        """By group and check, its chart as the address of an image."""
        return {name: svg.images(charts) for name, charts in self.charts.items()}

    @cached_property
    def totals(self) -> Totals:
        """The period's totals."""
        return Totals(self.review)

    @property
    def exits(self) -> pl.DataFrame:
        """A row per unit that was in the nearest baseline and has gone, largest first."""
        return self._exits.units

    @cached_property
    def _exits(self) -> Exits:
        return Exits.of(self.review)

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
        """Write the page, the totals and any file that is not there yet. Returns paths by name.

        Every page of the period, old or new, is given its present state. With `workbook`, the
        Excel file is written however many flags there are.
        """
        lead = Lead.of(self.review.archive, self.review.period, self.review)
        jobs = [lambda: all_totals(self.totals), lambda: for_export(self.review, self.flags)]
        every_total, exported = in_threads(call, jobs, len(self.review.units))
        makers: dict[str, Callable[[], bytes]] = {
            "flags.parquet": lambda: self._parquet(exported),
            "flags.csv": lambda: text.csv(exported, byte_order_mark=True),  # for Excel
            "flags.xlsx": lambda: self._workbook(exported),
            _TOTALS: lambda: text.csv(every_total, byte_order_mark=True),
            PAGE: lambda: self._page(lead, every_total),
        }
        if not workbook and len(exported) > MOST_WORKBOOK_FLAGS:
            del makers["flags.xlsx"]
        if len(exported) > MOST_CSV_FLAGS:
            del makers["flags.csv"]
        due = [name for name in makers if name in _REWRITTEN or not (self.folder / name).exists()]

        def write_file(name: str) -> None:
            write_whole(self.folder / name, makers[name]())

        # In threads, one file is made while another waits for the disk.
        in_threads(write_file, due, len(exported))
        lead.put_on_pages()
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

    def _page(self, lead: Lead, every_total: pl.DataFrame) -> bytes:
        review = self.review
        findings = review.result.findings
        page = template("period.html").render(
            lead=lead.html(review.inputs.version),
            desk=partial(desk_address, review.survey, review.period),
            report=self,
            review=review,
            title=review.archive.calendar.title(review.period),
            groups=review.result.groups,
            callbacks=callbacks(self.flags, MOST_CALLBACKS).to_dicts(),
            waiting=self.waiting,
            below_cut_off=rows_in(review.below_cut_off).size,
            unchecked=[name for name in findings if findings[name].outcome is Outcome.UNCHECKED],
            totals=TotalsSection.of(self.totals, every_total),
            exits=self._exits,
            decisions=review.decisions.entries,
            lapsed=review.fates.lapsed,
            notes=review.notes,
            imputed_totals=self._imputed_totals(),
            most=MOST_CALLBACKS,
            most_lines=MOST_LINES,
            most_charted=MOST_CHARTED,
            most_plots=MOST_PLOTS,
            most_exits=MOST_EXITS,
            most_exit_columns=MOST_EXIT_COLUMNS,
            panels=svg.panels,
            outcome_in_words=groups.outcome_in_words,
            column_counts=groups.column_counts,
            notes_of=groups.notes_of,
            has_workbook=len(self.flags) <= MOST_WORKBOOK_FLAGS,
            has_csv=len(self.flags) <= MOST_CSV_FLAGS,
            unit_name=unit_name,
            describe_entry=describe_entry,
            day_of=day_of,
        )
        return page.encode()
