"""Totals on EIA-861M, for a survey as `init` writes it."""

import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dq_hb.stats.movements import surprises
from dq_hb.survey import Archive, Review, Survey, Totals
from tests.support import shared
from tests.surveys import cli


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eia")
    shutil.copy(shared("data/eia861m/retail_sales_2020.xlsx"), folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert cli("init", "retail_sales_2020.xlsx").code == 0
    return Archive(Survey.load(folder / "survey.yaml"))


def published(year):
    """The workbook's rows as pandas reads them, with the 15 figures numbered from 0."""
    (path,) = shared("data/eia861m").glob(f"*_{year}.xlsx")
    rows = pd.read_excel(path, header=None, skiprows=3, na_values=".", engine="calamine")
    labels = rows.iloc[:, [1, 2, 4]].set_axis(["month", "id", "state"], axis=1)
    figures = rows.iloc[:, 7:22].set_axis(range(15), axis=1).fillna(0)
    return labels.join(figures).dropna(subset="state").assign(year=year)


def test_totals_by_state_are_the_agencys_own(archive):
    rows = published(2020)
    by_month = rows[rows.id == 88888].groupby("month")
    assert len(by_month) == 12
    for month, agency in by_month:
        totals = Totals(Review(archive, f"2020-{int(month):02}"))
        assert ("State",) in totals.breakdowns
        ours = pl.concat([totals.table("State").drop("State"), totals.table()])
        ours = ours.with_columns(pl.col("domain").fill_null("US")).sort(
            "domain", maintain_order=True
        )
        ours = ours.pivot("column", index="domain", values="total")
        agency = agency.set_index("state").sort_index()
        assert ours["domain"].to_list() == agency.index.tolist()
        assert ours.shape == (52, 16)
        np.testing.assert_allclose(ours.drop("domain"), agency[list(range(15))], rtol=0, atol=1e-6)


def test_unusual_states_are_rare_and_a_planted_one_is_found():
    rows = pd.concat(map(published, range(2017, 2022)))

    def by_state(chosen):
        sums = chosen.groupby(["year", "month", "state"])[list(range(15))].sum()
        return sums.unstack(fill_value=0).to_numpy().reshape(60, 15, 51).swapaxes(0, 1)

    totals = by_state(rows[rows.id != 88888])
    of_units = by_state(rows[~rows.id.isin([0, 88888])])
    alarms, hits = [], {"all": [], "one": [], "doubled": []}
    for month in range(25, 60):
        history = totals[:, month - 25 : month + 1][:, ::-1]
        with np.errstate(all="ignore"):
            alarms.append(surprises(history, 12).score > 1)
            for state in range(month % 7, 51, 7):
                for kind, columns, share in (
                    ("all", 15, 0.25),
                    ("one", 1, 0.25),
                    ("doubled", 1, 1),
                ):
                    planted = history.copy()
                    planted[:columns, 0, state] += share * of_units[:columns, month, state]
                    hits[kind].append((surprises(planted, 12).score[:columns, state] > 1).any())
    assert np.mean(alarms) < 0.004
    assert np.mean(hits["all"]) > 0.95
    assert np.mean(hits["doubled"]) > 0.95
    assert np.mean(hits["one"]) > 0.5
