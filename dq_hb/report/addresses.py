"""Where a period's views are served, for links in reports and in Dagster."""

import os
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from dq_hb.survey.paths import expand

if TYPE_CHECKING:  # the command line imports this module as it starts
    from dq_hb.survey.definition import Survey

# The environment variable that says where the explorer is served, if the survey does not.
EXPLORER_URL = "DQ_HB_EXPLORER_URL"
EXPLORER_PORT = 3002


def desk_address(survey: "Survey", period: str, **view: str) -> str:
    """The address of a period on the review desk.

    Args:
        survey: The definition.
        period: The period.
        view: Nothing for the queue, or else `edit`, `unit`, or `page="totals"` with any `column`,
            `by` and `domain`.
    """
    root = survey.explorer_url or os.environ.get(EXPLORER_URL)
    root = expand(root).rstrip("/") if root else f"http://127.0.0.1:{EXPLORER_PORT}"
    return f"{root}/?{urlencode({'survey': survey.name, 'period': period} | view)}"
