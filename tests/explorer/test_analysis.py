from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dq_hb
from dq_hb.explorer.tuning import figures
from dq_hb.explorer.tuning.analysis import Analysis
from dq_hb.explorer.tuning.data_files import DataFiles
from dq_hb.explorer.tuning.file_period import FilePeriod
from dq_hb.survey import Decision, Layout
from tests.support import clean_panel, panel, shared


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
    for width, count in list(zip(*analysis.workload(), strict=True))[::25]:
        scaled = (np.multiply(c, width) / np.ravel(c)[0]).tolist()
        assert dq_hb.HB("revenue", c=scaled).run(current, prior, "id").summary.flagged == count
    assert analysis.for_budget(20, reshape=False).run(current, prior, "id").summary.flagged == 20
    with pytest.raises(dq_hb.DataError, match="flagged whatever c is"):
        analysis.for_budget(1, reshape=False)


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
