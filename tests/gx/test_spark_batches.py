"""Earlier batches on Spark."""

import shutil
from datetime import date

import pandas as pd
import pytest

import dq_hb
from benchmarks.cluster import local_cluster
from dq_hb.gx import as_expectation
from tests.gx.assets import Folder, Warehouse, make_context, steady, unexpected, with_error

pytestmark = pytest.mark.xdist_group("spark")
EXPECTATION = as_expectation(dq_hb.HB("revenue", c=50), "id")


@pytest.fixture(scope="module", autouse=True)
def spark():
    if not shutil.which("java"):
        pytest.skip("Spark needs Java on the PATH")
    with local_cluster() as session:
        yield session


def test_files_on_spark_and_batches_from_elsewhere(tmp_path):
    january, february = steady(2)
    folder, warehouse = Folder(tmp_path / "files"), Warehouse(f"sqlite:///{tmp_path}/data.db")
    folder.put("2024-01", with_error(january, 1))
    folder.put("2024-02", february)
    warehouse.put("2024-01", with_error(january, 2))
    context = make_context()
    source = context.data_sources.add_spark_filesystem("spark", base_directory=folder.path)
    asset = source.add_csv_asset("sales", header=True, infer_schema=True)
    definition = asset.add_batch_definition_monthly("b", r"(?P<year>\d+)-(?P<month>\d+)\.csv")
    on_spark, in_sql = definition.get_batch(), warehouse.definition(context).get_batch()
    for batch, prior, expected in [
        (on_spark, None, ["U0001"]),
        (on_spark, {1: in_sql}, ["U0002"]),
        (in_sql, on_spark, ["U0002"]),
    ]:
        with dq_hb.using(prior):
            assert unexpected(batch.validate(EXPECTATION, result_format="COMPLETE")) == expected


def test_a_directory_with_a_date_column(tmp_path):
    tables = steady(3)
    tables[1] = with_error(tables[1], 1)
    days = [date(2024, month, 15) for month in (1, 2, 4)]
    whole = pd.concat(table.assign(day=day) for table, day in zip(tables, days, strict=True))
    (tmp_path / "sales").mkdir()
    whole.to_parquet(tmp_path / "sales/all.parquet", index=False)
    source = make_context().data_sources.add_spark_filesystem("spark", base_directory=tmp_path)
    asset = source.add_directory_parquet_asset("sales", data_directory="sales")
    definition = asset.add_batch_definition_monthly("b", column="day")
    february, april = (
        definition.get_batch({"year": 2024, "month": month}).validate(
            EXPECTATION, result_format="COMPLETE"
        )
        for month in (2, 4)
    )
    assert unexpected(february) == ["U0001"]
    assert "no batch for 2024-03" in april.result["observed_value"]
