"""YAML and JSON that would take too long, or that Python cannot build, are refused."""

import json

import pandera.pandas as pa
import pytest

import dq_hb
import dq_hb.pandera  # noqa: F401 (it registers the checks)
from dq_hb.engine.document import read_value
from dq_hb.gx import load_suite
from dq_hb.survey import Survey
from dq_hb.survey.file_imputation import read_chain

RANGE = "expect_column_values_to_pass_range_edit"


def doubled(first, twice):
    """Thirty levels, each of which holds the one before it twice."""
    text = f"&a0 {first}"
    for level in range(30):
        text = f"&a{level + 1} " + twice.replace("X", f"{text}, *a{level}")
    return text


def side_by_side(first, later, levels):
    lines = [f"a{n + 1}: &a{n + 1} " + later.replace("X", f"*a{n}") for n in range(levels)]
    return "\n".join([f"a0: &a0 {first}", *lines])


NULLITY = "{type: nullity, column: {name: x}, is_null: true}"
CONDITIONS = side_by_side(NULLITY, "{type: or, conditions: [X, X, X, X]}", 15)


@pytest.mark.parametrize("read", [dq_hb.Suite.load, load_suite, Survey.load, read_chain])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONDITIONS, r"line \d: aliases make the document over 200 times as large"),
        (doubled("[1]", "[X]"), "aliases make the document"),
        (side_by_side("{k: 1}", "{<<: [X, X, X, X]}", 20), "aliases make the document"),
        (side_by_side("[1]", "[X]", 600), "nested more than 50 levels deep"),
        ("a: &a [*a]", r"line 1: the alias \*a is inside its own value"),
        ("".join(f"{' ' * n}a:\n" for n in range(600)), "line 50: is nested more than 50"),
        ('{"a":' * 600 + "1" + "}" * 600, "nested more than 50 levels deep"),
        ("name: a\ngaps: [2025-13-01]", "line 2: .* '2025-13-01' is no date"),
        ("a: !!bool perhaps", "'perhaps' is no bool"),
        ("a: " + "9" * 5000, "is no int"),
        ("{[{}]: 1}", "not valid YAML"),
    ],
    ids=lambda text: text[:20],
)
def test_a_refusal(tmp_path, read, text, message):
    (path := tmp_path / "file.yaml").write_text(text)
    with pytest.raises(dq_hb.DefinitionError, match=f"file.yaml: .*{message}"):
        read(str(path))


def test_anchors_and_merges(tmp_path):
    exempt = (
        f"{{type: comparison, column: {{name: id}}, operator: NOT_IN, parameter: {[*range(500)]}}}"
    )
    lines = [f"- {{type: {RANGE}, kwargs: &same {{column: x, min: 0, row_condition: {exempt}}}}}"]
    lines += [f"- {{type: {RANGE}, kwargs: {{<<: *same, column: x{n}}}}}" for n in range(300)]
    (path := tmp_path / "suite.yaml").write_text("\n".join(["expectations:", *lines]))
    last = dq_hb.Suite.load(path).checks["x299_range"]
    assert (last.edit.min, last.row_condition.parameter) == (0, [*range(500)])


def test_json_is_read_as_json_reads_it():
    document = {"\U00020bb7": ["Umsätze \U0001f4c8", 1e300, None, "a/b\t"]}
    assert read_value(json.dumps(document)) == document


def test_aliases_in_a_pandera_schema_are_not_written_out():
    checks = f"checks:\n  range_edit: {{column: x, min: {doubled('[1]', '[X]')}}}"
    with pytest.raises(dq_hb.DefinitionError, match="min: input should be a valid number"):
        pa.DataFrameSchema.from_yaml(f"schema_type: dataframe\ncolumns: {{}}\n{checks}")
