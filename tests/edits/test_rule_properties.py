"""Random rules of the whole language, against exact fractions and against brute force."""

import operator
import random
from fractions import Fraction
from itertools import combinations, product

import pandas as pd
import pytest

import dq_hb
from dq_hb.logic import cores

SIGNS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
NUMBERS = "abcd"


def random_arithmetic(rng, names):
    """A tree that uses each of the names once."""
    if len(names) == 1:
        if rng.random() < 0.3:
            return (rng.choice("+-*/"), names[0], Fraction(rng.choice(["2", "0.1", "-3"])))
        return names[0]
    if rng.random() < 0.2:
        return ("sum", *names)
    cut = rng.randrange(1, len(names))
    halves = [random_arithmetic(rng, half) for half in (names[:cut], names[cut:])]
    return (rng.choice("+-*//"), *halves)


def random_comparison(rng):
    names = rng.sample(NUMBERS, rng.randint(1, 4))
    cut = rng.randint(1, len(names))
    constant = Fraction(rng.choice(["0", "1", "0.3", "-2"]))
    right = random_arithmetic(rng, names[cut:]) if names[cut:] else constant
    return (rng.choice(list(SIGNS)), random_arithmetic(rng, names[:cut]), right)


def random_logic(rng, comparison, depth=2):
    kind = rng.choice(["and", "or", "not", "leaf", "leaf"]) if depth else "leaf"
    if kind != "leaf":
        count = 1 if kind == "not" else 2
        return (kind, *(random_logic(rng, comparison, depth - 1) for _ in range(count)))
    if rng.random() < 0.6:
        return comparison(rng)
    presence = (rng.choice(["given", "missing"]), rng.choice("abky"))
    return rng.choice([presence, presence, ("answer", rng.choice(list(ANSWERS))), ("text", "x")])


ANSWERS = {"y": True, "y == true": True, "y != TRUE": False, "false == y": False}


def random_rule(rng, comparison, depth):
    if rng.random() < 0.4:
        return ("if", random_logic(rng, comparison, 0), random_logic(rng, comparison, depth - 1))
    return random_logic(rng, comparison, depth)


def spelt(tree):
    match tree:
        case str():
            return tree
        case Fraction():
            return f"({float(tree)})"
        case ("if", condition, demand):
            return f"if {spelt(condition)} then {spelt(demand)}"
        case ("not", inner):
            return f"(not {spelt(inner)})"
        case ("sum", *names):
            return f"sum({', '.join(names)})"
        case ("given" | "missing" as state, name):
            return f"{name} is {state}"
        case ("answer", text):
            return text
        case ("text", category):
            return f"k == '{category}'"
        case (sign, left, right):
            return f"({spelt(left)} {sign} {spelt(right)})"


def nodes(tree):
    yield tree
    if isinstance(tree, tuple):
        for child in tree[1:]:
            yield from nodes(child)


def names_under(kinds, trees):
    found = [node for tree in trees for node in nodes(tree) if isinstance(node, tuple)]
    return {name for kind, *names in found if kind in kinds for name in names}


class Judge:
    """The meaning of rules as the manual gives it. `at_gap` says what a gap makes of a leaf."""

    def __init__(self, trees, at_gap=lambda leaf: True):
        self.tested = names_under(("given", "missing"), trees)
        self.summed = names_under(("sum",), trees)
        self.at_gap = at_gap

    def holds(self, tree, record, wanted=True):
        match tree:
            case ("if", condition, demand):
                return self.holds(condition, record, False) or self.holds(demand, record)
            case ("not", inner):
                return self.holds(inner, record, not wanted)
            case ("and" | "or" as joint, *parts):
                join = all if (joint == "and") == wanted else any
                return join(self.holds(part, record, wanted) for part in parts)
            case ("given" | "missing" as state, name):
                return ((record[name] is None) == (state == "missing")) == wanted
            case ("answer", text):
                return record["y"] is None or (record["y"] == ANSWERS[text]) == wanted
            case ("text", category):
                return record["k"] is None or (record["k"] == category) == wanted
        return self.compares(tree, record, wanted)

    def compares(self, tree, record, wanted):
        names = {node for side in tree[1:] for node in nodes(side) if isinstance(node, str)}
        blanks = {name for name in names if record[name] is None}
        if (blanks - names_under(("sum",), [tree])) & self.tested or (blanks and len(names) == 1):
            return True
        if blanks - self.tested - self.summed:
            return self.at_gap(tree)
        over_zero = []
        left, right = (self.value(side, record, over_zero) for side in tree[1:])
        if over_zero:
            return not any(over_zero)
        return SIGNS[tree[0] if wanted else OPPOSITES[tree[0]]](left, right)

    def value(self, tree, record, over_zero):
        match tree:
            case str():
                return Fraction(str(record[tree] or 0))
            case Fraction():
                return tree
            case ("sum", *names):
                return sum(self.value(name, record, over_zero) for name in names)
        left, right = (self.value(side, record, over_zero) for side in tree[1:])
        if tree[0] == "/" and not right:
            over_zero.append(left)
            return None
        if left is None or right is None:
            return None
        return ARITHMETIC[tree[0]](left, right)


def random_records(rng, count, numbers):
    choices = dict.fromkeys(NUMBERS, numbers) | {"y": [True, False, None], "k": ["x", "z", None]}
    return [{name: rng.choice(cells) for name, cells in choices.items()} for _ in range(count)]


def as_table(records):
    return pd.DataFrame(records).astype(dict.fromkeys(NUMBERS, float) | {"y": "boolean"})


def parsed(trees):
    """The rules, or None if they are refused for a reason that random rules may give."""
    try:
        return dq_hb.Rules([spelt(tree) for tree in trees])
    except dq_hb.DefinitionError as error:
        if "no record can satisfy" in str(error) or "too many alternatives" in str(error):
            return None
        raise


def has_no_division(tree):
    return not any(isinstance(node, tuple) and node[0] == "/" for node in nodes(tree))


@pytest.mark.filterwarnings("ignore::dq_hb.UncheckedWarning")
@pytest.mark.parametrize("seed", range(3))
def test_checking_agrees_with_exact_fractions(seed):
    rng = random.Random(seed)
    verdicts = set()
    for _ in range(50):
        tree = random_rule(rng, random_comparison, depth=2)
        if not (rules := parsed([tree])):
            continue
        records = random_records(rng, 40, [0, 0, 1, 2, -1, 0.1, 0.2, 0.3, -6, None])
        units = rules.run(as_table(records)).units
        # A division by zero may be plain to see in spite of a gap elsewhere.
        lenient, strict = Judge([tree]), Judge([tree], has_no_division)
        for record, broken, status in zip(records, units.broken, units.status, strict=True):
            if not lenient.holds(tree, record):
                assert (status, broken) == ("flagged", spelt(tree)), record
            elif strict.holds(tree, record):
                assert pd.isna(broken), (spelt(tree), record)
                if None not in record.values():
                    assert status == "accepted", (spelt(tree), record)
            verdicts.add(status)
    assert verdicts == {"accepted", "flagged", "excluded"}


def random_linear_comparison(rng):
    first, second, third = rng.sample("abc", 3)
    sides = [
        (("/", first, second), Fraction(rng.choice([-1, 1, 2]))),
        (("sum", first, second), third),
        (first, Fraction(rng.choice([0, 1]))),
    ]
    return (rng.choice(["==", "<=", ">="]), *rng.choice(sides))


# Fine enough for rules with such small coefficients.
STEPS = (
    [Fraction(n, 2) for n in range(-12, 13)] + [Fraction(1, n) for n in (-8, -4, 4, 8)] + [-20, 20]
)
GRID = dict.fromkeys("abc", STEPS)
GRID |= {"y": [True, False], "k": ["x", "z"]}


def can_repair(judge, trees, record, free):
    optional = judge.tested | judge.summed
    choices = [GRID[name] + ([None] if name in optional else []) for name in free]
    for values in product(*choices):
        changed = record | dict(zip(free, values, strict=True))
        if all(judge.holds(tree, changed) for tree in trees):
            return True
    return False


@pytest.mark.filterwarnings("ignore::dq_hb.UncheckedWarning")
@pytest.mark.parametrize("by_solver", [False, True])
def test_locating_agrees_with_brute_force(monkeypatch, by_solver):
    monkeypatch.setattr(cores, "_MOST_BRANCHES", 0 if by_solver else 2000)
    rng = random.Random(by_solver)
    sizes = set()
    for _ in range(15 if by_solver else 40):
        trees = [random_rule(rng, random_linear_comparison, depth=1) for _ in range(3)]
        if not (rules := parsed(trees)):
            continue
        judge = Judge(trees)
        records = random_records(rng, 6, [0, 1, 1, 2, 2, -1, None])
        marks = rules.locate(as_table(records))
        for row, record in enumerate(records):
            marked = list(marks.columns[marks.iloc[row]])
            blank = {name for name in rules.subjects if record[name] is None}
            gaps = blank - judge.tested - judge.summed
            case = rules.rules, record, marked
            assert gaps <= set(marked), case
            if len(set(marked) & set("abc")) < 3:
                assert can_repair(judge, trees, record, marked), case
            others = sorted(set(rules.subjects) - gaps)
            for fewer in (
                combinations(others, len(marked) - len(gaps) - 1) if set(marked) > gaps else []
            ):
                free = [*gaps, *fewer]
                if len(set(free) & set("abc")) < 3:
                    assert not can_repair(judge, trees, record, free), case
            sizes.add(len(marked) - len(gaps))
    assert sizes >= {0, 1, 2}


@pytest.mark.parametrize("seed", range(2))
def test_a_repair_passes_or_says_that_it_does_not(seed, recwarn):
    rng = random.Random(seed)
    for comparison in [random_comparison, random_linear_comparison] * 10:
        trees = [random_rule(rng, comparison, depth=1) for _ in range(2)]
        if not (rules := parsed(trees)):
            continue
        table = as_table(random_records(rng, 15, [0, 1, 1, 2, 3, -1, None]))
        marks = rules.locate(table)
        recwarn.clear()
        repaired = rules.repair(table)
        said = [str(warning.message) for warning in recwarn]
        assert {warning.category for warning in recwarn} <= {dq_hb.UncheckedWarning}, said
        if rules.run(repaired).count("flagged"):
            assert said, rules.rules
        differs = repaired.astype("string").fillna("") != table.astype("string").fillna("")
        assert not (differs & ~marks).any(axis=None), rules.rules
        assert repaired.y.dtype == "boolean"


PARTS = (
    "a b c `d` 'k' sum ( ) [ ] , : + - * / == != <= < > = if then and or not in is given missing "
    "for true false 0 1 2.5 1e99 1e-99 1__ {a} a{b} ` ' % \\ \x00 ² ٣ None lambda"
)
TEMPLATES = [
    "for a in ( b , c ) : a / b <= 2",
    "if a > 0 and not c then b is not missing",
    "sum ( a , b ) * c == 1e99 * b",
    "a not in ( 1 , 2.5 ) or c == true",
]


@pytest.mark.filterwarnings("ignore::dq_hb.UncheckedWarning")
def test_any_text_gives_a_result_or_our_own_message():
    rng = random.Random(0)
    table = pd.DataFrame({"a": [0, 1e308, None], "b": [1, -1e308, 0], "c": [0, 1, 1]})
    outcomes = set()
    for _ in range(1500):
        words = rng.choice(TEMPLATES).split()
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(words) + 1)
            words[place : place + rng.randint(0, 2)] = rng.choices(
                PARTS.split(), k=rng.randint(0, 2)
            )
        try:
            outcomes.add(type(dq_hb.Rules([" ".join(words)]).run(table).flags))
        except (dq_hb.DefinitionError, dq_hb.DataError) as error:
            outcomes.add(type(error))
    assert outcomes == {pd.DataFrame, dq_hb.DefinitionError, dq_hb.DataError}


@pytest.mark.parametrize(
    "rule",
    [
        "a + " * 100_000 + "a > 0",
        "not " * 1900 + "a > 0",
        "-" * 1900 + "a > 0",
        "sum(" * 600 + "a" + ")" * 600 + " > 0",
        "a > " + "9" * 1_000_000,
        "a > " + "9" * 100_000 + "x",
        "a > 0" + " " * 1_000_000 + "%",
        "a > 1e999999999",
        " * ".join(f"(a{n} + b{n})" for n in range(200)) + " > 0",
        " + ".join(f"a{n} / b{n}" for n in range(200)) + " > 0",
        "a * " * 900 + "a > 0",
        "for x in (a, b): " * 100 + "x > 0",
        "".join(f"for {x} in ({', '.join(map(str, range(99)))}): " for x in "xyz")
        + "a{x}{y}{z} > 0",
    ],
    ids=lambda rule: rule[:20],
)
def test_a_monstrous_rule_is_refused_in_a_few_words(rule):
    with pytest.raises(dq_hb.DefinitionError) as refusal:
        dq_hb.Rules([rule])
    assert len(str(refusal.value)) < 500
