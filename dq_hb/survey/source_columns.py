"""Which of a source's columns are read, and which of them are labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dq_hb.data import provenance
from dq_hb.engine.edit import WILDCARD
from dq_hb.engine.patterns import fits
from dq_hb.errors import DataError, located, suggest
from dq_hb.reading.columns import require_columns
from dq_hb.reading.header import folded, name_columns
from dq_hb.reading.reader import Sheet
from dq_hb.survey.definition import Survey
from dq_hb.survey.source import Source
from dq_hb.survey.templates import period_text


@dataclass(frozen=True, eq=False)
class SourceColumns:
    """The columns that a survey takes from one of its sources.

    Attributes:
        survey: The definition.
        source: Its source of responses, or of finals.
        named: Gives the columns, and patterns of columns, in the suite and the definition. It is
            called only if the source has `columns`, so that others are read without the suite.
    """

    survey: Survey
    source: Source
    named: Callable[[], Sequence[str]]

    @cached_property
    def final_if(self) -> Mapping[str, Sequence[str]]:
        """The survey's `final_if`, if this source supplies its finals."""
        return self.survey.final_if if self.source == self.survey.final_source else {}

    @cached_property
    def labels(self) -> list[str]:
        """The columns beside the key and the period's that must be there, and are kept as text."""
        label = [self.survey.label] if self.survey.label else []
        return [*label, *self.survey.exclude, *self.survey.adjustments, *self.final_if]

    @property
    def required(self) -> list[str]:
        """The columns that the source must have. A long table's labels may be among its items."""
        source = self.source
        others = [source.long.item, source.long.value] if source.long else self._described
        return [*self.survey.key, *source.period, *others]

    @property
    def _described(self) -> list[str]:
        return [*self.labels, *self.source.numbers]

    @cached_property
    def carried(self) -> list[str] | None:
        """The names and patterns of the columns that are read, or None if all are."""
        if self.source.columns is None:
            return None
        names = [*self.required, *self._described, *self.survey.parts, *self.named()]
        names += self.source.columns
        return sorted({*names, *provenance.markers(names), provenance.exclusion_marker()})

    def choose(self, headers: list[str]) -> dict[int, str]:
        """By position among a database's names for its columns, the name of each one to read."""
        names = name_columns([headers], self.source, [*self.required, *self._described])
        require_columns(names, self.required)
        chosen = self._chosen(names)
        return {position: name for position, name in enumerate(names) if name in chosen}

    def narrow(self, sheet: Sheet) -> Sheet:
        """A sheet without the columns that are not carried."""
        if self.carried is None:
            return sheet
        with located(sheet.place):
            chosen = self._chosen(sheet.table.columns)
        return replace(
            sheet,
            table=sheet.table.select(column for column in sheet.table if column.name in chosen),
            problems={name: why for name, why in sheet.problems.items() if name in chosen},
        )

    def _chosen(self, names: Sequence[str]) -> set[str]:
        if self.carried is None:
            return set(names)
        # A long table's columns are known only once its rows are read, and may differ by period.
        for name in () if self.source.long else self.source.columns or ():
            if not _matching([*names, *self.source.wide], [name]):
                raise DataError(f"has no column {name!r}. {suggest(name, names)}")
        return _matching(names, self.carried) | set(filter(self._is_wide, names))

    def _is_wide(self, name: str) -> bool:
        """Whether it is one period's column of a wide table, or a marker of such a column."""
        templates = list(self.source.wide.values())
        templates += provenance.value_markers(templates)
        return any(period_text(template, name, self.survey.calendar) for template in templates)


def _matching(names: Sequence[str], wanted: Sequence[str]) -> set[str]:
    """The names that are wanted, in some spelling or by a pattern."""
    spellings = set(map(folded, wanted))
    patterns = [name for name in wanted if WILDCARD in name]
    return {name for name in names if folded(name) in spellings or fits(name, patterns)}
