"""One expectation for a pattern of columns."""

import sqlite3
from contextlib import closing

import great_expectations as gx
import pytest

import dq_hb
from tests.engine.test_wide import wide


@pytest.fixture(params=["pandas", "sql"])
def batch(request, tmp_path):
    current, prior = wide()
    current["sales_0"] = prior["sales_0"]
    sources = gx.get_context(mode="ephemeral").data_sources
    if request.param == "pandas":
        yield sources.pandas_default.read_dataframe(current)
        return
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection:
        current.to_sql("t", connection, index=False)
    source = sources.add_sqlite("s", connection_string=f"sqlite:///{tmp_path}/t.db")
    yield (
        source.add_table_asset("t", table_name="t")
        .add_batch_definition_whole_table("b")
        .get_batch()
    )
    source.get_engine().dispose()


def load(tmp_path, columns):
    dq_hb.Suite([dq_hb.HB.across(columns, c=20)]).save(tmp_path / "suite.json")
    return dq_hb.gx.load_suite(tmp_path / "suite.json")


@pytest.mark.parametrize("columns", ["*", ["sales_0", "sales_1", "sales_2"]])
def test_one_expectation_gives_a_result_per_column(tmp_path, batch, columns):
    suite = load(tmp_path, columns)
    [expectation] = suite.expectations
    with dq_hb.using(wide()[1], key="id"):
        results = batch.validate(suite).results
        with pytest.raises(dq_hb.DefinitionError, match="put it in a suite"):
            batch.validate(expectation)
    flags = {
        one.expectation_config.kwargs["column"]: one.result["unexpected_count"] for one in results
    }
    assert flags == {"sales_0": 0, "sales_1": 1, "sales_2": 1}


def test_a_pattern_that_matches_nothing_could_not_run(tmp_path, batch):
    with dq_hb.using(wide()[1], key="id"):
        [result] = batch.validate(load(tmp_path, "cost_*")).results
    assert not result.success
    assert "matches no column of numbers" in result.exception_info["exception_message"]
