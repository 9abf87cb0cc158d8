import dagster as dg
import pytest


@pytest.fixture
def instance(tmp_path_factory):
    settings = {"telemetry": {"enabled": False}}
    with dg.instance_for_test(settings, temp_dir=str(tmp_path_factory.mktemp("home"))) as instance:
        yield instance
