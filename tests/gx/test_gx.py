import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import great_expectations as gx
import pytest
from great_expectations.expectations import row_conditions
from great_expectations.expectations.row_conditions import Column

import dq_hb
from dq_hb.gx import ExpectColumnValuesToPassHbEdit, as_expectation, load_suite
from tests.docs import examples
from tests.gx.assets import make_context, unexpected
from tests.support import (
    EDITS,
    QUESTIONNAIRE_RULES,
    ROOT,
    clean_panel,
    each_edit,
    flagged,
    panel,
    questionnaire,
)

# GX's older releases cannot compare two columns.
COLUMN_COMPARISONS = []
if hasattr(row_conditions, "ColumnComparisonCondition"):
    COLUMN_COMPARISONS.append((Column("sales") > Column("revenue"), "sales > revenue"))


def pandas_batch(table):
    asset = make_context().data_sources.add_pandas("p").add_dataframe_asset("a")
    return asset.add_batch_definition_whole_dataframe("b").get_batch({"dataframe": table})


def sqlite_definition(context, table, folder):
    with closing(sqlite3.connect(folder / "data.db")) as connection:
        table.to_sql("responses", connection, index=False)
    source = context.data_sources.add_sqlite("s", connection_string=f"sqlite:///{folder}/data.db")
    return source.add_table_asset("a", table_name="responses").add_batch_definition_whole_table("b")


@pytest.fixture(params=["pandas", "sqlite"])
def batch_of(request, tmp_path):
    if request.param == "pandas":
        return pandas_batch
    return lambda table: sqlite_definition(make_context(), table, tmp_path).get_batch()


@each_edit
def test_unexpected_rows_by_key(batch_of, edit):
    current, prior = panel()
    with dq_hb.using(prior):
        validation = batch_of(current).validate(
            as_expectation(edit, "id"), result_format="COMPLETE"
        )
    result = edit.run(current, prior, key="id")
    assert not validation.success
    assert unexpected(validation) == flagged(result)
    assert validation.result["missing_count"] == result.summary.excluded
    assert json.dumps(validation.to_json_dict(), allow_nan=False)


def test_every_failing_row_is_counted_and_listed(batch_of):
    current, _ = clean_panel(1000)
    edit = dq_hb.Range("revenue", max=current.revenue.nlargest(433).iloc[-1])
    batch = batch_of(current)
    assert batch.validate(as_expectation(edit, "id")).result["unexpected_count"] == 432
    assert (
        len(unexpected(batch.validate(as_expectation(edit, "id"), result_format="COMPLETE"))) == 432
    )
    assert batch.validate(as_expectation(edit, "id"), result_format="BOOLEAN_ONLY").result == {}


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        (Column("state") == "CA", "state == 'CA'"),
        (
            Column("state").is_not_in(["CA"]) & (Column("sales") > 900),
            "state != 'CA' & sales > 900",
        ),
        ((Column("state") != "TX") | Column("revenue").is_null(), "state != 'TX' | revenue.isna()"),
        *COLUMN_COMPARISONS,
    ],
)
def test_row_conditions_agree_with_the_engine(batch_of, tmp_path, condition, query):
    current, prior = panel()
    expected = flagged(dq_hb.HB("revenue").run(current.query(query), prior, key="id"))
    expectation = ExpectColumnValuesToPassHbEdit(column="revenue", row_condition=condition)
    with dq_hb.using(prior, key="id"):
        assert (
            unexpected(batch_of(current).validate(expectation, result_format="COMPLETE"))
            == expected
        )

    saved = gx.ExpectationSuite("s", [expectation]).to_json_dict()
    (tmp_path / "suite.json").write_text(json.dumps(saved))
    result = dq_hb.Suite.load(tmp_path / "suite.json").run(current, prior, key="id")
    assert flagged(result) == expected
    assert (result.units.reason == "out_of_scope").equals(~current.eval(query))


def test_mostly_severity_and_suite_parameters():
    current, prior = panel()
    batch = pandas_batch(current)
    expectation = ExpectColumnValuesToPassHbEdit(
        column="revenue",
        key="id",
        c={"$PARAMETER": "c"},
        prior={"$PARAMETER": "baseline"},
        mostly=0.95,
        severity="warning",
    )
    suite = gx.ExpectationSuite("s", [expectation])
    with dq_hb.using(prior, name="september"):
        strict, loose = (
            batch.validate(suite, expectation_parameters={"c": c, "baseline": "september"})
            for c in (2, 20)
        )
    assert strict.get_max_severity_failure() == "warning"
    assert loose.success
    assert loose.results[0].result["unexpected_count"] > 0


def test_could_not_run_is_critical_whatever_the_severity(batch_of):
    current, prior = panel()
    batch = batch_of(current)
    for edit, earlier, message in [
        (EDITS["hb"], None, "the prior table is missing"),
        (dq_hb.HB("revenu"), prior, "Did you mean 'revenue'?"),
    ]:
        suite = gx.ExpectationSuite("s", [as_expectation(edit, "id", severity="warning")])
        with dq_hb.using(earlier):
            validation = batch.validate(suite)
        assert validation.get_max_severity_failure() == "critical"
        assert message in validation.results[0].exception_info["exception_message"]


def test_the_first_period_is_a_warning():
    suite = gx.ExpectationSuite("s", [as_expectation(EDITS["hb"], "id")])
    with dq_hb.using({}):
        validation = pandas_batch(panel()[0]).validate(suite)
    assert validation.get_max_severity_failure() == "warning"
    assert "No baseline" in validation.results[0].result["observed_value"]


def test_a_bad_parameter_is_refused_at_once():
    with pytest.raises(ValueError, match="u: input should be less than or equal to 1"):
        ExpectColumnValuesToPassHbEdit(column="revenue", u=3)


def test_a_checkpoint_in_a_new_process_with_data_docs(tmp_path):
    current, prior = panel()
    current["<b>x</b>"] = 1
    current, prior = (table.replace({"U0001": "<i>1</i>"}) for table in (current, prior))
    prior.to_parquet(tmp_path / "prior")
    edits = [dq_hb.HB("revenue", c=4), dq_hb.HB("revenue", by="state", c=40)]
    expectations = [as_expectation(edit, "id") for edit in edits]
    expectations.append(
        as_expectation(
            dq_hb.Range("<b>x</b>", min=0), mostly=0.9, row_condition=Column("sales") > 5
        )
    )
    context = make_context(mode="file", project_root_dir=tmp_path)
    suite = context.suites.add(gx.ExpectationSuite("s", expectations))
    data = sqlite_definition(context, current, tmp_path)
    validation = context.validation_definitions.add(
        gx.ValidationDefinition(name="v", data=data, suite=suite)
    )
    actions = [gx.checkpoint.UpdateDataDocsAction(name="docs")]
    context.checkpoints.add(
        gx.Checkpoint(name="c", validation_definitions=[validation], actions=actions)
    )
    code = """
import great_expectations as gx, pandas as pd, dq_hb.gx
with dq_hb.using(pd.read_parquet("prior")):
    run = gx.get_context(mode="file", project_root_dir=".").checkpoints.get("c").run()
print([each.result["unexpected_count"] for each in list(run.run_results.values())[0].results])
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    counts = [len(edit.run(current, prior, key="id").flags) for edit in edits]
    assert sorted(json.loads(output)) == sorted([*counts, 0])

    [page] = tmp_path.glob("gx/uncommitted/data_docs/*/validations/**/*.html")
    html = page.read_text()
    assert (
        "must stay inside the Hidiroglou-Berthelot bounds within each state (u = 0.5, c = 40)"
        in html
    )
    assert "&lt;b&gt;x&lt;/b&gt; must be at least 0, for at least 90% of units, where sales" in html
    assert "U0000" in html
    assert "&lt;i&gt;1" in html
    assert "<i>1" not in html


def save_checkpoint(folder, edit):
    """A file context whose checkpoint has an edit, added to a suite that was already saved."""
    context = make_context(mode="file", project_root_dir=folder)
    has_id = gx.expectations.ExpectColumnToExist(column="id")
    suite = context.suites.add(gx.ExpectationSuite("s", [has_id]))
    assert "dq_hb" not in (folder / "gx/expectations/s.json").read_text()
    suite.add_expectation(as_expectation(edit, "id"))
    data = sqlite_definition(context, clean_panel()[0], folder)
    validation = gx.ValidationDefinition(name="v", data=data, suite=suite)
    context.validation_definitions.add(validation)
    context.checkpoints.add(gx.Checkpoint(name="c", validation_definitions=[validation]))
    return context


def test_a_checkpoint_fails_in_a_script_that_does_not_import_the_edits(tmp_path):
    save_checkpoint(tmp_path, dq_hb.Range("revenue", min=0))
    code = """
import great_expectations as gx

def report():
    run = gx.get_context(mode="file", project_root_dir=".").checkpoints.get("c").run()
    [suite] = run.run_results.values()
    failed = [each.expectation_config.kwargs["column"] for each in suite.results if not each.success]
    print(run.success, len(suite.results), failed)

report()
import dq_hb.gx
report()
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert output.splitlines() == [
        "False 2 ['(import dq_hb.gx before loading this suite)']",
        "True 2 []",
    ]


def test_the_tripwire_is_saved_once_and_never_loaded_with_the_edits(tmp_path):
    context = save_checkpoint(tmp_path, dq_hb.Range("revenue", min=0))
    suite = context.suites.get("s")
    suite.save()
    (tmp_path / "dumped.json").write_text(json.dumps(suite.to_json_dict()))
    dq_hb.Suite.load(tmp_path / "dumped.json").save(tmp_path / "ours.json")
    for name in ("gx/expectations/s.json", "dumped.json", "ours.json"):
        path = tmp_path / name
        document = json.loads(path.read_text())
        assert len(document["expectations"]) == 3
        assert len(gx.ExpectationSuite(**document).expectations) == 2
        assert len(load_suite(path).expectations) == 2
        assert list(dq_hb.Suite.load(path).checks) == ["id_to_exist", "revenue_range"]

    suite.delete_expectation(suite.expectations[1])
    assert "dq_hb" not in (tmp_path / "gx/expectations/s.json").read_text()


@pytest.mark.parametrize("fate", ["lost", "unknown"])
def test_the_tripwire_stays_if_an_edit_is_gone(tmp_path, fate):
    path = tmp_path / "s.json"
    dq_hb.Suite([dq_hb.Range("revenue", min=0)]).save(path)
    edit, tripwire = json.loads(path.read_text())["expectations"]
    if fate == "lost":
        entries, message = [tripwire], "Restore them"
    else:
        unknown = edit | {"type": "expect_column_values_to_pass_homemade_edit"}
        entries, message = [edit, unknown, tripwire], "unknown expectation"
    validation = pandas_batch(clean_panel()[0]).validate(gx.ExpectationSuite("s", entries))
    assert validation.get_max_severity_failure() == "critical"
    path.write_text(json.dumps({"expectations": entries}))
    with pytest.raises(dq_hb.DefinitionError, match=message):
        dq_hb.Suite.load(path)


@pytest.mark.parametrize("path", sorted(ROOT.glob("expectations/*")), ids=lambda path: path.name)
def test_the_projects_suites_load_in_gx_whole(path):
    assert len(load_suite(path).expectations) == len(dq_hb.Suite.load(path).checks)


def test_the_documented_suite_runs_alike_in_gx_and_on_the_engine(tmp_path):
    (tmp_path / "s.yaml").write_text(examples(ROOT / "docs/suites.md", "yaml")[0])
    current, prior = (table.assign(region=table.state, customers=table.sales) for table in panel())
    with dq_hb.using(prior, key="id"):
        results = pandas_batch(current).validate(load_suite(tmp_path / "s.yaml")).results
    summary = dq_hb.Suite.load(tmp_path / "s.yaml").run(current, prior, key="id").summary
    assert sorted((each.result["unexpected_count"], each.success) for each in results) == sorted(
        zip(summary.flagged, summary.outcome == "passed", strict=True)
    )


def test_a_misspelt_expectation_is_an_error(tmp_path):
    (tmp_path / "s.yaml").write_text("expectations: [{type: expect_column_values_to_pass_hb}]")
    with pytest.raises(dq_hb.DefinitionError, match="Did you mean"):
        load_suite(tmp_path / "s.yaml")


def test_the_whole_rule_language_and_float32():
    table, wrong = questionnaire()
    batch = pandas_batch(table)
    expectation = as_expectation(dq_hb.Rules(QUESTIONNAIRE_RULES), "id")
    assert unexpected(batch.validate(expectation, result_format="COMPLETE")) == wrong
    assert batch.validate(as_expectation(dq_hb.Range("price", min=1, max=3.99), "id")).success
