"""What dq_hb raises, and the helpers that word it."""

import re
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

_HARMLESS_OPTIONS = "host|port|user|dbname|driver|sslmode|mode|uri"


class DqHbError(ValueError):
    """A fault in the user's input, with a message that is fit to show without a traceback."""

    def __str__(self) -> str:
        return without_secrets(super().__str__())


class DefinitionError(DqHbError):
    """An edit, a suite or a survey's definition is badly written."""


class DataError(DqHbError):
    """A table or a file cannot be used as it is."""


class OutageError(DataError):
    """A source cannot be reached just now, so trying again later may work."""


class UnsettledError(OutageError):
    """A source is still being written, which is no fault: it only has to be waited for."""


class BaselineError(DqHbError):
    """An earlier period that should exist cannot be found."""


class ReviewError(DqHbError):
    """A decision, or finalising a period, is refused."""


class StoreError(DqHbError):
    """The store cannot be opened, read or written."""


class DamageError(StoreError):
    """A stored table is missing, or no longer holds what it did."""


class UncheckedWarning(UserWarning):
    """An edit ran but had nothing to judge by, so having no flags is not a pass."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the place before the message of any of our errors that the block raises."""
    try:
        yield
    except DqHbError as error:
        error.args = (f"{place}: {error}",)
        raise


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or lists them if none is near."""
    names = {str(option).casefold(): str(option) for option in valid}
    if near := get_close_matches(name.casefold(), names, n=1, cutoff=0.5):
        return f"Did you mean {names[near[0]]!r}?"
    return f"Choose from: {listing([repr(option) for option in names.values()], most=30)}."


def listing(items: Sequence[object], *, total: int | None = None, most: int = 5) -> str:
    """The first few items, and how many more there are."""
    shown = [str(item) for item in items[:most]]
    rest = (len(items) if total is None else total) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")


def shortened(value: object) -> str:
    """A user's value as a message quotes it, without most of a long or deeply nested one."""
    brief = reprlib.Repr()
    brief.maxlevel = 3
    brief.maxstring = brief.maxother = 200
    return brief.repr(value)


def counted(count: int, one: str, many: str | None = None) -> str:
    """A count with its noun, such as "1 unit" or "1,200 units"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def describe(error: Exception) -> str:
    """Our own errors speak for themselves; any other needs its type to make sense."""
    if isinstance(error, DqHbError):
        return str(error)
    return without_secrets(f"{type(error).__name__}: {error}")


def without_secrets(text: str) -> str:
    """Text in whose URLs the password is hidden, as is every option that could be a secret."""

    def hide(url: re.Match[str]) -> str:
        hidden = re.sub(r"(://[^:/@]*):[^?]*@", r"\1:***@", url[0])
        return re.sub(rf"([?&;](?!({_HARMLESS_OPTIONS})=)[^=&?;]+)=[^&]*", r"\1=***", hidden)

    return re.sub(r"://\S*[^\s,:.'\"]", hide, text) if "://" in text else text
