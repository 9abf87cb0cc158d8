import shutil

import pytest

from benchmarks.cluster import local_cluster


@pytest.fixture(scope="module")
def spark():
    if not shutil.which("java"):
        pytest.skip("Spark needs Java on the PATH")
    with local_cluster() as session:
        # Small batches, so that a task reads several.
        session.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 70)
        yield session
