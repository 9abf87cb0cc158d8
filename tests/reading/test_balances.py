"""Finding balances in simulated tables in which they were planted, and in real ones."""

import numpy as np
import polars as pl
import pytest

from dq_hb.reading.guessing.balances import guess_balances
from tests.support import shared


def found_in(columns):
    table = pl.DataFrame(columns, nan_to_null=True)
    return guess_balances([table], table.columns)


def sides(added, total, subtracted=()):
    """A balance, whichever way round it is written."""
    return frozenset([frozenset(added), frozenset([total, *subtracted])])


def all_sides(balances):
    return {sides(one.added, one.total, one.subtracted) for one in balances}


def amounts(rng, sizes, zeros=0.0):
    values = sizes * rng.lognormal(rng.normal(0, 0.7), 0.7, sizes.size)
    return values * (rng.random(sizes.size) >= zeros)


def simulated(seed, units=500, groups=3, others=4):
    """A shuffled form of subtotals, their total, a profit and unrelated figures, and its balances."""
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(7, 1.5, units)
    columns, planted = {}, set()

    def add_up(total, parts):
        columns[total] = sum(columns[part] for part in parts)
        planted.add(sides(parts, total))

    for group in range(groups):
        parts = [f"part {group}.{number}" for number in range(rng.integers(2, 8))]
        for number, part in enumerate(parts):
            columns[part] = amounts(
                rng, sizes, rng.choice([0, 0.5, 0.97] if number > 1 else [0, 0.3])
            )
        add_up(f"subtotal {group}", parts)
    add_up("revenue", [f"subtotal {group}" for group in range(min(groups, 6))])
    columns["costs"] = columns["revenue"] * rng.lognormal(-0.1, 0.2, units)
    columns["profit"] = columns["revenue"] - columns["costs"]
    planted.add(sides(["costs", "profit"], "revenue"))
    columns |= {f"other {n}": amounts(rng, sizes, rng.choice([0, 0.6])) for n in range(others)}

    decimals, blanks = rng.choice([0, 1, 3]), rng.choice(["none", "zeros", "unknown"])
    for name, exact in columns.items():
        values = exact.round(decimals)
        wrong = rng.random(units) < 0.004
        values[wrong] *= rng.choice([10, 1000, -1, 0], wrong.sum())
        if blanks == "zeros":
            values[(values == 0) & (rng.random(units) < 0.7)] = np.nan
        if blanks == "unknown":
            values[rng.random(units) < 0.04] = np.nan
        columns[name] = values
    columns["nothing"] = np.zeros(units)
    return {name: columns[name] for name in rng.permutation(list(columns)).tolist()}, planted


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_planted_balances_are_found(seed):
    columns, planted = simulated(seed)
    assert all_sides(found_in(columns)) == planted


def unrelated(seed):
    rng = np.random.default_rng(seed)
    units = rng.choice([3, 8, 25, 60, 400])
    sizes = rng.lognormal(rng.choice([-2, -1, 0, 1, 6]), rng.choice([0.1, 1]), units)
    columns = {
        f"count {n}": rng.poisson(amounts(rng, sizes, rng.choice([0, 0.9]))) for n in range(12)
    }
    first = columns["count 0"]
    near_copy = first + (rng.random(units) < 0.05)
    return columns | {
        "copy": first,
        "near copy": near_copy,
        "double": 2 * columns["count 1"],
        "zero": 0 * first,
    }


@pytest.mark.parametrize("seed", range(30))
def test_none_is_found_among_unrelated_counts_and_copies(seed):
    assert found_in(unrelated(seed)) == []


def test_a_form_of_over_200_figures():
    columns, planted = simulated(1, units=600, groups=20, others=100)
    assert len(columns) > 200
    assert all_sides(found_in(columns)) == planted


def parts(count, units=300, seed=0):
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(9, 1, units)
    return [amounts(rng, sizes) for _ in range(count)]


def test_a_total_of_forty_parts():
    columns = {f"part {number}": part.round() for number, part in enumerate(parts(40))}
    [balance] = found_in({"total": sum(columns.values())} | columns)
    assert (balance.added, balance.total) == (tuple(columns), "total")


def test_a_part_that_only_one_of_many_records_has():
    a, b = (part.round() for part in parts(2, units=50_000))
    rare = np.zeros(a.size)
    rare[123] = 777
    [balance] = found_in({"a": a, "b": b, "rare": rare, "total": a + b + rare})
    assert (balance.added, balance.held) == (("a", "b", "rare"), 50_000)


def test_differences_are_written_as_the_form_has_them():
    revenue, costs, opening, bought, sold = (part.round() for part in parts(5))
    opening += sold
    profit, stock = found_in(
        {"revenue": revenue, "costs": costs, "profit": revenue - costs}
        | {"opening": opening, "bought": bought, "sold": sold, "closing": opening + bought - sold}
    )
    assert (profit.added, profit.subtracted, profit.total) == (("revenue",), ("costs",), "profit")
    assert (stock.added, stock.subtracted) == (("opening", "bought"), ("sold",))


def test_a_two_way_table_gets_no_balance_that_the_others_imply():
    cells = np.reshape(parts(12), (3, 4, -1)).round()
    columns = {f"{row}.{column}": cells[row, column] for row in range(3) for column in range(4)}
    columns |= {f"row {number}": total for number, total in enumerate(cells.sum(axis=1))}
    columns |= {f"column {number}": total for number, total in enumerate(cells.sum(axis=0))}
    found = found_in(columns | {"all": cells.sum(axis=(0, 1)), "copy": cells[0, 0]})
    assert len(found) == 3 + 4 + 1
    assert {name for balance in found for name in balance.figures} == {*columns, "all"}
    assert all(len(balance.added) <= 4 and not balance.subtracted for balance in found)


@pytest.mark.parametrize(
    ("rounded", "tolerance"),
    [
        (lambda values: values.round(2), 0.02),
        (lambda values: values.round(), 2),
        (lambda values: values.round(-2), 200),
        # Only some respondents round to whole numbers.
        (lambda values: np.where(np.arange(values.size) % 3, values.round(3), values.round()), 2),
    ],
)
def test_the_tolerance_is_half_a_step_for_each_term(rounded, tolerance):
    a, b, c = parts(3)
    exact = {"a": a, "b": b, "c": c, "total": a + b + c}
    [balance] = found_in({name: rounded(values) for name, values in exact.items()})
    assert (balance.tolerance, balance.held) == (tolerance, 300)


def test_exact_counts_get_no_tolerance():
    a, b = np.random.default_rng(0).poisson(3, (2, 300))
    [balance] = found_in({"a": a, "b": b, "total": a + b})
    assert balance.tolerance == 0


@pytest.mark.parametrize("is_zero", [True, False])
def test_a_blank_counts_as_zero_only_if_the_totals_say_so(is_zero):
    a, b = (part.round() for part in parts(2))
    given = np.where(np.arange(300) % 3, b, np.nan)
    [balance] = found_in(
        {"a": a, "b": given, "total": a + (np.nan_to_num(given) if is_zero else b)}
    )
    assert (balance.blank_is_zero, balance.judged) == (is_zero, 300 if is_zero else 200)


def test_a_sum_that_a_fifth_of_the_records_break_is_no_balance():
    a, b = (part.round() for part in parts(2))
    assert found_in({"a": a, "b": b, "total": (a + b) * np.where(np.arange(300) % 5, 1, 2)}) == []


def test_infinite_and_huge_values_are_passed_over():
    a, b = (part.round() for part in parts(2))
    total = a + b
    a[:3] = np.inf, 1e308, 1e-300
    assert [balance.total for balance in found_in({"a": a, "b": b, "total": total})] == ["total"]


@pytest.mark.parametrize("name", ["sepe", "synthetic_survey_10k"])
def test_the_documented_balances_of_other_data(name):
    table = pl.read_csv(shared(f"data/multivariate/{name}.csv"), infer_schema_length=None)
    rules = shared(f"data/multivariate/{name.removesuffix('_10k')}_rules.txt").read_text()
    documented = {frozenset(line.split()[::2]) for line in rules.splitlines() if " = " in line}
    found = guess_balances([table], table.select(pl.selectors.numeric()).columns)
    assert {frozenset(balance.figures) for balance in found} == documented
