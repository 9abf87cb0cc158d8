"""The pages and charts, as Jinja templates that escape whatever they are given."""

import math

import jinja2

from dq_hb.report.addresses import name_of_breakdown


def _percent(share: float | None) -> str:
    if share is None or math.isnan(share):
        return ""
    if share > 100:
        return "over 10,000%"
    if 0 < share < 1e-4:
        return "under 0.01%"
    return f"{share:,.2%}" if share < 0.1 else f"{share:,.0%}"


def _figure(value: float | None) -> str:
    """A number to three significant digits, but at least whole."""
    if value is None or math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _difference(value: float | None) -> str:
    """A figure with its sign."""
    return ("+" if value and value > 0 else "") + _figure(value)


def _change(share: float | None) -> str:
    return "" if share is None else f"{share:+,.1%}"


def _share(share: float) -> str:
    """A share of a whole, which is rounded to none or to all only if it is that."""
    if share in (0, 1):
        return f"{share:.0%}"
    if share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."), autoescape=True, undefined=jinja2.StrictUndefined
)
FILTERS = {
    "breakdown": name_of_breakdown,
    "percent": _percent,
    "figure": _figure,
    "difference": _difference,
    "change": _change,
    "share": _share,
    "count": "{:,}".format,
    "amount": "{:,.12g}".format,
}
_environment.filters |= FILTERS
template = _environment.get_template
