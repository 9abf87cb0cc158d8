"""The analysts' app: tune HB and review its flags in a browser."""

from importlib.util import find_spec

# Where the team serves the explorer, for links in Dagster.
EXPLORER_URL = "DQ_HB_EXPLORER_URL"
PORT = 3002


def is_installed() -> bool:
    return bool(find_spec("shiny") and find_spec("plotly"))
