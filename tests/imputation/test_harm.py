"""Automatic changes blame the right cell, invent nothing, and go to a person if they are large."""

import json
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from benchmarks import balances, firms
from benchmarks.agencies import eia_archive
from dq_hb.dagster import build_definitions
from dq_hb.imputation import Chain, Nearest
from dq_hb.survey import Layout, finalise, read_table
from tests.support import shared
from tests.surveys import HARD, SOFT, Office, responses

JAN, FEB = "2024-01", "2024-02"
SPELLINGS = ["a + b == total", "total == a + b", "b + a - total == 0", "total - b == a"]


@pytest.mark.parametrize("rule", SPELLINGS)
def test_the_value_that_moved_is_changed_however_the_rule_is_written(rule):
    prior = pd.DataFrame({"id": [1], "a": [100], "b": [50], "total": [150]})
    current = prior.assign(b=50_000)
    rules = dq_hb.Rules(rule)
    assert Chain().run(current, prior, "id", rules=rules).table.equals(prior)
    assert rules.repair(current).equals(prior)
    assert list(rules.run(current, prior, "id").flags.fields) == ["b"]


def accounts(period, units=200):
    table = responses(period, units).rename(columns={"revenue": "a"}).drop(columns="sales")
    shares = np.random.default_rng(1).lognormal(-0.5, 0.8, units)
    table = table.assign(
        a=table.a.round(), b=(responses(period * 2, units).revenue * shares).round()
    )
    return table.assign(total=table.a + table.b)


@given(seed=st.integers(0, 1000), rule=st.sampled_from(SPELLINGS), with_history=st.booleans())
def test_the_choice_depends_on_no_order_of_terms_columns_or_rows(seed, rule, with_history):
    table = accounts(FEB)
    rng = np.random.default_rng(seed)
    table[["a", "b", "total"]] += rng.integers(-50, 50, (200, 3)) * (rng.random((200, 3)) < 0.1)
    prior = accounts(JAN) if with_history else None

    def blamed(rule, table):
        return dq_hb.Rules(rule).run(table, prior, "id").flags.set_index("id").fields.sort_index()

    shuffled = table.sample(frac=1, random_state=seed)[table.columns[::-1]]
    pd.testing.assert_series_equal(blamed(rule, shuffled), blamed(SPELLINGS[0], table))


@pytest.mark.parametrize(
    ("wrong", "field"),
    [
        ({"a": 12_340}, "a"),
        ({"b": -5_678}, "b"),
        ({"b": 5_768}, "b"),
        ({"total": 6_912_000}, "total"),
        ({"total": 691}, "total"),
    ],
)
def test_a_slip_is_recognised_with_nothing_else_to_go_by(wrong, field):
    record = pd.DataFrame([{"a": 1_234, "b": 5_678, "total": 6_912} | wrong])
    assert list(dq_hb.Rules(SPELLINGS[0]).run(record).flags.fields) == [field]


@pytest.mark.parametrize(("size_before", "field"), [("small", "staff"), ("large", "size")])
def test_a_category_is_blamed_if_it_is_what_changed(size_before, field):
    staff_before = 30 if size_before == "small" else 80
    prior = pd.DataFrame({"id": [1], "size": [size_before], "staff": [staff_before]})
    rules = dq_hb.Rules("if size == 'small' then staff <= 50")
    current = prior.assign(size="small", staff=80)
    assert list(rules.run(current, prior, "id").flags.fields) == [field]


def test_weights_come_before_plausibility():
    record = pd.DataFrame([{"a": 100, "b": 50_000, "total": 150}])
    assert list(dq_hb.Rules(SPELLINGS[0], weights={"b": 2}).run(record).flags.fields) == ["total"]


def test_the_eias_balances(tmp_path):
    shared("data/eia861m")
    cases = list(balances.cases(eia_archive(tmp_path), ["2021-02", "2021-07"], "x10, /10 or x1000"))
    with_history, without = zip(*(balances.repairs(case).values() for case in cases), strict=True)
    for repaired, least_right, most_left in [(with_history, 0.9, 0.05), (without, 0.7, 0.25)]:
        right, left = balances.score(cases, repaired)
        assert right >= least_right
        assert left <= most_left


@pytest.fixture
def office(tmp_path):
    rule = dq_hb.Check(dq_hb.Rules(SPELLINGS[0]), name="balance", severity="critical")
    office = Office(tmp_path, [rule], imputation="recommended")
    office.deliver(JAN, accounts(JAN))
    finalise(office.archive, JAN)
    return office


def test_a_large_change_waits_for_a_reviewer_who_is_told_what_is_proposed(office):
    true = accounts(FEB)
    office.deliver(FEB, true.assign(b=true.b.mask(true.id == "U07", true.b * 1000)))
    run = office.cli("run")
    assert run.code == 0
    assert "balance: passed" in run.err
    assert "It passes only thanks to imputation: 1 unit failed it as reported." in run.err
    assert f"would become {true.b[7]:,.0f} by imputation" in run.out
    callbacks = json.loads(office.cli("callbacks", FEB, "--format", "json").out)
    assert [row["unit"] for row in callbacks] == ["U07"]
    assert office.states()[FEB] == "in review"
    assert office.cli("finalise", FEB).code == 2
    job = build_definitions(office.path).resolve_job_def("firms_check")
    checks = job.execute_in_process(partition_key=FEB).get_asset_check_evaluations()
    assert [check.check_name for check in checks if not check.passed] == ["imputation"]

    assert office.cli("correct", FEB, "U07", "--to", true.b[7], "--note", "As proposed").code == 0
    assert office.published(FEB)["b"].to_list() == list(true.b)


def test_the_largest_change_is_called_back_first(office):
    table = accounts(FEB)
    table.loc[7, "b"] *= 1000
    office.deliver(FEB, table.drop(index=table.a.idxmax()))
    first, *_ = json.loads(office.cli("run", "--format", "json").out)
    assert first["unit"] == "U07"
    assert first["effect_on_total"] == pytest.approx(
        0.999 * table.b[7] / accounts(FEB).b.sum(), rel=0.01
    )


def test_a_small_change_does_not_wait(office):
    true = accounts(FEB)
    office.deliver(FEB, true.assign(total=true.total + (true.id == "U07")))
    final = office.published(FEB)
    assert (final["a"] + final["b"] == final["total"]).all()


def test_a_large_blank_waits_until_someone_asks_for_its_value(office):
    true = accounts(FEB)
    giant = true.id[true.b.idxmax()]
    office.deliver(FEB, true[true.id != giant])
    assert office.cli("finalise", FEB).code == 2
    assert office.cli("late", FEB, giant, "--note", "Next week").code == 0
    assert giant in office.published(FEB)["id"]


def test_a_permitted_exception_stays(tmp_path):
    rule = dq_hb.Check(dq_hb.Rules("revenue <= sales"), severity="critical", mostly=0.9)
    office = Office(tmp_path, [rule], imputation="recommended")
    reported = office.deliver(JAN, U07=1000)
    assert office.published(JAN)["revenue"].to_list() == list(reported.revenue)


@pytest.mark.parametrize("code", ["n/a", "-9"])
def test_what_does_not_apply_is_neither_missed_nor_imputed(office, code):
    office.redefine(source={"path": "in/{period}.csv", "codes": {code: "not applicable"}})
    table = accounts(FEB).astype({"a": object, "b": object, "total": object})
    table.loc[:9, ["a", "b", "total"]] = code
    table.loc[10, "b"] = None
    office.redefine(finalise="unattended")
    office.deliver(FEB, table)
    assert "U01" not in office.cli("run").out
    final = office.published(FEB)
    assert (
        final["b"].is_null().to_list()
        == final["b not applicable"].to_list()
        == [True] * 10 + [False] * 190
    )


def test_the_reader_marks_what_does_not_apply_for_a_chain(tmp_path):
    (tmp_path / "t.csv").write_text("id,x,y\n1,X,5\n2,,5\n3,7,5\n")
    table = read_table(
        tmp_path / "t.csv", key=["id"], layout=Layout(codes={"x": "not applicable"})
    ).table
    assert Chain("nearest", ["x", "y"]).run(table, key="id").table["x"].to_list() == [None, 7, 7]


def states(units=300):
    return responses(JAN, units).assign(state=["CA", "NY", "TX"] * (units // 3))


def newcomers(count, **known):
    return pd.DataFrame({"id": [f"N{number}" for number in range(count)], "state": "NY", **known})


@pytest.mark.parametrize(
    "chain", [Chain(columns=["revenue", "sales"]), Chain(Nearest(by="state"), ["revenue", "sales"])]
)
def test_nothing_is_invented_for_a_unit_of_which_nothing_is_known(chain):
    table = pd.concat([states(), newcomers(10)], ignore_index=True)
    with pytest.warns(dq_hb.UncheckedWarning, match="20 values left blank, as nothing is known"):
        assert chain.run(table, key="id").cells.empty


def test_adjusting_to_the_rules_invents_nothing_for_an_unknown_unit():
    table = pd.concat([accounts(JAN), newcomers(2)], ignore_index=True)
    with pytest.warns(dq_hb.UncheckedWarning, match="nothing is known"):
        assert dq_hb.Rules(SPELLINGS[0]).repair(table).equals(table)


def test_a_survey_takes_donors_of_the_units_stratum_and_size_each_once(tmp_path):
    office = Office(
        tmp_path,
        [dq_hb.HB("revenue", by="state"), dq_hb.Range("sales", min=0)],
        imputation="recommended",
        finalise="unattended",
    )
    table = states()
    office.deliver(
        JAN, pd.concat([table, newcomers(8, sales=table.sales.median()), newcomers(9)[8:]])
    )
    run = office.cli("run")
    assert run.code == 0
    assert "2 values left blank, as nothing is known of the unit: N8" in run.err
    donors = table.set_index("id").loc[office.review(JAN).imputation.cells.donor]
    assert set(donors.state) == {"NY"}
    assert donors.index.nunique() == 8
    assert donors.sales.between(*table.sales.quantile([0.4, 0.6])).all()


def test_many_alike_units_share_the_donors_evenly():
    table = pd.concat([states(), newcomers(200)], ignore_index=True)
    uses = Chain(Nearest(on="state"), "revenue").run(table, key="id").cells.donor.value_counts()
    assert (len(uses), uses.max()) == (100, 2)


def test_no_value_gets_a_sign_that_its_column_never_has():
    table = accounts(JAN)
    table.loc[0, ["a", "b", "total"]] = 900, None, 800
    table.loc[1, ["a", "b", "total"]] = None, None, 1
    with pytest.warns(dq_hb.UncheckedWarning):
        repaired = dq_hb.Rules(SPELLINGS[0]).repair(table)
    assert not (repaired[["a", "b"]] < 0).any(axis=None)
    assert repaired.a[1] + repaired.b[1] == 1


def test_a_unit_that_really_doubles_is_soon_left_alone(tmp_path):
    edits = [dq_hb.AdaptiveHB("revenue", related="sales"), HARD, SOFT]
    office = Office(tmp_path, edits, imputation={"fill": "flagged"}, finalise="unattended")
    kept = []
    for month in range(1, 11):
        period = f"2024-{month:02}"
        table = responses(period)
        if month > 4:
            table.loc[7, ["revenue", "sales"]] *= 2
        office.deliver(period, table)
        office.cli("run")
        kept.append(office.final(period).revenue["U07"] == table.revenue[7])
    assert kept[4:] == [False, False, True, True, True, True]


def test_the_time_limit_holds_for_the_whole_repair():
    table = firms.clean(300, 11)
    rng = np.random.default_rng(0)
    table[:100] = table[:100].mask(rng.random(table[:100].shape) < 0.25, table[:100] * 10 + 1)
    rules = dq_hb.Rules(firms.rules(11), time_limit=1)
    start = time.process_time()
    with pytest.warns(dq_hb.UncheckedWarning):
        repaired = rules.repair(table)
    # Ten times the limit leaves room for a slow machine.
    assert time.process_time() - start < 10
    broken = rules.logic.broken(repaired[list(rules.subjects)].to_numpy().T).any(axis=0)
    assert repaired[broken].equals(table[broken])
