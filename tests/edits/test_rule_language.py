"""Yes/no fields, ratios, products, blanks and families of columns."""

import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dq_hb
from dq_hb.imputation import Chain
from dq_hb.imputation.chain import REPAIR
from dq_hb.report.flags import explained
from tests.support import QUESTIONNAIRE_RULES, questionnaire
from tests.surveys import Office, cli


def statuses(rules, settings=None, **columns):
    """A letter for each record: accepted, flagged or excluded."""
    units = dq_hb.Rules(rules, **(settings or {})).run(pd.DataFrame(columns)).units
    return "".join(status[0] for status in units.status)


def sentences(rules, **columns):
    return list(explained(dq_hb.Rules(rules).run(pd.DataFrame(columns)))["explanation"])


@pytest.mark.parametrize("demand", ["adult == true", "adult", "not adult == FALSE", "true = adult"])
@pytest.mark.parametrize(
    "adult",
    [
        pd.Series([True, False, False]),
        pd.Series([True, False, False], dtype="boolean"),
        pd.Series([True, False, False], dtype=object),
        pd.Series([1, 0, 0], dtype="int8"),
        pd.Series([1.0, 0.0, 0.0]),
        pd.Series(["Yes", "No", "No"]),
        pd.Series(["TRUE", "FALSE", "FALSE"], dtype="category"),
        pl.Series([True, False, False]),
        pl.Series(["y", "n", "n"]),
        pl.Series([1, 0, 0], dtype=pl.UInt8),
    ],
    ids=lambda column: f"{column.dtype}-{column[0]}",
)
def test_yes_or_no_however_it_is_stored(demand, adult):
    frame = pl.DataFrame if isinstance(adult, pl.Series) else pd.DataFrame
    table = frame({"age": [40, 50, 9], "adult": adult})
    rules = dq_hb.Rules(f"if age >= 18 then {demand}", weights={"age": 2})
    assert list(rules.run(table).units.status) == ["accepted", "flagged", "accepted"]
    repaired = rules.repair(table)["adult"]
    assert list(repaired) == [adult[0], adult[0], adult[2]]
    assert repaired.dtype == adult.dtype


def test_an_answer_that_nobody_gave_is_spelt_like_the_others():
    repaired = dq_hb.Rules("not closed").repair(pl.DataFrame({"closed": ["YES", "YES"]}))
    assert list(repaired["closed"]) == ["NO", "NO"]


@pytest.mark.parametrize("odd", ["maybe", 2])
def test_anything_but_yes_or_no_is_refused(odd):
    with pytest.raises(dq_hb.DataError, match=f"'adult' .* yes or no.* row 1 .* '{odd}'"):
        statuses("adult", adult=[1, odd])


@pytest.mark.parametrize("rule", ["a / b <= 2", "not a / b > 2", "2 >= a / b", "-a / b >= -2"])
def test_a_ratio_with_any_denominator(rule):
    assert statuses(rule, a=[4, 5, -4, -5, 5], b=[2, 2, -2, -2, -2]) == "afafa"
    assert statuses(rule, a=[5, -5, 0, 5], b=[0, 0, 0, None]) == "ffae"


def test_a_condition_can_excuse_a_zero_denominator():
    assert statuses("if b != 0 then a / b <= 2", a=[5, 5], b=[0, 1]) == "af"


def test_products_too_large_or_too_small_for_a_float():
    sizes = [1e200, 1e-200]
    assert statuses("a * b == c", a=sizes, b=sizes, c=[1e308, 0]) == "ff"
    assert statuses("a * b == c * c", a=sizes, b=sizes, c=sizes) == "aa"


def test_a_product_names_all_of_its_fields_and_says_so():
    rules = dq_hb.Rules(["price * quantity == value", "value + tax == total"])
    table = pd.DataFrame(
        {"price": 2, "quantity": 5, "value": [10, 9, 10], "tax": 1, "total": [11, 10, 99]}
    )
    result = rules.run(table)
    assert list(result.flags.sort_index().fields) == ["price, quantity, value", "total"]
    assert list(result.flags.sort_index().minimal) == [False, True]
    assert "may not be minimal: row 1 " in result.summary.notes[0]
    assert "quantity, value, though fewer may be wrong" in " ".join(
        explained(result)["explanation"]
    )
    with pytest.warns(dq_hb.UncheckedWarning, match="may not be minimal"):
        assert list(rules.locate(table).sum(axis=1)) == [0, 3, 1]


def test_repair_deduces_a_factor_and_changes_only_the_one_that_slipped():
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(
        {"price": rng.integers(200, 400, 60) / 100, "quantity": rng.integers(50, 99, 60) * 1.0}
    )
    truth["value"] = (truth.price * truth.quantity).round(2)
    table = truth.copy()
    for row, name in enumerate(truth):
        table.loc[row, name] = np.nan
        table.loc[row + 3, name] *= 1000
    pd.testing.assert_frame_equal(dq_hb.Rules("price * quantity == value").repair(table), truth)


@pytest.mark.parametrize("steps", [["locate", "deduce", "adjust"], ["last_value"], ["mean"]])
def test_a_product_that_cannot_be_met_is_reported(steps):
    table = pd.DataFrame({"a": [None], "b": [3.0]})
    with pytest.warns(dq_hb.UncheckedWarning) as said:
        Chain(steps).run(table, rules=dq_hb.Rules(["a * a + b * b < 0", "b * b < 0"]))
    assert any("still broken" in str(warning.message) for warning in said)


def test_a_blank_that_is_required_is_flagged_and_one_that_is_allowed_passes():
    rules = ["if a > 0 then b is given", "if a == 0 then b is missing", "b >= 1", "b <= a"]
    assert statuses(rules, a=[5, 5, 0, 0, -1], b=[2, None, None, 2, None]) == "afafa"
    assert sentences(["b is given", "a + b == c"], a=[1], b=[None], c=[5]) == [
        "b is blank, and must be given; only 4 would pass. The record breaks b is given"
    ]
    assert sentences("if a > 0 then b is given", a=[1, 1, 1, 1e9], b=[2, 2, 2, None]) == [
        "b is blank, and must be given. The record breaks if a > 0 then b is given"
    ]
    assert statuses("name is not missing", name=["Acme", " ", None]) == "aff"


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("given", [7, 0, 1.5, "x", True, date(2020, 1, 1)])
def test_repair_fills_and_empties_as_the_rules_demand(frame, given):
    rules = dq_hb.Rules(
        ["if a > 0 then b is given", "if a == 0 then b is missing"], weights={"a": 2}
    )
    table = frame({"a": [5, 0, 5, 0, -1], "b": [given, None, None, given, None]})
    assert rules.run(Chain("nim").run(table, rules=rules).table).count("accepted") == 5
    imputation = Chain(REPAIR).run(table, rules=rules)
    cells = [None if pd.isna(cell) else cell for cell in imputation.table["b"]]
    assert cells == [given, None, given, None, None]
    assert list(imputation.cells.row) == [2, 3]
    assert imputation.table["b"].dtype == table["b"].dtype


def test_a_blank_in_a_sum_is_zero_and_stays_blank():
    rules = ["sum(a, b) == total", "for x in (a, b): x > 0"]
    columns = {"a": [1, None, None, 1, 0], "b": [2, 2, 2, None, 2], "total": [3, 2, 9, None, 2]}
    assert statuses(rules, **columns) == "aafef"
    repaired = dq_hb.Rules(rules, weights={"total": 2, "b": 2}).repair(pl.DataFrame(columns))
    assert repaired.rows() == [(1, 2, 3), (None, 2, 2), (7, 2, 9), (1, None, 1), (None, 2, 2)]
    assert statuses([*rules, "a + 1 == c"], a=[None] * 2, b=2, total=2, c=[1, 5]) == "af"


def test_an_empty_record_is_not_given_a_total_of_zero():
    table = pd.DataFrame({"a": [1, None], "b": [2, None], "total": [3, None]})
    with pytest.warns(dq_hb.UncheckedWarning, match="nothing is known"):
        assert dq_hb.Rules("sum(a, b) == total").repair(table).iloc[1].isna().all()


def test_a_flag_names_the_member_of_a_family():
    table = pd.DataFrame(
        {"A Revenue": [1, 9], "B Revenue": [-1, 1], "total": 5, "x_1": 0, "x_2": 1}
    )
    rules = dq_hb.Rules(
        ["for s in (A, B): 0 <= `{s} Revenue` <= total", "for n in (1, 2): x_{n} < n"]
    )
    assert list(rules.run(table).flags.broken) == [
        "0 <= `B Revenue` <= total",
        "0 <= `A Revenue` <= total",
    ]
    named = dq_hb.Rules({"cap": "for x in (x_1, `B Revenue`): for top in (0, 5): x <= top"})
    assert list(named.run(table).flags.broken) == ["cap (B Revenue, 0)"]


def test_a_family_needs_no_quotes_in_yaml(tmp_path):
    (tmp_path / "suite.yaml").write_text(
        "name: s\nexpectations:\n- type: expect_column_values_to_pass_rules_edit\n"
        "  kwargs:\n    rules:\n    - for x in (a, b): x >= 0\n"
    )
    [edit] = dq_hb.Suite.load(tmp_path / "suite.yaml").edits
    assert edit.rules == ("for x in (a, b): x >= 0",)


@pytest.mark.parametrize("name", ["sum", "true", "False", "for", "is", "given", "missing"])
def test_a_column_may_be_named_like_a_new_word(name):
    columns = {name: [1, 2], "a": [1, 1]}
    for rule in [f"{name} + 1 == 2 * a", f"{name} in (1, 3)", f"a == `{name}`"]:
        assert statuses(rule, **columns) == "af"
    assert statuses([f"a == {name}", f"{name} >= 0"], **columns) == "af"
    assert statuses(f"{name} is given", **{name: [1, None]}) == "af"


@pytest.mark.parametrize(
    "rewritings",
    [
        ["x <= y", "not x > y", "y >= x", "x - y <= 0", "if x > y then z > 0", "x / y <= 1"],
        ["x > y", "not x <= y", "if x <= y then z > 0"],
        ["x == y", "not x != y", "x <= y and x >= y", "not (x < y or x > y)", "x in (y,)"],
        ["x != y", "not x == y", "x < y or x > y", "x not in (y,)"],
    ],
    ids=lambda rules: rules[0],
)
def test_a_rule_and_its_rewritings_agree_under_a_tolerance(rewritings):
    columns = {"x": [0.5, 0.999, 1, 1.001, 1.01, 1.5], "y": 1, "z": 0}
    verdicts = {statuses(rule, {"tolerance": 0.01}, **columns) for rule in rewritings}
    expected = {"x <= y": "aaaaaf", "x > y": "fffaaa", "x == y": "faaaaf", "x != y": "aafaaa"}
    assert verdicts == {expected[rewritings[0]]}


@pytest.mark.parametrize("kind", ["float32", "Float32", "float32[pyarrow]", "polars"])
def test_float32_is_judged_to_the_digits_that_it_has(kind):
    rng = np.random.default_rng(0)
    a, b = rng.lognormal(5, 3, (2, 500))
    wide = pd.DataFrame({"a": [0.1, *a], "b": [0.2, *b], "c": [0.3, *(a + b)]})
    wide = wide.assign(third=1 / 3, tenths=0.3, triple=3 * wide.a, square=wide.a**2)
    wide.loc[0, "tenths"] = 0.3000001
    table = pl.from_pandas(wide).cast(pl.Float32) if kind == "polars" else wide.astype(kind)
    for edit in [
        dq_hb.Rules(["a + b == c", "third <= 1 / 3", "a * a == square", "triple / a == 3"]),
        dq_hb.Range("third", min=1 / 3, max=1 / 3),
        dq_hb.Ratio("triple", against="a", min=3, max=3),
    ]:
        assert edit.run(table).count("accepted") == 501
    for edit in [dq_hb.Range("tenths", max=0.3), dq_hb.Rules("tenths <= 0.3")]:
        assert list(edit.run(table).flags.index) == [0]

    rules = dq_hb.Rules(["a + b == c", "a > 0.3"])
    repaired = rules.repair(table)
    assert list(repaired.dtypes) == list(table.dtypes)
    assert rules.run(repaired).count("accepted") == 501


def test_a_row_condition_compares_float32_with_float64():
    table = pd.DataFrame({"a": np.float32([0.3]), "b": [0.3]})
    condition = {
        "type": "column_comparison",
        "column": {"name": "a"},
        "operator": "==",
        "other_column": {"name": "b"},
    }
    check = dq_hb.Check(dq_hb.Range("a", max=0), name="c", row_condition=condition)
    assert dq_hb.Suite([check]).run(table).results["c"].count("flagged") == 1


def test_the_command_line_reads_the_whole_language(tmp_path):
    table, wrong = questionnaire()
    table.to_csv(tmp_path / "in.csv", index=False)
    (tmp_path / "rules.txt").write_text("\n".join(QUESTIONNAIRE_RULES))
    options = ["--key", "id", "--rules", tmp_path / "rules.txt", "--format", "json"]
    run = cli("check", tmp_path / "in.csv", *options, "--redundant")
    assert sorted(row["id"] for row in json.loads(run.out)) == wrong
    assert "No rule is redundant" in run.err


def test_a_survey_is_final_with_its_allowed_blanks_still_blank(tmp_path):
    check = dq_hb.Check(dq_hb.Rules(QUESTIONNAIRE_RULES), severity="critical")
    office = Office(tmp_path, [check], label=None, imputation="recommended", finalise="unattended")
    table, wrong = questionnaire()
    office.deliver("2024-01", table.assign(exports=table.exports.map({True: "yes", False: "no"})))
    office.decide("2024-01", "correct", "U02", new="yes", column="exports")
    final = office.published("2024-01")
    assert check.edit.run(final).count("accepted") == len(table)
    assert set(final["exports"]) == {"yes", "no"}
    right = ~table.id.isin(wrong).to_numpy()
    for name in ["abroad", "services"]:
        np.testing.assert_allclose(final[name].to_numpy()[right], table[name][right], rtol=1e-6)


def test_soft_rules_are_reviewed_and_their_allowed_blanks_are_not_imputed(tmp_path):
    rules = dq_hb.Rules(QUESTIONNAIRE_RULES)
    office = Office(tmp_path, [rules], label=None, imputation="recommended")
    table, wrong = questionnaire()
    table = table[~table.id.isin(wrong[3:])]
    office.deliver("2024-01", table)
    with pytest.raises(dq_hb.ReviewError, match="exports should be yes, no or missing"):
        office.decide("2024-01", "correct", "U01", new="maybe", column="exports")
    office.decide("2024-01", "correct", "U01", new="no", column="exports")
    office.decide("2024-01", "correct", "U02", new="missing", column="abroad")
    office.decide("2024-01", "correct", "U03", new=1, column="exports")
    final = office.published("2024-01")
    assert rules.run(final).count("accepted") == len(table)
    assert set(final["exports"]) == {"True", "False"}
    assert final["services"].null_count() == table.services.isna().sum()


def test_a_chain_leaves_the_blanks_that_its_flagging_rules_allow():
    table = pd.DataFrame({"a": [1, 1, 1, 0], "b": [5, 5, None, None]})
    flagged = dq_hb.Rules("if a > 0 then b is given").run(table)
    imputation = Chain({"mean": {"min_units": 1}}, columns="b").run(table, flagged=flagged)
    assert list(imputation.cells.row) == [2]


def test_an_absent_unit_is_imputed_with_blanks_where_the_rules_want_them(tmp_path):
    check = dq_hb.Check(dq_hb.Rules(QUESTIONNAIRE_RULES), severity="critical")
    office = Office(tmp_path, [check], label=None, imputation="recommended", finalise="unattended")
    table, wrong = questionnaire()
    table = table[~table.id.isin(wrong)].set_index("id")
    office.deliver("2024-01", table.reset_index())
    office.published("2024-01")
    absent = ["U09", "U12", "U13", "U14"]
    office.deliver("2024-02", table.drop(absent).reset_index())
    assert office.cli("accept", "2024-02", "--note", "it is the same again").code == 0
    assert check.edit.run(office.published("2024-02")).count("accepted") == len(table)
    imputed = office.final("2024-02").loc[absent]
    for name in ["abroad", "services"]:
        assert list(imputed[name].isna()) == list(table[name][absent].isna())
    np.testing.assert_allclose(imputed.total, table.total[absent], rtol=0.01)
