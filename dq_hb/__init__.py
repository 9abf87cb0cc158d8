"""Statistical data editing for data pipelines."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

# Everything loads on first use. The hosts take seconds to import, and a command needs few edits.
if TYPE_CHECKING:
    from dq_hb import dagster as dagster
    from dq_hb import evaluation as evaluation
    from dq_hb import gx as gx
    from dq_hb import imputation as imputation
    from dq_hb import pandera as pandera
    from dq_hb import report as report
    from dq_hb import spark as spark
    from dq_hb import survey as survey
    from dq_hb.public import *  # noqa: F403
else:
    # Type checkers must not see this, or they would accept any misspelt name.
    def __getattr__(name: str) -> object:
        if name.isidentifier() and find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        public = import_module(f"{__name__}.public")
        if name not in ["__all__", *public.__all__]:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(public, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
