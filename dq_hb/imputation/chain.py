"""Imputers in order."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

from dq_hb.data import provenance
from dq_hb.data.panel import Key, Panel, Prior
from dq_hb.data.table import Frame
from dq_hb.edits.rules.edit import RulesEdit
from dq_hb.engine.model import EMPTY, Converted, Items, Model, Several
from dq_hb.engine.result import Result
from dq_hb.engine.suite import SuiteResult
from dq_hb.errors import DefinitionError, UncheckedWarning, located, suggest
from dq_hb.imputation.imputer import IMPUTERS, Imputer
from dq_hb.imputation.result import Imputation
from dq_hb.imputation.worksheet import Cells, Worksheet

REPAIR = ("locate", "deduce", "nearest", "adjust")


def _imputer(step: Any) -> Imputer:
    """An imputer, its name, or its name with its settings."""
    if isinstance(step, Imputer):
        return step
    step = {step: None} if isinstance(step, str) else step
    if not (isinstance(step, Mapping) and len(step) == 1):
        raise ValueError("write each step as a name, or as `name: {setting: value}`")
    [(name, settings)] = step.items()
    if name not in IMPUTERS:
        raise ValueError(f"unknown imputer {name!r}. {suggest(str(name), IMPUTERS)}")
    with located(name):
        if not isinstance(settings or {}, Mapping):
            raise DefinitionError("write its settings as {setting: value}")
        return IMPUTERS[name](**settings or {})


_WrittenStep: TypeAlias = Imputer | str | Mapping[str, Any]
Step = Annotated[
    Imputer,
    BeforeValidator(_imputer),
    PlainSerializer(lambda step: {step.saved_kind(): step.settings()}),
    WithJsonSchema({"type": ["string", "object"]}),
]


class Chain(Model):
    """Imputers that run in order, each on the holes that the ones before it left.

    Attributes:
        steps: The imputers. The default is the recommended chain.
        columns: The columns to fill, besides the rules' fields and those that steps name.
        fill: Only "missing" values, or "flagged" ones too.
        seed: The same seed gives the same values.
    """

    steps: Converted[Items[Step], _WrittenStep | Sequence[_WrittenStep]] = Field(
        default=EMPTY, kw_only=False
    )
    columns: Several[str] = EMPTY
    fill: Literal["missing", "flagged"] = "missing"
    seed: int = Field(default=0, ge=0)

    @classmethod
    def of(cls, written: Any) -> "Chain":
        """A chain from its fields, its steps, its one step, or the word "recommended"."""
        if isinstance(written, Chain):
            return written
        if isinstance(written, Mapping) and not written.keys() & IMPUTERS:
            return cls(**written)
        return cls() if written == "recommended" else cls(written)

    def completed(
        self,
        *,
        rules: bool,
        season: int | None = None,
        columns: tuple[str, ...] = (),
        by: tuple[str, ...] = (),
    ) -> Self:
        """The chain with its defaults filled in, given rules, season, figures and strata."""
        recommended: list[Any] = ["adaptive", "last_value", "nearest"]
        if by:
            recommended.insert(2, {"nearest": {"by": by}})
        if rules:
            recommended = ["locate", "deduce", *recommended, "adjust"]
        steps = [
            step.replace(season=season) if getattr(step, "season", 0) is None and season else step
            for step in self.steps or map(_imputer, recommended)
        ]
        named = self.columns or all(step.columns for step in steps)
        return self.replace(steps=steps, columns=self.columns if named else columns)

    @property
    def lags(self) -> list[int]:
        return sorted({lag for step in self.steps for lag in step.lags})

    @property
    def targets(self) -> list[str]:
        return list(
            dict.fromkeys([*self.columns, *(name for step in self.steps for name in step.columns)])
        )

    @property
    def reads(self) -> list[str]:
        return list(
            dict.fromkeys([*self.targets, *(name for step in self.steps for name in step.reads)])
        )

    def run(
        self,
        current: Frame,
        prior: Prior = None,
        key: Key = None,
        *,
        rules: RulesEdit | None = None,
        flagged: Result | SuiteResult | pd.DataFrame | None = None,
        weight: str | None = None,
    ) -> Imputation:
        """Impute a table, which is not changed. Holes or broken rules that are left give a warning.

        Args:
            current: A pandas or Polars table with a row per unit.
            prior: Earlier periods, as for an edit.
            key: The columns that identify a unit.
            rules: The rules that the records should satisfy.
            flagged: Values that are not to be learned from: an edit's or a suite's result, or a
                table of marks.
            weight: A column of sampling weights.
        """
        chain = self.completed(rules=bool(rules))
        found = chain.apply(
            Panel(current, prior, key), rules, flagged=suspects(flagged), weight=weight
        )
        for problem in found.problems:
            warnings.warn(problem, UncheckedWarning, 2)
        return found

    def apply(
        self,
        panel: Panel,
        rules: RulesEdit | None,
        *,
        flagged: Cells,
        weight: str | None,
        locked: Cells | None = None,
    ) -> Imputation:
        """Run on units that are already matched. `locked` cells are never changed."""
        if not (self.targets or rules):
            raise DefinitionError("name the columns to impute, or give rules")
        for name in set(panel.key) & {*self.targets, *(rules.subjects if rules else ())}:
            raise DefinitionError(f"the key column {name!r} cannot be imputed")
        panel.require_unique_keys()
        with np.errstate(all="ignore"):
            sheet = Worksheet(
                panel,
                self.targets,
                rules,
                weight=weight,
                flagged=flagged,
                locked=locked or {},
                seed=self.seed,
            )
            if self.fill == "flagged":
                sheet.open(sheet.doubted)
            # What an earlier run has imputed stays, but is not learned from.
            sheet.doubted |= np.array(
                [provenance.imputed(panel.table, name) for name in sheet.columns]
            )
            for step in self.steps:
                sheet.step = step.kind
                with located(f"imputer {step.kind}"):
                    step.impute(sheet)
        return Imputation(sheet)


def suspects(flagged: Result | SuiteResult | pd.DataFrame | None) -> dict[str, Any]:
    """By column, the flagged cells. Checks that only inform have no say."""
    if isinstance(flagged, pd.DataFrame):
        return {str(name): own.to_numpy(bool) for name, own in flagged.items()}
    results = [flagged] if isinstance(flagged, Result) else []
    if isinstance(flagged, SuiteResult):
        results = [
            own.result
            for own in flagged.findings.values()
            if own.result and own.check.asks_for_review
        ]
    cells: dict[str, Any] = {}
    for result in results:
        for name, marks in result.suspects().items():
            cells[name] = cells.get(name, False) | marks
    return cells
