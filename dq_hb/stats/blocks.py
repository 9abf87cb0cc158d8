"""Work on long arrays in blocks that fit the processor's cache, on all of its cores.

NumPy, Arrow and Polars release Python's lock, so threads are enough. Short arrays use none.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
R = TypeVar("R")
S = TypeVar("S", bound=np.generic)
_Jobs: TypeAlias = deque[tuple[Callable[[], R], Future[R]]]


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


_MOST_DEFAULT_THREADS = 8
THREADS = int(os.environ.get("DQ_HB_THREADS") or min(_usable_cores(), _MOST_DEFAULT_THREADS))
# Work on fewer numbers than this is not worth sharing out.
_SHORT = 2**17
# The most numbers in a block: a megabyte of floats.
_BLOCK = 2**17
# Whether this is one of several jobs, among which the cores are already shared.
_in_job = ContextVar("dq_hb_in_job", default=False)

# glibc gives a freed array's pages back to the system unless it has freed a larger one, and to get
# them again costs more than most steps do. This array is never written, so it takes no memory.
np.empty(30 * 2**20, np.uint8)


def in_threads(work: Callable[[T], R], items: Sequence[T], rows: int) -> list[R]:
    """Call `work` with each item, in threads if the whole job has enough `rows` to be worth it.

    Of two items, the calling thread takes the first.
    """
    if rows < _SHORT or len(items) < 2 or THREADS == 1:
        return [work(task) for task in items]
    context = copy_context()  # it holds NumPy's error state
    context.run(_in_job.set, True)
    errors = np.geterr()

    def run(task: T) -> R:
        if np.geterr() == errors:
            return work(task)
        with np.errstate(**errors):  # NumPy 1 keeps this by thread, and not in the context
            return work(task)

    # To wake a thread takes time, and one that is in a job could wait for ever for a free one.
    # Otherwise the caller leaves the work to the pool, whose threads help each other at the end.
    joins_in = len(items) <= THREADS or _in_job.get()
    results: list[Future[R]] = [Future() for _ in items]
    jobs: _Jobs[R] = deque(
        (partial(context.copy().run, run, task), result)
        for task, result in zip(items, results, strict=True)
    )
    own: _Jobs[R] = deque([jobs.popleft()] if joins_in else [])
    try:
        for _ in range(min(THREADS, len(items)) - len(own)):
            _pool(os.getpid()).submit(_work_through, jobs)
        if joins_in:
            _work_through(own)
            _work_through(jobs)
        return [result.result() for result in results]
    finally:
        jobs.clear()  # after an error, the rest are not begun


def _work_through(jobs: _Jobs[R]) -> None:
    """Take jobs, as other threads may be doing, until none is left."""
    with suppress(IndexError):
        while True:
            job, result = jobs.popleft()
            try:
                result.set_result(job())
            except BaseException as error:  # it is raised in the thread that asked for the work
                result.set_exception(error)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """The threads of a process. Each process has a pool, because threads do not survive a fork."""
    return ThreadPoolExecutor(THREADS, thread_name_prefix="dq_hb")


def blocks(rows: int, width: int = 1) -> list[slice]:
    """Equal slices that cover the rows, and keep every thread busy. There is at least one.

    `width` is how many numbers the work holds for each row.
    """
    numbers = rows * width
    if numbers < _SHORT:
        return [slice(0, rows)]
    blocks_per_thread = math.ceil(numbers / (_BLOCK * THREADS))
    count = min(THREADS * blocks_per_thread, rows)
    return [slice(rows * block // count, rows * (block + 1) // count) for block in range(count)]


def by_blocks(work: Callable[[slice], R], rows: int, width: int = 1) -> list[R]:
    """Call `work` with each of the `blocks` of so many rows, and give the results in order."""
    return in_threads(work, blocks(rows, width), rows * width)


def gather(values: NDArray[S], index: NDArray[np.intp]) -> NDArray[S]:
    """`values[index]`, but with no check of the index: -1 gives any value."""
    result = np.empty(index.size, values.dtype)
    by_blocks(lambda rows: values.take(index[rows], out=result[rows], mode="clip"), index.size)
    return result


def sort(values: NDArray[S]) -> None:
    """Sort in place. Splitting at the median first lets two threads share the work."""
    half = values.size // 2
    if half >= _SHORT and THREADS > 1 and not _in_job.get():
        values.partition(half)
        in_threads(np.ndarray.sort, [values[:half], values[half:]], values.size)
    else:
        values.sort()


def descending(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """The order of some scores, none negative, from high to low. Ties keep their order."""
    # Such floats order as their bits do, and sorting integers is far quicker than an argsort.
    # So each score's bits are inverted, and the lowest of them are replaced by its position.
    position_bits = 2 ** scores.size.bit_length() - 1
    packed = ~(scores.view(np.int64) | position_bits)
    packed |= np.arange(scores.size)
    sort(packed)
    order: NDArray[np.intp] = packed & position_bits

    # Scores that differed only in the replaced bits are put right among themselves.
    packed |= position_bits
    close = np.flatnonzero(packed[1:] == packed[:-1])
    close = np.union1d(close, close + 1)
    order[close] = order[close][np.argsort(-scores[order[close]], kind="stable")]
    return order


def highest(scores: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The first `count` of `descending`, without ordering the rest."""
    least = np.partition(scores, -count)[-count] if 0 < count < scores.size else 0
    places = np.flatnonzero(scores >= least)
    return places[descending(scores[places])[:count]]
