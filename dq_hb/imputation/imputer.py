"""What every imputer has in common."""

from abc import abstractmethod
from typing import Any, ClassVar

from pydantic import Field

from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.registry import Method, Registry
from dq_hb.errors import DefinitionError
from dq_hb.imputation.worksheet import Worksheet

# Every imputer by its kind, which is its name in a survey's definition.
IMPUTERS = Registry["Imputer"]()


class Imputer(Method):
    """One step of a chain. It fills what it can, and leaves the rest to the next.

    Attributes:
        columns: The columns to fill. The default is all of the chain's that it can.
    """

    # Whether it can fill categories, as well as numbers.
    any_column: ClassVar[bool] = False

    columns: Several[str] = Field(default=EMPTY, kw_only=False)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        IMPUTERS.add(cls)

    @property
    def lags(self) -> tuple[int, ...]:
        """The earlier periods that it reads."""
        return ()

    @property
    def reads(self) -> tuple[str, ...]:
        """The other columns that it reads."""
        return (*getattr(self, "on", ()), *getattr(self, "by", ()))

    def targets(self, sheet: Worksheet) -> list[int]:
        """The places in the worksheet of the columns to fill."""
        places = [sheet.place(name) for name in self.columns or sheet.columns]
        usable = [place for place in places if self.any_column or place not in sheet.levels]
        for place in set(places).difference(usable) if self.columns else ():
            raise DefinitionError(f"imputes numbers, and {sheet.columns[place]!r} holds text")
        return usable

    @abstractmethod
    def impute(self, sheet: Worksheet) -> None:
        """Call `sheet.fill`. Floating-point warnings are off."""
