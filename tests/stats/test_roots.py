import numpy as np
from scipy.optimize import brentq

from dq_hb.stats.roots import first_crossings


def test_crossings_are_those_that_scipy_finds_and_take_few_calls():
    rng = np.random.default_rng(0)
    power, level = rng.uniform(0.3, 4, 200), rng.lognormal(0, 1, 200)
    calls = []

    def functions(x, which):
        calls.append(which)
        return np.tanh(x ** power[which] + x - level[which])

    found = first_crossings(functions, np.full(200, 0.1))
    assert len(calls) < 30
    expected = [brentq(functions, 0, 100, args=(n,), xtol=1e-14) for n in range(200)]
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-13)


def test_the_first_of_several_crossings_is_found():
    found = first_crossings(lambda x, _: np.cos(x), np.array([0.01, 1]))
    np.testing.assert_allclose(found, np.pi / 2)


def test_a_function_that_never_crosses_has_no_root():
    offsets = np.array([1, np.nan, 0, -2])
    found = first_crossings(lambda x, which: x + offsets[which], np.ones(4))
    np.testing.assert_allclose(found, [np.nan, np.nan, 0, 2])
