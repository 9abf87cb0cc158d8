"""Imputers in order."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

from dq_hb.data import provenance
from dq_hb.data.panel import Panel, Prior
from dq_hb.data.table import Frame, Key
from dq_hb.edits.rules.blanks import allowed_blanks
from dq_hb.edits.rules.edit import RulesEdit
from dq_hb.engine.check import Check, suspect_cells
from dq_hb.engine.model import EMPTY, Converted, Items, Model, Several
from dq_hb.engine.result import Result
from dq_hb.engine.suite import SuiteResult
from dq_hb.errors import DefinitionError, UncheckedWarning, located, suggest
from dq_hb.imputation.imputer import IMPUTERS, Imputer
from dq_hb.imputation.result import Imputation
from dq_hb.imputation.worksheet import Cells, Worksheet
from dq_hb.stats import Mask

# The steps of `Rules.repair`.
REPAIR = ("locate", "deduce", "nearest", "adjust")

WrittenStep: TypeAlias = Imputer | str | Mapping[str, Any]
WrittenChain: TypeAlias = "Chain | WrittenStep | Sequence[WrittenStep]"


def _as_imputer(step: object) -> Imputer:
    """The imputer for a step that is written as one, as its name, or as `name: settings`."""
    if isinstance(step, Imputer):
        return step
    if isinstance(step, str):
        step = {step: None}
    if not (isinstance(step, Mapping) and len(step) == 1):
        raise ValueError("write each step as a name, or as `name: {setting: value}`")
    [(name, settings)] = step.items()
    if name not in IMPUTERS:
        raise ValueError(f"unknown imputer {name!r}. {suggest(str(name), IMPUTERS)}")
    with located(name):
        if not settings:
            return IMPUTERS[name]()
        if not isinstance(settings, Mapping):
            raise DefinitionError("write its settings as {setting: value}")
        return IMPUTERS[name](**settings)


Step = Annotated[
    Imputer,
    BeforeValidator(_as_imputer),
    PlainSerializer(lambda step: {step.saved_kind(): step.settings()}),
    WithJsonSchema({"type": ["string", "object"]}),
]


class Chain(Model):
    """Imputers that run in order, each on the holes that the ones before it left.

    Attributes:
        steps: Each is an imputer, its name, or `{name: settings}`. The default is the recommended
            chain: "adaptive", "last_value" and "nearest" and, if there are rules, "locate" and
            "deduce" before those and "adjust" after them.
        columns: The columns to fill, besides the rules' fields and those that steps name.
        fill: Whether to fill only "missing" values, or to replace "flagged" ones too.
        seed: The same seed gives the same values.

    Examples:
        >>> import pandas as pd
        >>> from dq_hb.imputation import Chain, Mean
        >>> prior = pd.DataFrame({"id": ["a", "b", "c"], "sales": [10, 20, 30]})
        >>> current = pd.DataFrame({"id": ["a", "b", "c", "d"], "sales": [12, None, 34, None]})
        >>> chain = Chain(["last_value", Mean(min_units=2)], columns="sales")
        >>> imputation = chain.run(current, prior, key="id")
        >>> imputation.table["sales"].tolist()
        [12.0, 20.0, 34.0, 23.0]
        >>> imputation.summary
        'Imputed 2 values: 1 by last_value; 1 by mean.'
    """

    steps: Converted[Items[Step], WrittenStep | Sequence[WrittenStep]] = Field(
        default=EMPTY, kw_only=False
    )
    columns: Several[str] = EMPTY
    fill: Literal["missing", "flagged"] = "missing"
    seed: int = Field(default=0, ge=0)

    @classmethod
    def of(cls, written: WrittenChain) -> "Chain":
        """A chain from a mapping of its fields, its steps, its one step, or "recommended"."""
        if isinstance(written, Chain):
            return written
        if isinstance(written, Mapping) and not any(name in IMPUTERS for name in written):
            return cls(**{str(name): value for name, value in written.items()})
        return cls() if written == "recommended" else cls(written)

    def completed(
        self,
        *,
        rules: bool,
        season: int | None = None,
        columns: tuple[str, ...] = (),
        by: tuple[str, ...] = (),
    ) -> Self:
        """The chain with what it leaves unsaid filled in. What it does say is kept.

        Args:
            rules: Whether there are rules, for which the recommended chain has further steps.
            season: How many periods make a year.
            columns: The columns to fill.
            by: The strata in which the recommended chain first looks for a donor.
        """
        steps = list(self.steps or _recommended_steps(rules=rules, by=by))
        if season:
            steps = [step.with_season(season) for step in steps]
        names_its_columns = self.columns or all(step.columns for step in steps)
        return self.replace(steps=steps, columns=self.columns if names_its_columns else columns)

    @property
    def lags(self) -> list[int]:
        """The earlier periods that any step reads, counted back from the current one."""
        return sorted({lag for step in self.steps for lag in step.lags})

    @property
    def targets(self) -> list[str]:
        """The columns that the chain or any of its steps names for filling."""
        named_by_steps = [name for step in self.steps for name in step.columns]
        return list(dict.fromkeys([*self.columns, *named_by_steps]))

    @property
    def reads(self) -> list[str]:
        """The columns to fill, and the others that any step reads."""
        read_by_steps = [name for step in self.steps for name in step.reads]
        return list(dict.fromkeys([*self.targets, *read_by_steps]))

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
            prior: The period before, or a mapping from lag to table.
            key: The columns that identify a unit.
            rules: The rules that the records should satisfy.
            flagged: Values that are not to be learned from: an edit's or a suite's result, or a
                table of marks.
            weight: A column of sampling weights.
        """
        chain = self.completed(rules=bool(rules))
        panel = Panel(current, prior, key)
        locked = allowed_blanks(_checks_behind(flagged), panel, rules)
        imputation = chain.apply(
            panel, rules, flagged=suspects(flagged), weight=weight, locked=locked
        )
        for problem in imputation.problems:
            warnings.warn(problem, UncheckedWarning, stacklevel=2)
        return imputation

    def apply(
        self,
        panel: Panel,
        rules: RulesEdit | None,
        *,
        flagged: Cells,
        weight: str | None,
        locked: Cells | None = None,
    ) -> Imputation:
        """Impute units that are already matched, without warnings.

        Unlike `run`, it does not supply the recommended steps: see `completed`.

        Args:
            panel: The period's table, matched with the earlier periods.
            rules: The rules that the records should satisfy.
            flagged: By column, a mark for each row whose value is not to be learned from.
            weight: A column of sampling weights.
            locked: By column, a mark for each row whose cell must not change.
        """
        self._require_targets(panel, rules)
        panel.require_unique_keys()
        with np.errstate(all="ignore"):
            sheet = Worksheet.of(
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
            imputed_before = [provenance.imputed(panel.table, name) for name in sheet.columns]
            sheet.doubted |= np.array(imputed_before)
            for step in self.steps:
                sheet.step = step.kind
                with located(f"imputer {step.kind}"):
                    step.impute(sheet)
        return Imputation(sheet)

    def _require_targets(self, panel: Panel, rules: RulesEdit | None) -> None:
        if not (self.targets or rules):
            raise DefinitionError("name the columns to impute, or give rules")
        for name in panel.key:
            if name in self.targets or (rules and name in rules.subjects):
                raise DefinitionError(f"the key column {name!r} cannot be imputed")


def _recommended_steps(*, rules: bool, by: tuple[str, ...]) -> list[Imputer]:
    steps: list[WrittenStep] = ["adaptive", "last_value"]
    if by:
        steps.append({"nearest": {"by": by}})
    steps.append("nearest")
    if rules:
        steps = ["locate", "deduce", *steps, "adjust"]
    return [_as_imputer(step) for step in steps]


def _checks_behind(flagged: Result | SuiteResult | pd.DataFrame | None) -> list[Check]:
    if isinstance(flagged, SuiteResult):
        return [finding.check for finding in flagged.findings.values() if finding.result]
    if isinstance(flagged, Result) and isinstance(flagged.edit, RulesEdit):
        return [Check(flagged.edit)]
    return []


def suspects(flagged: Result | SuiteResult | pd.DataFrame | None) -> dict[str, Mask]:
    """By column, the flagged cells. Checks that only inform have no say."""
    if isinstance(flagged, pd.DataFrame):
        return {str(name): marks.to_numpy(bool) for name, marks in flagged.items()}
    if isinstance(flagged, SuiteResult):
        return suspect_cells(flagged.findings.values())
    if isinstance(flagged, Result):
        return dict(flagged.suspects())
    return {}
