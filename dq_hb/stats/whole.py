"""Figures of the whole survey, in the midst of work that may be on just a part of its units.

On one machine, `overall` simply computes its figure. On a cluster, every part does the same work
until it comes to figures that nobody has yet, and stops with its `Questions`. Those are answered
from all parts' arrays, and the parts start again. So each must ask the same, in the same order:
what it asks may depend on earlier answers, but not on its own units or on threads.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from dq_hb.stats.blocks import by_blocks, in_threads
from dq_hb.stats.groups import Groups

T = TypeVar("T")
# Where in the work a question comes up.
Place: TypeAlias = tuple[int, ...]
Answers: TypeAlias = Mapping[Place, Any]


class Question(NamedTuple):
    """A figure that a part needs, with its own share of what that is computed from."""

    place: Place
    compute: Callable[..., Any]
    arrays: Sequence[NDArray[Any] | Groups]


class Questions(Exception):  # noqa: N818
    """Stops a part's work, which cannot go on until these are answered."""

    def __init__(self, questions: list[Question]) -> None:
        self.questions = questions


@dataclass
class _Progress:
    """How far a part has come in one line of its work."""

    answers: Answers
    start: Place
    steps: int = 0

    def next_place(self) -> Place:
        self.steps += 1
        return *self.start, self.steps


_progress: ContextVar[_Progress | None] = ContextVar("dq_hb_progress", default=None)


@contextmanager
def going_by(answers: Answers | None, start: Place = ()) -> Iterator[None]:
    """Work on a part, with the answers so far. With None, the units are the whole survey."""
    token = _progress.set(None if answers is None else _Progress(answers, start))
    try:
        yield
    finally:
        _progress.reset(token)


def overall(compute: Callable[..., T], *arrays: NDArray[Any] | Groups) -> T:
    """`compute(*arrays)`, with all parts' arrays joined along their last axis, in any order.

    One executor does that, so the arrays should have few numbers for each unit, and the result
    must be small. `compute` must be a function that can be pickled.
    """
    progress = _progress.get()
    if progress is None:
        return compute(*arrays)
    place = progress.next_place()
    if place not in progress.answers:
        raise Questions([Question(place, compute, arrays)])
    figure: T = progress.answers[place]
    return figure


def side_by_side(*steps: Callable[[], Any], numbers: int = 0) -> list[Any]:
    """The results of steps that do not need each other's, so a part asks for all at once.

    On one machine, steps that work on many `numbers` run in threads.
    """
    progress = _progress.get()
    if progress is None:
        return in_threads(call, steps, numbers)
    place = progress.next_place()
    results, questions = [], []
    for number, step in enumerate(steps):
        try:
            with going_by(progress.answers, (*place, number)):
                results.append(step())
        except Questions as stop:
            questions += stop.questions
    if questions:
        raise Questions(questions)
    return results


def overall_rows(work: Callable[[slice], T], rows: int, width: int) -> list[T]:
    """`by_blocks` for work that calls `overall`. In a part, each row is a block."""
    if _progress.get() is None:
        return by_blocks(work, rows, width)
    return side_by_side(*(partial(work, slice(row, row + 1)) for row in range(rows)))


def answer(asked: Sequence[Question]) -> Any:
    """The answer to one question, as each of the parts has asked it."""

    def joined(arrays: Sequence[Any]) -> NDArray[Any] | Groups:
        if isinstance(arrays[0], Groups):
            return Groups(np.concatenate([groups.codes for groups in arrays]), arrays[0].count)
        return np.concatenate(arrays, axis=-1)

    arguments = zip(*(question.arrays for question in asked), strict=True)
    return asked[0].compute(*map(joined, arguments))
