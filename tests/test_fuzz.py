"""Whatever is written as a condition, a period, a suite or a survey, the answer is a result or
one of our own messages. For a longer search, set DQ_HB_FUZZ to a multiple of the examples."""

import datetime
import os
import re
import tempfile
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import get_args

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import dq_hb
from dq_hb.engine.document import read_value, write_document
from dq_hb.engine.suite_file import as_entry
from dq_hb.errors import DqHbError
from dq_hb.survey import Survey
from dq_hb.survey.calendar import Calendar, Frequency
from dq_hb.survey.source import Source
from tests.support import EDITS, panel
from tests.surveys import Office

pytestmark = pytest.mark.filterwarnings("ignore::dq_hb.UncheckedWarning")


def examples(count):
    return settings(max_examples=count * int(os.environ.get("DQ_HB_FUZZ", "1")))


def phrases(*words, most=6):
    return st.lists(st.sampled_from(words), max_size=most).map("".join)


def nested(scalars, keys):
    return (
        scalars
        | st.lists(scalars | st.lists(scalars, max_size=2), max_size=3)
        | st.dictionaries(keys, scalars | st.dictionaries(keys, scalars, max_size=2), max_size=2)
    )


MOMENT = datetime.datetime(2020, 1, 31, 12)
NUMBERS = st.sampled_from([0, 1, -1, 2, 12, 0.5, 1e-320, 1e308, 2**70, 10**400, float("inf"), float("nan")])  # fmt: skip
OTHERS = st.sampled_from([None, True, False, MOMENT.date(), MOMENT, datetime.date.min, b"\xff"])
PERIODS = phrases(
    *(
        "2021",
        "1800",
        "2199",
        "0001",
        "9999",
        "0",
        "1",
        "04",
        "13",
        "31",
        "53",
        "202110",
    ),
    *("-", "/", ".", " ", "Q", "W", "M", "FY", "Oct", "th", "²", "٢"),
    *("2021-10-04", "0001-01-01", "9999-12-31", "T23:30", " 25:61", ":00.5", "Z", "+14:00", "-99"),
)
TYPED = pl.DataFrame(
    {
        "x": [1.5, -1, None],
        "whole": [1, 2**62, None],
        "decimal": [Decimal("1.5"), Decimal(2), None],
        "text": ["a", "1e400", None],
        "days": ["2020-01-31", "0001-01-01 00:00+14:00", None],
        "truth": [True, False, None],
        "date": [MOMENT.date(), datetime.date.max, None],
        "zoned": [MOMENT.replace(tzinfo=datetime.UTC), None, None],
        "time": [MOMENT.time(), None, None],
        "duration": [datetime.timedelta(1), None, None],
        "list": [[1], [], None],
        "empty": [None, None, None],
    }
)
COLUMNS = st.sampled_from([*TYPED.columns, "absent", "*"]).map(lambda name: {"name": name})
OPERATORS = st.sampled_from(["==", "!=", "<", ">=", "IN", "NOT_IN"])
WORDS = st.sampled_from(["", "a", "true", "nan", "1e400", "1_0", "12:30", "2020-01-31T00:00Z"])
PARAMETERS = nested(NUMBERS | OTHERS | PERIODS | WORDS, WORDS)


def conditions_of(kinds, **fields):
    return st.fixed_dictionaries({"type": st.sampled_from(kinds.split()), **fields})


CONDITIONS = st.recursive(
    conditions_of("comparison", column=COLUMNS, operator=OPERATORS, parameter=PARAMETERS)
    | conditions_of("column_comparison", column=COLUMNS, operator=OPERATORS, other_column=COLUMNS)
    | conditions_of("nullity", column=COLUMNS, is_null=OTHERS),
    lambda parts: conditions_of("and or", conditions=st.lists(parts, max_size=2) | PARAMETERS),
    max_leaves=2,
)


@examples(300)
@given(CONDITIONS, st.sampled_from([TYPED, TYPED.to_pandas()]))
def test_conditions(condition, table):
    with suppress(DqHbError):
        check = dq_hb.Check(dq_hb.Range("x", min=0), row_condition=condition)
        assert list(dq_hb.Suite([check]).run(table).flags.value) in ([], [-1])


@examples(300)
@given(PERIODS | st.text(), st.sampled_from(get_args(Frequency)), st.sampled_from([None, "Asia/Tokyo"]))  # fmt: skip
@example("9" * 5000, "annual", None)
@example("1800", "annual", None)
@example("1800-01-01", "weekly", None)
def test_periods(text, frequency, zone):
    calendar = Calendar(frequency, weekday=6, timezone=zone)
    try:
        period = calendar.parse(text)
    except DqHbError:
        return
    assert calendar.parse(period) == period
    assert calendar.title(period)
    assert calendar.shift(calendar.shift(period, -13), 13) == period


@examples(300)
@given(
    phrases(
        *(
            "a",
            "1",
            "0x",
            "0o",
            "_",
            ".",
            "e",
            "2025-13-01",
            "2025-01-01 1:00:00+99",
            "~",
            "=",
            "\0",
        ),
        *(": ", "- ", "? ", ", ", "[", "]", "{", "}", "\n", " ", "\t", '"', "'", "|", "#", "---\n"),
        *("&a ", "*a ", "<<: ", "!!int ", "!!set ", "!!omap ", "!!binary ", "!!timestamp ", "!x "),
        *("\\ud800", "\\UFFFFFFFF", "%YAML 1.9\n"),
        most=10,
    )
)
def test_documents(text):
    with suppress(DqHbError):
        assert repr(read_value(text)) == repr(read_value(text))


CURRENT, PRIOR = (table[:40] for table in panel())
NAMES = st.sampled_from(["revenue", "sales", "state", "id", "absent", "", "*", "(", "1", "c", "CA"])
EXPRESSIONS = phrases("top", "2", " * ", " / ", "0", "(", ")", "round", ",").map(
    lambda text: {"$PARAMETER": text}
)
SETTINGS = NUMBERS | nested(NUMBERS | OTHERS | NAMES, NAMES | NUMBERS) | EXPRESSIONS
BUILT_INS = [
    {"type": f"expect_{name}", "kwargs": kwargs}
    for name, kwargs in {
        "column_values_to_be_between": {"column": "sales", "min_value": 0},
        "column_values_to_be_in_set": {"column": "state", "value_set": ["CA"]},
        "column_values_to_match_regex": {"column": "state", "regex": "C"},
        "compound_columns_to_be_unique": {"column_list": ["id", "state"]},
        "table_row_count_to_equal": {"value": 1},
    }.items()
]


def suite_of(kind, **kwargs):
    entry = {"type": f"expect_column_values_{kind}", "kwargs": {"column": "revenue"} | kwargs}
    return {"expectations": [entry]}


@st.composite
def suites(draw):
    """A sound suite, with a field or two changed at any level."""
    edit = draw(st.sampled_from([*EDITS.values(), *BUILT_INS]))
    if isinstance(edit, dict):
        entry, fields = edit | {"kwargs": dict(edit["kwargs"])}, [*edit["kwargs"]]
    else:
        entry, fields = as_entry(dq_hb.Check(edit)), [*type(edit).model_fields]
    suite = {"expectations": [entry], "suite_parameters": {"top": 3}}
    places = [(entry["kwargs"], name) for name in [*fields, "columns", "mostly", "row_condition"]]
    places += [(entry, name) for name in ("type", "kwargs", "severity", "meta", "description")]
    places += [(suite, name) for name in ("expectations", "suite_parameters", "name")]
    for mapping, name in draw(st.lists(st.sampled_from(places), min_size=1, max_size=2)):
        mapping[name] = draw(SETTINGS)
    return suite


@examples(100)
@given(suites())
@example(suite_of("to_be_between", min_value=10**400))
@example(suite_of("to_pass_waid_edit", on="sales", min_leaf=10**400))
@example(suite_of("to_pass_learned_edit", model="linear", lag=2**70))
@example(suite_of("to_pass_range_edit", min=0, row_condition={1: 2}))
def test_suites(document):
    with tempfile.TemporaryDirectory() as folder, suppress(DqHbError):
        write_document(path := Path(folder, "suite.yaml"), document)
        suite = dq_hb.Suite.load(path)
        assert suite.version == dq_hb.Suite.load(path).version
        result = suite.run(CURRENT, PRIOR, key="id")
        assert set(result.flags.edit) <= set(result.summary.edit)


# None of these leads out of the survey's folder.
PLACES = st.sampled_from(
    [
        *("in", "in/*.csv", "in/{period}.csv", "in/**{period}", "suite.yaml", "suite.yaml/x", "\0"),
        *("~nobody here", "x" * 300, "${UNSET}", "nothing://x", "file://in", "sqlite:///x.db"),
        *(
            "sqlite://",
            "sqlite:///x.db?timeout=soon",
            "2024-01",
            "2199-12",
            "daily",
            "name",
            "mean",
        ),
    ]
)
FIELDS = st.sampled_from([*Source.model_fields])
DEFINED = PLACES | nested(NUMBERS | OTHERS | NAMES | PLACES, NAMES | FIELDS | NUMBERS)


@examples(40)
@given(st.sampled_from([*Survey.model_fields, *Source.model_fields, "type"]), DEFINED)
@example("key", ["id", "id"])
@example("store", "x" * 300)
@example("plugins", "x" * 300)
@example("imputation", {1: 2})
@example("source", {1: 2})
@example("delimiter", "\0")
@example("codes", [[]])
def test_surveys(field, value):
    changes = {field: value}
    if field in Source.model_fields:
        changes = {"source": {"path": "in/{period}.csv"} | changes}
    with tempfile.TemporaryDirectory() as folder:
        office = Office(Path(folder))
        office.redefine(**changes)
        office.deliver("2024-01")
        office.deliver("2024-02", U07=1000)
        for command in (["finalise", "2024-01"], ["callbacks", "2024-02"], ["status"]):
            run = office.cli(*command)
            assert "DQ_HB_DEBUG" not in run.err
            # A check that crashed is reported by its error's type, as a plugin's rightly is.
            crash = re.search(r"(?<!imported: )\b[A-Z]\w+(Error|Exception)\b", run.err + run.out)
            assert not crash, run.err + run.out
