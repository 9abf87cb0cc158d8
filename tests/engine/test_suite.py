import json
from unittest.mock import patch

import pytest

import dq_hb
from dq_hb import Check, Outcome, Suite
from dq_hb.data import matching
from tests.support import EDITS, flagged, panel

HB_TYPE = "expect_column_values_to_pass_hb_edit"


def write(tmp_path, *expectations, **rest):
    path = tmp_path / "suite.json"
    path.write_text(json.dumps({"name": "s", "expectations": expectations, **rest}, indent="\t"))
    return path


def test_a_suite_gives_each_edits_flags_and_matches_once():
    current, prior = panel()
    with patch.object(matching, "match", wraps=matching.match) as match:
        result = Suite(EDITS.values()).run(current, prior, key="id")
    assert match.call_count == 1
    assert result.flags.score.is_monotonic_decreasing
    assert len(result.units) == len(EDITS) * len(current)
    for name, edit in zip(result.findings, EDITS.values(), strict=True):
        own = result.flags[result.flags.edit == name]
        assert sorted(own.id) == flagged(edit.run(current, prior, key="id"))
    assert not result.passed
    assert not result.blocked


def test_names():
    suite = Suite([dq_hb.HB("net sales"), dq_hb.HB("net sales", c=9), dq_hb.HB("x", lag=12)])
    assert list(suite.checks) == ["net_sales_hb", "net_sales_hb_2", "x_hb_lag_12"]
    with pytest.raises(dq_hb.DefinitionError, match="two checks are named 'a'"):
        Suite([Check(dq_hb.HB("x"), name="a"), Check(dq_hb.HB("y"), name="a")])


@pytest.mark.parametrize(("mostly", "outcome"), [(1, Outcome.FAILED), (0.9, Outcome.PASSED)])
def test_mostly_and_severity(mostly, outcome):
    result = Suite([Check(EDITS["hb"], severity="critical", mostly=mostly)]).run(*panel(), key="id")
    assert result.findings["revenue_hb"].outcome is outcome
    assert result.blocked == (outcome is Outcome.FAILED)


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_round_trip(tmp_path, suffix):
    condition = {"type": "nullity", "column": {"name": "state"}, "is_null": False}
    own = Check(EDITS["hb"], name="own", severity="critical", mostly=0.9, row_condition=condition)
    stratified = dq_hb.HB("revenue", by="state", c=(3, 9), per_stratum={"NO": {"c": 2}})
    suite = Suite([*EDITS.values(), own, stratified])
    suite.save(tmp_path / f"suite.{suffix}")
    assert Suite.load(tmp_path / f"suite.{suffix}").checks == suite.checks


def test_suite_parameters(tmp_path):
    entry = {"type": HB_TYPE, "kwargs": {"column": "x", "c": {"$PARAMETER": "width"}}}
    path = write(tmp_path, entry, suite_parameters={"width": 7})
    assert Suite.load(path).checks["x_hb"].edit.c == 7
    assert Suite.load(path, parameters={"width": 9}).checks["x_hb"].edit.c == 9


def test_gx_built_ins_run_beside_our_edits(tmp_path):
    current, prior = panel()
    current.index = [0] * len(current)
    path = write(
        tmp_path,
        {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "revenue"}},
        {
            "type": "expect_column_values_to_be_in_set",
            "kwargs": {"column": "state", "value_set": ["CA", "NY"], "mostly": 0.5},
        },
        {"type": "expect_table_row_count_to_be_between", "kwargs": {"min_value": 1000}},
        {"type": HB_TYPE, "kwargs": {"column": "revenue"}, "severity": "warning"},
    )
    result = Suite.load(path).run(current, prior, key="id")
    assert flagged(result["revenue_to_not_be_null"]) == ["U0005"]
    assert flagged(result["state_to_be_in_set"]) == list(current.id[current.state == "TX"])
    assert list(result.summary.outcome) == ["failed", "passed", "failed", "failed"]
    assert result.summary.notes[2] == "Observed: 399."
    with pytest.raises(dq_hb.DataError, match='"state" in BatchData does not exist'):
        Suite.load(path).run(current.drop(columns="state"), prior, key="id")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"type": "expect_column_values_to_pass_hb_edits"}, f"Did you mean '{HB_TYPE}'?"),
        ({"type": "expect_column_values_to_not_be_nul"}, "'expect_column_values_to_not_be_null'?"),
        ({"type": HB_TYPE, "kwargs": {"colum": "x"}}, "'colum'. Did you mean 'column'?"),
        ({"type": HB_TYPE, "kwargs": {"column": "x", "mosty": 1}}, "Did you mean 'mostly'?"),
        ({"type": HB_TYPE, "kwargs": {"column": "x", "u": 5}}, "u: input should be less"),
        ({"type": HB_TYPE, "kwargs": {}}, "column: is required"),
        ({"type": HB_TYPE, "kwarg": {}}, "Did you mean 'kwargs'?"),
        ({"type": HB_TYPE, "kwargs": {"column": "x"}, "severity": "warn"}, "'warning'"),
        ({"type": HB_TYPE, "kwargs": {"column": {"$PARAMETER": "p"}}}, "'p' has no value"),
        ({"type": HB_TYPE, "kwargs": {"column": "x", "row_condition": "x>1"}}, "as GX saves it"),
        ({"type": "expect_column_to_exist", "kwargs": {"colum": "x"}}, "Did you mean 'column'?"),
        ({"type": "expect_column_to_exist"}, "column: field required"),
    ],
)
def test_a_mistake_is_reported_at_load(tmp_path, entry, message):
    path = write(tmp_path, {"type": HB_TYPE, "kwargs": {"column": "x"}}, entry)
    with pytest.raises(dq_hb.DefinitionError) as raised:
        Suite.load(path)
    assert str(raised.value).startswith(f"{path}: expectation 2: ")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "should hold a mapping"),
        ("expectations: []", "has no expectations"),
        ("name: a\nexpectations: [", "line 2: not valid YAML"),
        ("expectations: []\nexpectations: []", "line 2: .*duplicate key"),
    ],
)
def test_a_broken_file(tmp_path, text, message):
    (tmp_path / "suite.yaml").write_text(text)
    with pytest.raises(dq_hb.DefinitionError, match=message):
        Suite.load(tmp_path / "suite.yaml")
