import json

import numpy as np
import pandas as pd
import pytest

import dq_hb
from dq_hb.edits.detectors import epidemic
from dq_hb.evaluation import Planting, Trial, evaluate
from dq_hb.stats.multivariate.gaussian import Sample, em, independent
from tests.support import history, multivariate
from tests.surveys import Office

COLUMNS = ["a", "b", "c", "d"]
ROBUST = [
    dq_hb.Bacon(COLUMNS),
    dq_hb.TRC(COLUMNS),
    dq_hb.Epidemic(COLUMNS),
    dq_hb.WAID("a", on="size"),
    dq_hb.WAID(COLUMNS, on="size", classes="kind"),
    dq_hb.ForwardSearch("a", on="size"),
]
TRAINED = [dq_hb.Neighbours(COLUMNS), dq_hb.SOM(COLUMNS)]
LEARNED = [
    dq_hb.Learned("a", COLUMNS[1:], model=model, target=target)
    for target in ("value", "error")
    for model in ("mlp", "svm", "linear", "trees")
]


def firms(units=1000, seed=0, zeros=0.0):
    """Skewed figures that go with size. All but the first may be zero or missing."""
    rng = np.random.default_rng(seed)
    size = rng.lognormal(6, 1.5, units)
    table = pd.DataFrame(
        {name: size * rng.lognormal(n / 3, 0.2, units) for n, name in enumerate(COLUMNS)}
    )
    table[COLUMNS[1:]] *= rng.choice(
        [1, 0, np.nan], (units, 3), p=[1 - zeros, 0.75 * zeros, 0.25 * zeros]
    )
    return table.assign(id=range(units), size=size, kind=rng.choice(["x", "y"], units))


@pytest.mark.parametrize("zeros", [0, 0.4])
@pytest.mark.parametrize("edit", ROBUST + TRAINED + LEARNED[:4], ids=repr)
def test_clean_skewed_data_gets_about_the_nominal_share_of_flags(edit, zeros):
    result = edit.replace(alpha=0.03).run(firms(2000, 0, zeros), firms(2000, 1, zeros), key="id")
    assert 0.015 < result.summary.flag_rate < 0.055


@pytest.mark.parametrize("edit", ROBUST + TRAINED + LEARNED, ids=repr)
def test_each_finds_far_more_error_than_a_random_order(edit):
    trial = Trial(firms(zeros=0.2), None, firms(seed=1, zeros=0.2), "id")
    planting = Planting(COLUMNS, rate=0.02, kinds=["slip", "tenfold"], seeds=1)
    indicators = evaluate([edit], [trial], planting, review=0.1).indicators
    assert indicators.left_at_review[0] < 0.25  # a random order would leave 0.9


@pytest.mark.parametrize(
    "edit", [edit for edit in ROBUST + TRAINED if edit.subjects == tuple(COLUMNS)], ids=repr
)
def test_the_suspect_fields_and_their_expected_values(edit):
    true = firms()
    table = true.copy()
    table.loc[0, "c"] *= 1000
    table.loc[1, ["a", "d"]] *= [0.01, 1000]
    table.loc[2, "b"] *= -1
    units = edit.run(table, firms(seed=1), key="id").units[:3]
    assert list(units.fields) == ["c", "a, d", "b"]
    assert list(units.field) == ["c", "d", "b"]
    assert units.unit_error[0] == 1000
    np.testing.assert_allclose(units.expected, [true.c[0], true.d[1], true.b[2]], rtol=0.7)


def test_bacons_limits_are_where_the_verdict_changes():
    table = firms(zeros=0.3)
    table.loc[0, ["a", "b", "c"]] = [1e9, 500, np.nan]
    upper = ROBUST[0].run(table).units.upper[0]
    statuses = [
        ROBUST[0].run(table.replace(1e9, upper * step)).units.status[0] for step in (0.98, 1.02)
    ]
    assert statuses == ["accepted", "flagged"]


def test_a_column_that_is_often_negative_is_judged_with_its_sign():
    table = firms().assign(d=np.random.default_rng(5).normal(0, 50, 1000))
    table.loc[0, "d"] = -1e7
    flags = dq_hb.Bacon(COLUMNS).run(table).flags
    assert (flags.index[0], flags.field[0]) == (0, "d")
    assert len(flags) < 30


@pytest.mark.parametrize("edit", [*ROBUST[:3], ROBUST[4], *TRAINED], ids=repr)
def test_a_tiny_singular_or_constant_stratum_gets_a_reason(edit):
    edit = edit.replace(by="kind")
    if edit.kind == "waid":
        edit = edit.replace(classes=())
    table = firms(600)
    table["kind"] = np.repeat(
        ["tiny", "singular", "constant", "partly", "empty", "fine"], [5, 100, 100, 100, 20, 275]
    )
    table.loc[table.kind == "singular", "b"] = 2 * table.a
    table.loc[table.kind == "constant", COLUMNS] = 7
    table.loc[table.kind == "partly", "c"] = 0
    table.loc[table.kind == "empty", COLUMNS] = 0
    result = edit.run(table, table, key="id")
    excluded = (
        result.units.reason[result.units.status == "excluded"]
        .groupby(table.kind)
        .agg(set)
        .to_dict()
    )
    assert excluded == {
        "tiny": {"small_stratum"},
        "singular": {"singular"},
        "constant": {"singular"},
        "empty": {"zero"},
    }
    assert "(tiny)" in result.summary.notes[0]
    assert "(partly)" in result.summary.notes[2]


def test_weights_decide_what_is_normal():
    table = firms().assign(w=1)
    table.loc[:399, "a"] *= 20
    table.loc[:399, "w"] = 50
    for kind in (dq_hb.Bacon, dq_hb.TRC):
        flagged = kind(COLUMNS, weight="w").run(table).units.status == "flagged"
        assert flagged[:400].mean() < 0.05


def test_em_finds_the_maximum_likelihood_of_a_monotone_pattern():
    x = np.random.default_rng(0).multivariate_normal([1, 2], [[1, 0.8], [0.8, 2]], 200)
    seen = x[:, 0] < 1.5
    w = np.ones(200)
    slope, intercept = np.polyfit(*x[seen].T, 1)
    variance = np.var(x[seen, 1] - slope * x[seen, 0]) + slope**2 * x[:, 0].var()
    x[~seen, 1] = np.nan
    model = em(Sample(x), w, independent(x, w), 1000)
    assert (model.centre[1], model.scatter[1, 1]) == pytest.approx(
        (intercept + slope * x[:, 0].mean(), variance)
    )


def test_the_forward_search_and_the_defaults_unmask_hawkins_bradu_and_kass():
    table, columns = multivariate("hbk")
    for kind in (dq_hb.Bacon, dq_hb.TRC, dq_hb.Epidemic):
        flags = kind(columns, transform="none", alpha=0.001).run(table).flags
        assert sorted(flags.index) == list(range(14))
    # Only the first ten are off the regression plane.
    flags = dq_hb.ForwardSearch("Y", on=columns, alpha=0.001).run(np.exp(table)).flags
    assert sorted(flags.index) == list(range(10))


def test_the_epidemic_refuses_a_stratum_past_its_limit(monkeypatch):
    monkeypatch.setattr(epidemic, "MOST_UNITS", 500)
    with pytest.raises(dq_hb.DataError, match="up to 500 units in a stratum, not 1,000"):
        ROBUST[2].run(firms())


@pytest.mark.parametrize("edit", TRAINED + LEARNED[:1], ids=repr)
def test_training_units_need_not_be_the_same_and_the_survey_may_move_but_not_change_its_unit(edit):
    table = firms()
    prior = firms(seed=1).assign(id=table.id + 10**6)
    assert edit.run(table.assign(a=table.a * 1.8), prior, key="id").summary.flag_rate < 0.03
    assert edit.run(table.assign(a=table.a * 1000), prior, key="id").summary.flag_rate > 0.95


def test_a_model_learns_what_is_not_linear():
    def curved(seed):
        table = firms(2000, seed)
        size = table["size"]
        noise = np.random.default_rng(seed).lognormal(0, 0.03, 2000)
        return table.assign(a=size * np.exp(np.sin(np.log(size))) * noise)

    widths = {}
    for model in ("linear", "mlp"):
        units = dq_hb.Learned("a", "size", model=model).run(curved(0), curved(1), key="id").units
        widths[model] = np.log(units.upper / units.lower).median()
    assert widths["mlp"] < widths["linear"] / 2


def test_a_model_learns_from_reviewers_corrections(tmp_path):
    # Firms of one kind leave out a twentieth, which is less than any planted slip.
    edit = dq_hb.Learned("a", "size", by="kind", model="trees", target="error", window=1)
    office = Office(tmp_path, [edit], label=None, finals={"path": "final/{period}.csv"})
    (tmp_path / "final").mkdir()
    for seed, period in enumerate(["2024-01", "2024-02"]):
        true = firms(1000, seed)
        true["a"] = np.where(true.kind == "x", true["size"], true.a)
        wrong = (true.kind == "x") & (true.id % 10 == 0)
        office.deliver(period, true.assign(a=true.a * np.where(wrong, 0.95, 1)))
        true.to_csv(tmp_path / f"final/{period}.csv", index=False)
    run = office.cli("run", "--format", "json")
    assert "Learned from 0" not in run.err
    assert set(true.id[wrong]) <= {int(row["id"]) for row in json.loads(run.out)}


def test_a_wrong_parameter_of_the_estimator_is_named():
    with pytest.raises(
        dq_hb.DefinitionError, match="mlp cannot be fitted: Invalid parameter 'layers'"
    ):
        LEARNED[0].replace(parameters={"layers": 3}).run(firms(), firms(seed=1), key="id")


@pytest.mark.parametrize(
    "edit",
    [
        dq_hb.Learned("revenue", on="sales", lag=1, model="linear"),
        dq_hb.Neighbours(["revenue", "sales"]),
    ],
    ids=["learned", "neighbours"],
)
def test_imputed_values_are_no_training_data(edit):
    current, prior = history()
    scores = []
    marked = prior[2].index % 3 == 0
    for factor in (1.2, 2):
        spoilt = prior[2].assign(revenue=prior[2].revenue * np.where(marked, factor, 1))
        spoilt["revenue imputed"] = np.where(marked, "mean", None)
        scores.append(edit.run(current, prior | {2: spoilt}, key="id").units.score)
    pd.testing.assert_series_equal(*scores)
