"""A correction that is itself wrong is pointed out at once, and a sensible one is not."""

import dagster as dg
import numpy as np
import pytest

import dq_hb
from dq_hb.dagster import build_definitions
from dq_hb.engine.builtin import BuiltIn
from dq_hb.survey import Decision, cautions, decide
from tests.support import EDITS
from tests.surveys import HARD, SOFT, Office, fill, responses

MONTHS = ["2024-01", "2024-02", "2024-03", "2024-04"]
NOW = MONTHS[-1]
RIGHT = responses(NOW).set_index("id")
REVENUE, SALES = RIGHT.revenue["U07"], RIGHT.sales["U07"]
ADAPTIVE = [
    dq_hb.AdaptiveHB("revenue", related="sales", c=20),
    dq_hb.AdaptiveHB("sales", related="revenue", c=20),
]
RATIO = dq_hb.Ratio("revenue", against="sales", min=0.05, max=0.2)


def office_with(folder, checks, table=None, **errors):
    """A survey with three months of history, and a fourth month to review."""
    office = Office(folder, checks, start=NOW)
    for month in MONTHS[:-1]:
        office.deliver(month)
    office.deliver(NOW, table, **errors)
    return office


def with_values(unit="U07", **values):
    table = responses(NOW)
    table.loc[table.id == unit, list(values)] = list(values.values())
    return table


def said(office, unit="U07", **new_values):
    review = office.review(NOW)
    decisions = [
        Decision("correct", unit, "called them", column=column, new=new)
        for column, new in new_values.items()
    ]
    return cautions(review, decide(review, decisions, "test"))


@pytest.mark.parametrize("checks", [[SOFT], ADAPTIVE, [RATIO]], ids=["hb", "adaptive", "ratio"])
@pytest.mark.parametrize("reported", [1000, 1], ids=["flagged", "unflagged"])
def test_a_far_out_correction_gets_one_caution_and_a_sensible_one_none(tmp_path, checks, reported):
    office = office_with(tmp_path, [HARD, *checks], U07=reported)
    for factor in (1e6, 4, 0.001):
        [caution] = said(office, revenue=round(REVENUE * factor, 2))
        assert caution.startswith(f"U07: with revenue {round(REVENUE * factor, 2):,.15g}, ")
        assert "flag the unit: it expects revenue of about" in caution
    assert said(office, revenue=round(REVENUE) + 1) == []
    assert said(office, revenue="missing") == []


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_every_edit_tells_a_slip_from_the_right_value(tmp_path, edit):
    office = Office(tmp_path, [edit], start=NOW)
    for month in MONTHS[:-1]:
        office.deliver(month, responses(month).assign(state="CA"))
    office.deliver(NOW, responses(NOW, U07=1000).assign(state="CA"))
    assert said(office, revenue=REVENUE) == []
    assert len(said(office, revenue=REVENUE * 1e6)) == 1


def test_a_correction_that_fails_a_hard_edit(tmp_path):
    office = office_with(tmp_path, [SOFT, HARD], U07=1000)
    assert said(office, revenue=-5) == [
        "U07: with revenue -5, the unit fails the hard edit positive: revenue must be at least 0"
    ]
    [caution] = said(office, revenue=-6)
    assert "still fails the hard edit positive" in caution
    assert said(office, revenue=REVENUE) == []


def test_a_hard_rule_that_is_still_broken_is_named(tmp_path):
    rules = dq_hb.Check(dq_hb.Rules(["revenue >= 0", "sales >= 0"]), severity="critical")
    office = office_with(tmp_path, [rules], with_values(revenue=-5, sales=-7))
    [caution] = said(office, revenue=REVENUE)
    assert caution.endswith("still fails the hard edit rules: it breaks sales >= 0")
    assert said(office, sales=SALES) == []


@pytest.mark.parametrize(
    ("expectation", "severity", "words"),
    [
        ("expect_column_max_to_be_between", "critical", "the hard edit cap fails: "),
        ("expect_column_values_to_be_between", "critical", "fails the hard edit cap"),
        ("expect_column_values_to_be_between", "warning", "cap would flag the unit"),
    ],
)
def test_a_correction_that_fails_one_of_gxs_expectations(tmp_path, expectation, severity, words):
    largest = float(RIGHT.revenue.max())
    edit = BuiltIn(type=expectation, kwargs={"column": "revenue", "max_value": largest})
    office = office_with(tmp_path, [dq_hb.Check(edit, name="cap", severity=severity)])
    [caution] = said(office, revenue=largest + 1)
    assert words in caution
    assert said(office, revenue=REVENUE + 1) == []


def test_mending_one_of_two_soft_rules_is_sensible(tmp_path):
    rules = dq_hb.Rules(["revenue >= 0", "sales >= 0"])
    office = office_with(tmp_path, [rules], with_values(revenue=-5, sales=-7))
    assert "would still flag" in said(office, revenue=-1)[0]
    assert said(office, revenue=REVENUE) == []


def test_a_correction_of_a_ratios_other_column(tmp_path):
    office = office_with(tmp_path, [RATIO], with_values(sales=SALES / 1000))
    [caution] = said(office, sales=SALES * 5)
    assert "would still flag the unit" in caution
    assert said(office, sales=SALES) == []


@pytest.mark.parametrize("checks", [[SOFT, dq_hb.HB("sales"), RATIO], ADAPTIVE])
@pytest.mark.parametrize("together", [True, False])
def test_two_columns_that_are_both_in_the_wrong_unit(tmp_path, checks, together):
    office = office_with(tmp_path, checks, with_values(revenue=REVENUE * 1000, sales=SALES * 1000))
    assert len(said(office, revenue=REVENUE * 1e6)) == 1
    if together:
        assert said(office, revenue=REVENUE, sales=SALES) == []
    else:
        assert said(office, revenue=REVENUE) + said(office, sales=SALES) == []
    assert len(said(office, revenue=REVENUE + 1, sales=SALES * 1e6)) >= 1


@pytest.mark.parametrize("checks", [[SOFT], ADAPTIVE], ids=["hb", "adaptive"])
def test_a_value_for_an_absent_unit(tmp_path, checks):
    table = responses(NOW).query("id != 'U07'")
    office = office_with(tmp_path, [HARD, dq_hb.Response("revenue"), *checks], table)
    assert len(said(office, revenue=REVENUE * 1000)) == 1
    assert "fails the hard edit positive" in said(office, revenue=-REVENUE)[0]
    assert said(office, revenue=REVENUE) == []


def test_a_column_that_no_edit_reads_is_judged_by_its_last_value(tmp_path):
    office = office_with(tmp_path, [SOFT])
    [caution] = said(office, sales=round(SALES * 1000))
    assert f"is 1,000 times the unit's last value, {SALES:,.6g}" in caution
    assert "1,000 times smaller than" in said(office, sales=SALES / 1000)[0]
    assert "of the other sign" in said(office, sales=-SALES)[0]
    assert said(office, sales=SALES * 2) + said(office, sales=0) + said(office, name="Ltd") == []


def test_a_new_unit_is_judged_by_the_largest_of_the_others(tmp_path):
    office = office_with(tmp_path, ADAPTIVE[:1], with_values(id="NEW"))
    assert "times the largest other" in said(office, "NEW", sales=1e9)[0]
    assert said(office, "NEW", sales=SALES + 1) == []


def test_a_withdrawal_counts_with_the_corrections_beside_it(tmp_path):
    office = office_with(tmp_path, [RATIO])
    said(office, sales=SALES * 1000)
    review = office.review(NOW)
    decisions = [
        Decision("withdraw", "U07", "a slip", column="sales"),
        Decision("correct", "U07", "called them", column="revenue", new=REVENUE + 1),
    ]
    assert cautions(review, decide(review, decisions, "test")) == []


def test_the_accepted_range_agrees_with_running_the_edit_again(tmp_path):
    edit = dq_hb.AdaptiveHB("revenue", c=20)
    office = office_with(tmp_path, [edit])
    review = office.review(NOW)
    rng = np.random.default_rng(0)
    units = rng.choice(RIGHT.index, 12, replace=False)
    new = (RIGHT.revenue[units] * rng.choice([0.1, 0.99, 1.01, 6], 12)).round(2)
    decisions = [Decision("correct", u, "called", column="revenue", new=new[u]) for u in units]
    cautioned = {line[:3] for line in cautions(review, decide(review, decisions, "test"))}
    table = RIGHT.assign(revenue=new.combine_first(RIGHT.revenue)).reset_index()
    earlier = {lag: responses(MONTHS[-1 - lag]) for lag in (1, 2, 3)}
    assert cautioned == set(edit.run(table, earlier, key="id").flags.id) != set()


class TestEveryRoute:
    SAID = "Caution: U07: with revenue 11,498,676,474, hb would still flag the unit"

    @pytest.fixture
    def office(self, tmp_path):
        return office_with(tmp_path, [HARD, SOFT], U07=1000)

    def test_command_line(self, office):
        run = office.cli("correct", NOW, "U07", "--to", 11498676474, "--note", "called")
        assert self.SAID in run.err

    def test_sheet(self, office):
        office.cli("run", NOW)
        [sheet] = office.folder.rglob("flags.xlsx")
        fill(sheet, {"U07": {"new value": 11498676474, "note": "called"}})
        assert self.SAID in office.cli("review", sheet).err

    def test_python(self, office, caplog):
        office.decide(NOW, "correct", "U07", new=11498676474)
        [record] = caplog.records
        assert record.levelname == "WARNING"
        assert record.message.startswith(self.SAID)

    def test_dagster(self, office):
        decisions = [{"unit": "U07", "action": "correct", "new": 11498676474, "note": "called"}]
        config = {"reviewer": "analyst 1", "period": NOW, "decisions": decisions}
        job = build_definitions(office.path).resolve_job_def("firms_decide")
        with dg.DagsterInstance.ephemeral() as instance:
            run_config = {"ops": {"firms_record_decisions": {"config": config}}}
            logs = instance.all_logs(job.execute_in_process(run_config, instance).run_id)
        [warning] = [entry.user_message for entry in logs if entry.level == 30]
        assert warning.startswith(self.SAID)
