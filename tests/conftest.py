import multiprocessing
import os
import uuid

import pytest
import sqlalchemy as sa

from dq_hb.reading.database import make_engine
from tests.surveys import Office


@pytest.fixture
def office(tmp_path):
    """A survey whose January is final."""
    office = Office(tmp_path)
    office.deliver("2024-01")
    assert office.cli("finalise", "2024-01").code == 0
    return office


@pytest.fixture
def postgres():
    """The URL of a new, empty PostgreSQL database."""
    if not (server := os.environ.get("DQ_HB_TEST_POSTGRES")):
        pytest.skip("DQ_HB_TEST_POSTGRES does not name a PostgreSQL server")
    name = f"test_{uuid.uuid4().hex}"
    engine = make_engine(server).execution_options(isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield sa.make_url(server).set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """A survey's `database` setting, for each kind of database."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture(scope="session")
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.writers"])
    return context
