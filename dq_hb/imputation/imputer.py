"""What every imputer has in common."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from pydantic import Field

from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.registry import Method, Registry
from dq_hb.errors import DefinitionError
from dq_hb.imputation.worksheet import Worksheet

# Every imputer by its kind, which is its name in a survey's definition.
IMPUTERS = Registry["Imputer"]()


class Imputer(Method):
    """One step of a chain. It fills the holes that it can, and leaves the rest to the next.

    To write your own, extend this class, set `kind`, declare any settings as pydantic fields, and
    define `impute`. If it reads earlier periods or other columns, say so in `lags` and `reads`, so
    that a survey supplies them. Once the class is defined, a chain can name it by its kind.

    Attributes:
        columns: The columns to fill. The default is all of the chain's that it can.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dq_hb.imputation import Chain, Imputer, Worksheet
        >>> class Median(Imputer):
        ...     kind = "example_median"
        ...
        ...     def impute(self, sheet: Worksheet) -> None:
        ...         for place in self.targets(sheet):
        ...             median = np.nanmedian(sheet.known(sheet.columns[place]))
        ...             rows = sheet.rows_to_fill(place)
        ...             sheet.fill(place, rows, np.full(rows.size, median))
        >>> table = pd.DataFrame({"staff": [2, 5, 40, None]})
        >>> Chain("example_median", columns="staff").run(table).table["staff"].tolist()
        [2.0, 5.0, 40.0, 5.0]
    """

    any_column: ClassVar[bool] = False
    """Whether it can fill categories, as well as numbers."""

    columns: Several[str] = Field(default=EMPTY, kw_only=False)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        IMPUTERS.add(cls)

    @property
    def lags(self) -> tuple[int, ...]:
        """The earlier periods that the imputer reads, counted back from the current one."""
        return ()

    @property
    def reads(self) -> tuple[str, ...]:
        """The columns that the imputer reads, besides those that it fills."""
        return ()

    def with_season(self, season: int) -> Self:
        """The imputer for a survey with so many periods in a year. Most have no use for that."""
        return self

    def targets(self, sheet: Worksheet) -> list[int]:
        """The places in the worksheet of the columns to fill.

        Unless `any_column` is set, columns of text are left out, and to name one is an error.
        """
        places = [sheet.place(name) for name in self.columns or sheet.columns]
        if self.any_column:
            return places
        with_text = [sheet.columns[place] for place in places if place in sheet.levels]
        if self.columns and with_text:
            raise DefinitionError(f"imputes numbers, and {with_text[0]!r} holds text")
        return [place for place in places if place not in sheet.levels]

    @abstractmethod
    def impute(self, sheet: Worksheet) -> None:
        """Estimate the holes in the columns of `targets`, and give the values to `sheet.fill`.

        Floating-point warnings are off, and an estimate that is NaN just leaves its hole. Take any
        randomness from `sheet.rng`.
        """
