"""One entry for a list or a pattern of columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dq_hb
from dq_hb import HB, Check, Outcome, Range, Suite
from dq_hb.engine.document import read_document, write_document
from tests.support import EDITS, flagged, panel

HB_TYPE = "expect_column_values_to_pass_hb_edit"
OF_ONE_COLUMN = [kind for kind, edit in EDITS.items() if isinstance(edit, dq_hb.ColumnEdit)]


def wide(columns=3, units=40, seed=0):
    """Two periods in which only unit N's value of column N is wrong."""
    random = np.random.default_rng(seed)
    before = random.lognormal(7, 0.5, (units, columns))
    now = before * random.uniform(0.98, 1.02, before.shape)
    now[np.arange(columns) % units, np.arange(columns)] *= 50
    names = [f"sales_{number}" for number in range(columns)]
    return [pd.DataFrame(values, columns=names).assign(id=range(units)) for values in (now, before)]


def load(tmp_path, **kwargs):
    entry = {"type": HB_TYPE, "kwargs": kwargs}
    write_document(tmp_path / "suite.yaml", {"expectations": [entry]})
    return Suite.load(tmp_path / "suite.yaml")


def judged(entry, current, prior=None):
    suite = Suite([entry]).resolve(dq_hb.Panel(current, prior, "id"))
    return [edit.subject for edit in suite.edits]


def test_each_gives_an_edit_per_column():
    assert HB.each(["a", "b"], c=10) == [HB("a", c=10), HB("b", c=10)]
    assert Range.each("net sales", min=0) == [Range("net sales", min=0)]
    assert Range.each(pd.Index(["a", "a"]), min=0) == [Range("a", min=0)]
    with pytest.raises(dq_hb.DefinitionError, match="at least one column"):
        HB.each([])


@pytest.mark.parametrize("columns", ["sales_*", ["sales_0", "sales_1", "sales_2"], ["*_0", "S*"]])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
def test_each_column_is_judged_by_itself(tmp_path, columns, frame):
    result = load(tmp_path, columns=columns, c=20).run(*map(frame, wide()), key="id")
    assert {name: flagged(one) for name, one in result.results.items()} == {
        f"sales_{number}_hb": [number] for number in range(3)
    }
    [group] = result.groups.values()
    assert (group.outcome, group.count("flagged"), group.blocks) == (Outcome.FAILED, 3, True)


@pytest.mark.parametrize("kind", OF_ONE_COLUMN)
@pytest.mark.filterwarnings("ignore::dq_hb.UncheckedWarning")
def test_every_edit_of_one_column_takes_a_pattern_and_bears_a_new_column(tmp_path, kind):
    edit = EDITS[kind]
    settings = {name: value for name, value in edit.settings().items() if name != "column"}
    Suite([type(edit).across(f"{edit.column}*", **settings)]).save(tmp_path / "suite.json")
    current, prior = panel()
    current[f"{edit.column}_new"] = current[edit.column]
    old, new = Suite.load(tmp_path / "suite.json").run(current, prior, key="id").findings.values()
    assert flagged(old.result) == flagged(edit.run(current, prior, key="id"))
    assert new.outcome is (Outcome.UNCHECKED if edit.lags else old.outcome)


@pytest.mark.parametrize("columns", ["sales_*", ["sales_0", "sales_1"], ["sales_0", "*_2"]])
def test_it_saves_as_one_entry_even_once_resolved(tmp_path, columns):
    suite = load(tmp_path, columns=columns, c=20.0)
    rebuilt = Suite(suite.resolve(wide()[0]).checks.values())
    rebuilt.save(tmp_path / "saved.yaml")
    [entry] = read_document(tmp_path / "saved.yaml")["expectations"]
    assert entry["kwargs"] == {"columns": columns, "c": 20}
    assert Suite.load(tmp_path / "saved.yaml").version == rebuilt.version == suite.version


def test_a_check_that_is_changed_leaves_its_entry(tmp_path):
    checks = Suite([HB.across("sales_*")]).resolve(wide()[0]).checks
    checks["sales_1_hb"] = checks["sales_1_hb"].replace(edit=HB("sales_1", c=9))
    Suite(checks.values()).save(tmp_path / "saved.yaml")
    assert [
        entry["kwargs"] for entry in read_document(tmp_path / "saved.yaml")["expectations"]
    ] == [
        {"columns": "sales_*", "except_columns": ["sales_1"]},
        {"column": "sales_1", "c": 9},
    ]


def test_what_a_pattern_never_matches():
    others = dict.fromkeys(["stratum", "w", "total", "sales_0 reported", "unit absent", "zip"], 0)
    current = wide(2)[0].assign(
        **others, name="Firm", day=pd.Timestamp(0), on=True, iso="2020-01-31"
    )
    entry = HB.across("*", by="stratum", weight="w", against="total").excepting("z*")
    assert judged(entry, current) == ["sales_0", "sales_1"]
    [group] = Suite([entry]).resolve(current, ignore=["id"]).groups.values()
    assert group.note == "Left out, as they hold no numbers: name, day, on, iso."


def test_only_the_star_is_special():
    current = pd.DataFrame({"id": [1], "a [kg]?": [1], "a k?": [1]})
    assert judged(Range.across("* [kg]?", min=0), current) == ["a [kg]?"]


@pytest.mark.parametrize("columns", ["sale_*", ["sales_*", "cost_*"], "i*"])
def test_a_pattern_that_matches_nothing_is_an_error(columns):
    suite = Suite([Range.across(columns, min=0)])
    with pytest.raises(dq_hb.DataError, match="has no column of numbers that matches"):
        suite.run(wide()[0], key="id")
    result = suite.each(dq_hb.Panel(wide()[0], key="id"))
    assert result.blocked
    assert [group.outcome for group in result.groups.values()] == [Outcome.COULD_NOT_RUN]


@pytest.mark.parametrize(
    ("cells", "has_prior"),
    [(["12"] * 39 + ["oops"], False), (["W"] * 38 + ["1,200.5"] * 2, False), (["W"] * 40, True)],
)
def test_a_column_spoilt_by_text_does_not_drop_out(cells, has_prior):
    current, prior = wide()
    suite = Suite([Range.across("sales_*", min=0)])
    with pytest.raises(dq_hb.DataError, match=r"'sales_1' .* should hold numbers"):
        suite.run(current.assign(sales_1=cells), prior if has_prior else None, key="id")


def test_a_column_that_has_gone_blocks():
    current, prior = wide()
    result = Suite([HB.across("sales_*")]).run(current.drop(columns="sales_1"), prior, key="id")
    assert result.blocked
    name, finding = next(iter(result.groups["sales_hb"].failing.items()))
    assert name == "sales_1_hb"
    assert finding.objection == "The column sales_1 had numbers in the prior period, and is gone."
    assert sorted(result.flags.id) == [0, 2]


def test_groups_are_known_before_any_table_and_keep_their_names():
    hard = Check(Range.across(["sales_0", "sales_1"], min=0), name="positive", severity="critical")
    suite = Suite([HB.across("sales_*"), HB.across("sales_*", c=9), hard, HB("sales_0", c=7)])
    assert {name: group.hard for name, group in suite.groups.items()} == {
        "sales_hb": False,
        "sales_hb_2": False,
        "positive": True,
        "sales_0_hb": False,
    }
    assert suite.groups["sales_hb"].describe().startswith("each of sales_* against the prior")
    by_group = suite.run(*wide(2), key="id").by_group
    assert {name: list(findings) for name, findings in by_group.items()} == {
        "sales_hb": ["sales_0_hb_2", "sales_1_hb"],
        "sales_hb_2": ["sales_0_hb_3", "sales_1_hb_2"],
        "positive": ["sales_0_positive", "sales_1_positive"],
        "sales_0_hb": ["sales_0_hb"],
    }


def test_over_fifty_like_checks_are_one_group():
    current, prior = wide(51)
    names = list(current.columns[:51])
    assert len(Suite(HB.each(names[:50])).groups) == 50
    suite = Suite([Range("id", min=0), *HB.each(names), HB("sales_0", c=9)])
    assert list(suite.groups) == ["id_range", "columns_hb", "sales_0_hb_2"]
    assert "sales_2 and 48 more" in suite.groups["columns_hb"].describe()
    by_group = suite.run(current, prior, key="id").by_group
    assert list(by_group["columns_hb"]) == [f"{name}_hb" for name in names]


@pytest.mark.parametrize("seed", range(20))
def test_every_finding_is_in_exactly_one_of_the_groups_that_were_promised(seed):
    random = np.random.default_rng(seed)
    choices = [
        Range.across("sales_*", min=0),
        Range.across("*", min=0),
        Range.across("sales_1", min=0),
        Range.across(["sales_1", "sales_0"], min=0),
        Range("sales_1", min=0),
        Range("sales", min=0),
    ]
    suite = Suite(choices[number] for number in random.integers(0, len(choices), 6))
    result = suite.run(wide()[0].assign(sales=1, sales_=1, columns=1), key="id")
    assert list(result.by_group) == list(suite.groups)
    assert [name for names in result.by_group.values() for name in names] == list(result.findings)


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"column": "a", "columns": ["b"]}, "give column or columns, not both"),
        ({"columns": []}, "columns: .*at least 1"),
        ({"columns": ["a", "b"], "against": "b"}, "against must name another column"),
        ({"columns": ["a"], "except_columns": "a"}, "except_columns is for a pattern"),
        ({"colums": "a*"}, "Did you mean 'columns'"),
    ],
)
def test_a_mistake_is_reported_at_load(tmp_path, kwargs, message):
    with pytest.raises(dq_hb.DefinitionError, match=f"expectation 1: .*{message}"):
        load(tmp_path, **kwargs)


def test_it_does_not_run_outside_a_suite():
    with pytest.raises(dq_hb.DefinitionError, match="runs only in a Suite"):
        HB.across("sales_*").run(*wide(), key="id")
