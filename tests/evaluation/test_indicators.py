"""Each indicator against a case worked by hand, its definition written out, or SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dq_hb
from dq_hb.evaluation.indicators import detection, imputation

approx = pytest.approx
seeds = st.integers(0, 10_000)


def test_1_to_9_by_hand():
    # Unit 2 is wrong and caught, 3 and 4 are wrong and missed, 5 is a false alarm, 6 is missing.
    true = [10, 20, 30, 40, 50, 60]
    reported = [10, 200, 33, 38, 50, np.nan]
    figures = detection(true, reported, [0, 1, 0, 0, 1, 0], [1, 2, 2, 1, 4, 9])
    # The true total is 350. Without each unit in turn, the error of 4 is rescaled to these.
    variance = 0.8 * sum((x - 4) ** 2 for x in (40 / 9, 5, -2.5, 60 / 9, 40 / 6))
    assert figures == approx(
        {
            "alpha": 2 / 3,
            "beta": 1 / 2,
            "delta": 3 / 5,
            "RAE": (6 - 2) / 350,
            "RRASE": (18 + 4) ** 0.5 / 350,
            "RER": (3 + 2) / (40 - 20),
            "variance": variance,
            "t": 4 / variance**0.5,
            "AREm1": 1 - (114 / 4) / 35,
            "AREm2": 1 - (3722 / 4) / 1430,
        }
    )


@given(seeds)
def test_7b_is_the_papers_double_sum(seed):
    rng = np.random.default_rng(seed)
    # In the paper's symbols: n units, with errors d and weights w.
    n = 9
    true, d = rng.normal(size=(2, n))
    w = rng.uniform(1, 5, n)
    others = [
        sum(w[k] * w.sum() / (w.sum() - w[i]) * d[k] for k in range(n) if k != i) for i in range(n)
    ]
    literal = sum((n * (w @ d) - (n - 1) * rest - w @ d) ** 2 for rest in others) / (n * (n - 1))
    assert detection(true, true + d, [False] * n, w)["variance"] == approx(literal)


def test_7a_for_nominal_and_ordinal_categories():
    cells = list("SSML"), list("LSSM"), [0, 0, 1, 0], [2, 1, 1, 3]
    assert detection(*cells) == approx({"alpha": 2 / 3, "beta": 0, "delta": 1 / 2, "DCAT": 5 / 4})
    assert detection(*cells, order=list("SML"))["DCAT"] == approx((2 * 2 + 3) / 4)


def test_10_to_12_and_16_by_hand():
    # 30 agree, 15 go from a to c and 5 from c to a: McNemar's statistic is (15 - 5)² / 20.
    true = ["a"] * 45 + ["c"] * 5
    imputed = ["a"] * 30 + ["c"] * 15 + ["a"] * 5
    epsilon = 0.4 - 2 * (0.4 * 0.6 / 50) ** 0.5
    expected = {
        "D": 0.4,
        "epsilon": epsilon,
        "Dgen": 0.4,
        "W": 5,
        "W_df": 1,
        "W_p": stats.chi2.sf(5, 1),
    }
    assert imputation(true, imputed) == approx(expected)
    assert imputation(true, imputed, order=["a", "b", "c"]) == approx(expected | {"Dgen": 0.8})


def test_16_on_stuarts_eyesight_grades():
    counts = np.array(
        [[1520, 266, 124, 66], [234, 1512, 432, 78], [117, 362, 1772, 205], [36, 82, 179, 492]]
    )
    right, left = (grades.ravel().repeat(counts.ravel()) for grades in np.indices((4, 4)))
    figures = imputation(right, left, order=range(4))
    assert (figures["W"], figures["W_df"]) == approx((11.957, 3), abs=1e-3)  # Stuart (1955): 11.96


def test_13_to_18_by_hand():
    figures = imputation([2.5, 4, 6], [2.5, 5, 4], [1, 2, 1])
    slope = (6.25 + 40 + 24) / (6.25 + 50 + 16)
    squares = (2.5 - 2.5 * slope) ** 2 + 2 * (4 - 5 * slope) ** 2 + (6 - 4 * slope) ** 2
    # Between 4 and 5 the distributions are 3/4 and 1/2, and between 5 and 6, 3/4 and 1.
    expected = {
        "slope": slope,
        "MSE": squares / 2,
        "R2": 1 - squares / 74.25,
        "dL1": 1,
        "dL2": 1.5**0.5,
    }
    expected |= {"KS": 0.25, "KS1": 0.5 / 4, "KS2": 0.125 / 4, "m1": 0, "m2": 0.5}
    assert {name: figures[name] for name in expected} == approx(expected)


@given(seeds)
def test_weights_count_as_repeats_and_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    true, imputed = rng.integers(0, 20, (2, 12))
    weights = rng.integers(1, 4, 12)
    figures = imputation(true, imputed, weights)
    repeated = true.repeat(weights), imputed.repeat(weights)
    assert figures["r"] == approx(stats.pearsonr(*repeated).statistic)
    assert figures["KS"] == approx(stats.ks_2samp(*repeated, method="asymp").statistic, abs=1e-12)
    assert figures["KS1"] == approx(stats.wasserstein_distance(*repeated) / np.ptp([true, imputed]))
    # With an imputed value of 1 throughout, the test of the slope is a t-test of the mean.
    assert imputation(true, np.ones(12))["slope_p"] == approx(stats.ttest_1samp(true, 1).pvalue)


def test_nothing_to_measure_is_nan_and_bad_input_is_refused():
    assert np.isnan(detection([1, 2], [1, 2], [0, 0])["alpha"])
    assert np.isnan(list(imputation([], []).values())).all()
    assert np.isnan(detection([np.nan], [1], [0])["RAE"])
    with pytest.raises(dq_hb.DataError, match="differ in length"):
        detection([1, 2], [1], [0, 0])
    with pytest.raises(dq_hb.DataError, match="order lacks the category 'z'"):
        imputation(["a"], ["z"], order=["a"])
