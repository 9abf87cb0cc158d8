"""Zoned timestamps as periods, from Parquet and from an asset. For SQL, see test_databases."""

import datetime

import polars as pl
import pytest

from dq_hb import DataError
from dq_hb.survey import Archive
from dq_hb.survey.source import HandedIn
from tests.surveys import Office

MOMENTS = ["01-31 14:59:59.9", "01-31 15:00", "02-01 00:00", "02-29 23:30"]
ZONES = ["UTC", "America/Los_Angeles", "Asia/Kolkata"]


def in_february(tmp_path, route, spelt_in, timezone):
    times = pl.Series([datetime.datetime.fromisoformat(f"2024-{at}Z") for at in MOMENTS])
    table = pl.DataFrame(
        {"id": [*"abcd"], "revenue": 1, "at": times.dt.convert_time_zone(spelt_in)}
    )
    table.write_parquet(tmp_path / "all.parquet")
    source = {"path": "all.parquet"} if route == "parquet" else {"asset": "sales"}
    office = Office(tmp_path, source=source | {"period": "at"}, label=None, timezone=timezone)
    archive = Archive(
        office.survey, handed_in=HandedIn(table, "sales") if route == "asset" else None
    )
    return archive.table(archive.responses("2024-02").version)["id"].to_list()


@pytest.mark.parametrize("spelt_in", ZONES)
@pytest.mark.parametrize("route", ["parquet", "asset"])
def test_the_surveys_zone_decides(tmp_path, route, spelt_in):
    assert in_february(tmp_path, route, spelt_in, "Asia/Tokyo") == ["b", "c"]


def test_without_one_a_file_goes_by_its_own_clock(tmp_path):
    assert in_february(tmp_path, "parquet", "America/Los_Angeles", None) == ["d"]


def test_without_one_the_zone_of_an_assets_connection_has_no_say(tmp_path):
    assert in_february(tmp_path, "asset", "UTC", None) == ["c", "d"]
    with pytest.raises(
        DataError, match=r"in 2024-01 by its own clock, .* Set the survey's `timezone`"
    ):
        in_february(tmp_path, "asset", "America/Los_Angeles", None)
