"""Work that several edits need, done once and kept only while one of them holds it."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from threading import Lock
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
# Related edits stand together in a suite, and each reads a few columns.
_MOST_LINGERING = 6


class SharedWork:
    """Results by key, for any number of threads. One that nobody else refers to is forgotten."""

    def __init__(self) -> None:
        self._results: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._locks: WeakValueDictionary[Hashable, Lock] = WeakValueDictionary()
        self._lock_of_locks = Lock()
        self._latest: deque[object] = deque(maxlen=0)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy for another process starts empty, since locks cannot be sent."""
        return SharedWork, ()

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """The result of `work`, which the key must determine. Its users must not change it."""
        with self._lock_of_locks:
            lock = self._locks.setdefault(key, Lock())
        with lock:
            result: T | None = self._results.get(key)
            if result is None:
                result = self._results[key] = work()
            return result

    def linger(self, result: object) -> None:
        """Keep a large result for the next edits, if more are to come."""
        self._latest.append(result)

    @contextmanager
    def among_several(self) -> Iterator[None]:
        """While several edits run, the latest few results that they ask to keep are kept."""
        self._latest = deque(maxlen=_MOST_LINGERING)
        try:
            yield
        finally:
            self._latest = deque(maxlen=0)


def fingerprint(values: NDArray[Any]) -> bytes:
    """A short key that stands for an array's contents."""
    return sha256(np.ascontiguousarray(values).data).digest()
