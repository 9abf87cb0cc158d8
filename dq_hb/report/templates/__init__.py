"""The pages and charts, as Jinja templates that escape whatever they are given."""

import math

import jinja2


def _percent(share: float | None) -> str:
    if share is None or math.isnan(share):
        return ""
    if share > 100:
        return "over 10,000%"
    if 0 < share < 1e-4:
        return "under 0.01%"
    return f"{share:,.2%}" if share < 0.1 else f"{share:,.0%}"


def _figure(value: float) -> str:
    """A number to three significant digits, but at least whole."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."), autoescape=True, undefined=jinja2.StrictUndefined
)
FILTERS = {
    "percent": _percent,
    "figure": _figure,
    "count": "{:,}".format,
    "amount": "{:,.12g}".format,
}
_environment.filters |= FILTERS
template = _environment.get_template
