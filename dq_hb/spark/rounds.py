"""AdaptiveHB's figures of the whole survey, which the parts ask for as they come to them."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from dq_hb.edits.adaptive_hb.run import ANSWERS
from dq_hb.engine.check import Check
from dq_hb.spark.matched import Figures, Matched, Units
from dq_hb.stats.whole import Answers, Place, Question, Questions, answer


def adaptive_figures(checks: Mapping[str, Check], matched: Matched) -> dict[str, Figures]:
    """By name, each check's figures. A round is one job, however many checks there are."""
    answers: dict[str, dict[Place, Any]] = {name: {} for name in checks}
    ask = partial(_questions, checks=checks, answers=answers)
    # Every part asks the same, so one that has no units shows whether anything is left to ask.
    while any(ask(matched.by_key.no_units)):
        asked = matched.by_key.parts.flat_map(ask)
        found = matched.tasks.combine(asked, partial(_answer, parts=len(matched.tasks)))
        for (name, place), figure in found.items():
            answers[name][place] = figure
    return {name: {ANSWERS: answers[name]} for name in checks}


def _questions(
    units: Units, checks: Mapping[str, Check], answers: Mapping[str, Answers]
) -> Iterator[tuple[tuple[str, Place], Question]]:
    for name, check in checks.items():
        try:
            check.apply(units.panel({ANSWERS: answers[name]}))
        except Questions as stop:
            for question in stop.questions:
                yield (name, question.place), question


def _answer(asked: list[Question], parts: int) -> Any:
    if len(asked) != parts or len({question.compute for question in asked}) > 1:
        raise RuntimeError(f"the parts did not all ask for {asked[0].compute.__name__}")
    return answer(asked)
