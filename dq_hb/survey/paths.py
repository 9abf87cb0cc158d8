"""Paths and URLs as a definition writes them."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import cast
from urllib.request import url2pathname

from upath import UPath
from upath.implementations.cloud import CloudPath

from dq_hb.errors import DefinitionError, OutageError, describe
from dq_hb.survey.templates import PERIOD

_FILE_URL = re.compile(r"file://(?:localhost(?=/))?(.*)", re.IGNORECASE)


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
    if file_url := _FILE_URL.fullmatch(text):
        text = url2pathname(file_url[1])
    if "\0" in text:
        raise DefinitionError(f"{text!r} is no path")
    if "://" not in text:
        # Path.expanduser would fail on a name that merely starts with a tilde.
        return Path(os.path.normpath(folder / os.path.expanduser(text)))  # noqa: PTH111
    try:
        path = UPath(text, use_listings_cache=False)  # a sensor must see new files
        path.fs  # noqa: B018 (this is what loads the driver)
    except (ImportError, ValueError) as error:
        scheme = text.partition("://")[0]
        hint = " Install the s3 extra of dq-hb." if scheme.startswith("s3") else ""
        raise DefinitionError(f"cannot open {scheme} URLs: {error}.{hint}") from None
    return cast(Path, path)


def require_bucket(folder: Path) -> None:
    """Refuse a folder in a bucket that is missing or out of reach, as it would just look empty."""
    if not isinstance(folder, CloudPath):
        return
    try:
        with suppress(FileNotFoundError):  # a folder is there only while it has files
            folder.fs.ls(folder.path)
            return
        with suppress(PermissionError):  # a role may be allowed to list only its own folder
            folder.fs.ls(folder.drive)
    except FileNotFoundError:
        raise DefinitionError(f"{folder}: the bucket {folder.drive} does not exist") from None
    except Exception as error:  # the drivers' errors have no other base in common
        raise OutageError(f"{folder} cannot be reached: {describe(error)}") from None


def split_path(text: str, folder: Path) -> tuple[Path, list[str]]:
    """The last folder of a path that has no `*` or `{period}`, and the parts that follow it."""
    root = locate(text, folder)
    parts: list[str] = []
    while "*" in str(root) or PERIOD in str(root) or not parts:
        if not root.name:
            raise DefinitionError(f"{text} should end in a file's name, in a bucket or a folder")
        parts.insert(0, root.name)
        root = root.parent
    return root, parts
