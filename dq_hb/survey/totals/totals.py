"""Macro-editing: a period's totals by domain, from the top down to the units that move them."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import polars as pl

from dq_hb.data.table import key_columns
from dq_hb.errors import DataError, DefinitionError, counted, listing, suggest
from dq_hb.stats import Floats
from dq_hb.stats.blocks import in_threads
from dq_hb.stats.groups import Groups
from dq_hb.survey.review.review import Review
from dq_hb.survey.totals import drivers, unusual
from dq_hb.survey.totals.breakdowns import breakdowns
from dq_hb.survey.totals.change import PARTS, Change
from dq_hb.survey.totals.current import Current
from dq_hb.survey.totals.domains import Domains
from dq_hb.survey.totals.history import PERIODS_IN_YEAR, Earlier, History
from dq_hb.survey.totals.quality import INDICATORS, Quality

Against = Literal["previous", "last_year"]
# The column of each earlier total, and that of the change since.
_CHANGES: dict[Against, str] = {"previous": "change", "last_year": "change_on_year"}
_NUMBERS = (
    *("total", "previous", "change", "last_year", "change_on_year"),
    *(*PARTS, "error_left", *INDICATORS),
)


class _Breakdown(NamedTuple):
    """Some domains, that of each current row, and the changes that can be worked out in them."""

    domains: Domains
    groups: Groups
    changes: dict[Against, Change]


class Totals:
    """A period's weighted totals, how they have changed, and how far they can be trusted.

    They are of corrected and imputed values, with the adjustments and without the excluded rows.
    If the period's final is current they are the final's. Nothing is worked out until it is asked
    for, and nothing is written.

    Args:
        review: The period, checked.

    Attributes:
        parts: The columns of `table` that add up to the change in a total.
    """

    parts: ClassVar[tuple[str, ...]] = PARTS

    def __init__(self, review: Review) -> None:
        self.review = review
        self._breakdowns: dict[tuple[str, ...], _Breakdown] = {}
        self._unusual: dict[tuple[str, ...], pl.DataFrame] = {}

    @cached_property
    def columns(self) -> list[str]:
        """The figures that have totals."""
        return self.review.archive.figures

    @cached_property
    def breakdowns(self) -> list[tuple[str, ...]]:
        """The survey's `domains`, or else its edits' strata and the columns that classify units."""
        return [by for by in breakdowns(self.review) if self._current.sheet.has_labels(by)]

    @cached_property
    def notes(self) -> list[str]:
        """Sentences on what is left blank and why, and on comparisons with what is not final."""
        review, sheet = self.review, self._current.sheet
        notes = [earlier.note for earlier in self._earlier.values() if earlier.note]
        if lacking := [name for name in self.columns if not sheet.table.has_numbers(name)]:
            notes.append(f"There are no numbers to add up in {listing(lacking)}.")
        if weight := review.survey.weight:
            if not sheet.is_weighted:
                notes.append(f"There are no totals, as there are no numbers in {weight}.")
            elif blanks := int(np.isnan(sheet.values(weight)[: sheet.units]).sum()):
                notes.append(f"{weight} is blank, and is taken as 1, in {counted(blanks, 'unit')}.")
        if review.stops:
            notes.append("The delivery is stopped, so the error left is not known.")
        elif unjudged := [name for name in self.columns if not self._quality.is_judged(name)]:
            notes.append(
                f"The error left is not known, as edits could not judge {listing(unjudged)}."
            )
        return list(dict.fromkeys(notes))

    def table(
        self,
        by: str | Sequence[str] = (),
        columns: str | Sequence[str] | None = None,
        *,
        against: Against = "previous",
    ) -> pl.DataFrame:
        """A row for each column and domain. What cannot be known is null.

        Args:
            by: The columns whose values make the domains. With none, the totals are overall.
            columns: The figures, if not all of them.
            against: The total whose difference from this period's the `parts` add up to.

        Returns:
            `column`, the `by` columns as text, `domain`, `total`, `previous`, `change`,
            `last_year`, `change_on_year`, the `parts`, `error_left`, the response, edit and
            imputation rates and shares, and `unusual`. A `by` column that is named like one of
            the others gets the prefix `by_`.

        Raises:
            DataError: There is no such column.
        """
        names = self.columns if columns is None else list(key_columns(columns))
        self._require_figures(names)
        _require_known(against)
        breakdown = self._breakdown(key_columns(by))
        domains = breakdown.domains
        numbers = {name: np.full((len(names), domains.count), np.nan) for name in _NUMBERS}

        def fill(place: int) -> None:
            for name, values in self._numbers(names[place], breakdown, against).items():
                numbers[name][place] = values

        with np.errstate(all="ignore"):
            in_threads(fill, range(len(names)), breakdown.groups.codes.size)
        places = np.tile(np.arange(domains.count), len(names))
        table = pl.DataFrame(
            [
                pl.Series("column", names, pl.String).gather(
                    np.arange(len(names)).repeat(domains.count)
                ),
                domains.names.gather(places),
                *(pl.Series(name, numbers[name].ravel(), nan_to_null=True) for name in _NUMBERS),
            ]
        )
        found = self._unusual_in(domains.by).select("column", "domain", "unusual").rows()
        sentences = {(column, domain): sentence for column, domain, sentence in found}
        said = [sentences.get(row) for row in table.select("column", "domain").iter_rows()]
        table = table.with_columns(pl.Series("unusual", said, pl.String))
        for place, labels in enumerate(domains.labels, 1):
            name = labels.name
            while name in table.columns:
                name = f"by_{name}"
            table.insert_column(place, labels.gather(places).alias(name))
        return table

    @cached_property
    def unusual(self) -> pl.DataFrame:
        """The totals that have moved unusually, overall and in all `breakdowns`, worst first.

        Each has its `column`, `by` as a list, `domain`, a sentence in `unusual`, the `total`, the
        `expected` total, and a `score`, which is over 1.
        """
        found = pl.concat(self._unusual_in(by) for by in [(), *self.breakdowns])
        return found.sort("score", descending=True, maintain_order=True)

    def drivers(
        self,
        column: str,
        by: str | Sequence[str] = (),
        domain: str | None = None,
        most: int = 20,
        *,
        against: Against = "previous",
    ) -> pl.DataFrame:
        """The units that drive the change in a total, largest first.

        Args:
            column: The figure.
            by: The columns whose values make the domains.
            domain: One of those, as `table` names it. The default is the whole survey.
            most: How many units to give.
            against: The total that the change is from.

        Returns:
            Each unit's `row` in the review's `units` if it has one, `unit`, `name`, `value`,
            `previous` value, weighted `contribution` to the change, `kind` and the value's
            `status`. It is empty if there is no earlier total.

        Raises:
            DataError: There is no such column or domain.
        """
        self._require_figures([column])
        _require_known(against)
        place = 0 if domain is None else self.require_domain(by, domain)
        breakdown = self._breakdown(() if domain is None else key_columns(by))
        change = breakdown.changes.get(against)
        if not (
            change and change.before.has_total(column) and change.current.sheet.has_total(column)
        ):
            return drivers.SCHEMA.to_frame()
        with np.errstate(all="ignore"):
            return drivers.drivers(change, column, place, max(most, 0))

    def require_domain(self, by: str | Sequence[str], domain: str) -> int:
        """A domain's place among those of a breakdown.

        Args:
            by: The columns whose values make the domains.
            domain: Its name, as `table` has it.

        Raises:
            DataError: There is no such domain.
        """
        names = self._breakdown(key_columns(by)).domains.names.drop_nulls().to_list()
        if domain not in names:
            known = suggest(domain, names) if by else "Say by which columns."
            raise DataError(f"{self.review.period} has no domain {domain!r}. {known}")
        return names.index(domain)

    def _require_figures(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.columns:
                raise DataError(
                    f"{name!r} is no figure of the survey. {suggest(name, self.columns)}"
                )

    @cached_property
    def _current(self) -> Current:
        return Current.of(self.review)

    @cached_property
    def _quality(self) -> Quality:
        return Quality(self._current)

    @cached_property
    def _history(self) -> History:
        return History.of(self.review)

    @cached_property
    def _earlier(self) -> dict[Against, Earlier]:
        year = PERIODS_IN_YEAR[self.review.survey.frequency]
        return {"previous": self._history.earlier(1), "last_year": self._history.earlier(year)}

    def _breakdown(self, by: tuple[str, ...]) -> _Breakdown:
        if by in self._breakdowns:
            return self._breakdowns[by]
        current = self._current
        sheets = {
            against: earlier.sheet
            for against, earlier in self._earlier.items()
            if earlier.sheet is not None and earlier.sheet.has_labels(by)
        }
        labels = [(sheet.labels(by), len(sheet)) for sheet in sheets.values()]
        domains, (groups, *before) = Domains.of(
            by, [(current.labels(by), len(current.sheet)), *labels]
        )
        changes = {}
        for (against, sheet), groups_before in zip(sheets.items(), before, strict=True):
            successors = self._history.successors(self._earlier[against], current.sheet)
            changes[against] = Change(current, groups, sheet, groups_before, successors)
        self._breakdowns[by] = _Breakdown(domains, groups, changes)
        return self._breakdowns[by]

    def _numbers(self, column: str, breakdown: _Breakdown, against: Against) -> dict[str, Floats]:
        """Those of a column's numbers that are known, for each domain."""
        sheet, groups = self._current.sheet, breakdown.groups
        changes = {
            name: change
            for name, change in breakdown.changes.items()
            if change.before.has_total(column)
        }
        numbers: dict[str, Floats] = {name: one.previous(column) for name, one in changes.items()}
        if not sheet.has_total(column):
            return numbers
        total = numbers["total"] = groups.sum(sheet.amounts(column))
        for name in changes:
            before = numbers[name]
            numbers[_CHANGES[name]] = np.where(
                before == 0, np.nan, (total - before) / np.abs(before)
            )
        if against in changes:
            numbers |= changes[against].parts(column)
        numbers["error_left"] = self._quality.error_left(column, groups)
        last = changes["previous"].amounts_before(column) if "previous" in changes else None
        return numbers | self._quality.indicators(column, groups, last)

    def _unusual_in(self, by: tuple[str, ...]) -> pl.DataFrame:
        sheet = self._current.sheet
        columns = [name for name in self.columns if sheet.has_total(name)]
        if not (columns and len(sheet)):
            return unusual.SCHEMA.to_frame()
        if by not in self._unusual:
            domains, groups, _ = self._breakdown(by)
            season = self.review.survey.calendar.season
            with np.errstate(all="ignore"):
                now = np.array([[groups.sum(sheet.amounts(name))] for name in columns])
                totals = np.concatenate([now, self._history.totals(domains, columns)], axis=1)
                self._unusual[by] = unusual.unusual(totals, columns, domains, season)
        return self._unusual[by]


def _require_known(against: str) -> None:
    if against not in _CHANGES:
        raise DefinitionError(f"against should be 'previous' or 'last_year', not {against!r}")
