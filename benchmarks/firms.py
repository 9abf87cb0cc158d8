"""A simulated structural business survey, with its rules."""

import numpy as np
import pandas as pd

_RULES = """
domestic@ + exports@ + subsidies@ == income@
pay@ + pensions@ == labour@
labour@ + materials@ + rent@ == costs@
income@ - costs@ == surplus@
surplus@ <= 0.7 * income@
surplus@ + 0.6 * income@ >= 0
pay@ <= 150 * staff@
pay@ >= 8 * staff@
pensions@ <= 0.45 * pay@
pensions@ >= 0.04 * pay@
subsidies@ <= 0.25 * income@
materials@ <= 0.92 * costs@
rent@ <= 0.4 * costs@
income@ <= 2500 * staff@
staff@ >= 1
domestic@ >= 0
exports@ >= 0
subsidies@ >= 0
materials@ >= 0
rent@ >= 0
pay@ >= 0
pensions@ >= 0
labour@ >= 0
costs@ >= 0
income@ >= 0
surplus@ >= -1000000000
"""


def rules(sites: int = 1) -> list[str]:
    """Twelve variables for each site. Further rules link each site to the one before."""
    lines = [
        line.replace("@", str(site))
        for site in range(sites)
        for line in _RULES.strip().splitlines()
    ]
    for site in range(1, sites):
        lines += [f"staff{site} <= 2 * staff{site - 1}", f"income{site} <= 12 * income{site - 1}"]
    return lines


def clean(units: int, sites: int = 1, seed: int = 0) -> pd.DataFrame:
    """Whole numbers that satisfy every rule."""
    rng, table = np.random.default_rng(seed), {}
    staff = np.ceil(rng.lognormal(3, 1.2, units))

    def share(of: np.ndarray, low: float, high: float) -> np.ndarray:
        return np.round(of * rng.uniform(low, high, units))

    for site in range(sites):
        pay = share(staff, 30, 60)
        labour = pay + (pensions := share(pay, 0.1, 0.3))
        materials, rent = share(labour, 0.5, 2), share(labour, 0.05, 0.4)
        income = share(costs := labour + materials + rent, 0.9, 1.3)
        exports, subsidies = share(income, 0, 0.5), share(income, 0, 0.1)
        own = {"staff": staff, "pay": pay, "pensions": pensions, "labour": labour}
        own |= {"materials": materials, "rent": rent, "costs": costs, "income": income}
        own |= {
            "domestic": income - exports - subsidies,
            "exports": exports,
            "subsidies": subsidies,
        }
        table |= {
            f"{name}{site}": values for name, values in (own | {"surplus": income - costs}).items()
        }
        staff = np.ceil(staff * rng.uniform(0.4, 1, units))
    return pd.DataFrame(table)


def spoilt(table: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """The table with one to four wrong values in a tenth of its records."""
    rng, values = np.random.default_rng(seed), table.to_numpy(copy=True)
    counts = rng.choice(5, len(table), p=[0.9, 0.05, 0.03, 0.015, 0.005])
    wrong = rng.random(values.shape).argsort(axis=1) < counts[:, None]
    values[wrong] = np.round(values[wrong] * rng.choice([1000, 10, 0.1, 1.5], wrong.sum())) + 1
    return pd.DataFrame(values, columns=table.columns)
