"""Work on long arrays in blocks that fit the processor's cache, on all of its cores.

NumPy, Arrow and Polars release Python's lock, so threads are enough. Short arrays use none.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
R = TypeVar("R")
S = TypeVar("S", bound=np.generic)

_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = int(os.environ.get("DQ_HB_THREADS") or min(_cores, 8))
_SHORT, _BLOCK = 2**16, 2**17
_nested = ContextVar("dq_hb_in_thread", default=False)


def in_threads(work: Callable[[T], R], items: Sequence[T], rows: int) -> list[R]:
    """`work` for each item, in threads if the job, of so many rows, is worth it."""
    if rows < _SHORT or len(items) < 2 or THREADS < 2 or _nested.get():
        return [work(item) for item in items]
    context = copy_context()  # it holds NumPy's error state
    context.run(_nested.set, True)
    return list(_pool(os.getpid()).map(lambda item: context.copy().run(work, item), items))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(THREADS, thread_name_prefix="dq_hb")


def blocks(rows: int, width: int = 1) -> list[slice]:
    """Equal slices that cover the rows, and keep every thread busy. There is at least one.

    `width` is how many numbers the work holds for each row.
    """
    size = rows * width
    count = 1 if size < _SHORT else min(THREADS * -(-size // (_BLOCK * THREADS)), rows)
    return [slice(rows * n // count, rows * (n + 1) // count) for n in range(count)]


def by_blocks(work: Callable[[slice], R], rows: int, width: int = 1) -> list[R]:
    return in_threads(work, blocks(rows, width), rows * width)


def gather(values: NDArray[S], index: NDArray[np.intp]) -> NDArray[S]:
    """`values[index]`, but with no check of the index: -1 gives any value."""
    result = np.empty(index.size, values.dtype)
    by_blocks(lambda rows: values.take(index[rows], out=result[rows], mode="clip"), index.size)
    return result


def sort(values: NDArray[S]) -> None:
    """Sort in place. Splitting at the median first lets two threads share the work."""
    half = values.size // 2
    if half < _SHORT or THREADS < 2 or _nested.get():
        return values.sort()
    values.partition(half)
    in_threads(np.ndarray.sort, [values[:half], values[half:]], values.size)
    return None


def descending(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """The order of some scores, none negative, from high to low. Ties keep their order."""
    # Such floats order as their bits do, and sorting bits is far quicker than sorting an index.
    low_bits = 2 ** scores.size.bit_length() - 1
    packed = ~(scores.view(np.int64) | low_bits)
    packed |= np.arange(scores.size)
    sort(packed)
    order: NDArray[np.intp] = packed & low_bits
    # Scores that differ only in the bits that the index took are put right among themselves.
    packed |= low_bits
    close = np.flatnonzero(packed[1:] == packed[:-1])
    close = np.union1d(close, close + 1)
    order[close] = order[close][np.argsort(-scores[order[close]], kind="stable")]
    return order
