import json
from itertools import combinations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import dq_hb
from benchmarks import firms
from dq_hb.logic import cores, elimination, localisation
from dq_hb.logic.rule_set import RuleSet
from dq_hb.report.flags import explained
from tests.support import shared
from tests.surveys import Office, cli


def marked(marks):
    return set(marks.index[marks])


def located(rules, settings=None, **record):
    """The names of the fields that must change in one record."""
    marks = dq_hb.Rules(rules, **(settings or {})).locate(pd.DataFrame([record])).iloc[0]
    return " ".join(marks.index[marks])


def test_as_many_fields_as_banff_in_every_reference_record():
    rules = dq_hb.Rules.load(shared("data/multivariate/retailers_rules.txt"))
    table = pd.read_csv(shared("data/multivariate/retailers.csv"))
    banff = pd.read_csv(shared("reference/error_localisation/errorloc_retailers.csv"))
    marks = rules.locate(table)
    assert list(marks.sum(axis=1)) == list(banff.n_fields_total)
    wrong = marks & table.notna()
    for row, options in enumerate(banff.all_minimal_observed_sets.fillna("")):
        assert marked(wrong.iloc[row]) in [set(option.split()) for option in options.split("|")]

    rules = dq_hb.Rules.load(shared("data/multivariate/synthetic_survey_rules.txt"))
    counts = rules.locate(
        pd.read_csv(shared("data/multivariate/synthetic_survey_10k.csv"), index_col="id")
    ).sum(axis=1)
    banff = pd.read_csv(shared("reference/error_localisation/errorloc_synthetic_10k.csv"))
    assert counts[counts > 0].to_dict() == dict(zip(banff.id, banff.n_fields, strict=True))


NAMES = list("abcd")
atoms = st.tuples(
    st.lists(st.integers(-2, 2), min_size=4, max_size=4).filter(any),
    st.sampled_from(["<=", "<=", "==", "<"]),
    st.integers(-3, 6),
)
# A clause is some linear atoms, and perhaps the categories of k that excuse it.
clauses = st.tuples(
    st.lists(atoms, min_size=1, max_size=2), st.sampled_from(["", "", "", "x", "xy"])
)
cells = st.sampled_from([0, 1, 2, 3, 5, -1, np.nan])


def spelt(clause):
    linear_atoms, excuses = clause
    texts = []
    for coefficients, sense, limit in linear_atoms:
        terms = [f"{factor} * {name}" for factor, name in zip(coefficients, NAMES, strict=True)]
        texts.append(f"{' + '.join(terms)} {sense} {limit}")
    return " or ".join(texts + [f"k == '{category}'" for category in excuses])


def feasible(system, record, free):
    """Whether the free fields can repair a record, by trying every category and choice of atoms."""
    bounds = [(None, None) if name in free else (record[name], record[name]) for name in NAMES]
    categories = "xyz" if "k" in free else record["k"]
    for category in categories:
        binding = [linear_atoms for linear_atoms, excuses in system if category not in excuses]
        if any(can_all_hold(chosen, bounds) for chosen in product(*binding)):
            return True
    return False


def can_all_hold(linear_atoms, bounds):
    """Solve a linear programme whose last unknown is the room in the strict inequalities."""
    if not linear_atoms:
        return True
    rows, limits = [], []
    for coefficients, sense, limit in linear_atoms:
        rows.append([*coefficients, 1 if sense == "<" else 0])
        limits.append(limit)
        if sense == "==":
            rows.append([-factor for factor in coefficients] + [0])
            limits.append(-limit)
    solution = linprog([0, 0, 0, 0, -1], rows, limits, bounds=[*bounds, (0, 1)])
    return solution.success and solution.x[-1] > 1e-7


@pytest.mark.parametrize("by_solver", [False, True])
@settings(max_examples=80)
@given(
    system=st.lists(clauses, min_size=2, max_size=5),
    records=st.lists(
        st.tuples(cells, cells, cells, cells, st.sampled_from("xyz")), min_size=1, max_size=3
    ),
    weights=st.lists(st.sampled_from([1, 1, 2, 3.5]), min_size=5, max_size=5),
)
def test_minimal_and_feasible_against_brute_force(by_solver, system, records, weights):
    names = [*NAMES, "k"]
    table = pd.DataFrame(records, columns=names)
    weights = dict(zip(names, weights, strict=True))
    try:
        rules = dq_hb.Rules([*map(spelt, system), "k in ('x', 'y', 'z')"], weights=weights)
    except dq_hb.DefinitionError:
        assert not feasible(system, {}, names)
        assume(False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cores, "_MOST_BRANCHES", 0 if by_solver else 2000)
        marks = rules.locate(table)

    def weight_of(fields):
        return sum(weights[name] for name in fields)

    subsets = [set(fields) for size in range(6) for fields in combinations(names, size)]
    subsets.sort(key=weight_of)
    for row, record in table.iterrows():
        changed = marked(marks.loc[row])
        missing = marked(record.isna())
        best = next(free for free in subsets if missing <= free and feasible(system, record, free))
        assert missing <= changed
        assert feasible(system, record, changed)
        assert weight_of(changed) == weight_of(best)


def test_the_search_and_the_solver_agree_on_36_linked_variables(monkeypatch):
    table = firms.spoilt(firms.clean(300, 3))
    searched = dq_hb.Rules(firms.rules(3)).locate(table).sum(axis=1)
    for module, limit in ((localisation, "_SETS_PER_RECORD"), (elimination, "_MOST_PAIRS")):
        monkeypatch.setattr(module, limit, -1)
        assert dq_hb.Rules(firms.rules(3)).locate(table).sum(axis=1).equals(searched)
    assert searched.max() >= 3


def test_touching_every_broken_rule_is_not_enough():
    # Changing b alone meets both broken rules, but a and c still imply that no b will do.
    assert len(located(["a <= b", "b <= c"], a=5, b=np.nan, c=1).split()) == 2
    result = dq_hb.Rules(["a <= b", "b <= c"]).run(
        pd.DataFrame({"a": [5, 0, 0], "b": [None, None, 0], "c": 1})
    )
    assert list(result.units.reason.fillna("")) == ["broken_rule", "missing", ""]


@pytest.mark.parametrize("by_solver", [False, True])
@pytest.mark.parametrize("scale", [1e-3, 0.1, 1, 1e6, 1e12])
def test_values_of_any_size(monkeypatch, scale, by_solver):
    monkeypatch.setattr(cores, "_MOST_BRANCHES", 0 if by_solver else 2000)  # no elimination
    rules = ["a + b == c", "b + d == e", "a >= 0", "b >= 0", "d >= 0", "if a > 0 then d > 0"]
    record = {
        "a": 0.1 * scale,
        "b": 0.2 * scale,
        "c": 0.3 * scale,
        "d": 0.7 * scale,
        "e": 0.9 * scale,
    }
    assert located(rules, **record) == ""
    assert located(rules, **record | {"b": 0.2 * scale + min(scale / 10, 1)}) == "b"
    assert located([*rules, "e <= 1e13 * f"], **record | {"b": 5 * scale, "f": -0.001}) == "b f"


@pytest.mark.parametrize(
    ("rule", "passing", "failing"),
    [
        ("a + b = c", (1, 2, 3), (1, 2, 4)),
        ("0 <= a < b", (0, 1, 0), (1, 1, 0)),
        ("(a + b) / 2 ≥ -c * 1e1", (1, 1, -0.1), (1, 1, -0.2)),
        ("a != 1 AND NOT b <> 2", (0, 2, 0), (1, 2, 0)),
        ("a in (1, 2)", (2, 0, 0), (1.5, 0, 0)),
        ("IF a > 0 and b > 0 THEN c >= a or c = 0", (1, 1, 0), (2, 1, 1)),
        ("if `the size` == 'very small' then a <= 1_000", (1000, 0, 0), (1001, 0, 0)),
        ("`the size` not in ['very small', \"if\"] or a == class.1", (5, 0, 0), (4, 0, 0)),
    ],
)
def test_how_rules_are_written(rule, passing, failing):
    table = pd.DataFrame([passing, failing], columns=list("abc")).assign(
        **{"the size": "very small", "class.1": 5}
    )
    assert list(dq_hb.Rules([rule]).run(table).units.status) == ["accepted", "flagged"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("a / 0 <= 2", "divides by zero"),
        ("then > 0", "cannot be read"),
        ("a not in ()", "empty list"),
        ("a <= " + "9" * 400, "more than 300 digits"),
        ("a <= 1e99 * 1e99 * 1e99 * 1e99", "too large"),
        ("a + b is given", "only of one column"),
        ("a is there", "only with `given` or `missing`"),
        ("a or a > 1", "both as a number and as yes or no"),
        ("for x in (a, b) x >= 0", "should be written like"),
        ("for x in (a, b): `x sales` >= 0", "never uses x"),
        ("sales_{x} >= 0", "no `for`"),
        ("a + b", "compares nothing"),
        ("a - a == 0", "depends on no column"),
        ("a > 'x'", "compare text only by"),
        ("a == 'x' or a > 1", "both as a number and as text"),
        ("if a > 1 b > 2", "cannot be read"),
        ("total cost >= 0", "backticks"),
        ("a <= 5%", "from '%' on"),
        ("__import__('os').system('true') == 0", "cannot be read"),
        ("abs(a) <= 1", "Only sum is"),
        ("(" * 900 + "a > 0" + ")" * 900, "cannot be read"),
        (" or ".join(f"(a > {n} and b > {n})" for n in range(12)), "too many alternatives"),
    ],
    ids=lambda text: text[:30],
)
def test_a_badly_written_rule_is_refused_by_name(rule, message):
    with pytest.raises(dq_hb.DefinitionError, match=f"rule 'mine': .*{message}"):
        dq_hb.Rules({"fine": "z >= 0", "mine": rule})


def test_contradictory_and_redundant_rules_are_named():
    with pytest.raises(dq_hb.DefinitionError, match=r"satisfy all of 'sum', 'parts', 'cap'$"):
        dq_hb.Rules(
            {"sum": "a + b == c", "other": "d >= a", "parts": "a > 0 and b >= 0", "cap": "c <= 0"}
        )
    with pytest.raises(dq_hb.DefinitionError, match="satisfy all of 'k', 'x', 'y'"):
        dq_hb.Rules({"k": "k in ('x', 'y')", "x": "k != 'x'", "y": "if k == 'y' then k == 'x'"})
    rules = dq_hb.Rules(
        {
            "sum": "a + b == c",
            "a": "a >= 0",
            "b": "b >= 0",
            "c": "c >= 0",
            "idle": "if a < 0 then d > 9",
        }
    )
    assert rules.redundant() == {"c": ["sum", "a", "b"], "idle": ["a"]}


def test_redundant_rules_are_sought_only_on_request(tmp_path, monkeypatch):
    (tmp_path / "rules.txt").write_text("a >= 1\na >= 0\n")
    (tmp_path / "in.csv").write_text("id,a\nx,1\n")
    command = ["check", tmp_path / "in.csv", "--key", "id", "--rules", tmp_path / "rules.txt"]
    sentence = "The rule 'a >= 0' is redundant: it follows from 'a >= 1'."
    assert sentence in cli(*command, "--redundant").err
    monkeypatch.setattr(RuleSet, "redundant", property(lambda _: pytest.fail("it was sought")))
    assert cli(*command).code == 0
    assert not dq_hb.Rules("a >= 1\na >= 0").run(pd.DataFrame({"a": [1]})).summary.notes


def test_tolerance_is_for_sums_and_weights_choose_the_field():
    rules = ["a + b == c", "a >= 0"]
    assert located(rules, {"tolerance": 1}, a=1, b=1, c=3) == ""
    assert located(rules, {"tolerance": 1}, a=-0.5, b=2, c=2) == "a"
    assert located(rules, {"tolerance": 1, "weights": {"c": 0.5}}, a=1, b=1, c=3.01) == "c"


@pytest.mark.parametrize(
    ("rule", "record", "broken"),
    [
        ("a + b == c", (1e308, 1e308, 5), True),
        ("c == a + b", (1e308, 1e308, 5), True),
        ("a + b == c", (1e308, 5, 1.7e308), True),
        ("a + b == c", (8e307, 8e307, 1.6e308), False),
        ("a + b <= c", (1e308, 1e308, 1.7e308), True),
        ("a + b < c", (-1e308, -1e308, 5), False),
        ("if a + b > 0 then c > 9", (1e308, 1e308, 5), True),
    ],
)
def test_sums_that_overflow(rule, record, broken):
    table = pd.DataFrame([record], columns=["a", "b", "c"])
    rules = dq_hb.Rules(rule)
    flags = rules.run(table).flags
    assert list(flags.broken) == ([rule] if broken else [])
    assert flags.score.between(1, 100).all()
    assert not np.isinf(flags.expected).any()
    assert rules.locate(table).sum().sum() == broken


def test_a_sum_that_overflows_in_the_solver_stays_flagged(monkeypatch):
    monkeypatch.setattr(cores, "_MOST_BRANCHES", 0)
    with pytest.warns(dq_hb.UncheckedWarning, match="could not be solved"):
        assert located("a + b == c", a=1e308, b=1e308, c=5) == "a b c"


def test_a_record_that_time_runs_out_for_is_reported(monkeypatch):
    monkeypatch.setattr(localisation, "_SETS_PER_RECORD", 0)
    table = pl.DataFrame({"a": [1, 1], "b": [1, 2], "c": [2, 2], "d": [0, 0], "note": [None, "x"]})
    with pytest.warns(dq_hb.UncheckedWarning, match="1 record could not be solved.* row 1 "):
        marks = dq_hb.Rules(["a + b == c", "d >= 0"], time_limit=0).locate(table)
    assert marks.rows() == [(False,) * 5, (True, True, True, False, False)]


def test_a_flag_names_its_fields_and_rules_and_what_would_pass():
    rules = dq_hb.Rules({"sum": "a + b == c", "share": "a <= 0.5 * c", "positive": "d > 0"})
    result = rules.run(pd.DataFrame({"a": [4000], "b": 6, "c": 10, "d": 0}))
    assert list(explained(result)["explanation"]) == [
        "a 4,000 must change; only 4 would pass. The suspect fields are a, d. The record breaks sum; share; positive"
    ]


def test_a_survey_is_reviewed_by_the_suspect_field(tmp_path):
    rules = dq_hb.Rules("# in thousands\nwages + social == cost\nsocial <= wages")
    office = Office(tmp_path, [rules], label=None)
    table = pd.DataFrame({"id": ["A", "B"], "wages": 10, "social": [2, 2000], "cost": 12})
    office.deliver("2024-01", table)
    assert "B social" in office.cli("finalise", "2024-01").err
    office.decide("2024-01", "correct", "B", new=2)
    assert office.cli("finalise", "2024-01").code == 0
    assert list(office.final("2024-01").social) == [2, 2]

    (tmp_path / "rules.txt").write_text("\ufeffwages + social = cost\r\n\r\nsocial <= wages\r\n")
    run = cli(
        "check",
        tmp_path / "in/2024-01.csv",
        "--key",
        "id",
        "--rules",
        tmp_path / "rules.txt",
        "--hard",
        "--format",
        "json",
    )
    assert run.code == 1
    assert [(row["id"], row["fields"]) for row in json.loads(run.out)] == [("B", "social")]
