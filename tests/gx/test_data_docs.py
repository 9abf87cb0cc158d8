"""The tables of flags in Data Docs, as a browser shows them."""

import great_expectations as gx

import dq_hb
from dq_hb.gx import as_expectation
from tests.gx.assets import make_context
from tests.support import clean_panel
from tests.surveys import browser_page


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
    with browser_page() as page:
        page.goto(path.as_uri())
        tables = page.locator("td table").all()
        headings = [[name.strip() for name in t.locator("th").all_inner_texts()] for t in tables]
        assert headings == [
            ["utility_id", "state", "reason", "fields", "value", "upper", "broken"],
            ["utility_id", "state", "reason", "value", "reference", "lower", "upper"],
        ]
        assert [table.locator("tbody tr").count() for table in tables] == [20, 20]
        assert "revenue <= sales" in tables[0].inner_text()
        assert page.inner_text("body").count("the 20 highest-scoring of 25 flagged units") == 2
