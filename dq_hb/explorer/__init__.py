"""The analysts' app: tune HB and review its flags in a browser."""

from importlib.util import find_spec

# The environment variable that says where the explorer is served, for links in Dagster.
EXPLORER_URL = "DQ_HB_EXPLORER_URL"
PORT = 3002
HOW_TO_INSTALL = (
    "The explorer needs its extra: pip install 'dq-hb[explorer]', or '.[explorer]' in a clone."
)


def is_installed() -> bool:
    """Whether the packages of the `explorer` extra are there."""
    return bool(find_spec("shiny") and find_spec("plotly"))
