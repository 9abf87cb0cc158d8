"""Rules that every record must satisfy."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypedDict, TypeVar, Unpack
from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
from pydantic import BeforeValidator, Field

from dq_hb.data import yes_no
from dq_hb.data.panel import Panel
from dq_hb.data.table import Table, as_text
from dq_hb.edits.rules.run import RulesRun
from dq_hb.engine.edit import Edit
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.model import Converted
from dq_hb.engine.suite import Suite
from dq_hb.errors import DefinitionError, UncheckedWarning, listing, located, suggest
from dq_hb.logic.atoms import UNNAMED
from dq_hb.logic.rule_set import RuleSet
from dq_hb.stats import Floats

F = TypeVar("F", pd.DataFrame, pl.DataFrame)


def _split_into_lines(rules: Any) -> Any:
    if isinstance(rules, list):
        return [_rejoined(rule) for rule in rules]
    if not isinstance(rules, str):
        return rules
    lines = (line.strip() for line in rules.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def _rejoined(rule: Any) -> Any:
    """YAML reads an unquoted `for x in (a, b): x >= 0` as a mapping, cut at the colon."""
    if isinstance(rule, dict) and len(rule) == 1:
        [(head, body)] = rule.items()
        if str(head).lower().startswith("for "):
            return f"{head}: {body}"
    return rule


_RuleTexts = Annotated[
    tuple[str, ...] | dict[str, str], BeforeValidator(_split_into_lines), Field(min_length=1)
]


@lru_cache(64)
def _rule_set(
    rules: tuple[tuple[str, str], ...], tolerance: float, coarse: frozenset[str]
) -> RuleSet:
    return RuleSet.parse(dict(rules), tolerance, coarse)


class _Settings(TypedDict, total=False):
    tolerance: float
    weights: dict[str, float]
    time_limit: float


class RulesEdit(Edit):
    """Checks records against rules, and locates their errors. `dq_hb.Rules` adds `repair`.

    Attributes:
        rules: The rules as a list, as text with one to a line, or by name.
        tolerance: How far rounding may leave a sum from what a rule says, in the reported unit.
        weights: How reliable some fields are. The default is 1, and the lightest set is changed.
        time_limit: The seconds that localising may take for hard records, in all.
    """

    flags_are_certain: ClassVar[bool] = True

    rules: Converted[_RuleTexts, str | Sequence[str] | dict[str, str]] = Field(kw_only=False)
    tolerance: float = Field(default=0, ge=0, allow_inf_nan=False)
    weights: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field(
        default_factory=dict
    )
    time_limit: float = Field(default=60, ge=0, allow_inf_nan=False)

    def model_post_init(self, context: Any, /) -> None:
        fields = self.logic.fields  # this also refuses rules that are unreadable or contradictory
        for name in self.weights:
            if name not in fields:
                raise ValueError(f"no rule has the field {name!r}. {suggest(name, fields)}")

    def __hash__(self) -> int:
        return hash((tuple(self.rules), self.tolerance))

    @classmethod
    def load(cls, path: str | PathLike[str], **settings: Unpack[_Settings]) -> Self:
        """Read a text file with a rule on each line. A line that starts with # is a comment.

        Args:
            path: The file, in UTF-8.
            **settings: Any of `tolerance`, `weights` and `time_limit`.
        """
        with located(path):
            try:
                text = Path(path).read_text(encoding="utf-8-sig")
            except (OSError, UnicodeError) as error:
                raise DefinitionError(f"cannot be read as UTF-8 text: {error}") from None
            if not _split_into_lines(text):
                raise DefinitionError("has no rules")
            return cls(normalize("NFC", text), **settings)  # as the text in data files is

    @property
    def logic(self) -> RuleSet:
        """The parsed rules. One that was given no name is named by its text."""
        return self._logic(frozenset())

    def logic_for(self, table: Table) -> RuleSet:
        """The parsed rules, which ask no more precision of a table than its columns have."""
        return self._logic(frozenset(filter(table.is_float32, self.number_columns)))

    def _logic(self, coarse: frozenset[str]) -> RuleSet:
        named = self.rules if isinstance(self.rules, dict) else {rule: rule for rule in self.rules}
        return _rule_set(tuple(named.items()), self.tolerance, coarse)

    @property
    def subject(self) -> str:
        """The first field that the rules name."""
        return self.logic.fields[0]

    @property
    def subjects(self) -> tuple[str, ...]:
        """Every field that the rules name."""
        return tuple(self.logic.fields)

    @property
    def number_columns(self) -> tuple[str, ...]:
        """The fields that the rules use as numbers."""
        logic = self.logic
        others = logic.categories.keys() | logic.untyped
        return tuple(name for field, name in enumerate(logic.fields) if field not in others)

    @property
    def label_columns(self) -> tuple[str, ...]:
        """The fields that the rules compare with text, or use as yes or no."""
        logic = self.logic
        return tuple(logic.fields[field] for field in logic.categories)

    @property
    def yes_no_columns(self) -> tuple[str, ...]:
        """The fields that the rules use as yes or no."""
        return tuple(self.logic.fields[field] for field in sorted(self.logic.yes_no))

    @property
    def helped_by(self) -> tuple[str, ...]:
        """The fields, whose earlier values help to tell which of them is wrong."""
        return self.subjects

    @property
    def field_weights(self) -> Floats:
        """The weight of each field, in the order of `subjects`."""
        return np.array([self.weights.get(name, 1.0) for name in self.subjects])

    @property
    def default_name(self) -> str:
        """What reports call its check, unless the suite names that."""
        return "rules"

    def describe(self) -> str:
        """What the edit demands, as a sentence without its full stop."""
        return f"every record must satisfy {listing(list(self.rules), most=3)}"

    def redundant(self) -> dict[str, list[str]]:
        """The rules that could all be dropped, each with those that imply it."""
        return dict(self.logic.redundant)

    def records(self, table: Table) -> Floats:
        """The fields as numbers, a row each. A category that no rule names is -1."""
        logic = self.logic
        records = np.empty((len(logic.fields), len(table)))
        for field, name in enumerate(logic.fields):
            if field in logic.yes_no:
                records[field] = yes_no.answers(table, name)
            elif field in logic.untyped and not table.is_numeric(name):
                records[field] = np.where(table.is_blank(name), np.nan, 1)
            elif categories := logic.categories.get(field):
                texts = as_text(table.labels([name]).to_series())
                codes = texts.replace_strict(
                    categories, range(len(categories)), default=UNNAMED, return_dtype=pl.Float64
                )
                blank = table.is_blank(name) if field in logic.optional else texts.is_null()
                records[field] = np.where(blank, np.nan, codes)
            else:
                records[field] = table.numbers(name)
        return logic.with_blanks(records)

    def judge(self, panel: Panel) -> Judgement:
        """Flag a record if a value that it has must change, and exclude one that only has gaps."""
        return self._localise(panel).judgement

    def locate(self, table: F) -> F:
        """A table like this one, true in the lightest set of cells that can repair each record.

        Missing values of the rules' fields are among them. A record that is not solved within the
        time limit has all of its linked fields marked, and an `UncheckedWarning` names it. So
        does one that has all the fields of a product marked.

        Args:
            table: A pandas or Polars table with a row per record.
        """
        run = self._localise(Panel(table))
        for note in run.notes():
            warnings.warn(note, UncheckedWarning, 2)
        marks = dict(zip(self.subjects, run.to_change, strict=True))
        unmarked = np.zeros(len(table), bool)
        cells = {name: marks.get(name, unmarked) for name in table.columns}
        if isinstance(table, pd.DataFrame):
            return pd.DataFrame(cells, table.index)
        return pl.DataFrame(cells)

    def _localise(self, panel: Panel) -> RulesRun:
        records = self.records(panel.table)
        if panel.scope is not None:
            records[:, ~panel.scope] = np.nan
        logic = self.logic_for(panel.table)
        return RulesRun.of(logic, panel, records, self.field_weights, self.time_limit)


def hard_rules(suite: Suite) -> RulesEdit | None:
    """A suite's rules that must hold in every record, as one edit."""
    edits = [
        check.edit
        for check in suite.checks.values()
        if isinstance(check.edit, RulesEdit)
        and check.hard
        and check.mostly == 1
        and not check.row_condition
    ]
    if not edits:
        return None
    if len(edits) == 1:
        return edits[0]
    if len({edit.tolerance for edit in edits}) > 1:
        raise DefinitionError("hard rules with different tolerances cannot be met as one set")
    texts: list[str] = []
    weights: dict[str, float] = {}
    for edit in edits:
        texts += edit.rules.values() if isinstance(edit.rules, dict) else edit.rules
        weights |= edit.weights
    return edits[0].replace(rules=texts, weights=weights)
