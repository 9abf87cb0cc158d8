"""Rules that every record must satisfy."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
import polars as pl
from pydantic import BeforeValidator, Field

from dq_hb.data.panel import Panel
from dq_hb.data.table import Table, as_text
from dq_hb.edits.rules.run import RulesRun
from dq_hb.engine.edit import Edit
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.model import Converted
from dq_hb.engine.suite import Suite
from dq_hb.errors import DefinitionError, UncheckedWarning, listing, located, suggest
from dq_hb.logic.rule_set import RuleSet
from dq_hb.stats import Floats

F = TypeVar("F", pd.DataFrame, pl.DataFrame)


def _one_a_line(rules: Any) -> Any:
    if not isinstance(rules, str):
        return rules
    lines = (line.strip() for line in rules.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


_RuleTexts = Annotated[
    tuple[str, ...] | dict[str, str], BeforeValidator(_one_a_line), Field(min_length=1)
]


@lru_cache(64)
def _rule_set(rules: tuple[tuple[str, str], ...], tolerance: float) -> RuleSet:
    return RuleSet(dict(rules), tolerance)


class RulesEdit(Edit):
    """Checks records against rules, and locates their errors. `dq_hb.Rules` adds `repair`."""

    flags_are_certain: ClassVar[bool] = True

    rules: Converted[_RuleTexts, str | Sequence[str] | dict[str, str]] = Field(kw_only=False)
    tolerance: float = Field(default=0, ge=0, allow_inf_nan=False)
    weights: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field(
        default_factory=dict
    )
    time_limit: float = Field(default=60, ge=0, allow_inf_nan=False)

    def model_post_init(self, context: Any, /) -> None:
        for name in self.weights.keys() - self.logic.fields:
            raise ValueError(f"no rule has the field {name!r}. {suggest(name, self.logic.fields)}")

    def __hash__(self) -> int:
        return hash((tuple(self.rules), self.tolerance))

    @classmethod
    def load(cls, path: str | PathLike[str], **settings: Any) -> Self:
        """Read a text file with a rule on each line. A line that starts with # is a comment."""
        with located(path):
            try:
                return cls(Path(path).read_text(encoding="utf-8-sig"), **settings)
            except (OSError, UnicodeError) as error:
                raise DefinitionError(f"cannot be read as UTF-8 text: {error}") from None

    @property
    def logic(self) -> RuleSet:
        named = self.rules if isinstance(self.rules, dict) else {rule: rule for rule in self.rules}
        return _rule_set(tuple(named.items()), self.tolerance)

    @property
    def subject(self) -> str:
        return self.logic.fields[0]

    @property
    def subjects(self) -> tuple[str, ...]:
        return tuple(self.logic.fields)

    @property
    def number_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.subjects if name not in self.label_columns)

    @property
    def label_columns(self) -> tuple[str, ...]:
        return tuple(self.logic.fields[field] for field in self.logic.categories)

    @property
    def helped_by(self) -> tuple[str, ...]:
        return self.subjects

    @property
    def field_weights(self) -> Floats:
        return np.array([self.weights.get(name, 1.0) for name in self.subjects])

    @property
    def default_name(self) -> str:
        return "rules"

    def describe(self) -> str:
        return f"every record must satisfy {listing(list(self.rules), most=3)}"

    def redundant(self) -> dict[str, list[str]]:
        """The rules that could all be dropped, each with those that imply it."""
        return dict(self.logic.redundant)

    def records(self, table: Table) -> Floats:
        """The fields as numbers, a row each. A category that no rule names is -1."""
        records = np.empty((len(self.subjects), len(table)))
        for field, name in enumerate(self.subjects):
            if known := self.logic.categories.get(field):
                texts = as_text(table.labels([name]).to_series())
                codes = texts.replace_strict(
                    known, range(len(known)), default=-1, return_dtype=pl.Float64
                )
                records[field] = np.where(texts.is_null(), np.nan, codes)
            else:
                records[field] = table.numbers(name)
        return records

    def judge(self, panel: Panel) -> Judgement:
        return RulesRun(self, panel).judgement

    def locate(self, table: F) -> F:
        """A table like this one, true in the lightest set of cells that can repair each record.

        Missing values of the rules' fields are among them. A record that is not solved within the
        time limit has all of its linked fields marked, and an `UncheckedWarning` names it.
        """
        run = RulesRun(self, Panel(table))
        for note in run.unsolved_note():
            warnings.warn(note, UncheckedWarning, 2)
        marks, unmarked = (
            dict(zip(self.subjects, run.change, strict=True)),
            np.zeros(len(table), bool),
        )
        cells = {name: marks.get(name, unmarked) for name in table.columns}
        return (
            pd.DataFrame(cells, table.index)
            if isinstance(table, pd.DataFrame)
            else pl.DataFrame(cells)
        )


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
    if len({edit.tolerance for edit in edits}) > 1:
        raise DefinitionError("hard rules with different tolerances cannot be met as one set")
    if len(edits) < 2:
        return next(iter(edits), None)
    texts = [
        text
        for edit in edits
        for text in (edit.rules.values() if isinstance(edit.rules, dict) else edit.rules)
    ]
    weights = {name: weight for edit in edits for name, weight in edit.weights.items()}
    return edits[0].replace(rules=texts, weights=weights)
