"""Edits as Pandera checks, for pandas and Polars schemas.

Importing this registers `Check.hb_edit`, `Check.range_edit` and so on, which is what a
`DataFrameModel.Config` and a schema in YAML refer to.
"""

from dq_hb.pandera.backends import guard_backends
from dq_hb.pandera.check import as_check, register_checks
from dq_hb.pandera.models import inherit_edits

__all__ = ["as_check"]

register_checks()
guard_backends()
inherit_edits()
