"""The model-based edit."""

from typing import ClassVar

from dq_hb.data.panel import Panel
from dq_hb.edits.learned.run import judge_by_model
from dq_hb.edits.learned.settings import LearnedSettings
from dq_hb.engine.judgement import Judgement


class Learned(LearnedSettings):
    """Flag values by a scikit-learn model that is trained afresh on earlier final periods.

    `on`, `lag` and `by` are what the model sees, and may have gaps. It needs the `learn` extra,
    and at least 50 earlier units, or ten for each column and lag. Zeros are not judged.
    """

    kind: ClassVar[str] = "learned"

    def __hash__(self) -> int:
        return hash((self.column, self.on, self.lag, self.model, self.target))

    @property
    def as_reported(self) -> tuple[str, ...]:
        """The judged column, if the model learns from reviewers' corrections to it."""
        return (self.column,) if self.target == "error" else ()

    @property
    def learns(self) -> bool:
        """True: it reads all of the units of earlier periods."""
        return True

    @property
    def matches_units(self) -> bool:
        """Whether a unit's earlier values are among the terms."""
        return bool(self.lag)

    @property
    def default_name(self) -> str:
        """The column, the model and the target, joined by underscores."""
        return f"{self.column}_{self.model}_{self.target}"

    def describe(self) -> str:
        """What the edit demands, as a sentence without its full stop."""
        if self.target == "value":
            aim = "near what a model predicts"
        else:
            aim = "unlikely to be an error, judging"
        return f"{self.column} must be {aim} from {self.term_names} ({self.model})"

    def judge(self, panel: Panel) -> Judgement:
        """Train the model on the earlier periods, and give every unit a verdict by it."""
        return judge_by_model(self, panel)
