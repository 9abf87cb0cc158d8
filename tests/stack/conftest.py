"""Tests beside dbt and Dagster's companion packages, which hold back pandas and Dagster."""

import os
import sys
from pathlib import Path

import dagster as dg
import pytest


@pytest.fixture(autouse=True)
def _commands_of_this_environment(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")


@pytest.fixture
def instance():
    with dg.instance_for_test({"telemetry": {"enabled": False}}) as instance:
        yield instance
