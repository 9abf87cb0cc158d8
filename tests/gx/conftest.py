import pytest

from tests.gx.assets import Folder, Warehouse


@pytest.fixture
def warehouse(database, tmp_path):
    return Warehouse(database or f"sqlite:///{tmp_path}/data.db")


@pytest.fixture(params=["files", "sqlite", "postgres"])
def store(request, tmp_path):
    if request.param == "files":
        return Folder(tmp_path / "files")
    if request.param == "sqlite":
        return Warehouse(f"sqlite:///{tmp_path}/data.db")
    return Warehouse(request.getfixturevalue("postgres"))
