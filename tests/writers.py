"""What the processes in the store's tests do. They import this by name."""

import resource
import signal

from dq_hb import StoreError
from dq_hb.survey import Archive, Decision, Review, Survey, decide, finalise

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
