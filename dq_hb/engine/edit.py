"""What every edit has in common."""

import re
from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field

from dq_hb.data.panel import Panel, Prior
from dq_hb.data.table import NO_ROWS, Frame, Key
from dq_hb.engine.base_result import warn_of_unchecked
from dq_hb.engine.declaration import Declaration
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.model import Several
from dq_hb.engine.reasons import Reason
from dq_hb.engine.registry import Registry
from dq_hb.engine.result import Result
from dq_hb.errors import DefinitionError
from dq_hb.stats import Ints

# Every edit by its kind. The adapters build their checks and expectations from this.
EDITS = Registry["Edit"]()


class Edit(Declaration):
    """A frozen, serialisable rule that judges every unit of one period.

    To write your own, extend `ColumnEdit` or this class, set `kind`, and define `describe` and
    `judge`. It is then available in suites, Pandera, GX, Dagster and on the command line.
    """

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        # GX derives the expectation's type from a class name, in which only such words survive.
        if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z][a-z0-9]*)*", str(cls.kind)):
            raise DefinitionError(
                f"the kind of {cls.__name__} should be lower-case words joined by underscores, "
                f"each starting with a letter, not {cls.kind!r}"
            )
        EDITS.add(cls)

    @classmethod
    def expectation_type(cls) -> str:
        """The edit's name in a suite file and in GX."""
        return f"expect_column_values_to_pass_{cls.saved_kind()}_edit"

    @abstractmethod
    def judge(self, panel: Panel) -> Judgement:
        """Give every unit a verdict, usually with `Judgement.of`. NumPy's warnings are off."""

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
        if self.judges_blanks or not panel.absent.size:
            return NO_ROWS
        rows = panel.absent
        for name in set(self.subjects) & set(self.number_columns):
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
        warn_of_unchecked({self.default_name: result})
        return result


class ColumnEdit(Edit):
    """The base of an edit of one column.

    Attributes:
        column: The column to judge.

    Examples:
        >>> import pandas as pd
        >>> class Even(ColumnEdit):
        ...     def describe(self):
        ...         return f"{self.column} must be even"
        ...
        ...     def judge(self, panel):
        ...         value = panel.values(self.column)
        ...         return Judgement.of(value, flagged={"odd": value % 2 == 1})
        >>> Even("shoes").run(pd.DataFrame({"shoes": [4, 7]})).summary.reasons
        {'odd': 1}
    """

    column: str = Field(kw_only=False)

    @property
    def subject(self) -> str:
        return self.column


class ColumnsEdit(Edit):
    """The base of an edit whose flags may point at any of several columns.

    Attributes:
        columns: The columns to judge.
    """

    columns: Several[str] = Field(min_length=1, kw_only=False)

    @property
    def subject(self) -> str:
        return self.columns[0]

    @property
    def subjects(self) -> tuple[str, ...]:
        return self.columns
