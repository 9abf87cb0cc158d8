import json
import shutil

import numpy as np
import pandas as pd
import pytest

from dq_hb.survey import Archive, Survey
from tests.support import shared
from tests.surveys import cli

ADULTS = "previous_day_admission_adult_covid_confirmed"
CHILDREN = "previous_day_admission_pediatric_covid_confirmed"


def status(path):
    return {row["period"]: row for row in json.loads(cli("status", path, "--format", "json").out)}


def test_hospital_admissions_as_published_and_with_planted_errors(tmp_path):
    data, definition = tmp_path / "admissions.csv", tmp_path / "survey.yaml"
    shutil.copyfile(next(shared("data/hhs_daily").glob("*.csv")), data)
    said = cli("init", data, "--dir", tmp_path).err
    assert "The data really starts at 2020-07-15" in said
    assert f"not judged by {CHILDREN}" in said
    survey = Survey.load(definition)
    assert (survey.frequency, survey.first, survey.key) == ("daily", "2020-07-30", ("state",))

    # Every fourth day gets a tenfold error, in a count of at least five in either column.
    rng = np.random.default_rng(0)
    table = pd.read_csv(data, index_col=["date", "state"]).sort_index()
    planted = {}
    for number, day in enumerate(pd.date_range("2020-08-01", "2020-12-26", freq="4D").astype(str)):
        column = (ADULTS, CHILDREN)[number % 2]
        counts = table.loc[day, column]
        state = rng.choice(counts.index[counts >= 5])
        table.loc[(day, state), column] *= 10
        planted[day] = state, column
    table.to_csv(data)
    cli("run", definition)

    # On the day of publication, states that had not yet reported repeat the day before.
    days = status(definition)
    assert "exactly those of Sunday 27 December" in days.pop("2020-12-28")["detail"]
    assert {row["state"] for row in days.values()} == {"final"}
    assert np.mean([row["flags"] for day, row in days.items() if day not in planted]) < 2.5
    assert np.mean([days[day]["flags"] - 1 for day in planted]) < 2.5

    archive = Archive(survey)
    found = []
    for day, (state, column) in planted.items():
        final = archive.table(archive.final(day).version).to_pandas().set_index("state")
        assert final[column].sum() == table.loc[day, column].sum()
        found.append(final.get(f"{column} undecided", {}).get(state, False))
    assert np.mean(found) > 0.9


def simulated_shops(days):
    """Sales that double on Saturdays, stamped in UTC at closing time in Los Angeles."""
    rng = np.random.default_rng(0)
    size = rng.lognormal(7, 1, 40)
    tables = []
    for day in days:
        closing = (day + pd.Timedelta(hours=22)).tz_localize("America/Los_Angeles")
        sales = size * rng.uniform(0.95, 1.05, 40) * (2 if day.weekday() == 5 else 1)
        columns = {"shop_id": range(1, 41), "date": closing.tz_convert("UTC"), "sales": sales}
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables, ignore_index=True)
    table.loc[len(table) - 1, "sales"] *= 10
    return table


@pytest.mark.parametrize("every", ["D", "B"], ids=["every day", "working days"])
def test_a_weekly_pattern_across_a_change_of_clocks(tmp_path, every):
    days = pd.date_range("2024-02-19", "2024-03-18", freq=every)
    simulated_shops(days).to_parquet(tmp_path / "shops.parquet")
    definition = tmp_path / "survey.yaml"
    assert "daily periods" in cli("init", tmp_path / "shops.parquet", "--dir", tmp_path).err
    definition.write_text(definition.read_text() + "timezone: America/Los_Angeles\n")
    run = cli("run", definition, "--format", "json")
    assert run.code == 0, run.err
    assert [(flag["period"], flag["shop_id"]) for flag in json.loads(run.out)] == [
        ("2024-03-18", "40")
    ]
    states = {day: row["state"] for day, row in status(definition).items()}
    assert states == dict.fromkeys(days[days >= "2024-03-06"].astype(str), "final")
