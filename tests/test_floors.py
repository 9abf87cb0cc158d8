"""The versions that the package asks for are the versions that are tested."""

import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
FOR_DEVELOPERS = {"test", "docs", "lint"}


def floors():
    """The lower bound of all that a user can install. A requirement without one is an error."""
    lines = list(PROJECT["dependencies"])
    for extra, requirements in PROJECT["optional-dependencies"].items():
        if extra not in FOR_DEVELOPERS:
            lines += requirements
    found = {}
    for requirement in map(Requirement, lines):
        [floor] = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        found[canonicalize_name(requirement.name)] = Version(floor)
    return found


def pins(name):
    """A file's pins. Anything else in it, such as an address, is an error."""
    lines = [line for line in (ROOT / name).read_text().splitlines() if not line.startswith("#")]
    pairs = (line.split("==") for line in lines)
    return {canonicalize_name(package): Version(version) for package, version in pairs}


def test_the_lowest_pins_are_the_floors():
    pinned = pins("constraints-lowest.txt")
    assert {package: pinned.get(package) for package in floors()} == floors()


def test_the_newest_pins_cover_every_requirement():
    pinned = pins("constraints.txt")
    assert [package for package, floor in floors().items() if pinned[package] < floor] == []
