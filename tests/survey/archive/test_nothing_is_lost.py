"""Whatever happens to a survey, each acknowledged correction is in the final or accounted for."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import polars as pl
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import dq_hb
from dq_hb import ReviewError
from dq_hb.report.spreadsheets import workbook
from dq_hb.survey import Decision, decide
from dq_hb.survey.archive.entries import Cell, spell
from tests.surveys import Office, responses

PERIODS = ["2024-01", "2024-02"]
periods = st.sampled_from(PERIODS)
rows = st.integers(0, 1)
factors = st.integers(1, 3)
reviewers = st.sampled_from(["analyst 1", "analyst 2"])
routes = st.sampled_from(["command line", "sheet", "tab"])
# It flags every revenue, so that any can be confirmed, and holds up no final.
FLAG_ALL = dq_hb.Check(dq_hb.Range("revenue", max=0), severity="info")


class Correction(NamedTuple):
    period: str
    row: int
    is_sales: bool
    new: int
    was: float


class SurveyInUse(RuleBasedStateMachine):
    """The model knows only what reviewers were told, and what is in the files."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.files = {period: responses(period, 12).assign(region="north") for period in PERIODS}
        self.key = ["id"]
        self.sales = "sales"
        self.acknowledged = {}  # each correction, by its note
        self.tabs = {}
        self.count = 0

    def teardown(self):
        try:
            if hasattr(self, "office"):
                for period in PERIODS:
                    self.settle_and_finalise(period)
        finally:
            shutil.rmtree(self.folder)

    @initialize(finals=st.sampled_from([None, "source"]))
    def start(self, finals):
        self.office = Office(self.folder, [FLAG_ALL], finals=finals, delivery=False)
        for period, table in self.files.items():
            self.office.deliver(period, table)

    @rule(period=periods, row=rows, column=st.sampled_from(["revenue", "sales"]), factor=factors)
    def resubmit(self, period, row, column, factor):
        self.files[period].loc[row, column] = responses(period, 12)[column][row] * factor
        self.office.deliver(period, self.files[period].sample(frac=1, random_state=factor))

    @rule(name=st.sampled_from(["sales", "volume", "turnover"]))
    def rename(self, name):
        self.sales = name
        self.office.redefine(source={"path": "in/{period}.csv", "rename": {"sales": name}})

    @rule(key=st.sampled_from([["id"], ["id", "region"], ["region", "id"]]))
    def change_the_key(self, key):
        self.key = key
        self.office.redefine(key=key)

    @rule(period=periods)
    def run(self, period):
        self.office.cli("run", period)
        shutil.rmtree(self.folder / ".dq-hb/cache", ignore_errors=True)

    @rule(period=periods)
    def open_a_tab(self, period):
        self.tabs[period] = self.office.review(period), self.key, self.sales

    def unit(self, period, row, key):
        return "/".join(self.files[period].loc[row, key])

    def send(self, period, route, action, row, is_sales, who, replace):
        """Make a decision by some route, and remember it if it is an acknowledged correction."""
        self.count += 1
        note = f"note {self.count}"
        new = 10_000_000 + self.count if action == "correct" else None
        review = self.office.review(period)
        key = self.key
        sales = self.sales
        if route == "tab":
            review, key, sales = self.tabs.get(period, (review, key, sales))
        unit = self.unit(period, row, key)
        column = sales if is_sales else "revenue"
        place = review.units["id"].index_of(f"U{row:02}")
        was = spell(review.units[place, column])
        shown = review.decisions.get(Cell(place, column))
        replaces = shown.id if shown and (replace or route == "tab") else None
        decision = Decision(action, unit, note, column, new, was, who, replaces=replaces)
        if route == "tab":
            is_acknowledged = self.send_by_tab(review, decision)
        elif route == "sheet":
            is_acknowledged = self.send_by_sheet(period, decision)
        else:
            is_acknowledged = self.send_by_command(period, decision)
        if not is_acknowledged:
            return
        if shown and shown.who != who and route != "tab" and action != "withdraw":
            assert replace or shown.action == action == "confirm", "overruled unawares"
        if new:
            self.acknowledged[note] = Correction(period, row, is_sales, new, float(was))

    def send_by_tab(self, review, decision):
        # A tab always says which decision it showed, with 0 for none.
        try:
            decide(review, [decision.replace(replaces=decision.replaces or 0)], "tab")
        except ReviewError:
            return False
        return True

    def send_by_sheet(self, period, decision):
        cells = {
            "unit": decision.unit,
            "column": decision.column,
            "value": decision.was,
            "decision": decision.action.value,
            "new value": decision.new,
            "note": decision.note,
            "reviewer": decision.who,
            "replaces": decision.replaces,
            "survey": "firms",
            "period": period,
        }
        path = self.folder / "sheet.xlsx"
        path.write_bytes(workbook({"Review": pl.DataFrame([cells])}))
        return self.office.cli("review", path).code == 0

    def send_by_command(self, period, decision):
        options = ["--note", decision.note, "--column", decision.column]
        options += ["--was", decision.was, "--who", decision.who]
        if decision.new:
            options += ["--to", decision.new]
        if decision.replaces:
            options += ["--replaces", decision.replaces]
        return self.office.cli(decision.action, period, decision.unit, *options).code == 0

    @rule(
        period=periods,
        route=routes,
        row=rows,
        is_sales=st.booleans(),
        who=reviewers,
        replace=st.booleans(),
    )
    def correct(self, period, route, row, is_sales, who, replace):
        self.send(period, route, "correct", row, is_sales, who, replace)

    @precondition(lambda self: self.acknowledged)
    @rule(
        data=st.data(),
        action=st.sampled_from(["confirm", "correct", "withdraw"]),
        route=routes,
        who=reviewers,
        replace=st.booleans(),
    )
    def decide_on_a_corrected_value(self, data, action, route, who, replace):
        earlier = data.draw(st.sampled_from(list(self.acknowledged.values())))
        self.send(earlier.period, route, action, earlier.row, earlier.is_sales, who, replace)

    @rule(period=periods)
    def settle_and_finalise(self, period):
        run = self.office.cli("finalise", period)
        if run.code:
            assert "has lapsed, as the definition has changed" in run.err
            for event in self.office.trail(period=period, event="correct"):
                if "the definition has changed" in event["state"]:
                    words = [event["unit"], "--replaces", event["decision"], "--note", "settled"]
                    assert self.office.cli("withdraw", period, *words).code == 0
        self.check(period, self.office.published(period).sort("id"))

    def check(self, period, final):
        states = {event["note"]: event["state"] for event in self.office.trail(period=period)}
        expected = self.files[period].copy()
        for note, correction in self.acknowledged.items():
            column = "sales" if correction.is_sales else "revenue"
            if correction.period != period:
                continue
            if states[note] == "stands":
                assert expected.loc[correction.row, column] == correction.was
                expected.loc[correction.row, column] = correction.new
            elif states[note].startswith("lapsed"):
                assert "the period was sent again" in states[note]
            else:
                assert states[note].startswith("replaced by decision")
        assert final["revenue"].to_list() == list(expected.revenue)
        assert final[self.sales].to_list() == list(expected.sales)
        assert self.office.states()[period] == "final"


def test_each_acknowledged_correction_is_in_the_final_or_shown_as_lapsed_or_replaced():
    limits = settings(
        max_examples=25,
        deadline=None,
        derandomize=True,
        database=None,
        stateful_step_count=25,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(SurveyInUse, settings=limits)
