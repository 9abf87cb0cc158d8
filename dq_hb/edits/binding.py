"""Earlier periods by name, for saved schemas and suites, which cannot hold a table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

from dq_hb.edits.edit import Edit
from dq_hb.edits.panel import Key, Prior
from dq_hb.errors import BaselineError

DEFAULT_NAME = "prior"

_bound: ContextVar[Mapping[str, tuple[Prior, Key]]] = ContextVar(
    "dq_hb_baselines", default=MappingProxyType({})
)


@contextmanager
def using(prior: Prior, *, key: Key = None, name: str = DEFAULT_NAME) -> Iterator[None]:
    """Supply the earlier periods to the Pandera checks and GX expectations run in this block.

    Args:
        prior: A table, a mapping from lag to table, or `{}` in a survey's first period.
        key: The key, for checks that do not name their own.
        name: What the checks' `prior` setting calls these periods.
    """
    token = _bound.set({**_bound.get(), name: (prior, key)})
    try:
        yield
    finally:
        _bound.reset(token)


def bound_key(prior: Prior | str, key: Key) -> Key:
    """A check's own key, or else the one that was supplied with its earlier periods."""
    return key or (_bound.get().get(prior, (None, None))[1] if isinstance(prior, str) else None)


def bound_prior(edit: Edit, prior: Prior | str) -> Prior:
    """A check's earlier periods. If it needs some and nobody supplied them, that is an error."""
    name = prior if isinstance(prior, str) else DEFAULT_NAME
    if isinstance(prior, str):
        prior = _bound.get().get(name, (None, None))[0]
    if edit.lags and prior is None:
        naming = "" if name == DEFAULT_NAME else f", name={name!r}"
        raise BaselineError(
            f"the prior table is missing. Validate inside `with dq_hb.using(table{naming}):`, "
            "and give {} for the table in a survey's first period."
        )
    return prior
