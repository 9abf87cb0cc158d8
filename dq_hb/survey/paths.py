"""Paths and URLs as a definition writes them."""

import os
import re
from pathlib import Path
from typing import cast

from upath import UPath

from dq_hb.errors import DefinitionError
from dq_hb.survey.templates import PERIOD


def expand(text: str) -> str:
    """Fill in `${NAME}` and `${NAME:-default}` from the environment."""

    def fill(match: re.Match[str]) -> str:
        name, fallback = match.groups()
        value = os.environ.get(name) or fallback
        if value is None:
            raise DefinitionError(f"the environment variable {name} is not set")
        return value

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", fill, text)


def locate(text: str, folder: Path) -> Path:
    """A path or URL from a definition. A relative path starts at the definition's folder."""
    text = expand(text)
    if "://" not in text:
        return Path(os.path.normpath(folder / Path(text).expanduser()))
    try:
        path = UPath(text, use_listings_cache=False)  # a sensor must see new files
        path.fs  # noqa: B018 (this is what loads the driver)
    except (ImportError, ValueError) as error:
        scheme = text.partition("://")[0]
        hint = " Install the s3 extra of dq-hb." if scheme.startswith("s3") else ""
        raise DefinitionError(f"cannot open {scheme} URLs: {error}.{hint}") from None
    return cast(Path, path)


def split_path(text: str, folder: Path) -> tuple[Path, list[str]]:
    """The last folder of a path that has no `*` or `{period}`, and the parts that follow it."""
    root = locate(text, folder)
    parts: list[str] = []
    while "*" in str(root) or PERIOD in str(root) or not parts:
        parts.insert(0, root.name)
        root = root.parent
    return root, parts
