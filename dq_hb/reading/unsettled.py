"""The error for a source that is better read later."""

from dq_hb.errors import DataError


class UnsettledError(DataError):
    """A file is still being written."""
