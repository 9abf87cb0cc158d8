"""What every edit has in common."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
from pydantic import Field, SerializeAsAny

from dq_hb.data.panel import Panel, Prior
from dq_hb.data.table import NO_ROWS, Frame, Key
from dq_hb.engine.base_result import warn_of_unchecked
from dq_hb.engine.declaration import Declaration
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.reasons import Reason
from dq_hb.engine.registry import Registry
from dq_hb.engine.result import Result
from dq_hb.errors import DefinitionError, listing
from dq_hb.stats import Ints

# Every edit by its kind. The adapters build their checks and expectations from this.
EDITS = Registry["Edit"]()
# In a pattern of columns, this stands for any text.
WILDCARD = "*"
_NEEDS_A_SUITE = "an entry for several columns runs only in a Suite. Elsewhere, use `each`."

# An edit's parameters besides its column.
P = ParamSpec("P")
E = TypeVar("E", bound="ColumnEdit")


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

    def for_column(self, column: str) -> Self:
        """The like edit of another column, if this is an edit of one column."""
        raise DefinitionError(f"{self.default_name} is not an edit of one column")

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

    def for_column(self, column: str) -> Self:
        return self.replace(column=column)

    @classmethod
    def each(
        cls: Callable[Concatenate[str, P], E],
        columns: Iterable[str],
        /,
        *args: P.args,
        **settings: P.kwargs,
    ) -> list[E]:
        """An edit for each of some columns, all with the same settings.

        Examples:
            >>> import dq_hb
            >>> dq_hb.HB.each(["revenue", "sales"], c=10)
            [HB(column='revenue', c=10.0), HB(column='sales', c=10.0)]
        """
        names = [columns] if isinstance(columns, str) else list(columns)
        if not names:
            raise DefinitionError("each needs at least one column")
        return [cls(name, *args, **settings) for name in dict.fromkeys(names)]

    @classmethod
    def across(
        cls: Callable[Concatenate[str, P], E],
        columns: Iterable[str],
        /,
        *args: P.args,
        **settings: P.kwargs,
    ) -> "Across":
        """One entry of a suite for several columns. In a name, `*` stands for any text.

        Examples:
            >>> import pandas as pd
            >>> import dq_hb
            >>> table = pd.DataFrame({"sales_a": [1, -2], "sales_b": [3, 4], "staff": [5, 6]})
            >>> result = dq_hb.Suite([dq_hb.Range.across("sales_*", min=0)]).run(table)
            >>> list(result.by_group["sales_range"])
            ['sales_a_range', 'sales_b_range']
        """
        names = [columns] if isinstance(columns, str) else list(columns)
        return Across(edit=cls(WILDCARD, *args, **settings), columns=names)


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


class Across(Edit):
    """An edit of one column, written once for several. A suite makes a check of it for each.

    Attributes:
        edit: The edit, whose column is only a stand-in.
        columns: Names of columns, and patterns in which `*` stands for any text.
        except_columns: Names and patterns of columns that the patterns must not match.
    """

    edit: SerializeAsAny[Edit]
    columns: Several[str] = Field(min_length=1)
    except_columns: Several[str] = EMPTY

    def model_post_init(self, context: Any, /) -> None:
        if self.except_columns and not self.patterns:
            raise ValueError("except_columns is for a pattern, and columns has none")
        for column in self.columns:
            self.edit.for_column(column)  # a column that the edit refuses is a mistake now

    @classmethod
    def saved_kind(cls) -> str:
        raise DefinitionError(_NEEDS_A_SUITE)

    def judge(self, panel: Panel) -> Judgement:
        raise DefinitionError(_NEEDS_A_SUITE)

    def excepting(self, *columns: str) -> Self:
        """A copy that leaves out some columns, given by name or by pattern."""
        kept = [name for name in self.columns if name not in columns]
        excepted = [*self.except_columns, *columns] if self.patterns else []
        return self.replace(columns=kept, except_columns=excepted)

    @property
    def patterns(self) -> tuple[str, ...]:
        """Those of `columns` that take a table to resolve."""
        return tuple(name for name in self.columns if WILDCARD in name)

    @property
    def subject(self) -> str:
        return next(iter(self.subjects), "")

    @property
    def subjects(self) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(self.columns) if WILDCARD not in name)

    @property
    def number_columns(self) -> tuple[str, ...]:
        return self._with_subjects(self.edit.number_columns)

    @property
    def earlier_columns(self) -> tuple[str, ...]:
        return self._with_subjects(self.edit.earlier_columns)

    def _with_subjects(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Some of the edit's columns, with those that are named here in place of its stand-in."""
        others = tuple(name for name in names if name != self.edit.subject)
        return self.subjects + others if self.edit.subject in names else others

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.edit.label_columns

    @property
    def earlier_labels(self) -> tuple[str, ...]:
        return self.edit.earlier_labels

    @property
    def lags(self) -> tuple[int, ...]:
        return self.edit.lags

    @property
    def default_name(self) -> str:
        # A name that listed the columns would change with them, and hosts keep history by name.
        stem = self.columns[0].strip(WILDCARD) if len(self.columns) == 1 else ""
        return self.edit.for_column(f"{stem or 'columns'}{WILDCARD}").default_name

    def describe(self) -> str:
        columns = listing(self.columns, most=3)
        if self.except_columns:
            columns += f" (but for {listing(self.except_columns, most=3)})"
        return self.edit.for_column(f"each of {columns}").describe()
