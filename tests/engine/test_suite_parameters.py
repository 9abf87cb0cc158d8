"""`$PARAMETER` entries mean what they mean in GX."""

import json
import subprocess
import sys

import great_expectations as gx
import pandas as pd
import pytest

import dq_hb
from dq_hb.gx import load_suite
from tests.surveys import Office

TABLE = pd.DataFrame({"revenue": range(30)})
PARAMETERS = {"top": 10, "share": 0.25}


def write_suite(folder, limit):
    kwargs = {"column": "revenue", "max": limit}
    entry = {"type": "expect_column_values_to_pass_range_edit", "kwargs": kwargs}
    (folder / "suite.yaml").write_text(json.dumps({"expectations": [entry]}))
    return folder / "suite.yaml"


@pytest.mark.parametrize(
    "expression", ["top", "top * 2", "trunc(top * (1 + share))", "top ^ 2", "-top + 5 * PI"]
)
def test_the_verdict_is_that_of_gx(tmp_path, expression):
    limit = {"$PARAMETER": expression}
    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("p")
    definition = source.add_dataframe_asset("a").add_batch_definition_whole_dataframe("b")
    batch = definition.get_batch({"dataframe": TABLE})
    between = gx.expectations.ExpectColumnValuesToBeBetween(column="revenue", max_value=limit)
    theirs = batch.validate(between, expectation_parameters=PARAMETERS)

    path = write_suite(tmp_path, limit)
    ours = dq_hb.Suite.load(path, parameters=PARAMETERS).run(TABLE)
    assert (ours.passed, len(ours.flags)) == (theirs.success, theirs.result["unexpected_count"])
    assert batch.validate(load_suite(path, **PARAMETERS)).success == theirs.success


def test_an_entry_may_carry_its_own_value(tmp_path):
    path = write_suite(tmp_path, {"$PARAMETER": "top", "$PARAMETER.top": 3})
    assert dq_hb.Suite.load(path, parameters=PARAMETERS).checks["revenue_range"].edit.max == 3


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("tpo", "Did you mean 'top'"),
        ("tpo * 2", "tpo. The suite's parameters are: top, share"),
        ("top *", "cannot be worked out"),
        ("abs(top", "cannot be worked out"),
        ("top / 0", "division by zero"),
        ("(" * 600, "cannot be worked out"),
        (["top"], "takes a name or an expression"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_a_mistake(tmp_path, expression, message):
    with pytest.raises(dq_hb.DefinitionError, match=f"expectation 1: .*{message}"):
        dq_hb.Suite.load(write_suite(tmp_path, {"$PARAMETER": expression}), parameters=PARAMETERS)


def test_a_plain_name_does_not_import_gx(tmp_path):
    path = write_suite(tmp_path, {"$PARAMETER": "top"})
    script = "import sys, dq_hb; dq_hb.Suite.load(sys.argv[1], parameters={'top': 1}); "
    script += "sys.exit('great_expectations' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == 0


def test_in_a_survey(tmp_path):
    office = Office(tmp_path, parameters={"top": 1000})
    write_suite(tmp_path, {"$PARAMETER": "top * 2"})
    table = office.deliver("2024-01")
    flags = office.review("2024-01").result.flags
    assert set(flags.id) == set(table.id[table.revenue > 2000])

    write_suite(tmp_path, {"$PARAMETER": "now() - timedelta(weeks=1)"})
    assert "reads the clock" in office.cli("run").err
