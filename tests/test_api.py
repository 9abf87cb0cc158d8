"""What editors and type checkers can see of the public names."""

import inspect
import re
import subprocess
import sys
from functools import cached_property
from importlib import import_module

import pytest

import dq_hb
from dq_hb.engine.model import Model
from tests.docs import PAGES, examples
from tests.support import ROOT

PACKAGES = ["", ".dagster", ".evaluation", ".gx", ".imputation", ".pandera", ".spark", ".survey"]

RIGHT = [
    'dq_hb.HB("x", by="state", c=3)',
    'dq_hb.HB(column="x", by=["state", "sector"], c=[3, 5], per_stratum={"CA/1": {"c": 9}})',
    'dq_hb.MeanHB("price", weight="sales").by[0].upper()',
    'dq_hb.Check(dq_hb.Range("x", min=0), severity="critical")',
    'dq_hb.Rules("a + b == c", tolerance=1)',
    'dq_hb.Delivery(["a", "b"], season=12)',
    'dq_hb.Bacon(["a", "b"], by="state")',
    'dq_hb.imputation.Chain(["trend", dq_hb.imputation.Ratio(on="sales")], columns="x")',
    'dq_hb.survey.Decision("confirm", "17", "Rang them")',
]
WRONG = [
    'dq_hb.HB("x", cc=3)',
    "dq_hb.Rnage",
    'dq_hb.HB("x", c="wide")',
    'dq_hb.HB("x", side="left")',
    'dq_hb.HB("x", by=3)',
    "dq_hb.HB()",
    'dq_hb.MeanHB("price")',
    'dq_hb.Check(dq_hb.HB("x"), severity="hard")',
    'dq_hb.imputation.Ratio(onn="sales")',
    "dq_hb.imputation.Chian",
    "dq_hb.survey.Survye",
    'dq_hb.pandera.as_check(dq_hb.HB("x"), raise_warnings=True)',
    "dq_hb.dagster.build_definitions(3)",
]


@pytest.fixture(scope="module")
def mypy_errors(tmp_path_factory):
    """What mypy says of a user's files, by file and line."""
    folder = tmp_path_factory.mktemp("typed")
    (folder / "calls.py").write_text("\n".join(["import dq_hb", *RIGHT, *WRONG]))
    for page in PAGES:
        code = "\n".join(
            ["spark = ...  # type: Any", "from typing import Any", *examples(page, "python")]
        )
        (folder / f"page_{page.stem.replace('-', '_')}.py").write_text(code)
    files = [*folder.glob("*.py"), *ROOT.glob("examples/plugin/*.py")]
    command = [sys.executable, "-m", "mypy", "--config-file=", "--follow-imports=silent", *files]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 1, run.stdout + run.stderr
    return re.findall(r"(\w+)\.py:(\d+): error: (.*)", run.stdout)


@pytest.mark.xdist_group("mypy")
def test_mypy_rejects_just_the_wrong_calls(mypy_errors):
    calls = ["import dq_hb", *RIGHT, *WRONG]
    assert {calls[int(line) - 1] for file, line, _ in mypy_errors if file == "calls"} == set(WRONG)


@pytest.mark.xdist_group("mypy")
def test_mypy_accepts_the_examples(mypy_errors):
    assert [error for error in mypy_errors if error[0] != "calls"] == []


def public_objects():
    for package in PACKAGES:
        module = import_module(f"dq_hb{package}")
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value) or inspect.isfunction(value):
                yield f"{module.__name__}.{name}", value


def test_every_public_name_has_a_docstring_that_stands_alone():
    docstrings = {}
    for name, value in public_objects():
        docstrings[name] = value.__doc__
        members = vars(value) if inspect.isclass(value) else {}
        for member, attribute in members.items():
            is_code = isinstance(attribute, property | cached_property | classmethod)
            if (is_code or inspect.isfunction(attribute)) and not member.startswith(
                ("_", "model_")
            ):
                # One that overrides another has that one's docstring in a tooltip.
                known = [
                    vars(base)[member].__doc__ for base in value.__mro__ if member in vars(base)
                ]
                docstrings[f"{name}.{member}"] = next(filter(None, known), None)
    leaning = ("The same", "One of those")
    assert [name for name, text in docstrings.items() if not text or text.startswith(leaning)] == []


def test_every_parameter_is_described():
    undescribed = []
    for name, model in public_objects():
        if inspect.isclass(model) and issubclass(model, Model):
            text = "\n".join(base.__doc__ or "" for base in model.__mro__)
            undescribed += [
                f"{name}.{field}" for field in model.model_fields if f" {field}: " not in text
            ]
    assert undescribed == []


def test_every_public_name_is_in_the_reference():
    text = "".join(page.read_text() for page in ROOT.glob("docs/api/*.md"))
    shown = set(re.findall(r"^::: (\S+)", text, re.MULTILINE))
    assert {f"dq_hb.{name}" for name in dq_hb.__all__} <= shown
    assert {f"dq_hb{package}" for package in PACKAGES if package} <= shown


def test_names_that_load_on_first_use_are_listed_and_no_others_are_found():
    names = {}
    exec("from dq_hb import *", names)
    assert {"HB", "Suite", "Rules"} <= names.keys() & set(dir(dq_hb))
    assert not any(hasattr(dq_hb, name) for name in ("Hb", "edits.hb", ""))
