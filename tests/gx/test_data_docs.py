"""The tables of flags in Data Docs."""

import html
import re

import great_expectations as gx

import dq_hb
from dq_hb.gx import as_expectation
from tests.gx.assets import make_context
from tests.support import clean_panel


def cells(table, tag):
    contents = re.findall(rf"<{tag}\b[^>]*>(.*?)</{tag}>", table, re.DOTALL)
    return [html.unescape(re.sub(r"<[^>]*>", "", cell)).strip() for cell in contents]


def test_each_table_leads_with_the_key_repeats_nothing_and_states_its_cap(tmp_path):
    current, prior = (table.rename(columns={"id": "utility_id"}) for table in clean_panel())
    current.loc[:24, "revenue"] *= 1000
    edits = [dq_hb.Rules(["revenue <= sales"]), dq_hb.HB("revenue", c=40)]
    context = make_context(mode="file", project_root_dir=tmp_path)
    expectations = [as_expectation(edit, ["utility_id", "state"]) for edit in edits]
    suite = context.suites.add(gx.ExpectationSuite("s", expectations))
    asset = context.data_sources.add_pandas("p").add_dataframe_asset("a")
    data = asset.add_batch_definition_whole_dataframe("b")
    validation = gx.ValidationDefinition(name="v", data=data, suite=suite)
    checkpoint = gx.Checkpoint(
        name="c",
        validation_definitions=[context.validation_definitions.add(validation)],
        actions=[gx.checkpoint.UpdateDataDocsAction(name="docs")],
    )
    with dq_hb.using(prior):
        context.checkpoints.add(checkpoint).run({"dataframe": current})

    [path] = tmp_path.glob("gx/uncommitted/data_docs/*/validations/**/*.html")
    page = path.read_text()
    innermost = r"<table(?:(?!<table).)*?</table>"
    tables = [table for table in re.findall(innermost, page, re.DOTALL) if "U00" in table]
    assert [cells(table, "th") for table in tables] == [
        ["utility_id", "state", "reason", "fields", "value", "upper", "broken"],
        ["utility_id", "state", "reason", "value", "reference", "lower", "upper"],
    ]
    assert [len(re.findall(r"U00\d\d", table)) for table in tables] == [20, 20]
    assert "revenue <= sales" in cells(tables[0], "td")
    assert page.count("the 20 highest-scoring of 25 flagged units") == 2
