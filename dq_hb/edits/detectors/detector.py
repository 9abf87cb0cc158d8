"""What the detectors have in common."""

from abc import abstractmethod
from typing import ClassVar

from dq_hb.data.panel import Panel
from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.run import DetectorRun
from dq_hb.edits.detectors.settings import DetectorSettings
from dq_hb.edits.detectors.stratum import Stratum
from dq_hb.engine.judgement import Judgement
from dq_hb.errors import listing


class Detector(DetectorSettings):
    """An edit that flags units whose values, taken together, are unlike the rest of their stratum.

    A stratum is not judged if it has fewer than 10 units, or about three for each column, or if
    one of its columns is fixed by the others.
    """

    method: ClassVar[str]
    """What a sentence calls the method."""

    @property
    def default_name(self) -> str:
        """The edit's kind, since it has no single column to be named after."""
        return self.kind

    @property
    def reference_name(self) -> str:
        """What the `reference` column holds, in words."""
        return "its expected value"

    def describe(self) -> str:
        """What the edit demands, as a sentence without its full stop."""
        within = f" within each {' and '.join(self.by)}" if self.by else ""
        return f"{listing(self.columns)} must be no outlier by {self.method}{within}"

    def judge(self, panel: Panel) -> Judgement:
        """Give every unit a verdict, a stratum at a time."""
        run = DetectorRun.prepare(self, panel)
        run.judge_strata(self.detect)
        return run.judgement

    @abstractmethod
    def detect(self, stratum: Stratum) -> Detection:
        """Measure how outlying each unit of one stratum is. It may raise `SingularError`."""
