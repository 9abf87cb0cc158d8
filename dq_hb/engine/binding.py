"""Earlier periods by name, for saved schemas and suites, which cannot hold a table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Protocol, TypeAlias, runtime_checkable

from dq_hb.data.panel import Prior
from dq_hb.data.table import Frame, Key
from dq_hb.engine.edit import Edit
from dq_hb.errors import BaselineError

DEFAULT_NAME = "prior"


@runtime_checkable
class GxBatch(Protocol):
    """A batch of Great Expectations, which the engine does not import."""

    @property
    def batch_request(self) -> Any: ...
    @property
    def batch_spec(self) -> Any: ...


Supplied: TypeAlias = Prior | GxBatch | Mapping[int, Frame | GxBatch]


@dataclass
class _Binding:
    """What `using` supplied. `lag` is the one that a lone table has stood for so far."""

    prior: Supplied = None
    key: Key = None
    lag: int | None = None


_bound: ContextVar[Mapping[str, _Binding]] = ContextVar(
    "dq_hb_baselines", default=MappingProxyType({})
)


@contextmanager
def using(prior: Supplied, *, key: Key = None, name: str = DEFAULT_NAME) -> Iterator[None]:
    """Supply the earlier periods to the Pandera checks and GX expectations run in this block.

    Args:
        prior: A table, a mapping from lag to table, or `{}` in a survey's first period. For
            GX, any table may be a batch.
        key: The key, for checks that do not name their own.
        name: What the checks' `prior` setting calls these periods.

    Examples:
        >>> import pandas as pd
        >>> import pandera.pandas as pa
        >>> import dq_hb
        >>> schema = pa.DataFrameSchema(checks=dq_hb.pandera.as_check(dq_hb.Ratio("sales", max=2)))
        >>> last_month = pd.DataFrame({"id": [1, 2], "sales": [10, 50]})
        >>> with using(last_month, key="id"):
        ...     len(schema.validate(pd.DataFrame({"id": [1, 2], "sales": [11, 48]})))
        2
    """
    token = _bound.set({**_bound.get(), name: _Binding(prior, key)})
    try:
        yield
    finally:
        _bound.reset(token)


def is_bound(name: str) -> bool:
    """Whether `using` has supplied earlier periods under a name."""
    return _bound.get().get(name, _Binding()).prior is not None


def bound_key(prior: Prior | str, key: Key) -> Key:
    """A check's own key, or else the one that was supplied with its earlier periods."""
    if key or not isinstance(prior, str):
        return key or None
    return _bound.get().get(prior, _Binding()).key


def bound_prior(edit: Edit, prior: Supplied | str) -> Supplied:
    """A check's earlier periods. If it needs some and nobody supplied them, that is an error."""
    name = prior if isinstance(prior, str) else DEFAULT_NAME
    if isinstance(prior, str):
        binding = _bound.get().get(name, _Binding())
        prior = binding.prior
        if edit.lags and not isinstance(prior, Mapping | None):
            binding.lag = binding.lag or edit.lags[0]
            if binding.lag != edit.lags[0]:
                raise BaselineError(
                    f"there is no table for lag {edit.lags[0]}, as the only one given serves lag "
                    f"{binding.lag}. Give `using` a mapping from lag to table."
                )
    if edit.lags and prior is None:
        naming = "" if name == DEFAULT_NAME else f", name={name!r}"
        raise BaselineError(
            f"the prior table is missing. Validate inside `with dq_hb.using(table{naming}):`, "
            "and give {} for the table in a survey's first period."
        )
    return prior
