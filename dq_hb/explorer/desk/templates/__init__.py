"""The desk's pages, as Jinja templates that escape whatever they are given."""

import math
from decimal import Decimal

import jinja2
from htmltools import HTML

from dq_hb.report.templates import FILTERS
from dq_hb.survey.archive.entries import MISSING, day_of, describe_entry
from dq_hb.survey.store.entries import Entry

_NOTHING = "\N{EN DASH}"


def _value(value: object) -> str:
    """A cell as it stands, with a number's thousands separated."""
    if isinstance(value, float):
        return f"{value:,.15g}"
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        return f"{value:,}"
    return MISSING if value is None else str(value)


def _total(amount: float | None, sign: str = "") -> str:
    """A sum to four significant digits, but at least whole."""
    if amount is None or math.isnan(amount):
        return _NOTHING
    if not amount:
        return "0"
    return f"{amount:{sign},.0f}" if abs(amount) >= 1000 else f"{amount:{sign}.4g}"


def _change(share: float | None) -> str:
    if share is None or not math.isfinite(share):
        return _NOTHING
    return f"{share:+,.1%}" if abs(share) < 1 else f"{share:+,.0%}"


def _share(share: float | None) -> str:
    if share is None:
        return _NOTHING
    return "under 0.01%" if 0 < share < 1e-4 else f"{100 * share:,.{2 if share < 0.1 else 1}f}%"


def _short(value: float) -> str:
    """A number for an axis, such as 1.25M."""
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.3g}{letter}"
    return _total(value) if abs(value) < 1e6 else f"{value:.2g}"


def _described(entry: Entry) -> str:
    return describe_entry(entry._asdict())


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_environment.filters |= FILTERS | {
    "value": _value,
    "total": _total,
    "change": _change,
    "share": _share,
    "short": _short,
    "described": _described,
    "day": day_of,
}


def render(template: str, **context: object) -> HTML:
    return HTML(_environment.get_template(template).render(context))
