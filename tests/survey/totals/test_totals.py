"""Totals, their changes and their quality, against direct calculations."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dq_hb
from dq_hb.engine.edit import Across
from dq_hb.errors import DataError, DefinitionError
from dq_hb.survey import Totals, finalise
from tests.surveys import HARD, SOFT, Office, responses

SALES = dq_hb.Check(dq_hb.Range("sales", min=0), name="sales", severity="critical")


def firms(*rows):
    return pd.DataFrame(rows, columns=["id", "region", "revenue"]).assign(name="A firm")


def small_office(folder, *periods, **settings):
    """A survey with only a hard edit, whose periods from January are final but for the last."""
    office = Office(folder, [HARD], **{"delivery": False, "finalise": "unattended"} | settings)
    for month, table in enumerate(periods, 1):
        office.deliver(f"2024-{month:02}", table)
    for month in range(1, len(periods)):
        finalise(office.archive, f"2024-{month:02}")
    return office


def by_domain(table, *names):
    return {row[0]: row[1:] for row in table.select("domain", *names).iter_rows()}


def parts_of(table):
    return {name: amount for name in Totals.parts if (amount := table[name].item())}


def random_period(rng, month):
    table = responses(f"2024-{month:02}")
    regions = np.random.default_rng(0).choice(["north", "south", "east", None], len(table))
    moved = rng.random(len(table)) < 0.1
    table["region"] = np.where(moved, rng.choice(["north", f"new {month}"], len(table)), regions)
    table["weight"] = rng.integers(1, 6, len(table))
    table.loc[rng.random(len(table)) < 0.08, "revenue"] = np.nan
    others = pd.DataFrame({"id": ["adj", "adj", "all"], "region": ["north", "south", "north"]})
    others = others.assign(revenue=rng.normal(0, 500, 3).round(2), sales=10)
    return pd.concat([table[rng.random(len(table)) > 0.1], others], ignore_index=True)


def direct(table):
    """What each row adds to a total, worked out by pandas."""
    table = table[table.id != "all"]
    amounts = table.revenue.fillna(0) * table.weight.fillna(1).astype(float)
    return table.assign(amount=amounts, region=table.region.fillna("(blank)"))


@pytest.mark.parametrize("seed", range(6))
def test_the_parts_add_up_and_agree_with_pandas(tmp_path, seed):
    rng = np.random.default_rng(seed)
    settings = {"weight": "weight", "exclude": {"id": ["all"]}, "adjustments": {"id": ["adj"]}}
    settings |= {"domains": ["region"], "delivery": False, "finalise": "unattended"}
    office = Office(tmp_path, [HARD, SOFT, SALES], **settings)
    before = direct(office.deliver("2024-01", random_period(rng, 1)))
    finalise(office.archive, "2024-01")
    if seed % 2:
        office.redefine(imputation=["mean"])
    sent = direct(office.deliver("2024-02", random_period(rng, 2)))
    wrong = sent.dropna(subset="revenue").iloc[3]
    office.decide("2024-02", "correct", wrong.id, column="revenue", new=round(wrong.revenue * 0.99))
    totals = Totals(office.review("2024-02"))
    table = totals.table("region", "revenue").to_pandas().set_index("domain")
    final = direct(office.published("2024-02").to_pandas())

    def agrees(column, rows, sign=1):
        expected = sign * rows.groupby("region").amount.sum().reindex(table.index, fill_value=0)
        np.testing.assert_allclose(table[column], expected, atol=1e-6)

    def units(rows):
        return rows[rows.id != "adj"].set_index(["id", "region"], drop=False).rename_axis([0, 1])

    agrees("total", final)
    agrees("previous", before)
    now, then = units(sent), units(before)
    answered = now.dropna(subset="revenue").index
    agrees("entries", now[~now.index.isin(then.index)])
    has_moved = then.id.isin(now.id) & ~then.index.isin(now.index)
    agrees("exits", then[has_moved], -1)
    agrees("nonresponse", then[~has_moved & ~then.index.isin(answered)], -1)
    lost = then[then.index.isin(answered)].assign(amount=lambda rows: -rows.amount)
    agrees("continuing", pd.concat([now[now.index.isin(then.index)], lost]))
    correction = (round(wrong.revenue * 0.99) - wrong.revenue) * wrong.weight
    agrees("corrections", pd.DataFrame({"region": [wrong.region], "amount": [correction]}))
    assert bool(table.imputation.any()) == bool(seed % 2)
    change = table.total - table.previous
    np.testing.assert_allclose(table[list(Totals.parts)].sum(axis=1), change, atol=1e-6)
    for domain in table.index:
        drivers = totals.drivers("revenue", "region", domain, most=1000)
        assert drivers["contribution"].sum() == pytest.approx(change[domain], abs=1e-6)
        assert drivers["contribution"].abs().is_sorted(descending=True)
    assert totals.table(columns="revenue")["total"].item() == pytest.approx(table.total.sum())
    of_the_final = Totals(office.review("2024-02")).table("region", "revenue").to_pandas()
    pd.testing.assert_frame_equal(of_the_final.set_index("domain"), table)


def test_each_kind_of_unit_is_named(tmp_path):
    january = [("stays", "N", 100), ("moves", "N", 50), ("closes", "N", 30), ("late", "N", 20)]
    february = [("stays", "N", 105), ("moves", "S", 55), ("new", "N", 40)]
    office = small_office(tmp_path, firms(*january), firms(*february))
    office.decide("2024-02", "closed", "closes")
    office.decide("2024-02", "correct", "stays", column="revenue", new=107)
    totals = Totals(office.review("2024-02"))

    drivers = totals.drivers("revenue", "region", "N")
    assert drivers.drop("row", "name").rows() == [
        ("moves", None, 50, -50, "moved out", None),
        ("new", 40, None, 40, "entry", "undecided"),
        ("closes", None, 30, -30, "exit", "missing"),
        ("late", None, 20, -20, "nonresponse", "missing"),
        ("stays", 107, 100, 7, "continuing", "corrected"),
    ]
    assert totals.review.units["id"][drivers["row"]].equals(drivers["unit"])
    assert totals.drivers("revenue", "region", "S")["kind"].to_list() == ["moved in"]
    assert totals.drivers("revenue", most=2)["unit"].to_list() == ["new", "closes"]
    overall = totals.table()
    parts = {"continuing": 10, "entries": 40, "exits": -30, "nonresponse": -20, "corrections": 2}
    assert parts_of(overall) == parts
    # The late unit counts against the region that it was last seen in, by its last value.
    rates = by_domain(totals.table("region"), "response_rate", "response_share")
    assert rates == {"N": (2 / 3, 147 / 167), "S": (1, 1)}


def test_merged_units_keep_their_own_weights(tmp_path):
    (tmp_path / "ids.csv").write_text("period,old,new\n2024-02,b,a\n2024-02,c,d\n")
    january = firms(("a", "N", 100), ("b", "N", 10), ("c", "S", 7)).assign(weight=[1, 5, 2])
    february = firms(("a", "N", 160), ("d", "S", 8)).assign(weight=[1, 2])
    office = small_office(tmp_path, january, february, weight="weight", id_map="ids.csv")
    totals = Totals(office.review("2024-02"))
    assert totals.table()["previous"].item() == 164
    assert parts_of(totals.table()) == {"continuing": 12}
    assert totals.drivers("revenue").select("unit", "previous", "contribution").rows() == [
        ("a", 110, 10),
        ("d", 7, 2),
    ]


def test_last_year_is_compared_although_no_edit_reads_it(tmp_path):
    office = small_office(tmp_path, firms(("a", "N", 120), ("b", "N", 5)), nonresponse=False)
    office.deliver("2023-01", firms(("a", "N", 80), ("c", "N", 20)))
    totals = Totals(office.review("2024-01"))
    table = totals.table(against="last_year")
    assert table.select("previous", "last_year", "change_on_year").row(0) == (None, 100, 0.25)
    assert parts_of(table) == {"continuing": 40, "entries": 5, "exits": -20}
    assert totals.drivers("revenue", against="last_year")["unit"].to_list() == ["a", "c", "b"]
    assert totals.table()["continuing"].item() is None
    assert totals.drivers("revenue").is_empty()
    assert "There is nothing for 2023-12 to compare with." in totals.notes


def test_no_other_period_stands_in_for_the_last(tmp_path):
    office = small_office(tmp_path, firms(("a", "N", 100)), firms(("a", "N", 900)))
    office.deliver("2024-03", firms(("a", "N", 120)))
    office.decide("2024-02", "correct", "a", column="revenue", new=110)
    totals = Totals(office.review("2024-03"))
    assert totals.table()["previous"].item() == 110
    assert totals.notes[0].startswith("2024-02 is not final")

    office.redefine(gaps=["2024-02"])
    assert Totals(office.review("2024-03")).table()["previous"].item() is None


def test_a_supplied_final_gives_the_totals(tmp_path):
    office = small_office(tmp_path, firms(("a", "N", 100), ("b", "N", 50)))
    office.redefine(finals={"path": "finals/{period}.csv"})
    (tmp_path / "finals").mkdir()
    firms(("a", "N", 100), ("b", "N", 50)).to_csv(tmp_path / "finals/2024-01.csv", index=False)
    firms(("c", "S", 9), ("a", "N", 101)).to_csv(tmp_path / "finals/2024-02.csv", index=False)
    office.deliver("2024-02", firms(("a", "N", 1010), ("b", "N", 60)))
    table = Totals(office.review("2024-02")).table("region")
    assert by_domain(table, "total", "continuing", "corrections") == {
        "N": (101, 920, -969),
        "S": (9, 0, 9),
    }


def test_a_final_that_is_out_of_date_does_not(tmp_path):
    office = small_office(tmp_path, firms(("a", "N", 100)))
    finalise(office.archive, "2024-01")
    office.deliver("2024-01", firms(("a", "N", 130)))
    assert Totals(office.review("2024-01")).table()["total"].item() == 130


def test_rows_that_were_set_apart_since_are_treated_as_they_are_now(tmp_path):
    rows = firms(("a", "N", 100), ("adj", "N", 7), ("all", "N", 107))
    office = small_office(tmp_path, rows, rows, exclude={"id": ["adj"]})
    office.redefine(exclude={"id": ["adj", "all"]}, adjustments={"id": ["adj"]})
    assert Totals(office.review("2024-02")).table().select("total", "previous").row(0) == (107, 107)


def reviewed_office(folder, **settings):
    office = Office(folder, domains=["region"], **settings)
    for period, errors in {"2024-01": {}, "2024-02": {"U07": 1000, "U08": 20}}.items():
        office.deliver(period, responses(period, **errors).assign(region=["N", "S"] * 30))
    finalise(office.archive, "2024-01")
    return office


def test_the_error_left_is_that_of_selective_editing(tmp_path):
    office = reviewed_office(tmp_path)
    for unit, following in (("U07", "U08"), ("U08", None)):
        after_it = office.review("2024-02").selection().table(budget=1)
        assert after_it.id.item() == unit
        office.decide("2024-02", "confirm", unit)
        table = Totals(office.review("2024-02")).table("region")
        # A confirmed value stays a flag, so the sizes of the totals do not change.
        assert table["error_left"].max() == pytest.approx(after_it.error_left.item())
        assert (table["error_left"].max() > 0.05) == bool(following)


def test_the_rates_count_flagged_and_imputed_values(tmp_path):
    imputation = {"steps": ["mean"], "fill": "flagged"}
    office = reviewed_office(tmp_path, finalise="unattended", imputation=imputation)
    row = Totals(office.review("2024-02")).table().row(0, named=True)
    final = office.published("2024-02")
    share = final.filter(pl.col("id").is_in(["U07", "U08"]))["revenue"].sum() / row["total"]
    assert row["total"] == pytest.approx(final["revenue"].sum())
    assert (row["response_rate"], row["edit_rate"], row["imputation_rate"]) == (1, 2 / 60, 2 / 60)
    assert (row["edit_share"], row["imputation_share"]) == pytest.approx((share, share))
    assert row["error_left"] < 0.01  # the wrong values are no longer in the total


def test_what_was_not_judged_has_no_error_left(tmp_path):
    office = Office(tmp_path)
    office.deliver("2024-01")
    office.deliver("2024-02")
    first, awaiting = (Totals(office.review(period)) for period in ("2024-01", "2024-02"))
    finalise(office.archive, "2024-01")
    judged = Totals(office.review("2024-02")).table()
    office.deliver("2024-02", responses("2024-02")[:20])
    stopped = Totals(office.review("2024-02"))
    assert judged["error_left"].item() > 0
    assert awaiting.table()["edit_rate"].item() is None
    for totals in (first, awaiting, stopped):
        assert totals.table()["total"].item() > 0
        assert totals.table()["error_left"].item() is None
        assert "error left is not known" in totals.notes[-1]


@pytest.mark.parametrize(
    ("spoil", "total"),
    [
        (lambda table: table.assign(revenue=["much", "3"]), None),
        (lambda table: table.drop(columns="revenue"), None),
        (lambda table: table.drop(columns="weight"), None),
        (lambda table: table.assign(weight=[None, 2]), 16),
        (lambda table: table.assign(id="a"), 26),
        (lambda table: table.assign(revenue=None), 0),
    ],
    ids=["text", "no column", "no weights", "a blank weight", "repeated keys", "all blank"],
)
def test_a_spoilt_delivery_still_has_a_table(tmp_path, spoil, total):
    table = firms(("a", "N", 10), ("b", "S", 3)).assign(weight=2)
    office = small_office(tmp_path, table, spoil(table), weight="weight", domains=["region"])
    totals = Totals(office.review("2024-02"))
    assert totals.table().select("total", "previous").row(0) == (total, 26)
    assert totals.table("region")["domain"].to_list() == ["N", "S"]
    assert totals.drivers("revenue")["contribution"].sum() == (0 if total is None else total - 26)
    assert totals.unusual.columns[:4] == ["column", "by", "domain", "unusual"]
    assert total is not None or any("no numbers" in note for note in totals.notes)


def test_a_delivery_of_no_units_and_an_infinite_value_are_no_errors(tmp_path):
    office = Office(tmp_path, [HARD], source={"path": "in/{period}.parquet"}, domains=["region"])
    office.redefine(exclude={"id": ["all"]})
    table = firms(("a", "N", np.inf), ("b", "S", 3))
    firms(("all", "N", 1)).to_parquet(tmp_path / "in/2024-01.parquet")
    table.to_parquet(tmp_path / "in/2024-02.parquet")
    empty, infinite = (Totals(office.review(period)) for period in ("2024-01", "2024-02"))
    assert empty.table()["total"].to_list() == [0]
    assert empty.table("region").is_empty()
    assert by_domain(infinite.table("region"), "total") == {"N": (np.inf,), "S": (3,)}
    assert empty.unusual.is_empty()


def test_any_column_makes_domains(tmp_path):
    table = firms(("a", "N/E", 1), ("b", None, 2), ("c", "N/E", 4)).assign(total=[10, 9, 9])
    office = small_office(tmp_path, table.drop(columns="total"), table)
    totals = Totals(office.review("2024-02"))
    assert totals.table(["total", "region"])[:, :6].rows() == [
        ("revenue", "9", "N/E", '9/"N/E"', 4, None),
        ("revenue", "9", None, "9/(blank)", 2, None),
        ("revenue", "10", "N/E", '10/"N/E"', 1, None),
    ]
    assert totals.table("total").columns[:4] == ["column", "by_total", "domain", "total"]
    with pytest.raises(DataError, match=r"no column 'regoin'.*region"):
        totals.table("regoin")
    with pytest.raises(DataError, match="'revenu' is no figure"):
        totals.table(columns="revenu")
    with pytest.raises(DataError, match="no domain 'W'"):
        totals.drivers("revenue", "region", "W")
    with pytest.raises(DefinitionError, match="against"):
        totals.table(against="year")


def test_a_suite_of_patterns_gives_columns_and_breakdowns(tmp_path):
    office = Office(tmp_path, [Across(edit=dq_hb.HB("x", by="region"), columns="*")])
    office.deliver("2024-01", responses("2024-01").assign(region="N"))
    totals = Totals(office.review("2024-01"))
    assert (totals.columns, totals.breakdowns) == (["revenue", "sales"], [("region",)])
    assert totals.table()["total"].null_count() == 0


def test_with_no_domains_the_columns_that_classify_units_are_looked_at(tmp_path):
    january, february = (
        responses(period).assign(region=["N", "S"] * 30, mode=modes * 20, form="long")
        for period, modes in (
            ("2024-01", ["web", "post", "web"]),
            ("2024-02", ["post", "web", "web"]),
        )
    )
    office = small_office(tmp_path, january, february)
    assert Totals(office.review("2024-02")).breakdowns == [("region",)]
    office.redefine(domains=[["mode", "form"]])
    assert Totals(office.review("2024-02")).breakdowns == [("mode", "form")]


def test_a_later_review_gives_what_a_new_one_would(tmp_path):
    office = reviewed_office(tmp_path)
    first = office.review("2024-02")
    before = Totals(first).table("region")
    office.decide("2024-02", "correct", "U07", new=responses("2024-02").revenue[7])
    later = Totals(first.with_latest_decisions()).table("region")
    assert later.equals(Totals(office.review("2024-02")).table("region"))
    assert later["total"].sum() < before["total"].sum() / 2
