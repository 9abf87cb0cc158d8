"""The names that `dq_hb` gives its users. Importing them defines every built-in edit."""

from dq_hb.data.id_map import remap
from dq_hb.data.panel import Panel
from dq_hb.edits.accumulation import Accumulation
from dq_hb.edits.adaptive_hb.edit import AdaptiveHB
from dq_hb.edits.delivery.edit import Delivery
from dq_hb.edits.detectors.bacon import Bacon
from dq_hb.edits.detectors.epidemic import Epidemic
from dq_hb.edits.detectors.trained import SOM, Neighbours
from dq_hb.edits.detectors.trc import TRC
from dq_hb.edits.detectors.waid import WAID
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.learned.edit import Learned
from dq_hb.edits.mean_hb import MeanHB
from dq_hb.edits.quartile import Quartile
from dq_hb.edits.range import Range
from dq_hb.edits.ratio import Ratio
from dq_hb.edits.regression.forward_search import ForwardSearch
from dq_hb.edits.regression.robust import Regression
from dq_hb.edits.response import Response
from dq_hb.edits.rolling_range import RollingRange
from dq_hb.edits.sigma_gap import SigmaGap
from dq_hb.edits.thousand import Thousand
from dq_hb.engine.binding import using
from dq_hb.engine.check import Check, Finding, Outcome, Severity
from dq_hb.engine.edit import ColumnEdit, ColumnsEdit, Edit
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.result import Result
from dq_hb.engine.selective import select
from dq_hb.engine.suite import Suite, SuiteResult
from dq_hb.engine.summary import Summary
from dq_hb.errors import (
    BaselineError,
    DataError,
    DefinitionError,
    DqHbError,
    ReviewError,
    StoreError,
    UncheckedWarning,
)
from dq_hb.rules import Rules

__all__ = [
    "HB",
    "SOM",
    "TRC",
    "WAID",
    "Accumulation",
    "AdaptiveHB",
    "Bacon",
    "BaselineError",
    "Check",
    "ColumnEdit",
    "ColumnsEdit",
    "DataError",
    "DefinitionError",
    "Delivery",
    "DqHbError",
    "Edit",
    "Epidemic",
    "Finding",
    "ForwardSearch",
    "Judgement",
    "Learned",
    "MeanHB",
    "Neighbours",
    "Outcome",
    "Panel",
    "Quartile",
    "Range",
    "Ratio",
    "Regression",
    "Response",
    "Result",
    "ReviewError",
    "RollingRange",
    "Rules",
    "Severity",
    "SigmaGap",
    "StoreError",
    "Suite",
    "SuiteResult",
    "Summary",
    "Thousand",
    "UncheckedWarning",
    "remap",
    "select",
    "using",
]
