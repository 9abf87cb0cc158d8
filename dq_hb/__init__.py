"""Statistical data editing for data pipelines."""

from importlib import import_module
from types import ModuleType

from dq_hb.edits.accumulation import Accumulation
from dq_hb.edits.adaptive_hb import AdaptiveHB
from dq_hb.edits.binding import using
from dq_hb.edits.check import Check, Outcome
from dq_hb.edits.delivery.edit import Delivery
from dq_hb.edits.detectors.bacon import Bacon
from dq_hb.edits.detectors.epidemic import Epidemic
from dq_hb.edits.detectors.trained import SOM, Neighbours
from dq_hb.edits.detectors.trc import TRC
from dq_hb.edits.detectors.waid import WAID
from dq_hb.edits.edit import Edit
from dq_hb.edits.forward_search import ForwardSearch
from dq_hb.edits.hb import HB
from dq_hb.edits.id_map import remap
from dq_hb.edits.learned import Learned
from dq_hb.edits.mean_hb import MeanHB
from dq_hb.edits.quartile import Quartile
from dq_hb.edits.range import Range
from dq_hb.edits.ratio import Ratio
from dq_hb.edits.regression import Regression
from dq_hb.edits.response import Response
from dq_hb.edits.result import Result
from dq_hb.edits.rolling_range import RollingRange
from dq_hb.edits.rules import Rules
from dq_hb.edits.selective import select
from dq_hb.edits.sigma_gap import SigmaGap
from dq_hb.edits.suite import Suite, SuiteResult
from dq_hb.edits.thousand import Thousand
from dq_hb.errors import (
    BaselineError,
    DataError,
    DefinitionError,
    DqHbError,
    ReviewError,
    StoreError,
    UncheckedWarning,
)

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
    "DataError",
    "DefinitionError",
    "Delivery",
    "DqHbError",
    "Edit",
    "Epidemic",
    "ForwardSearch",
    "Learned",
    "MeanHB",
    "Neighbours",
    "Outcome",
    "Quartile",
    "Range",
    "Ratio",
    "Regression",
    "Response",
    "Result",
    "ReviewError",
    "RollingRange",
    "Rules",
    "SigmaGap",
    "StoreError",
    "Suite",
    "SuiteResult",
    "Thousand",
    "UncheckedWarning",
    "remap",
    "select",
    "using",
]


def __getattr__(name: str) -> ModuleType:
    # The hosts take seconds to import, so each adapter loads on first use.
    if name in (
        "dagster",
        "evaluation",
        "gx",
        "imputation",
        "pandera",
        "report",
        "spark",
        "survey",
    ):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
