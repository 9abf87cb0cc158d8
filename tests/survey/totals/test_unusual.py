"""Domains that have moved unusually."""

import re

import numpy as np
import pytest

import dq_hb
from dq_hb.stats.movements import surprises
from dq_hb.survey import Totals
from tests.surveys import Office, responses

MONTHS = [f"{year}-{month:02}" for year in (2022, 2023, 2024) for month in range(1, 13)]


def office_with(folder, months, change):
    """A survey whose last period, 2024-12, is changed, and which has so many before it."""
    office = Office(folder, [dq_hb.HB("revenue", by="region", c=30)], start="2024-12")
    for period in MONTHS[-1 - months :]:
        table = responses(period, units=150).assign(region=list("ABCDE") * 30)
        office.deliver(period, change(table) if period == "2024-12" else table)
    return office


def scaled(factor):
    return lambda table: table.assign(
        revenue=table.revenue * np.where(table.region == "C", factor, 1)
    )


@pytest.mark.parametrize("months", [1, 3, 13])
def test_a_domain_is_pointed_out_although_no_unit_is_flagged(tmp_path, months):
    review = office_with(tmp_path, months, scaled(1.25)).review("2024-12")
    assert not review.open_cells
    totals = Totals(review)
    ((column, by, domain, sentence),) = totals.unusual[:, :4].rows()
    assert (column, by, domain) == ("revenue", ["region"], "C")
    assert re.match(r"The total is 2\d% above what was expected from its history", sentence)
    assert totals.table("region")["unusual"].to_list() == [None, None, sentence, None, None]


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        (lambda table: table[table.region != "C"], "The total has gone to zero."),
        (scaled(-1), "The total has changed sign."),
        (scaled(10), "The total is 10 times what"),
        (scaled(0.2), "The total is 1/5 of what"),
    ],
)
def test_the_sentence_says_what_happened(tmp_path, change, sentence):
    table = Totals(office_with(tmp_path, 3, change).review("2024-12")).table("region")
    assert table["unusual"][2].startswith(sentence)


def history(seed=0):
    """One column's totals for 26 months, latest first, in 20 domains with their own seasons."""
    rng = np.random.default_rng(seed)
    seasons = np.tile(rng.normal(0, 0.3, (12, 20)), (3, 1))[:26]
    return 1000 * np.exp(seasons + rng.normal(0, 0.01, (26, 20)))[None]


def unusual_domains(totals):
    with np.errstate(all="ignore"):
        return np.argwhere(surprises(totals, 12).score > 1).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_season_and_volatility_are_allowed_for(seed):
    totals = history(seed)
    totals[0, :, 4] *= np.random.default_rng(seed).lognormal(0, 0.3, 26)
    assert unusual_domains(totals) == []
    totals[0, 0, [3, 4]] *= 1.4
    assert unusual_domains(totals) == [[0, 3]]


@pytest.mark.parametrize("lag", [1, 2, 11, 12, 13])
@pytest.mark.parametrize("lasts", [False, True])
def test_an_old_jump_is_not_pointed_out_again(lag, lasts):
    totals = history()
    totals[0, 0 if lasts else lag : lag + 1, 3] *= 5
    assert unusual_domains(totals) == []


def test_an_old_error_does_not_hide_a_new_one():
    totals = history()
    totals[0, 5, 3] *= 1000
    totals[0, 0, 3] *= 2
    assert unusual_domains(totals) == [[0, 3]]


def test_a_column_is_judged_beside_the_one_that_it_moves_with():
    rng = np.random.default_rng(0)
    weather = rng.lognormal(0, 0.05, (26, 20))
    totals = 1000 * weather * rng.lognormal(0, 0.005, (2, 26, 20))
    totals[:, 0, 3] = totals[:, 1, 3] * [1.25, 1]
    assert unusual_domains(totals[:1]) == []
    assert unusual_domains(totals) == [[0, 3]]
