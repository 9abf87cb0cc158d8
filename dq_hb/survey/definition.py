"""A survey's definition."""

import datetime
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import polars as pl
from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from dq_hb.data import provenance
from dq_hb.data.table import as_text
from dq_hb.edits.delivery.edit import Delivery
from dq_hb.edits.large_changes import LargeChanges
from dq_hb.edits.response import Response
from dq_hb.engine.check import Check
from dq_hb.engine.document import read_document
from dq_hb.engine.model import EMPTY, Converted, Items, Model, Several, as_sequence, default
from dq_hb.engine.plugins import load_plugin
from dq_hb.engine.suite import Suite
from dq_hb.errors import DefinitionError, located
from dq_hb.imputation.chain import Chain
from dq_hb.survey.calendar import Calendar, Frequency
from dq_hb.survey.source import Source, locate


def _spell(value: object) -> str:
    if isinstance(value, bool):
        raise ValueError(f"YAML has read a word as {value}. Put quotes around it.")
    return str(value)


_Spelt = Annotated[str, BeforeValidator(_spell)]
_Codes: TypeAlias = Converted[dict[str, Items[_Spelt]], Mapping[str, object]]
_Chain = Annotated[
    Chain, BeforeValidator(Chain.of), WithJsonSchema({"type": ["string", "array", "object"]})
]


class Survey(Model):
    """What is collected, from whom, how often, and how it is edited.

    Attributes:
        name: Letters, digits and underscores. It names the assets and the survey in the store.
        frequency: How long a period is.
        start: The first period to edit. A weekly survey's weeks start on this date's weekday.
        key: The columns that identify a unit within a period.
        source: Where the responses are.
        suites: The suite files.
        parameters: Values for the suites' `$PARAMETER` entries.
        label: The column with the respondent's name, for reports.
        weight: The column with sampling weights, for ranking callbacks.
        domains: The breakdowns for which totals are published, each a column or several.
        exclude: For some columns, the values that mark rows as no respondents, such as totals.
        adjustments: The same for rows that are no respondents, but count in published totals.
        finals: Where the agency supplies finals: a source, settings that differ from `source`,
            or "source" if its files are final.
        final_if: For some columns, the values that every row of a supplied final must have. A
            period with any other, such as a status of Preliminary, is not final.
        finalise: Whether a period waits for its flags to be decided.
        gaps: Periods that were never collected.
        id_map: A file of renumbered and merged units, with the columns period, old and new.
        store: The folder, or URL, for stored periods and reports.
        database: The URL of the database for decisions. The default is SQLite, in the store.
        reports_url: Where the team serves the store's `reports` folder, for links in Dagster.
        explorer_url: Where the explorer is served, for links in Dagster.
        schedule: When Dagster's schedule runs, as a cron expression.
        watch: Whether Dagster's sensor starts switched on.
        settle_seconds: How long the sensor waits after a file last changed.
        imputation: The chain that fills a period's holes before it is finalised, if any.
        delivery: Whether each period is judged as a whole, if no suite has a `Delivery`.
        nonresponse: Whether absent, blank and new units are looked for.
        frame: A file of the units that should respond, in place of the recent respondents. With
            `{period}` in its path, each period has its own.
        plugins: Modules with edits or imputers of your own: installed, or files in `folder`.
        folder: Where relative paths start.
        file: The definition's own file, if it has one.
    """

    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")
    frequency: Frequency
    start: _Spelt
    key: Several[str] = Field(min_length=1)
    source: Converted[Source, Source | Mapping[str, Any] | str]
    suites: Several[_Spelt] = Field(min_length=1)
    parameters: dict[str, Any] = Field(default_factory=dict)
    label: str | None = None
    weight: str | None = None
    exclude: _Codes = default({})
    finals: dict[str, Any] | Source | Literal["source"] | None = None
    final_if: _Codes = default({})
    finalise: Literal["reviewed", "unattended"] = "reviewed"
    gaps: Several[_Spelt] = EMPTY
    id_map: _Spelt | None = None
    store: _Spelt = ".dq-hb"
    database: str | None = None
    reports_url: str | None = None
    schedule: str = "0 6 * * *"
    watch: bool = False
    settle_seconds: float = Field(default=60, ge=0)
    domains: Converted[Items[Items[str]], str | Sequence[str | Sequence[str]]] = EMPTY
    explorer_url: str | None = None
    imputation: Converted[_Chain | None, Chain | str | Sequence[Any] | Mapping[str, Any] | None] = (
        default(None)
    )
    delivery: bool = True
    nonresponse: bool = True
    frame: _Spelt | None = None
    adjustments: _Codes = default({})
    plugins: Several[str] = EMPTY
    folder: SkipJsonSchema[Path] = Field(default_factory=Path.cwd, exclude=True)
    file: SkipJsonSchema[Path | None] = Field(default=None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _load_plugins(cls, fields: Any) -> Any:
        # Before the other fields are read, as `imputation` may name a plugin's imputer.
        if isinstance(fields, Mapping):
            with located("plugins"):
                for name in as_sequence(fields.get("plugins")):
                    load_plugin(str(name), Path(fields.get("folder") or ".").absolute())
        return fields

    def model_post_init(self, context: Any, /) -> None:
        with located("start"):
            self.calendar.parse(self.start)
        with located("gaps"):
            self.expects(self.first)
        with located("finals"):
            if not self.final_source and self.final_if:
                raise DefinitionError("is needed for final_if to apply to")
        if self.frame and not self.nonresponse:
            raise DefinitionError("frame: has no use with nonresponse switched off")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a definition: a YAML file of these fields, or a Dagster component's defs.yaml."""
        path = Path(os.path.abspath(path))  # noqa: PTH100 (links are the user's own)
        with located(path):
            document = read_document(path)
            fields = document.get("attributes", {}) if "type" in document else document
            place: dict[str, Any] = {"folder": path.parent, "file": path}
            return cls(**place | fields)

    @cached_property
    def calendar(self) -> Calendar:
        day = Calendar(self.frequency).day(self.start, day_first=True) or datetime.date.min
        return Calendar(self.frequency, day.weekday() if self.frequency == "weekly" else 0)

    @cached_property
    def first(self) -> str:
        return self.calendar.parse(self.start)

    @cached_property
    def final_source(self) -> Source | None:
        if isinstance(self.finals, dict):
            located_anew = {"path": None, "url": None, "table": None, "query": None}
            moved = located_anew if self.finals.keys() & {"path", "url"} else {}
            return self.source.replace(**moved | self.finals)
        return self.source if self.finals == "source" else self.finals

    def expects(self, period: str) -> bool:
        """Whether the period should have a final, sooner or later."""
        return period not in map(self.calendar.parse, self.gaps) and period >= self.first

    def set_apart(self, table: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A table's respondents, and its other rows with marks that say what they are."""

        def rows_with(codes: Mapping[str, Sequence[str]]) -> pl.Series:
            rows = pl.repeat(False, len(table), eager=True)
            for name in codes.keys() & table.columns:
                rows |= as_text(table[name]).is_in(codes[name]).fill_null(False)
            return rows

        return provenance.set_apart(table, rows_with(self.exclude), rows_with(self.adjustments))

    def load_suite(self) -> Suite:
        """The suites as their files stand now."""
        paths = [locate(path, self.folder) for path in self.suites]
        return Suite.load(*paths, parameters=self.parameters)

    def figures(self, suite: Suite) -> list[str]:
        """The numbers that respondents report, of those that a suite reads."""
        return [name for name in suite.figures if name not in (*self.key, self.weight)]

    def guards(self, suite: Suite) -> list[Check]:
        """The checks that every survey has, unless it declines them or its suite has its own."""
        figures, guards = self.figures(suite), []
        kinds = {type(check.edit) for check in suite.checks.values()}
        if self.delivery and Delivery not in kinds:
            guards.append(Check(Delivery(figures, season=self.calendar.season)))
        if self.nonresponse and figures and Response not in kinds:
            guards.append(Check(Response(figures, weight=self.weight)))
        if self.imputation and figures and self.finalise == "reviewed":
            guards.append(Check(LargeChanges(figures, weight=self.weight)))
        return guards

    def with_guards(self, suite: Suite) -> Suite:
        return Suite([*suite.checks.values(), *self.guards(suite)])
