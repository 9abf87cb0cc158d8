"""The pages and charts, as Jinja templates that escape whatever they are given."""

import math

import jinja2


def _percent(share: float | None) -> str:
    if share is None or math.isnan(share):
        return ""
    if share > 100:
        return "over 10,000%"
    return "under 0.01%" if 0 < share < 1e-4 else f"{share:,.{2 if share < 0.1 else 0}%}"


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."), autoescape=True, undefined=jinja2.StrictUndefined
)
_environment.filters |= {"percent": _percent, "count": "{:,}".format, "amount": "{:,.12g}".format}
_environment.filters["figure"] = lambda x: (
    "" if math.isnan(x) else f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}"
)
template = _environment.get_template
