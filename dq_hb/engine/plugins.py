"""Importing the modules that hold a team's own edits and imputers."""

import os
import sys
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from dq_hb.errors import DefinitionError, describe

ENTRY_POINT_GROUP = "dq_hb.plugins"


@cache
def load_installed_plugins() -> None:
    """Import each module that an installed package names in the entry-point group."""
    import_module("dq_hb.public")  # first the built-in edits, whose kinds no plugin may take
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        _import(entry_point.module)


def load_plugin(module_name: str, folder: Path) -> None:
    """Import a module that a definition names. It is installed, or lies in `folder`."""
    if not all(part.isidentifier() for part in module_name.split(".")):
        raise DefinitionError(
            f"{module_name!r} is no module's name. For a file my_edits.py, write my_edits."
        )
    stem = folder.joinpath(*module_name.split("."))
    files = (stem.with_suffix(".py"), stem / "__init__.py")
    beside = [file for file in files if os.path.exists(file)]  # noqa: PTH110 (Path's can raise)
    if beside and str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that no file there can hide a library
        invalidate_caches()
    found = _import(module_name).__file__
    if beside and not (found and beside[-1].samefile(found)):
        raise DefinitionError(
            f"{beside[-1]} cannot be imported, because the module {module_name!r} is "
            f"{found or 'built in'}. Rename the file."
        )


def _import(module_name: str) -> ModuleType:
    try:
        return import_module(module_name)
    except Exception as error:
        raise DefinitionError(
            f"the plugin {module_name!r} cannot be imported: {describe(error)}"
        ) from error
