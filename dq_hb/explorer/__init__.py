"""The analysts' app: a desk for reviewing periods, and pages for tuning HB."""

from importlib.util import find_spec

HOW_TO_INSTALL = (
    "The explorer needs its extra: pip install 'dq-hb[explorer]', or '.[explorer]' in a clone."
)


def is_installed() -> bool:
    """Whether the packages of the `explorer` extra are there."""
    return bool(find_spec("shiny") and find_spec("plotly"))
