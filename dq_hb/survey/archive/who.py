"""In whose name things are recorded."""

import getpass
import os


def whoami() -> str:
    """Who the audit trail names when no one else is given."""
    try:
        return os.environ.get("DQ_HB_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
