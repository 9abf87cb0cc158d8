import io
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dq_hb
from dq_hb.explorer.tuning import figures
from dq_hb.explorer.tuning.analysis import Analysis
from dq_hb.explorer.tuning.data_files import DataFiles
from dq_hb.explorer.tuning.draft import Draft
from dq_hb.explorer.tuning.file_period import FilePeriod
from dq_hb.explorer.tuning.suite_text import suite_text
from dq_hb.explorer.tuning.survey_period import SurveyPeriod
from dq_hb.explorer.tuning.workload import Workload
from dq_hb.survey import Decision, Layout
from tests.support import clean_panel, panel, shared
from tests.surveys import HARD, Office, responses


def open_tables(folder, *tables, key=()):
    """Write the current table and perhaps an earlier one, and open them as the explorer does."""
    paths = [folder / f"{n}.csv" for n in range(len(tables))]
    for table, path in zip(tables, paths, strict=True):
        table.to_csv(path, index=False)
    return FilePeriod.latest(DataFiles.read(paths, Layout(), key), folder / "store")


def test_the_eias_own_workbooks_give_the_known_figures(tmp_path):
    paths = [
        shared(f"data/eia861m/{name}.xlsx") for name in ("sales_ult_cust_2021", "retail_sales_2020")
    ]
    dataset = FilePeriod.latest(DataFiles.read(paths, Layout()), tmp_path).at("2021-10")
    assert dataset.key == ("Utility Number", "State")
    column = next(name for name in dataset.variables if name.lower() == "residential revenue")
    analysis = Analysis.of(dataset, dq_hb.Check(dq_hb.HB(column, lag=12, c=40)))
    counts = analysis.flag_counts().labelled()
    assert (counts["All units"], counts["Accepted"], counts["Excluded"]) == (586, 495, 88)
    assert sorted(dataset.units[analysis.result.flagged_rows]) == [
        "14328/CA",
        "14354/CA",
        "17609/CA",
    ]
    assert len(dataset.history(0, column)) == 22


def test_statistics_agree_with_scipy_and_narrow_to_a_stratum(tmp_path):
    current, prior = clean_panel()
    check = dq_hb.Check(dq_hb.HB("revenue", by="state"))
    statistics = Analysis.of(open_tables(tmp_path, current, prior), check, "NY").statistics()
    now, before = (table.revenue[table.state == "NY"] for table in (current, prior))
    assert statistics["Skewness of revenue"] == pytest.approx(stats.skew(now))
    assert statistics["Correlation with the earlier file"] == pytest.approx(
        stats.pearsonr(now, before).statistic
    )
    assert statistics["Upper quartile of e"] == pytest.approx(
        check.edit.run(current, prior, "id").bounds.upper_quantile[1]
    )


@pytest.mark.parametrize("c", [4, (3, 9)])
def test_the_workload_curve_and_the_budget_agree_with_running_the_edit(tmp_path, c):
    current, prior = panel()
    analysis = Analysis.of(
        open_tables(tmp_path, current, prior), dq_hb.Check(dq_hb.HB("revenue", c=c))
    )
    workload = Workload(analysis, Draft.adding({}, analysis.check))
    curve = workload.curve()
    for width, count in zip(curve.widths[::25], curve.flags[::25], strict=True):
        scaled = (np.multiply(c, width) / np.ravel(c)[0]).tolist()
        assert dq_hb.HB("revenue", c=scaled).run(current, prior, "id").summary.flagged == count
    edit = analysis.edit.replace(**workload.settings_for(20, reshape=False))
    assert edit.run(current, prior, "id").summary.flagged == 20
    with pytest.raises(dq_hb.DataError, match="flagged whatever c is"):
        workload.settings_for(1, reshape=False)


def test_a_budget_allows_for_other_checks_and_for_strata_with_their_own_c(tmp_path):
    current, prior = panel()
    hb = dq_hb.Check(dq_hb.HB("revenue", by="state", c=9, per_stratum={"NY": {"c": 5}}))
    other = dq_hb.Check(dq_hb.HB("sales", c=3))
    draft = Draft({}, {"other": other}, "hb", hb)
    workload = Workload(Analysis.of(open_tables(tmp_path, current, prior), hb), draft)
    budget = workload.callbacks + 25
    tuned = draft.with_settings(workload.settings_for(budget, reshape=False))
    flags = dq_hb.Suite(tuned.checks.values()).run(current, prior, "id").flags
    assert flags.id.nunique() == budget


def test_settings_without_a_control_outlast_tuning_or_their_loss_is_listed():
    edit = dq_hb.HB("x", by="state", c=4, c_error=10, per_stratum={"NY": {"u": 0.1}}, side="upper")
    original = {"x_hb": dq_hb.Check(edit, mostly=0.9)}
    wide = Draft.of(original, "x_hb").with_settings({"c": 20, "by": []})
    assert wide.changes() == [
        'x_hb: by goes from ["state"] to none.',
        "x_hb: c goes from 4 to 20.",
        "x_hb: c_error goes from 10 to 20.",
        'x_hb: per_stratum goes from {"NY": {"u": 0.1}} to none.',
    ]
    assert Draft.restored(original, wide.differences, "x_hb") == wide
    back = wide.with_settings({"c": 5, "by": ["state"]})
    assert back.check == dq_hb.Check(edit.replace(c=5), mostly=0.9)


def test_tuning_one_column_of_a_pattern_keeps_the_others(tmp_path):
    office = Office(tmp_path, start="2024-02")
    (tmp_path / "suite.yaml").write_text(
        "expectations: [{type: expect_column_values_to_pass_hb_edit, kwargs: {columns: '*', c: 30}}]"
    )
    for period in ("2024-01", "2024-02"):
        office.deliver(period)
    draft = Draft.of(SurveyPeriod.open(office.survey).checks, "sales_hb").with_settings({"c": 5})
    assert "for one of its own" in draft.changes()[-1]
    (tmp_path / "suite.yaml").write_bytes(suite_text(draft, office.survey).contents)
    checks = SurveyPeriod.open(office.survey).checks
    assert {name: check.edit.c for name, check in checks.items()} == {
        "revenue_hb": 30,
        "sales_hb": 5,
    }


WRITTEN = """\
# Agreed in March.
suite_parameters: {size: 0.4}
expectations:
- type: expect_column_values_to_pass_hb_edit
  kwargs:
    column: revenue
    key: id
    u: {$PARAMETER: size}
    c: 30.0 # wide
  severity: warning
  notes: Ask before changing.
# The other amounts
- type: expect_column_values_to_pass_hb_edit
  kwargs: {columns: [sales], c: {$PARAMETER: width}}
"""


def test_a_saved_suite_is_the_surveys_own_files_but_for_what_was_tuned(tmp_path):
    office = Office(tmp_path, suites=["own.yaml", "hard.json"], parameters={"width": 9})
    (tmp_path / "own.yaml").write_text(WRITTEN)
    dq_hb.Suite([HARD]).save(tmp_path / "hard.json")
    draft = Draft.of(office.survey.load_suite().checks, "revenue_hb").with_settings({"c": 12})
    contents, is_rewritten = suite_text(draft, office.survey)
    assert contents.decode().startswith(WRITTEN.replace("30.0", "12.0"))
    assert not is_rewritten

    draft = draft.showing("sales_hb").with_settings({"u": 1})
    assert draft.changes()[-1] == "The entry sales_hb goes, as it has no column left."
    (tmp_path / "saved.yaml").write_bytes(suite_text(draft, office.survey).contents)
    checks = dq_hb.Suite.load(tmp_path / "saved.yaml", parameters={"width": 7}).checks
    assert {name: check.edit for name, check in checks.items()} == {
        "revenue_hb": dq_hb.HB("revenue", u=0.4, c=12),
        "positive": HARD.edit,
        "sales_hb": dq_hb.HB("sales", u=1, c=7),
    }


def test_tuning_an_entry_does_not_change_another_that_shares_its_settings(tmp_path):
    office = Office(tmp_path)
    (tmp_path / "suite.yaml").write_text(
        "expectations:\n"
        "- {type: expect_column_values_to_pass_hb_edit, kwargs: &hb {column: revenue, c: 30}}\n"
        "- {type: expect_column_values_to_pass_hb_edit, kwargs: {<<: *hb, column: sales}}\n"
    )
    draft = Draft.of(office.survey.load_suite().checks, "revenue_hb").with_settings({"u": 1})
    (tmp_path / "suite.yaml").write_bytes(suite_text(draft, office.survey).contents)
    assert [edit.u for edit in office.survey.load_suite().edits] == [1, 0.5]


@pytest.mark.parametrize("as_survey", [False, True])
def test_a_corrected_file_has_the_corrections_of_every_period_and_its_totals(tmp_path, as_survey):
    periods = ["2024-01", "2024-02"]
    table = pd.concat(responses(period).assign(period=period) for period in periods)
    path = tmp_path / "all.csv"
    path.write_text(f"Firms\n{table.to_csv(index=False)}Total,,1,1,\n")
    if as_survey:
        source = {"path": "all.csv", "period": "period"}
        latest = SurveyPeriod.open(Office(tmp_path, source=source).survey)
    else:
        latest = FilePeriod.latest(DataFiles.read([path], Layout()), tmp_path)
    for period, new in zip(periods, ("7", "missing"), strict=True):
        decision = Decision("correct", "U03", "rang", "revenue", new)
        latest.at(period).decide(3, decision, latest.textbook_check())
    lines = zip(path.read_bytes().split(), latest.corrected_file().contents.split(), strict=True)
    assert [new.split(b",")[1] for old, new in lines if old != new] == [b"7", b""]


def test_a_period_that_came_in_two_files_is_given_as_a_table_and_says_so(tmp_path):
    office = Office(tmp_path, source={"path": "in/{period}*.csv"})
    table = responses("2024-01").assign(staff=12)
    office.deliver("2024-01", table[:40])
    office.deliver("2024-01 late", table[40:])
    office.decide("2024-01", "correct", "U50", column="staff", new=13)
    file = SurveyPeriod.open(office.survey).corrected_file()
    assert "plain table" in file.losses[0]
    staff = pd.read_csv(io.BytesIO(file.contents), dtype=str).staff
    assert staff.value_counts().to_dict() == {"12": 59, "13": 1}


@pytest.mark.parametrize(
    "text",
    ["Dear Sir,\nthe figures follow.\nYours\n", "Dear Sir\n\nYours\n", "a,b\n1,2\n", "Hello"],
)
def test_a_file_that_is_not_the_other_ones_like_is_named(tmp_path, text):
    paths = [tmp_path / "good.csv", tmp_path / "letter.csv"]
    responses("2024-01").to_csv(paths[0], index=False)
    paths[1].write_text(text)
    for order in (paths, paths[::-1]):
        with pytest.raises(dq_hb.DataError, match=r"letter\.csv"):
            DataFiles.read(order, Layout())


def test_flags_are_never_thinned_and_the_curves_part_them_from_the_rest(tmp_path):
    analysis = Analysis.of(
        open_tables(tmp_path, *clean_panel(40_000)), dq_hb.Check(dq_hb.HB("revenue"))
    )
    for symmetric in (False, True):
        plot = analysis.points.boundary(symmetric=symmetric)
        assert plot.flagged.sum() == analysis.result.summary.flagged
        assert (~plot.flagged).sum() == 3000
        low, high = (
            np.interp(np.log(plot.x), np.log(plot.bounds.grid), curve)
            for curve in plot.bounds.curves
        )
        assert (((plot.y < low) | (plot.y > high)) == plot.flagged).mean() > 0.995


def test_the_density_is_scipys():
    values = np.random.default_rng(0).lognormal(0, 1, 500)
    [trace] = figures.density(values, "x", "log")["data"]
    x, y = (np.frombuffer(b64decode(trace[axis]["bdata"])) for axis in "xy")
    logs = np.log10(values)
    factor = 0.9 * min(1, stats.iqr(logs) / 1.34 / logs.std()) * 500**-0.2
    np.testing.assert_allclose(y, stats.gaussian_kde(logs, factor)(np.log10(x)), atol=0.01)


def test_one_file_with_no_ids_and_its_decisions_outlast_the_visit(tmp_path):
    table = clean_panel()[0][["revenue", "sales"]]
    dataset = open_tables(tmp_path, table)
    check = dataset.textbook_check()
    assert (dataset.key, check.edit) == ((), dq_hb.HB("revenue", against="sales"))
    dataset.decide(4, Decision("correct", "row 5", "rang", "revenue", "1"), check)
    decisions = open_tables(tmp_path, table).decisions
    assert [(cell.row, entry.new) for cell, entry in decisions.items()] == [(4, "1")]
    assert not open_tables(tmp_path, table[::-1]).decisions


def test_ids_keep_their_zeros_and_a_wrong_key_is_refused(tmp_path):
    table = pd.DataFrame(
        {"id": [f"{n:04}" for n in range(1, 41)], "kind": "a", "x": np.arange(40) + 0.5}
    )
    assert open_tables(tmp_path, table, table).units[0] == "0001"
    with pytest.raises(dq_hb.DataError, match="kind does not tell all rows apart"):
        open_tables(tmp_path, table, table, key=["kind"])
