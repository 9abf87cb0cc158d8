"""Edits and imputers by their `kind`, which is what files call them."""

from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar, Generic, TypeVar

from dq_hb.engine.model import Model
from dq_hb.engine.plugins import load_installed_plugins
from dq_hb.errors import DefinitionError


class Method(Model):
    """An edit or an imputer. A class that sets its own `kind` can be named in files."""

    kind: ClassVar[str] = "custom"
    """The method's name in suites and definitions: lower-case letters, digits and underscores."""

    @classmethod
    def saved_kind(cls) -> str:
        """The `kind` under which it is saved. One that is only inherited would load as another."""
        if "kind" not in vars(cls):
            raise DefinitionError(
                f"{cls.__name__} needs a kind of its own before it can be saved or given to a "
                'host. Add a line such as `kind = "my_method"` to the class.'
            )
        return cls.kind


M = TypeVar("M", bound=Method)


class Registry(Mapping[str, type[M]], Generic[M]):
    """The classes of one family by kind. Reading it first loads the installed plugins."""

    def __init__(self) -> None:
        self._classes: dict[str, type[M]] = {}
        self._watchers: list[Callable[[type[M]], None]] = []

    def __getitem__(self, kind: str) -> type[M]:
        load_installed_plugins()
        return self._classes[kind]

    def __iter__(self) -> Iterator[str]:
        load_installed_plugins()
        return iter(list(self._classes))

    def __len__(self) -> int:
        load_installed_plugins()
        return len(self._classes)

    def add(self, method: type[M]) -> None:
        """Take in a class that has just been defined, if it sets a kind."""
        if "kind" not in vars(method):
            return
        holder = self._classes.get(method.kind)
        # A notebook's cell that is run again defines the same class anew.
        if holder and _full_name(holder) != _full_name(method):
            raise DefinitionError(
                f"the kind {method.kind!r} is taken by {_full_name(holder)}. "
                f"Give {_full_name(method)} another."
            )
        for watcher in self._watchers:
            watcher(method)
        self._classes[method.kind] = method

    def watch(self, watcher: Callable[[type[M]], None]) -> None:
        """Call `watcher` with every class that there is, and with each one that comes later."""
        for method in self.values():
            watcher(method)
        self._watchers.append(watcher)


def _full_name(method: type) -> str:
    return f"{method.__module__}.{method.__qualname__}"
