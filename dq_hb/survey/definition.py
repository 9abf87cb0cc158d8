"""A survey's definition."""

import datetime
import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl
from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from dq_hb.data import provenance
from dq_hb.data.table import as_text
from dq_hb.edits.delivery.edit import Delivery
from dq_hb.edits.large_changes import LargeChanges
from dq_hb.edits.response import Response
from dq_hb.engine import suite_file
from dq_hb.engine.check import Check
from dq_hb.engine.document import as_fields, read_document
from dq_hb.engine.model import EMPTY, Converted, Items, Model, Several, as_sequence, default
from dq_hb.engine.plugins import load_plugin
from dq_hb.engine.suite import Suite
from dq_hb.errors import DefinitionError, located, suggest
from dq_hb.imputation.chain import Chain
from dq_hb.survey.calendar import Calendar, Frequency
from dq_hb.survey.paths import locate
from dq_hb.survey.source import Source
from dq_hb.survey.warehouse import Warehouse


def _as_written(value: object) -> str:
    """The text of a value that YAML may have read as a number or a date, or that is a path."""
    if isinstance(value, bool):
        raise ValueError(f"YAML has read a word as {value}. Put quotes around it.")
    return str(value)


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone. Write it like Europe/Paris.") from None


# What stands between a definition's file and the name of one of its parts.
PART_MARK = "#"
_Zone = Annotated[str, AfterValidator(_known_zone)]
_Text = Annotated[str, BeforeValidator(_as_written)]
_GivenPeriod: TypeAlias = str | int | datetime.date
_GivenPath: TypeAlias = str | Path
_Codes: TypeAlias = Converted[dict[str, Items[_Text]], Mapping[str, object]]
_Chain = Annotated[
    Chain, BeforeValidator(Chain.of), WithJsonSchema({"type": ["string", "array", "object"]})
]


class Survey(Model):
    """What is collected, from whom, how often, and how it is edited.

    It is usually read from a YAML file with `Survey.load`. Making one reads no data. In paths and
    URLs, `${NAME}` and `${NAME:-default}` are filled from the environment.

    Attributes:
        name: Letters, digits and underscores. It names the assets and the survey in the store.
        frequency: How long a period is.
        start: The first period to edit. A weekly survey's weeks start on this date's weekday.
        key: The columns that identify a unit within a period.
        source: Where the responses are: a `Source`, or its fields.
        suites: The suite files.
        parameters: Values for the suites' `$PARAMETER` entries.
        label: The column with the respondent's name, for reports.
        weight: The column with sampling weights, for ranking callbacks.
        domains: The breakdowns for which totals are published, each a column or several.
        exclude: For some columns, the values that mark rows as no respondents, such as totals.
        adjustments: For some columns, the values that mark rows which are no respondents, but
            count in published totals.
        finals: Where the agency supplies finals: a source, settings that differ from `source`,
            or "source" if its files are final.
        final_if: For some columns, the values that every row of a supplied final must have. A
            period with any other, such as a status of Preliminary, is not final.
        finalise: "reviewed" if a period waits for its flags to be decided, or else "unattended".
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
        timezone: The zone in which periods begin, such as "Europe/Paris". A time that has an offset
            is moved to it, and Dagster's partitions and schedule go by it. Their default is UTC.
        warehouse: Where to write each period's flags, final and check outcomes, for BI tools.
        parts: One column with its values, such as `{"region": ["north", "south"]}`. Each value's
            rows are then a survey of their own, with their own decisions and finals.
        part: Which of the `parts` this is. `only` sets it.
        folder: Where relative paths start.
        file: The file that the definition was read from, if any.

    Examples:
        >>> from dq_hb.survey import Survey
        >>> survey = Survey(
        ...     name="retail",
        ...     frequency="monthly",
        ...     start="Jan 2024",
        ...     key="store_id",
        ...     source={"path": "responses/{period}.csv"},
        ...     suites="suite.yaml",
        ...     gaps=["2024-03"],
        ... )
        >>> survey.first
        '2024-01'
        >>> survey.expects("2024-02"), survey.expects("2024-03")
        (True, False)
    """

    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")
    frequency: Frequency
    start: Converted[_Text, _GivenPeriod]
    key: Several[str] = Field(min_length=1)
    source: Converted[Source, Source | Mapping[str, Any]]
    suites: Converted[Items[_Text], _GivenPath | Sequence[_GivenPath]] = Field(min_length=1)
    parameters: dict[str, Any] = Field(default_factory=dict)
    label: str | None = None
    weight: str | None = None
    exclude: _Codes = default({})
    finals: dict[str, Any] | Source | Literal["source"] | None = None
    final_if: _Codes = default({})
    finalise: Literal["reviewed", "unattended"] = "reviewed"
    gaps: Converted[Items[_Text], _GivenPeriod | Sequence[_GivenPeriod] | None] = EMPTY
    id_map: Converted[_Text | None, _GivenPath | None] = default(None)
    store: Converted[_Text, _GivenPath] = default(".dq-hb")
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
    frame: Converted[_Text | None, _GivenPath | None] = default(None)
    adjustments: _Codes = default({})
    plugins: Several[str] = EMPTY
    timezone: _Zone | None = None
    warehouse: Converted[Warehouse | None, Warehouse | Mapping[str, Any] | None] = default(None)
    parts: _Codes = default({})
    part: SkipJsonSchema[str | None] = None
    folder: Converted[SkipJsonSchema[Path], _GivenPath] = default(
        Field(default_factory=Path.cwd, exclude=True)
    )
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
        if len(set(self.key)) < len(self.key):
            raise DefinitionError("key: names a column twice")
        with located("start"):
            self.calendar.parse(self.start)
        with located("gaps"):
            for gap in self.gaps:
                self.calendar.parse(gap)
        with located("finals"):
            if not self.final_source and self.final_if:
                raise DefinitionError("is needed for final_if to apply to")
        if self.frame and not self.nonresponse:
            raise DefinitionError("frame: has no use with nonresponse switched off")
        if len(self.parts) > 1 or not all(self.parts.values()):
            raise DefinitionError("parts: give one column with its values, as {region: [N, S]}")
        if len({_in_a_name(part) for part in self.part_names}) < len(self.part_names):
            raise DefinitionError("parts: each must differ from the others in letters or digits")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a definition. Its relative paths start at the file's folder.

        Args:
            path: A YAML file of a survey's fields, or a Dagster component's defs.yaml.
                For one of its `parts`, add that after a #, as in `survey.yaml#north`.

        Raises:
            DefinitionError: If the file cannot be read, or a field is unknown or wrong.
        """
        path = Path(os.path.abspath(path))  # noqa: PTH100 (resolve would follow links)
        if not path.exists() and PART_MARK in path.name:
            name, _, part = path.name.partition(PART_MARK)
            return cls.load(path.with_name(name)).only(part)
        with located(path):
            document = read_document(path)
            is_component = "type" in document
            fields = as_fields(document.get("attributes", {})) if is_component else document
            location: dict[str, Any] = {"folder": path.parent, "file": path}
            return cls(**(location | fields))

    @property
    def part_column(self) -> str | None:
        """The column that tells the `parts` apart, if the survey has any."""
        return next(iter(self.parts), None)

    @property
    def part_names(self) -> tuple[str, ...]:
        """The values of the `part_column`."""
        return next(iter(self.parts.values()), ())

    @property
    def whole_name(self) -> str:
        """The name of the survey that this is a part of, or else its own."""
        return self.name.removesuffix(f"_{_in_a_name(self.part)}") if self.part else self.name

    def only(self, part: str) -> Self:
        """One of the `parts`, as a survey named NAME_PART.

        In its paths, the column's name in braces becomes the part: `in/{region}/{period}.csv`.
        """
        if self.part or part not in self.part_names:
            known = suggest(part, self.part_names) if self.parts else "It has no parts."
            raise DefinitionError(f"{self.name} has no part {part!r}. {known}")

        def filled(path: str | None) -> str | None:
            return path.replace(f"{{{self.part_column}}}", part) if path else None

        finals = self.final_source
        return self.replace(
            name=f"{self.name}_{_in_a_name(part)}",
            part=part,
            source=self.source.replace(path=filled(self.source.path)),
            finals=finals.replace(path=filled(finals.path)) if finals else None,
            frame=filled(self.frame),
            id_map=filled(self.id_map),
        )

    def each_part(self) -> list[Self]:
        """A survey for each of the `parts`, or just this one if it is not divided."""
        if self.part or not self.parts:
            return [self]
        return [self.only(part) for part in self.part_names]

    def require_one_part(self) -> None:
        """Refuse a survey that has `parts` of which none is chosen."""
        if self.parts and not self.part:
            file = self.file.name if self.file else "survey.yaml"
            raise DefinitionError(
                f"{self.name} has a part for each {self.part_column}. Name one, as in "
                f"{file}{PART_MARK}{self.part_names[0]}."
            )

    @cached_property
    def calendar(self) -> Calendar:
        """The survey's periods, and their names."""
        calendar = Calendar(self.frequency, timezone=self.timezone)
        start = calendar.day(self.start, day_first=True)
        if self.frequency == "weekly" and start:
            return Calendar(self.frequency, start.weekday(), self.timezone)
        return calendar

    @cached_property
    def first(self) -> str:
        """The name of the first period to edit."""
        return self.calendar.parse(self.start)

    @cached_property
    def final_source(self) -> Source | None:
        """Where the agency supplies finals, if it does."""
        if self.finals == "source":
            return self.source
        if not isinstance(self.finals, dict):
            return self.finals
        changes = self.finals
        if "path" in changes or "url" in changes:
            changes = dict.fromkeys(["path", "url", "table", "query", "asset"]) | changes
        return self.source.replace(**changes)

    @cached_property
    def gap_periods(self) -> frozenset[str]:
        """The names of the periods that are `gaps`."""
        return frozenset(self.calendar.parse(gap) for gap in self.gaps)

    def expects(self, period: str) -> bool:
        """Whether a period should have a final, sooner or later."""
        return period >= self.first and period not in self.gap_periods

    def set_apart(self, table: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A table's respondents, and its other rows with marks that say what they are."""
        excluded = _rows_with(table, self.exclude)
        adjustments = _rows_with(table, self.adjustments)
        return provenance.set_apart(table, excluded, adjustments)

    def load_suite(self) -> Suite:
        """The survey's suites as one, as their files stand now."""
        checks = []
        for text in self.suites:
            path = locate(text, self.folder)
            checks += suite_file.read(path, self.parameters, may_read_clock=False)
        return Suite(checks)

    def figures(self, suite: Suite) -> list[str]:
        """The columns of numbers that a suite reads, without the key and the weight."""
        return [name for name in suite.figures if name not in (*self.key, self.weight)]

    def guards(self, suite: Suite) -> list[Check]:
        """The checks that every survey has, unless it declines them or the suite has the like.

        They judge the delivery as a whole, non-response, and large changes made by imputation.
        """
        figures = self.figures(suite)
        in_suite = {type(check.edit) for check in suite.checks.values()}
        guards = []
        if self.delivery and Delivery not in in_suite:
            guards.append(Check(Delivery(figures, season=self.calendar.season)))
        if self.nonresponse and figures and Response not in in_suite:
            guards.append(Check(Response(figures, weight=self.weight)))
        if self.imputation and figures and self.finalise == "reviewed":
            guards.append(Check(LargeChanges(figures, weight=self.weight)))
        return guards

    def with_guards(self, suite: Suite) -> Suite:
        """A suite's checks, followed by the survey's `guards`."""
        return Suite([*suite.checks.values(), *self.guards(suite)])


def _in_a_name(part: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", part)


def _rows_with(table: pl.DataFrame, codes: Mapping[str, Sequence[str]]) -> pl.Series:
    """Whether each row has, in any column, one of that column's codes."""
    rows = pl.repeat(False, len(table), eager=True)
    for name in codes.keys() & table.columns:
        rows |= as_text(table[name]).is_in(codes[name]).fill_null(False)
    return rows
