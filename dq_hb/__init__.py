"""Statistical data editing for data pipelines."""

from importlib import import_module
from types import ModuleType

from dq_hb.edits.binding import using
from dq_hb.edits.check import Check, Outcome
from dq_hb.edits.edit import Edit
from dq_hb.edits.hb import HB
from dq_hb.edits.id_map import remap
from dq_hb.edits.range import Range
from dq_hb.edits.ratio import Ratio
from dq_hb.edits.result import Result
from dq_hb.edits.rolling_range import RollingRange
from dq_hb.edits.suite import Suite, SuiteResult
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
    "BaselineError",
    "Check",
    "DataError",
    "DefinitionError",
    "DqHbError",
    "Edit",
    "Outcome",
    "Range",
    "Ratio",
    "Result",
    "ReviewError",
    "RollingRange",
    "StoreError",
    "Suite",
    "SuiteResult",
    "UncheckedWarning",
    "remap",
    "using",
]


def __getattr__(name: str) -> ModuleType:
    # The hosts take seconds to import, so each adapter loads on first use.
    if name in ("dagster", "gx", "pandera", "report", "spark", "survey"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
