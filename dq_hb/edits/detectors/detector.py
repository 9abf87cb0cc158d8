"""What the detectors have in common."""

from abc import abstractmethod
from typing import Any, ClassVar

from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.run import DetectorRun, Stratum
from dq_hb.edits.detectors.scale import Transform
from dq_hb.engine.edit import ColumnsEdit
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.parameters import Alpha
from dq_hb.errors import listing


class Detector(ColumnsEdit):
    """An edit that flags units whose values, taken together, are unlike the rest of their stratum.

    Attributes:
        columns: The columns to judge.
        by: The columns whose values form the strata.
        weight: A column of sampling weights.
        alpha: The share of clean units that may be flagged.
        transform: "log" suits skewed amounts, and leaves zeros unjudged. Or "none".
    """

    # What to call the method, and the further columns that its results have.
    method: ClassVar[str]
    statistics: ClassVar[tuple[str, ...]] = ()

    columns: Several[str] = Field(min_length=1, max_length=100, kw_only=False)
    by: Several[str] = EMPTY
    weight: str | None = None
    alpha: Alpha = 0.01
    transform: Transform = "log"

    def model_post_init(self, context: Any, /) -> None:
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("columns must name each column once")

    @property
    def number_columns(self) -> tuple[str, ...]:
        return (*self.columns, *filter(None, [self.weight]))

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by

    @property
    def default_name(self) -> str:
        return self.kind

    @property
    def reference_name(self) -> str:
        return "its expected value"

    def describe(self) -> str:
        within = f" within each {' and '.join(self.by)}" if self.by else ""
        return f"{listing(self.columns)} must be no outlier by {self.method}{within}"

    def judge(self, panel: Panel) -> Judgement:
        return DetectorRun(self, panel).judgement

    @abstractmethod
    def detect(self, stratum: Stratum) -> Detection:
        """Judge one stratum. It may raise `SingularError`."""
