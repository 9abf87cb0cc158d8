"""What every edit has in common."""

import warnings
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from dq_hb.edits.judgement import Judgement, Reason
from dq_hb.edits.model import Model, Several
from dq_hb.edits.panel import Key, Panel, Prior
from dq_hb.edits.result import Result
from dq_hb.edits.table import Frame
from dq_hb.errors import UncheckedWarning
from dq_hb.stats import Ints

# Every edit by its kind. The adapters build their checks and expectations from this.
EDITS: dict[str, type["Edit"]] = {}


class Edit(Model):
    """A frozen, serialisable rule that judges every unit of one period.

    A subclass that sets `kind` is at once available in suites, Pandera, GX and Dagster.
    """

    kind: ClassVar[str]
    # Whether it judges the period as a whole, and so is a hard edit unless a suite says otherwise.
    judges_delivery: ClassVar[bool] = False
    # Whether it has a verdict on blanks, and on the rows that stand for absent units.
    judges_blanks: ClassVar[bool] = False
    # Whether another library gives the verdict, which then stands however few units it judged.
    keeps_hosts_verdict: ClassVar[bool] = False

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "kind" in vars(cls):
            EDITS[cls.kind] = cls

    @classmethod
    def expectation_type(cls) -> str:
        """The edit's name in a suite file and in GX."""
        return f"expect_column_values_to_pass_{cls.kind}_edit"

    @property
    @abstractmethod
    def subject(self) -> str:
        """The column that flags point at, or the first of those that they may."""

    @property
    def subjects(self) -> tuple[str, ...]:
        """Every column that a flag may point at."""
        return (self.subject,)

    @property
    def number_columns(self) -> tuple[str, ...]:
        """The columns that the edit reads as numbers."""
        return (self.subject,)

    @property
    def label_columns(self) -> tuple[str, ...]:
        """The columns that the edit reads as labels."""
        return ()

    @property
    def lags(self) -> tuple[int, ...]:
        """The earlier periods that the edit reads, counted back from the current one."""
        return ()

    @property
    def earlier_columns(self) -> tuple[str, ...]:
        """The columns that the edit reads from those periods, as numbers."""
        if self.learns:
            return self.number_columns
        return (self.subject,) if self.lags else ()

    @property
    def helped_by(self) -> tuple[str, ...]:
        """The columns that it reads from any earlier periods that happen to be given."""
        return ()

    @property
    def earlier_labels(self) -> tuple[str, ...]:
        """The columns that the edit reads from those periods as labels."""
        return self.label_columns if self.learns else ()

    @property
    def as_reported(self) -> tuple[str, ...]:
        """The columns whose earlier values it would also like as they were before review."""
        return ()

    @property
    def learns(self) -> bool:
        """Whether it reads all of the units of those periods, and not just the present ones."""
        return False

    @property
    def matches_units(self) -> bool:
        """Whether it compares each unit with that unit's own earlier values."""
        return bool(self.lags)

    @property
    def mean_weight(self) -> str | None:
        """The column that weights the subject, if it is its mean that matters, not its total."""
        return None

    @property
    def default_name(self) -> str:
        return f"{self.subject}_{self.kind}"

    @property
    def reference_name(self) -> str:
        """What the `reference` column holds, in words."""
        return "the reference"

    @abstractmethod
    def describe(self) -> str:
        """What the edit demands, as a sentence without its full stop."""

    @abstractmethod
    def judge(self, panel: Panel) -> Judgement:
        """Give every unit a verdict. Floating-point warnings are off."""

    def apply(self, panel: Panel) -> Result:
        """Run on units that are already matched."""
        empty = self._empty_rows(panel)
        if empty.size:
            scope = np.ones(len(panel), bool) if panel.scope is None else panel.scope.copy()
            scope[empty] = False
            panel = panel.within(scope)
        with np.errstate(all="ignore"):
            judgement = self.judge(panel)
        panel.require_unique_keys()
        if panel.scope is not None:
            judgement.reasons[~panel.scope] = Reason.OUT_OF_SCOPE
        judgement.reasons[empty] = Reason.ABSENT
        return Result(self, panel, judgement)

    def _empty_rows(self, panel: Panel) -> Ints:
        """The rows of absent units that have been given nothing for this edit to judge."""
        rows = panel.absent[:0] if self.judges_blanks else panel.absent
        for name in set(self.subjects) & set(self.number_columns) if rows.size else ():
            rows = rows[np.isnan(panel.table.numbers(name)[rows])]
        return rows

    def run(self, current: Frame, prior: Prior = None, key: Key = None) -> Result:
        """Judge every unit of `current`, which is never changed.

        Args:
            current: A pandas or Polars table with a row per unit.
            prior: The reference period, or a mapping from lag to table. Without the period that
                the edit needs, units are excluded as `no_baseline`, with an `UncheckedWarning`.
            key: The column or columns that identify a unit.
        """
        result = self.apply(Panel(current, prior, key))
        if result.unchecked:
            warnings.warn(f"{self.default_name}: {result.unchecked}", UncheckedWarning, 2)
        return result


class ColumnEdit(Edit):
    """An edit of one column."""

    column: str

    @property
    def subject(self) -> str:
        return self.column


class ColumnsEdit(Edit):
    """An edit whose flags may point at any of several columns."""

    columns: Several[str] = Field(min_length=1)

    @property
    def subject(self) -> str:
        return self.columns[0]

    @property
    def subjects(self) -> tuple[str, ...]:
        return self.columns
