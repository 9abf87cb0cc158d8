"""What the processes in the store's tests do. They import this by name."""

import os
import resource
import signal

from dq_hb import StoreError
from dq_hb.survey import Archive, Decision, Review, Survey, decide, finalise
from dq_hb.survey.store import migrations
from dq_hb.survey.store.schema import DECISIONS

PERIOD = "2024-01"


def write(path, writer, rounds, pipe):
    """Decide and finalise, and report each once it has been acknowledged."""
    survey = Survey.load(path)
    pipe.send(("started", None))
    for turn in range(rounds):
        note, value = f"{writer}.{turn}", writer * 1000 + turn + 0.125
        units = [f"U{(writer * 7 + turn + offset) % 60:02}" for offset in (0, 30)]
        decisions = [Decision("correct", unit, note, "revenue", value) for unit in units]
        decide(Review(Archive(survey), PERIOD), decisions, "test")
        pipe.send(("note", note))
        pipe.send(("final", finalise(Archive(survey), PERIOD).version))


def limited(path, size):
    """Finalise while no file may grow past a size, and give the error."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    try:
        finalise(Archive(Survey.load(path)), PERIOD)
    except StoreError as error:
        return str(error)


def die_while_migrating(path):
    step = migrations._to_format_2

    def step_and_die(operations):
        step(operations)
        os.kill(os.getpid(), signal.SIGKILL)

    migrations._to_format_2 = step_and_die
    Archive(Survey.load(path))


def look(path, start):
    """Open a store when the others do, and give its number of decisions."""
    survey = Survey.load(path)
    start.wait()
    archive = Archive(survey)
    archive.keep()
    return len(archive.record.rows(DECISIONS))
