"""What is drawn agrees with the verdicts."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import dq_hb
from dq_hb.report import charts, svg
from tests.support import EDITS, history, panel

# Marks are drawn on whole pixels, and curves as straight pieces.
PIXELS = 1.5
DRAWN = {name: edit for name, edit in EDITS.items() if edit.kind != "rules"} | {
    "hb_whole": dq_hb.HB("revenue"),
    "hb_per_stratum": dq_hb.HB("revenue", by="state", c=3, per_stratum={"CA": {"c": 30, "u": 0}}),
    "hb_pooled": dq_hb.HB("revenue", by="state", min_units=135),
    "hb_weighted": dq_hb.HB("revenue", weight="sales", u=0.4),
    "hb_one_side": dq_hb.HB("revenue", by="state", side="upper", zeros="large"),
    "ratio_open": dq_hb.Ratio("revenue", max=1.1),
    "range_open": dq_hb.Range("revenue", min=100),
    "rolling_exact": dq_hb.RollingRange("revenue", window=1, tolerance=0),
    "quartile_whole": dq_hb.Quartile("revenue", c=5),
}
WITH_HISTORY = {
    "rolling_range": dq_hb.RollingRange("revenue", tolerance=0.02),
    "adaptive_hb": dq_hb.AdaptiveHB("revenue", related="sales", season=12, c=1, tolerance=0.05),
    "hb_last_year": dq_hb.HB("revenue", lag=12, c=2),
}


def drawing_of(image):
    return ElementTree.fromstring(base64.b64decode(image.partition(",")[2]))


def marks(drawing, selector):
    path = drawing.find(f"*/*[{selector}]").get("d")
    return np.array(re.findall(r"M(-?\d+) (-?\d+)", path), float).reshape(-1, 2).T


def assert_bounds_part_the_marks(result):
    """Read the image as a person would: no dot outside the lines, and no triangle inside."""
    chart = charts.chart(result)
    assert chart.plots[-1].flagged.any()
    drawing = drawing_of(svg.panels(chart)[-1])
    lines = [line.get("points") for line in drawing.iterfind("*/*/{*}polyline")]
    assert len(lines) == 2
    assert any(lines)

    def height(line, x, otherwise):
        points = np.array([point.split(",") for point in line.split()], float)
        return np.interp(x, *points.T) if line else otherwise

    def outside(x, y):  # y runs downwards
        return np.maximum(y - height(lines[0], x, np.inf), height(lines[1], x, -np.inf) - y)

    assert (outside(*marks(drawing, "@stroke='#56B4E9'")) <= PIXELS).all()
    assert (outside(*marks(drawing, "@fill='#D55E00'")) >= -PIXELS).all()


@pytest.mark.parametrize("edit", DRAWN.values(), ids=DRAWN)
@pytest.mark.parametrize("seed", [0, 1])
def test_the_drawn_bounds_part_flagged_units_from_accepted_ones(edit, seed):
    assert_bounds_part_the_marks(edit.run(*panel(seed=seed), key="id"))


@pytest.mark.parametrize("edit", WITH_HISTORY.values(), ids=WITH_HISTORY)
def test_they_do_so_with_a_long_history(edit):
    current, earlier = history()
    errors = np.resize([1] * 20 + [1.3, 0.5, 1000, 0], len(current))
    current = current.assign(revenue=current.revenue * errors)
    assert_bounds_part_the_marks(edit.run(current, earlier, key="id"))


def test_they_do_so_when_a_whole_stratum_has_shifted():
    current, prior = panel()
    current.loc[current.state == "TX", "revenue"] *= 1000
    assert_bounds_part_the_marks(EDITS["hb"].run(current, prior, key="id"))


def test_hb_without_strata_has_the_boundary_plot():
    chart = charts.chart(dq_hb.HB("revenue").run(*panel(), key="id"), "May")
    assert chart.plots[-1].titles == ("magnitude", "ratio to May")


def test_a_name_stays_text_in_an_image():
    chart = charts.chart(EDITS["hb"].run(*panel(), key="id"), "<b> & </svg>")
    assert "<b> & </svg>" in drawing_of(svg.image(chart)).itertext()


@pytest.mark.parametrize("edit", [dq_hb.HB("revenue"), dq_hb.Range("revenue", min=0)])
def test_values_at_the_ends_of_what_a_float_holds_are_no_obstacle_to_a_plot(edit):
    current, prior = panel()
    current.loc[current.index[:3], "revenue"] = [1e308, -1e308, 5e-324]
    drawn = svg.image(charts.chart(edit.run(current, prior, key="id")))
    assert not re.search(rb"(?<![a-z])(nan|inf)(?!init)", base64.b64decode(drawn.split(",")[1]))
