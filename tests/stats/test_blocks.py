import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dq_hb.stats import blocks

MANY = 10**6


@pytest.fixture(autouse=True)
def threads(monkeypatch):
    monkeypatch.setattr(blocks, "THREADS", max(blocks.THREADS, 2))


def test_work_inside_every_worker_ends_and_keeps_its_order():
    def multiples(first):
        return blocks.in_threads(lambda second: first * second, range(20), MANY)

    table = blocks.in_threads(multiples, range(20), MANY)
    assert table == [[first * second for second in range(20)] for first in range(20)]


def test_an_error_inside_a_worker_reaches_the_caller():
    def look_up(_):
        return blocks.in_threads([1, 2].__getitem__, range(3), MANY)

    with pytest.raises(IndexError):
        blocks.in_threads(look_up, range(4), MANY)


def test_the_caller_takes_the_first_of_two_jobs():
    first, _ = blocks.in_threads(lambda _: threading.get_ident(), range(2), MANY)
    assert first == threading.get_ident()


@given(st.lists(st.sampled_from([0, 1, 1.5, 1e300, np.inf])), st.integers(0, 9))
def test_the_highest_are_the_first_of_a_stable_sort(scores, count):
    expected = sorted(range(len(scores)), key=lambda place: -scores[place])[:count]
    assert blocks.highest(np.array(scores, float), count).tolist() == expected
