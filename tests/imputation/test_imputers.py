"""Each imputer on a case whose answer is known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dq_hb
from dq_hb import imputation as im
from dq_hb.imputation.imputer import IMPUTERS
from examples.black_scholes import BlackScholes, price
from tests.support import ROOT, history, multivariate, shared

NAN = np.nan
approx = pytest.approx
lenient = pytest.mark.filterwarnings("ignore::dq_hb.UncheckedWarning")


def run(steps, table, prior=None, *, columns=None, fill="missing", seed=0, **options):
    """Impute a table or a dict of columns: by default x, y, z and any that are named as parts."""
    table = pd.DataFrame(table)
    key = "id" if "id" in table else None
    columns = columns or [name for name in table if name in "xyz" or name.startswith("part")]
    return im.Chain(steps, columns, fill, seed).run(table, prior, key, **options)


def filled(*args, **settings):
    """The values that `run` imputes, in the order of the rows."""
    return list(map(float, run(*args, **settings).cells.new))


def test_deduce_fills_only_what_is_forced():
    rules = dq_hb.Rules(["x + y == z", "x >= 0", "y >= 0"])
    table = {"x": [NAN, NAN, NAN, 2], "y": [3, NAN, NAN, 5], "z": [10, 0, 4, NAN]}
    with pytest.warns(dq_hb.UncheckedWarning, match="2 values could not be imputed: 2 x, 2 y"):
        done = run("deduce", table, rules=rules)
    np.testing.assert_array_equal(done.table, [[7, 3, 10], [0, 0, 0], [NAN, NAN, 4], [2, 5, 7]])


def test_a_deduced_value_has_no_stray_digits():
    table = {"x": [8591.8], "y": [NAN], "z": [9433.01]}
    assert list(run("deduce", table, rules=dq_hb.Rules("x + y == z")).cells.new) == ["841.21"]


def test_a_unit_error_is_mended_in_either_direction():
    prior = pd.DataFrame({"id": list("abcd"), "x": [50, 7000, 20, 30]})
    table = prior.assign(x=[52_000, 6.9, 200, 31], sales=[520, 69_000, 2000, 310])
    assert filled("unit_error", table, prior) == [52, 6900]
    table = pd.concat([table, table[2:].assign(id=["e", "f"])])
    assert filled(im.UnitError(against="sales"), table) == [52, 6900]


def test_prorating_keeps_the_total_and_spares_reported_parts():
    table = {"part1": [10, 10, 10, 60], "part2": [30, NAN, 30, 36], "total": [42, 50, 400, 96]}
    done = run([im.Mean(min_units=1), im.Prorate(total="total")], table)
    np.testing.assert_allclose(
        done.table[["part1", "part2"]], [[10.5, 31.5], [10, 40], [10, 30], [60, 36]]
    )
    assert done.methods == {"prorate": 2, "mean, prorate": 1}
    counts = pd.DataFrame({"part1": range(100, 130), "part2": 33, "part3": 7}).eval(
        "total = part1 + 45"
    )
    parts = run(im.Prorate(total="total"), counts).table.drop(columns="total")
    assert list(parts.sum(axis=1)) == list(counts.total)
    assert set(parts.dtypes) == {np.dtype("int64")}


def test_mean_ratio_and_trend_are_weighted_within_strata():
    table = pd.DataFrame({"id": range(6), "s": list("aaabbb"), "w": [1, 3, 1, 1, 1, 1]})
    table = table.assign(x=[10, 20, NAN, 1, 2, NAN], size=[4, 12, 8, 1, 5, 10])
    settings = {"by": "s", "min_units": 2}
    assert filled(im.Mean(**settings), table, weight="w") == [17.5, 1.5]
    assert filled(im.Ratio(on="size", **settings), table, weight="w") == [14, 5]
    prior = table.assign(x=table["size"])[::-1]
    assert filled(im.Trend(**settings), table, prior, weight="w") == [14, 5]


def test_the_last_value_is_one_that_was_reported():
    table = pd.DataFrame({"id": list("abc"), "x": NAN})
    last = table.assign(x=[1, NAN, 3], **{"x imputed": [None, None, "mean"]})
    assert filled("last_value", table, {1: last, 2: table.assign(x=[7, 8, 9])}) == [1, 8, 9]


def plane(units=300, noise=0.0):
    """A table whose y is linear in logarithms, and a copy that lacks every third y."""
    rng = np.random.default_rng(0)
    x, z = rng.lognormal(3, 1, (2, units))
    truth = pd.DataFrame({"x": x, "z": z, "y": 2 * x * z**0.5 * rng.lognormal(0, noise, units)})
    return truth, truth.assign(y=truth.y.mask(truth.index % 3 == 0))


def test_regression_is_least_squares_or_ignores_outliers():
    truth, table = plane(noise=0.1)
    known = table.y.notna()
    design = np.c_[np.ones(300), table[["x", "z"]]]
    expected = design[~known] @ np.linalg.lstsq(design[known], table.y[known])[0]
    with pytest.warns(dq_hb.UncheckedWarning, match="could not be imputed"):
        imputed = filled(im.Regression(on=["x", "z"], log=False, robust=False), table)
    assert imputed == approx(expected[expected >= 0])  # y is never negative
    truth, table = plane(noise=0.001)
    table.loc[[1, 2, 4, 5], "y"] *= 1000
    assert filled(im.Regression(on=["x", "z"]), table) == approx(list(truth.y[::3]), rel=0.01)


@pytest.mark.parametrize("step", [im.Regression(on=["x", "z"], take="noise"), im.EM(draw=True)])
def test_noise_keeps_the_spread(step):
    _, table = plane(3000, noise=0.3)
    done = run(step, table).table[::3]
    residuals = np.log(done.y / (2 * done.x * done.z**0.5))
    assert (residuals.mean(), residuals.std()) == approx((0, 0.3), abs=0.03)


def test_the_nearest_prediction_gives_a_reported_value():
    table = {"x": [1, 2, 4, 8, 16, 3.9, 15], "y": [11, 19, 42, 79, 161, NAN, NAN]}
    cells = run(im.Regression(on="x", take="donor"), table).cells
    assert (list(cells.new), list(cells.donor)) == (["42", "161"], ["2", "4"])


def test_em_with_one_incomplete_column_is_the_regression():
    _, table = plane(noise=0.2)
    table.y -= 100  # so that it has either sign
    expected = filled(im.Regression(on=["x", "z"], log=False, robust=False), table)
    assert filled(im.EM(transform="none"), table) == approx(expected, rel=1e-3, abs=0.1)


def test_the_adaptive_value_follows_season_and_related_columns():
    truth, prior = history()
    gaps = (truth.index % 5 == 0) & (truth.revenue > 0) & truth.id.isin(prior[1].id)
    table = truth.assign(revenue=truth.revenue.mask(gaps))

    def median_error(step):
        imputed = run(step, table, prior, columns=["revenue", "sales", "customers"]).table
        return np.median(np.abs(imputed.revenue / truth.revenue - 1)[gaps])

    assert median_error(im.Adaptive(season=12)) < min(0.03, median_error(im.LastValue()) / 2)


@pytest.mark.parametrize(
    ("step", "within"),
    [
        (im.Learned(), 0.12),
        (im.Learned(model="svm"), 0.12),
        (im.SOMNodes(), 0.2),
        (im.WAIDLeaves(), 0.2),
    ],
)
def test_learned_imputers_follow_a_curve(step, within):
    x = np.random.default_rng(0).uniform(0, 6, 1500)
    y = np.exp(3 + np.sin(2 * x))
    gaps = np.arange(1500) % 5 == 0
    table = {
        "x": np.exp(x + 3),
        "y": np.where(gaps, NAN, y * np.random.default_rng(1).lognormal(0, 0.02, 1500)),
    }
    # A straight line is off by 0.6.
    assert np.abs(np.log(filled(step, table) / y[gaps])).mean() < within


def test_reverse_calibration_reaches_the_robust_total():
    table = pd.DataFrame({"x": [10, 20, 30, 3000, 1000.0], "size": [1, 2, 3, 5, 3]})
    settings = {"fill": "flagged", "flagged": table[["x"]] > 100}
    assert filled("reverse_calibration", table, **settings) == [30, 10]
    assert filled(im.ReverseCalibration(on="size"), table, **settings) == [60, 20]
    assert filled(im.ReverseCalibration("x", total=460), table, **settings) == [300, 100]


def forecast_error(step, next_return):
    """The worst error in x on the last of 150 days, as a share of its mean return.

    `next_return` gives x's from the market's, x's last two, and y's last.
    """
    rng = np.random.default_rng(0)
    market_returns = rng.normal(0, 0.02, 150)
    y_returns = rng.normal(0, 0.02, (150, 8))
    x_returns = np.zeros((150, 8))
    for day in range(2, 150):
        x_returns[day] = next_return(
            market_returns[day], x_returns[day - 1], x_returns[day - 2], y_returns[day - 1]
        )
    prices = [
        50 * np.exp(returns.cumsum(axis=0)) for returns in (x_returns, y_returns, market_returns)
    ]
    *earlier, today = [
        pd.DataFrame({"id": range(8), "x": x, "y": y, "market": market})
        for x, y, market in zip(*prices, strict=True)
    ]
    imputed = filled(step, today.assign(x=NAN), dict(enumerate(reversed(earlier), 1)))
    return np.abs(np.log(imputed / today.x)).max() / np.abs(x_returns).mean()


def test_series_recover_their_own_models():
    def arx(index, last, before, _):
        return index + 0.5 * last - 0.3 * before

    def vector(index, last, _, other):
        return index + 0.2 * last + 0.7 * other

    def bent(index, *_):
        return abs(index)

    linear = im.Series(on="market")
    assert forecast_error(linear, lambda index, *_: 0.001 + 1.5 * index) < 1e-9
    assert forecast_error(linear.replace(order=2), arx) < 1e-9 < 0.01 < forecast_error(linear, arx)
    assert forecast_error(linear.replace(order=1, vector=True), vector) < 1e-9
    for model in ("kernel", "mlp"):
        assert forecast_error(linear.replace(model=model), bent) < forecast_error(linear, bent) / 2


def test_the_nearest_donor_that_passes_the_rules():
    table = {"x": [10, 11, 20, 90, 10.2], "y": [9, 3, 4, 80, NAN], "cap": [99, 99, 99, 99, 5]}
    assert filled(im.Nearest(on="x"), table) == [9]
    rules = dq_hb.Rules("y <= cap")
    assert list(run(im.Nearest(on="x"), table, rules=rules).cells.donor) == ["1"]
    with pytest.warns(dq_hb.UncheckedWarning, match="could not be imputed"):
        assert not filled(im.Nearest(on="x", tries=1, strict=True), table, rules=rules)


def test_a_unit_with_none_of_the_columns_is_matched_on_related_ones():
    truth, table = plane(noise=0.01)
    table = table.assign(size=truth.y * 3, noise=np.random.default_rng(1).random(300))
    imputed = filled("nearest", table.drop(columns=["x", "z"]))
    assert np.median(np.abs(imputed / truth.y[::3] - 1)) < 0.02


def test_the_k_neighbour_variants():
    table = {"x": [1, 2, 3, 4, 5, 6, 2.25], "y": [10, 20, 60, 500, 600, 700, NAN]}
    answers = {
        "median": 20,
        "mean": 30,
        "weighted": (10 / 1.25 + 20 / 0.25 + 60 / 0.75) / (0.8 + 4 + 4 / 3),
    }
    for combine, answer in answers.items():
        assert filled(im.KNearest(k=3, combine=combine), table) == approx([answer])
    drawn = {filled(im.KNearest(k=3, combine="random"), table, seed=n)[0] for n in range(20)}
    assert drawn == {10, 20, 60}


def test_the_hot_deck_draws_by_weight_from_the_stratum():
    table = pd.DataFrame(
        {"x": ["p", "q", "r"] + [None] * 2000, "s": ["a", "a", "b"] + ["a"] * 2000}
    )
    done = run(im.HotDeck(by="s"), table.assign(w=[3] + [1] * 2002), weight="w")
    assert done.cells.new.value_counts(normalize=True).to_dict() == approx(
        {"p": 0.75, "q": 0.25}, abs=0.03
    )


def test_the_ratio_hot_deck_shares_what_is_left():
    table = {"part1": [1, 500, NAN, 400], "part2": [3, 100, NAN, NAN], "part3": [6, 400, NAN, NAN]}
    assert filled(im.RatioHotDeck(on="total"), table | {"total": [10, 1000, 20, 900]}) == approx(
        [2, 6, 12, 100, 400]
    )


def test_staged_matching_loosens_and_spares_its_donors():
    donors = [("ale", "north", 1), ("ale", "north", 2), ("cider", "south", 3), ("wine", "east", 4)]
    takers = [("ale", "north"), ("ale", "north"), ("perry", "south"), ("wine", "west")]
    table = pd.DataFrame(
        donors + [(*taker, NAN) for taker in takers], columns=["drink", "region", "x"]
    )
    step = im.Staged(on=["drink", "region"], merge={"drink": {"perry": "cider"}})
    imputed = filled(step, table)
    assert (sorted(imputed[:2]), imputed[2:]) == ([1, 2], [3, 4])
    crowd = pd.concat([table[:4], *[table[4:5]] * 8], ignore_index=True)
    assert sorted(filled(step.replace(max_uses=2), crowd)) == [1, 1, 2, 2, 3, 3, 4, 4]


def test_scia_goes_from_joint_to_sequential_to_marginal():
    rules = dq_hb.Rules(["if k == 'b' then x == 'p'", "if k == 'b' then y == 's'"])
    table = pd.DataFrame(
        [["a", "p", "r"], ["a", "q", "s"], ["a", None, None], ["b", None, None]],
        columns=list("kxy"),
    )
    cells = run("joint", table, rules=rules).cells
    assert cells[cells.row == 2].donor.nunique() == 1
    assert cells[cells.row == 3][["new", "donor"]].to_numpy().tolist() == [["p", "0"], ["s", "1"]]
    cells = run(im.Joint(tries=1), table, rules=rules).cells.query("row == 3")
    assert (list(cells.new), cells.donor.isna().sum()) == (["p", "s"], 1)


def test_nim_copies_the_fewest_values_of_a_near_donor():
    rules = dq_hb.Rules(
        ["if age < 16 then status == 'single'", "if age < 16 then work == 'school'"]
    )
    people = [(40, "married", "job"), (8, "single", "school"), (4, "married", "job")]
    table = pd.DataFrame(people, columns=["age", "status", "work"])
    cells = im.Chain("nim").run(table, rules=rules).cells
    assert cells[["row", "column", "new", "donor"]].to_numpy().tolist() == [[2, "age", "40", "0"]]


def test_nim_treats_a_household_as_one_record():
    people = [(1, "head", 45), (1, "child", 12), (2, "head", 70), (2, "spouse", 68)]
    people += [(3, "head", 44), (3, "child", 41), (4, "head", 30), (5, "head", NAN)]
    table = pd.DataFrame(people, columns=["home", "role", "age"])
    across = "if role.2 == 'child' then age.1 - age.2 >= 15"
    step = im.NIM(["role", "age"], household="home", household_rules=across)
    cells = im.Chain(step).run(table).cells
    assert cells[["row", "new", "donor"]].to_numpy().tolist() == [[5, "12", "1"], [7, "30", "6"]]


POEM_OUTLIERS = {"sepe_log": "trc_sepe_log", "sepe_lognz": "bem_sepe_lognz"}


@pytest.mark.parametrize(
    "data", ["bushfire", "bushfire_w", "bushfirem", "bushfirem_w", *POEM_OUTLIERS]
)
def test_poem_chooses_the_donors_that_modi_does(data):
    table, columns = multivariate(data)
    folder = shared("reference/multivariate")
    modi = pd.read_csv(folder / f"poem_{data}.csv")
    outliers = table.index >= 30
    if data in POEM_OUTLIERS:
        outliers = pd.read_csv(folder / f"{POEM_OUTLIERS[data]}.csv").outlier == 1
    flagged = pd.DataFrame(dict.fromkeys(columns, outliers))
    done = im.Chain(im.POEM(transform="none"), columns, "flagged").run(
        table, flagged=flagged, weight="w"
    )
    settled = modi.donor_same_in_6_seeds == 1
    assert (settled & done.cells.groupby("row").size().reindex(table.index).notna()).sum() >= 8
    np.testing.assert_allclose(done.table[columns][settled], modi[columns][settled], rtol=1e-9)


def test_adjustment_moves_only_imputed_values_and_as_little_as_it_can():
    rules = dq_hb.Rules(["x + y + z == 100", "x <= 45"])
    table = {"x": [40, NAN], "y": [10, NAN], "z": [50, 40]}
    # The larger value takes the move, as a share of it is least, until its own limit stops it.
    assert filled(["nearest", "adjust"], table, rules=rules) == approx([45, 15])


@pytest.mark.parametrize(
    "inner", [im.Mean(), im.LastValue(), im.EM(lag=1), im.Learned(lag=1, model="svm")]
)
def test_black_scholes_as_an_imputer_of_your_own(inner):
    # Hull's textbook example.
    option = pd.DataFrame(
        {"spot": 42, "strike": 40, "rate": 0.1, "years": 0.5, "kind": ["call", "put"]}
    )
    assert price(option, 0.2) == approx([4.76, 0.81], abs=0.005)
    rng = np.random.default_rng(0)
    before = pd.concat([option] * 60, ignore_index=True).assign(
        id=range(120), strike=rng.uniform(38, 46, 120)
    )
    volatility = 0.2 * rng.lognormal(0, 0.01, 120)
    now = before.assign(spot=44, years=0.49)
    truth = price(now, volatility * rng.lognormal(0, 0.001, 120))
    table = now.assign(price=np.where(now.id % 4, truth, NAN))
    step = BlackScholes("price", volatility=im.Chain(inner))
    done = im.Chain(step).run(table, before.assign(price=price(before, volatility)), "id")
    assert list(done.table.price) == approx(truth, abs=0.07)


SETTINGS = {
    "ratio": {"on": "z"},
    "regression": {"on": "z"},
    "ratio_hot_deck": {"on": "z"},
    "prorate": {"total": "z"},
    "staged": {"on": "s"},
}
EVERY_IMPUTER = [
    imputer(**SETTINGS.get(kind, {}))
    for kind, imputer in IMPUTERS.items()
    if "dq_hb" in imputer.__module__
]


def sums(units, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.lognormal(4, 0.5, (units, 2)), columns=["x", "y"]).eval("z = x + y")
    return table.assign(id=range(units), s=rng.choice(["a", "b"], units))


@lenient
@pytest.mark.parametrize("step", EVERY_IMPUTER, ids=lambda step: step.kind)
def test_flagged_and_imputed_values_are_never_learned_from(step):
    prior = dict.fromkeys(range(1, 5), sums(120, 1))
    rules = dq_hb.Rules("x >= 0")
    table = sums(120)
    table.loc[:9, "x"] = NAN
    flagged = pd.DataFrame({"x": table.index.isin(range(10, 25))})
    table["y imputed"] = np.where(table.index >= 110, "mean", None)
    results = []
    for factor in (3.0, 7.0):
        distorted = table.assign(x=table.x * np.where(flagged.x, factor, 1))
        distorted["y"] *= np.where(table.index >= 110, factor, 1)
        results.append(run(step, distorted, prior, rules=rules, flagged=flagged).table[:10])
    pd.testing.assert_frame_equal(*results)


@lenient
@pytest.mark.parametrize("step", EVERY_IMPUTER, ids=lambda step: step.kind)
def test_degenerate_tables_leave_holes_and_never_crash(step):
    table = sums(60)
    rules = dq_hb.Rules("x >= 0")
    holed = table.assign(x=table.x.mask(table.index < 5))
    cases = [
        table[:0],
        holed[:1],
        holed[:7],
        table.assign(x=NAN),
        table.assign(x=NAN, y=NAN, z=NAN),
        holed.assign(x=holed.x * 0, y=0.0, z=0.0),
        holed.assign(y=np.inf),
        holed.assign(y=-table.y),
    ]
    for case in cases:
        for prior in (None, {1: table, 2: table.assign(x=0), 3: table[:3]}):
            before = case.copy()
            done = im.Chain(step, list("xyz")).run(pl.from_pandas(case), prior, "id", rules=rules)
            assert np.isfinite(done.cells.new.astype(float)).all()
            pd.testing.assert_frame_equal(case, before)


def test_every_imputer_is_documented():
    page = (ROOT / "docs/imputation.md").read_text()
    assert [step.kind for step in EVERY_IMPUTER if f"`{step.kind}`" not in page] == []


@pytest.mark.parametrize("step", EVERY_IMPUTER, ids=lambda step: step.kind)
@pytest.mark.parametrize("setting", ["on", "by"])
def test_an_imputer_declares_the_columns_that_it_goes_by(step, setting):
    if setting in type(step).model_fields:
        assert "other" in step.model_copy(update={setting: ("other",)}).reads
