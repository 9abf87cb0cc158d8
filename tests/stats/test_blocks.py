import pytest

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
