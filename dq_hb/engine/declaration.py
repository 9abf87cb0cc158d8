"""What an edit says of itself, before it has seen any data."""

from abc import abstractmethod
from typing import ClassVar

from dq_hb.engine.registry import Method


class Declaration(Method):
    """The columns and periods that an edit reads, and what to call it.

    Results and hosts need only this much of an edit. `Edit` adds the means to run it.
    """

    judges_delivery: ClassVar[bool] = False
    """Whether it judges the period as a whole, and so is hard unless a suite says otherwise."""
    judges_blanks: ClassVar[bool] = False
    """Whether it has a verdict on blanks, and on the rows that stand for absent units."""
    keeps_hosts_verdict: ClassVar[bool] = False
    """Whether another library gives the verdict, which stands however few units it judged."""
    flags_are_certain: ClassVar[bool] = False
    """Whether a flag proves an error, as a broken rule does, and is not just a suspicion."""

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
    def value_columns(self) -> tuple[str, ...]:
        """The columns whose correction may answer a flag: its subjects and its other numbers."""
        return tuple(dict.fromkeys([*self.subjects, *self.number_columns]))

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
        """The columns that the edit reads from earlier periods as numbers."""
        if self.learns:
            return self.number_columns
        return (self.subject,) if self.lags else ()

    @property
    def helped_by(self) -> tuple[str, ...]:
        """The columns that it reads from any earlier periods that happen to be given."""
        return ()

    @property
    def earlier_labels(self) -> tuple[str, ...]:
        """The columns that the edit reads from earlier periods as labels."""
        return self.label_columns if self.learns else ()

    @property
    def as_reported(self) -> tuple[str, ...]:
        """The columns whose earlier values it would also like as they were before review."""
        return ()

    @property
    def learns(self) -> bool:
        """Whether it reads all of the units of earlier periods, and not just the present ones."""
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
        """What reports call its check, unless the suite names that."""
        return f"{self.subject}_{self.kind}"

    @property
    def reference_name(self) -> str:
        """What the `reference` column holds, in words."""
        return "the reference"

    @abstractmethod
    def describe(self) -> str:
        """What the edit demands, as a sentence without its full stop."""
