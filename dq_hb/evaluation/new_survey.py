"""A first definition and suite for a survey, from its files."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

from dq_hb.engine.document import write_document
from dq_hb.errors import DqHbError
from dq_hb.evaluation.starter import starter
from dq_hb.reading.layout import Layout
from dq_hb.survey.drafting.guess import guess_survey


class NewSurvey(NamedTuple):
    """The files that were written, and a sentence on each thing that was guessed."""

    definition: Path
    suite: Path
    notes: list[str]


def write_new_survey(
    files: list[Path],
    folder: Path,
    layout: Layout,
    *,
    name: str | None = None,
    key: Sequence[str] = (),
    frequency: str | None = None,
    working: Callable[[str], AbstractContextManager[object]] = nullcontext,
) -> NewSurvey:
    """Write survey.yaml and suite.yaml into a folder, guessing whatever is not given.

    `working` is entered around each slow step, with a description of it.
    """
    definition_path = folder / "survey.yaml"
    suite_path = folder / "suite.yaml"
    for path in (definition_path, suite_path):
        if path.exists():
            raise DqHbError(f"{path} exists already. Remove it, or choose another --dir.")
    with working("Reading"):
        guess = guess_survey(files, folder, layout, name=name, key=list(key), frequency=frequency)
    with working("Trying the edits on your periods"):
        edits = starter(guess)
    folder.mkdir(parents=True, exist_ok=True)
    edits.suite.save(suite_path)
    write_document(definition_path, guess.definition | {"suites": [suite_path.name], "watch": True})
    return NewSurvey(definition_path, suite_path, [*guess.notes, *edits.notes])
