"""Edits as Pandera checks, for pandas and Polars schemas.

Importing this registers `Check.hb_edit`, `Check.range_edit` and so on, which is what a
`DataFrameModel.Config` and a schema in YAML refer to.
"""

from dq_hb.engine.edit import EDITS
from dq_hb.pandera.backends import guard_backends
from dq_hb.pandera.check import as_check, register_check
from dq_hb.pandera.models import collect_edits

__all__ = ["as_check"]

EDITS.watch(register_check)
guard_backends()
collect_edits()
