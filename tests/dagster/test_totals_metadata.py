"""A period's totals in Dagster."""

import pytest

from dq_hb.survey import finalise
from tests.dagster.runs import run
from tests.surveys import Office, responses


def test_the_flags_asset_has_the_totals(tmp_path):
    office = Office(tmp_path)
    regions = ["*north*", "south", "east"] * 20
    office.deliver("2024-01", responses("2024-01").assign(region=regions))
    first = run(office, "2024-01").made["flags"]
    assert "error left in revenue" not in first
    assert "error left is not known" in first["notes on totals"].value
    finalise(office.archive, "2024-01")

    table = responses("2024-02").assign(region=regions)
    table.loc[table.region == "*north*", "revenue"] *= 1.4
    office.deliver("2024-02", table)
    metadata = run(office, "2024-02").made["flags"]
    assert metadata["total of revenue"].value == pytest.approx(table.revenue.sum())
    assert 0 < metadata["error left in revenue"].value < 0.1
    (row,) = (record.data for record in metadata["totals"].records)
    change = table.revenue.sum() / responses("2024-01").revenue.sum() - 1
    assert (row["change"], row["responded"], row["on last year"]) == (
        f"{round(change * 100, 1):g}%",
        "100%",
        "",
    )
    assert metadata["unusual totals"].value == 1
    assert r"**revenue in region \*north\***" in metadata["most unusual"].value
    assert metadata["totals link"].value.endswith("?survey=firms&period=2024-02&page=totals")
