"""Where a period's views are served, for links in reports and in Dagster."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

if TYPE_CHECKING:  # the command line imports this module as it starts
    from dq_hb.survey.definition import Survey

# The environment variables that say where things are served, if the survey does not.
EXPLORER_URL = "DQ_HB_EXPLORER_URL"
REPORTS_URL = "DQ_HB_REPORTS_URL"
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
    root = _expanded(root) if root else f"http://127.0.0.1:{EXPLORER_PORT}"
    return f"{root}/?{urlencode({'survey': survey.name, 'period': period} | view)}"


def name_of_breakdown(by: Sequence[str]) -> str:
    """The `by` of an address: one column's name, or a list in JSON."""
    return json.dumps(list(by)) if len(by) > 1 else "".join(by)


def breakdown_named(name: str) -> tuple[str, ...]:
    """The columns that the `by` of an address stands for."""
    if name.startswith('["'):
        with suppress(json.JSONDecodeError):
            return tuple(map(str, json.loads(name)))
    return (name,)


def report_address(survey: "Survey", file: str) -> str | None:
    """The address of a report's file, or None if nothing says where reports are served.

    Args:
        survey: The definition, whose settings come before the environment's.
        file: The path SURVEY/PERIOD/VERSION/FILE.
    """
    for reports_url, explorer_url in (
        (survey.reports_url, survey.explorer_url),
        (os.environ.get(REPORTS_URL), os.environ.get(EXPLORER_URL)),
    ):
        if reports_url:
            return f"{_expanded(reports_url)}/{quote(file)}"
        if explorer_url:
            return f"{_expanded(explorer_url)}/reports/{quote(file)}"
    return None


def _expanded(url: str) -> str:
    from dq_hb.survey.paths import expand  # not at the start, as it loads the file systems

    return expand(url).rstrip("/")
