"""The `dq-hb` command."""

import atexit
import gc
import os
import sys
import traceback

from dq_hb.errors import DqHbError, describe

# At Python's own 700, a fifth of a command goes on searching its libraries and rows for garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    """Run the command line, and turn any error into one line and an exit code."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or Python would search them all once more as it ends
    from dq_hb.cli.commands import app
    from dq_hb.cli.output import ExitCode, say

    try:
        app()
    except Exception as error:
        # Python's own exit code for a crash is 1, which here means that a hard edit failed.
        if os.environ.get("DQ_HB_DEBUG"):
            traceback.print_exc()
        hint = "" if isinstance(error, DqHbError) else " (set DQ_HB_DEBUG=1 for the traceback)"
        say(f"error: {describe(error)}{hint}")
        sys.exit(ExitCode.NOT_DONE)
