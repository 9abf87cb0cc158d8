"""One HB edit on one period, as the explorer's tables and figures need it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from dq_hb.edits.hb.edit import HB
from dq_hb.engine.check import Check
from dq_hb.engine.edit import Edit
from dq_hb.engine.reasons import Reason, Status, is_accepted, is_excluded
from dq_hb.engine.result import Result
from dq_hb.errors import DataError
from dq_hb.explorer.tuning.dataset import Dataset
from dq_hb.report.charts import Points
from dq_hb.report.flags import explained
from dq_hb.stats import Ints
from dq_hb.survey.archive.entries import describe_entry
from dq_hb.survey.archive.placing import corrected

ALL_STRATA = ""
# The heading of each of a result's columns, which is the paper's symbol where it has one.
_HEADINGS = {
    "value": "value",
    "reference": "reference",
    "lower": "lower",
    "upper": "upper",
    "score": "score",
    "ratio": "r",
    "magnitude": "magnitude",
    "symmetric_ratio": "s",
    "effect": "e",
}
_INDENT = "\N{EM SPACE}"


class FlagCounts(NamedTuple):
    """How many units have each verdict. `exclusions` are by reason."""

    accepted: int
    below: int
    above: int
    exclusions: dict[str, int]

    @property
    def flagged(self) -> int:
        return self.below + self.above

    @property
    def judged(self) -> int:
        return self.accepted + self.flagged

    @property
    def excluded(self) -> int:
        return sum(self.exclusions.values())

    def labelled(self) -> dict[str, int]:
        """The counts as the lines of a table."""
        return {
            "Accepted": self.accepted,
            "Flagged below the lower bound": self.below,
            "Flagged above the upper bound": self.above,
            "Excluded": self.excluded,
            **{f"{_INDENT}{reason}": count for reason, count in self.exclusions.items()},
            "All units": self.judged + self.excluded,
        }


@dataclass(frozen=True, eq=False)
class Analysis:
    """An HB check's result on a dataset. `Analysis.of` runs the check.

    Attributes:
        strata: The names of the edit's strata, if it has any.
        stratum: The stratum that is shown. The edit is fitted to all units regardless.
        rows: The units that are shown.
    """

    dataset: Dataset
    check: Check
    edit: HB
    result: Result
    strata: list[str]
    stratum: str
    rows: Ints
    reference_name: str

    @classmethod
    def of(cls, dataset: Dataset, check: Check, stratum: str = ALL_STRATA) -> Self:
        """Run a check. If it has no such `stratum`, all units are shown."""
        edit = check.edit
        assert isinstance(edit, HB)
        result = _run(check, dataset)
        strata = dataset.panel.strata(edit.by)
        names = sorted(strata.names) if edit.by else []
        if stratum != ALL_STRATA and stratum in names:
            rows = np.flatnonzero(strata.groups.codes == strata.names.index(stratum))
        else:
            stratum = ALL_STRATA
            rows = np.arange(len(dataset.table))
        return cls(
            dataset,
            check,
            edit,
            result,
            strata=names,
            stratum=stratum,
            rows=rows,
            reference_name=edit.against or dataset.earlier.titles[edit.lag],
        )

    def run(self, edit: Edit) -> Result:
        """Another edit's verdicts on the same units."""
        return _run(self.check.replace(edit=edit), self.dataset)

    @cached_property
    def points(self) -> Points:
        return Points.of(self.result, self.reference_name, self.rows, every_flag=True)

    @cached_property
    def figures(self) -> pl.DataFrame:
        """A row per unit that is shown: its place in the table, its verdict and its figures."""
        judgement = self.result.judgement
        verdicts = judgement.reason_names.fill_null("accepted").str.replace_all("_", " ")
        columns = self.result.columns(self.rows)
        table = {
            "row": self.rows,
            "flagged": self.result.is_flagged(self.rows),
            "verdict": verdicts[judgement.reasons[self.rows]],
            **{heading: columns[name] for name, heading in _HEADINGS.items()},
        }
        return pl.DataFrame(table, nan_to_null=True)

    def table(self, *, full: bool) -> pl.DataFrame:
        """The flagged units or, if `full`, every unit with all of the dataset's columns."""
        figures = self.figures if full else self.figures.filter("flagged")
        rows = figures["row"]
        decided = self._decisions_by_row()
        table = figures.select(
            "row",
            "flagged",
            self.dataset.titles.gather(rows).alias("unit"),
            pl.exclude("row", "flagged"),
            decision=pl.col("row").replace_strict(decided, default=None, return_dtype=pl.String),
        )
        if not full:
            return table
        clashing = {name: f"{name} (as given)" for name in table.columns}
        return table.hstack(self.dataset.table[rows].rename(clashing, strict=False))

    def _decisions_by_row(self) -> dict[int, str]:
        descriptions: dict[int, list[str]] = {}
        for cell, entry in self.dataset.decisions.items():
            descriptions.setdefault(cell.row, []).append(describe_entry(entry._asdict()))
        return {row: "; ".join(texts) for row, texts in descriptions.items()}

    def sentence(self, row: int) -> str:
        """Why a unit has its verdict."""
        reason = Reason(self.result.judgement.reasons[row])
        status = reason.verdict.status
        if status is Status.EXCLUDED:
            return f"Excluded from this edit: {_in_words(reason)}."
        why = explained(self.result, self.reference_name, rows=[row])["explanation"][0]
        return f"{status.capitalize()}: {why}."

    def flag_counts(self) -> FlagCounts:
        reasons = self.result.judgement.reasons[self.rows]
        flags = self.figures.filter("flagged")
        below = int((flags["value"] < flags["lower"]).sum())
        by_code = np.bincount(reasons[is_excluded(reasons)]).tolist()
        return FlagCounts(
            accepted=int(is_accepted(reasons).sum()),
            below=below,
            above=len(flags) - below,
            exclusions={
                _in_words(Reason(code)): count for code, count in enumerate(by_code) if count
            },
        )

    def statistics(self) -> dict[str, float | None]:
        """Summary statistics of the units that are shown, leaving out infinite values."""
        finite = self.figures.with_columns(
            pl.when(pl.col(name).is_finite()).then(name).alias(name)
            for name in ("value", "reference", "e")
        )
        value = pl.col("value")
        effect = pl.col("e")
        judged = pl.col("score").is_not_null()
        column = self.edit.column
        statistics = {
            "Flagged, % of the units judged": 100 * pl.col("flagged").sum() / judged.sum(),
            f"Mean of {column}": value.mean(),
            f"Median of {column}": value.median(),
            f"Skewness of {column}": value.skew(),
            f"Correlation with {self.reference_name}": pl.corr("value", "reference"),
            "Median of r": pl.col("r").filter(effect.is_not_null()).median(),
            "Least e": effect.min(),
            "Lower quartile of e": effect.quantile(0.25, "linear"),
            "Median of e": effect.median(),
            "Mean of e": effect.mean(),
            "Upper quartile of e": effect.quantile(0.75, "linear"),
            "Greatest e": effect.max(),
        }
        return finite.select(**statistics).fill_nan(None).row(0, named=True)

    def caution(self, row: int) -> str | None:
        """A sentence on a unit that the edit would flag with its corrections, if it would."""
        dataset = self.dataset
        panel = dataset.panel.revised(corrected(dataset.table, dataset.decisions))
        result = self.check.attempt(panel).result
        if not result or row not in result.flagged_rows:
            return None
        why = explained(result, self.reference_name, rows=[row])["explanation"][0]
        return f"{dataset.units[row]}: this edit would flag it as corrected: {why}"


def _run(check: Check, dataset: Dataset) -> Result:
    """A check's result. One with nothing to judge by is refused."""
    result = check.apply(dataset.panel)
    if result.unchecked:
        raise DataError(result.unchecked)
    return result


def _in_words(reason: Reason) -> str:
    return reason.label.replace("_", " ")
