"""A validation reads each batch once, and keeps nothing for the next."""

from unittest.mock import patch

import great_expectations as gx
import pytest
from great_expectations.expectations.row_conditions import Column

import dq_hb
from dq_hb.data import matching
from dq_hb.gx import as_expectation
from tests.gx.assets import fetches, make_context, statements, steady, unexpected, with_error
from tests.support import flagged

EDITS = [
    *(dq_hb.HB(column, c=c) for column in ("revenue", "sales") for c in (3, 50)),
    dq_hb.HB("revenue", by="state"),
    dq_hb.HB("revenue", against="sales"),
    dq_hb.Ratio("sales", max=3),
    dq_hb.Thousand("revenue"),
    dq_hb.Range("revenue", max=100_000),
    dq_hb.Range("sales", min=0),
]


@pytest.fixture
def months(warehouse):
    """The tables and the batches of five months, with an error in the last."""
    tables = steady(5)
    tables[4] = with_error(tables[4], 1)
    for month, table in enumerate(tables, 1):
        warehouse.put(f"2024-0{month}", table)
    definition = warehouse.definition(make_context())
    return tables, [definition.get_batch({"year": 2024, "month": month}) for month in range(1, 6)]


def validate(batch, expectations):
    """The results in the order of the expectations, which GX groups by column."""
    for number, expectation in enumerate(expectations):
        expectation.meta = {"number": number}
    results = batch.validate(
        gx.ExpectationSuite("s", expectations), result_format="COMPLETE"
    ).results
    return sorted(results, key=lambda each: each.expectation_config.meta["number"])


def test_ten_edits_fetch_each_batch_once_and_match_once(months):
    tables, batches = months
    with (
        dq_hb.using({1: batches[3], 20: batches[0]}, key="id"),
        patch.object(matching, "match", wraps=matching.match) as match,
        statements() as sent,
    ):
        results = validate(batches[4], [as_expectation(edit) for edit in EDITS])
    assert match.call_count == 1
    assert sorted(statement.split(" FROM")[0] for statement in fetches(sent)) == [
        "SELECT id, revenue, sales",
        "SELECT id, state, revenue, sales",
    ]
    # The others are GX's own search for the batch, and one that asks for the columns' names.
    assert len(sent) == 4
    assert [unexpected(each) for each in results] == [
        flagged(edit.run(tables[4], tables[3], key="id")) for edit in EDITS
    ]


@pytest.mark.parametrize("count", [1, 10])
def test_each_batch_that_is_found_is_fetched_once(months, count):
    with statements() as sent:
        results = validate(months[1][4], [as_expectation(edit, "id") for edit in EDITS[:count]])
    assert "U0001" in unexpected(results[0])
    # May, April, and the two months by which April's own values are judged.
    assert len(fetches(sent)) == 4
    assert len(sent) == 7
    assert not any("remark" in statement for statement in sent)


def test_edits_that_need_no_earlier_period_fetch_none(months):
    with statements() as sent:
        validate(months[1][4], [as_expectation(edit, "id") for edit in EDITS[-2:]])
    assert len(fetches(sent)) == 1


@pytest.mark.parametrize("last", ["sales > 0", None])
def test_row_conditions_share_the_query(months, last):
    tables, batches = months
    conditions = {
        "state == 'CA'": Column("state") == "CA",
        "state != 'CA' & sales > 9000": (Column("state") != "CA") & (Column("sales") > 9000),
        last or "id == id": Column("sales") > 0 if last else None,
    }
    edit = dq_hb.HB("revenue", c=2)
    with dq_hb.using(tables[3], key="id"), statements() as sent:
        results = validate(
            batches[4], [as_expectation(edit, row_condition=each) for each in conditions.values()]
        )
    assert len(fetches(sent)) == 1
    for query, validation in zip(conditions, results, strict=True):
        rows = tables[4].query(query)
        assert unexpected(validation) == flagged(edit.run(rows, tables[3], key="id"))
        assert validation.result["element_count"] == len(rows)


def test_keys_need_only_be_unique_among_the_rows_that_a_condition_takes(warehouse):
    [table] = steady(1)
    warehouse.put("2024-01", table.assign(item="a"))
    warehouse.put("2024-01", with_error(table, 1).assign(item="b"))
    query = "SELECT * FROM responses"
    asset = warehouse.source(make_context()).add_query_asset("long", query=query)
    batch = asset.add_batch_definition_whole_table("all").get_batch()
    results = validate(
        batch, [as_expectation(EDITS[8], "id", row_condition=Column("item") == i) for i in "ab"]
    )
    assert [unexpected(each) for each in results] == [[], ["U0001"]]


def test_a_faulty_edit_fails_alone(months):
    good, *faulty = validate(
        months[1][4],
        [
            as_expectation(EDITS[1], "id"),
            as_expectation(dq_hb.HB("revenu"), "id"),
            as_expectation(dq_hb.Range("remark", min=0), "id"),
            as_expectation(EDITS[1], "id", row_condition=Column("region") == "west"),
        ],
    )
    assert unexpected(good) == ["U0001"]
    causes = ["Did you mean 'revenue'", "should hold numbers", "region"]
    for validation, cause in zip(faulty, causes, strict=True):
        assert cause in validation.exception_info["exception_message"]


@pytest.mark.parametrize("given", [True, False])
def test_the_next_validation_sees_every_change(warehouse, months, given):
    _, batches = months
    suite = gx.ExpectationSuite("s", [as_expectation(EDITS[1], "id")])

    def flags():
        return unexpected(batches[1].validate(suite, result_format="COMPLETE").results[0])

    with dq_hb.using(batches[0] if given else None):
        assert flags() == []
        warehouse.run("UPDATE responses SET revenue = 1 WHERE id = 'U0002' AND day = '2024-02-01'")
        assert flags() == ["U0002"]
        warehouse.run("UPDATE responses SET revenue = 1 WHERE id = 'U0003' AND day = '2024-01-01'")
        assert flags() == ["U0002", "U0003"]
        warehouse.run('ALTER TABLE responses ADD COLUMN "revenue undecided" INTEGER')
        warehouse.run("UPDATE responses SET \"revenue undecided\" = 1 WHERE id = 'U0003'")
        assert flags() == ["U0002"]
