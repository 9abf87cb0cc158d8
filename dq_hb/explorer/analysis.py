"""One HB edit on one period, as the explorer's tables and figures need it."""

from functools import cached_property

import numpy as np
import polars as pl

from dq_hb.data.table import ALL
from dq_hb.edits.hb.edit import HB
from dq_hb.engine.check import Check
from dq_hb.engine.edit import Edit
from dq_hb.engine.reasons import Reason
from dq_hb.engine.result import Result
from dq_hb.errors import DataError
from dq_hb.evaluation.trials import Trial
from dq_hb.evaluation.tuning import best_shape
from dq_hb.evaluation.workload import stretch_for, stretches
from dq_hb.explorer.dataset import Dataset
from dq_hb.report.charts import Points
from dq_hb.report.flags import explained
from dq_hb.stats import Floats, Ints
from dq_hb.survey.archive.entries import describe_entry

# The result's columns, under the paper's symbols where it has them.
_FIGURES = {
    **{name: name for name in ("value", "reference", "lower", "upper", "score")},
    **{"ratio": "r", "magnitude": "magnitude", "symmetric_ratio": "s", "effect": "e"},
}


class Analysis:
    """The edit is always fitted to all units. `stratum` only narrows those that are shown."""

    def __init__(self, dataset: Dataset, check: Check, stratum: str = "") -> None:
        assert isinstance(check.edit, HB)
        self.dataset, self.check, self.edit = dataset, check, check.edit
        self.result = self.run(self.edit)
        strata = dataset.panel.strata(self.edit.by)
        self.strata = sorted(strata.names) if self.edit.by else []
        self.stratum = stratum if stratum in self.strata else ""
        self.rows: Ints = np.arange(len(dataset.table))
        if self.stratum:
            self.rows = np.flatnonzero(strata.groups.codes == strata.names.index(stratum))
        self.reference_name = self.edit.against or dataset.earlier.titles[self.edit.lag]

    def run(self, edit: Edit) -> Result:
        """An edit's verdicts on the same units. One with nothing to judge by is refused."""
        result = self.check.replace(edit=edit).apply(self.dataset.panel)
        if result.unchecked:
            raise DataError(result.unchecked)
        return result

    @cached_property
    def points(self) -> Points:
        return Points(self.result, self.reference_name, self.rows, every_flag=True)

    @cached_property
    def figures(self) -> pl.DataFrame:
        """A row per unit that is shown: its place in the table, its verdict and its figures."""
        columns, reasons = self.result.columns(self.rows), self.result.judgement.reasons[self.rows]
        verdicts = self.result.judgement.reason_names.fill_null("accepted").str.replace_all(
            "_", " "
        )
        table = {
            "row": self.rows,
            "flagged": self.result.is_flagged(self.rows),
            "verdict": verdicts[reasons],
        }
        return pl.DataFrame(
            table | {own: columns[name] for name, own in _FIGURES.items()}, nan_to_null=True
        )

    def table(self, *, full: bool) -> pl.DataFrame:
        """The flagged units or, with all of their columns, every one."""
        dataset = self.dataset
        figures = self.figures if full else self.figures.filter("flagged")
        rows = figures["row"]
        decided: dict[int, list[str]] = {}
        for cell, entry in dataset.decisions.items():
            decided.setdefault(cell.row, []).append(describe_entry(entry._asdict()))
        said = {row: "; ".join(own) for row, own in decided.items()}
        table = figures.select(
            "row",
            "flagged",
            dataset.titles.gather(rows).alias("unit"),
            pl.exclude("row", "flagged"),
            decision=pl.col("row").replace_strict(said, default=None, return_dtype=pl.String),
        )
        if not full:
            return table
        given = dataset.table[rows]
        return table.hstack(
            given.rename({name: f"{name} (as given)" for name in table.columns}, strict=False)
        )

    def sentence(self, row: int) -> str:
        """Why a unit has its verdict."""
        reason = Reason(self.result.judgement.reasons[row])
        if reason.verdict.status == "excluded":
            return f"Excluded from this edit: {reason.name.lower().replace('_', ' ')}."
        why = explained(self.result, self.reference_name, rows=[row])["explanation"][0]
        return f"{reason.verdict.status.capitalize()}: {why}."

    def flag_summary(self) -> dict[str, int]:
        figures, reasons = self.figures, self.result.judgement.reasons[self.rows]
        flags = figures.filter("flagged")
        below = int((flags["value"] < flags["lower"]).sum())
        excluded = np.bincount(reasons[reasons >= Reason.MISSING])
        return {
            "Accepted": int((reasons == 0).sum()),
            "Flagged below the lower bound": below,
            "Flagged above the upper bound": len(flags) - below,
            "Excluded": int(excluded.sum()),
            **{
                f"\u2003{Reason(code).name.lower().replace('_', ' ')}": int(n)
                for code, n in enumerate(excluded)
                if n
            },
            "All units": len(figures),
        }

    def statistics(self) -> dict[str, float | None]:
        finite = self.figures.with_columns(
            pl.when(pl.col(name).is_finite()).then(name).alias(name)
            for name in ("value", "reference", "e")
        )
        value, effect, judged = pl.col("value"), pl.col("e"), pl.col("score").is_not_null()
        column = self.edit.column
        figures = {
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
        row = (
            finite.select(own.alias(str(n)) for n, own in enumerate(figures.values()))
            .fill_nan(None)
            .row(0)
        )
        return dict(zip(figures, row, strict=True))

    @cached_property
    def _stretches(self) -> Floats:
        return stretches(self.result)

    def workload(self) -> tuple[Floats, Ints]:
        """A range of c, and how many of the units that are shown each would flag."""
        c, own = float(np.ravel(self.edit.c)[0]), np.sort(self._stretches[self.rows])
        widths = np.union1d(np.geomspace(min(1, c), max(200, c), 150), [c])
        return widths, own.size - own.searchsorted(widths / c, side="right")

    def for_budget(self, budget: int, *, reshape: bool) -> HB:
        """The edit with the c for a budget and, if `reshape`, the best u and quantiles."""
        edit, dataset = self.edit, self.dataset
        if reshape:
            trial = Trial(dataset.table, None, dataset.earlier, dataset.key, dataset.title)
            best = best_shape(edit, trial, budget)
            edit = edit.replace(u=best.u, quantiles=best.quantiles)
        own = stretches(self.run(edit))
        factor, widths = stretch_for([own], budget), np.ravel(edit.c)
        for digits in range(2, 16):  # the fewest that flag the same units
            rounded = [float(f"{c * factor:.{digits}g}") for c in widths]
            if all((own > near).sum() == (own > factor).sum() for near in rounded / widths):
                break
        return edit.replace(c=rounded if widths.size > 1 else rounded[0], c_error=None)

    def crossed(self, other: Result) -> Ints:
        """Which edit flags each unit: 0 for neither, 1 for HB, 2 for the other and 3 for both."""
        return self.result.is_flagged(ALL) + 2 * other.is_flagged(ALL)
