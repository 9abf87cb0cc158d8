"""The files of a simulated monthly utility survey, for trying the package out."""

from importlib.resources import files
from pathlib import Path

from dq_hb.engine.document import write_document
from dq_hb.errors import DqHbError
from dq_hb.survey.calendar import Calendar
from dq_hb.survey.simulation import simulate

MONTHS = 36
MONTHS_WITH_RESPONSES = 3
_FIRST_MONTH = "2023-01"
_SURVEY_NAME = "simulated_utilities"


def write_demo(folder: Path) -> Path:
    """Write the survey into a folder, and return the path of its definition.

    Every month but the last has a final. The last few have responses, with errors in them.
    """
    calendar = Calendar("monthly")
    periods = [calendar.shift(_FIRST_MONTH, step) for step in range(MONTHS)]
    recent = periods[-MONTHS_WITH_RESPONSES:]
    for name in ("finals", "responses"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for period, (true, reported) in zip(periods, simulate(MONTHS), strict=True):
        if period != periods[-1]:
            true.write_csv(folder / "finals" / f"{period}.csv")
        if period in recent:
            reported.write_csv(folder / "responses" / f"{period}.csv")
    suite = files("dq_hb.survey") / "demo_suite.yaml"
    (folder / "suite.yaml").write_bytes(suite.read_bytes())
    definition = {
        "name": _SURVEY_NAME,
        "frequency": "monthly",
        "start": recent[0],
        "key": "utility_id",
        "label": "name",
        "source": {"path": "responses/{period}.csv"},
        "finals": {"path": "finals/{period}.csv"},
        "suites": ["suite.yaml"],
        "watch": True,
    }
    path = folder / "survey.yaml"
    write_document(path, definition)
    return path


def holds_demo(folder: Path) -> bool:
    """Whether the simulated survey has been written to this folder already."""
    path = folder / "survey.yaml"
    return path.exists() and _SURVEY_NAME in path.read_text(encoding="utf-8")


def require_room_for_demo(folder: Path) -> None:
    """Refuse a folder in which the simulated survey would overwrite something."""
    for name in ("survey.yaml", "suite.yaml", "finals", "responses"):
        if (folder / name).exists():
            raise DqHbError(f"{folder / name} is in the way. Choose another --dir.")
