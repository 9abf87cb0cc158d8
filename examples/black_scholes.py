"""An imputer of your own: EUREDIT's option prices, by way of their implied volatility.

The volatility is filled by any other imputer: `Mean` gives BSBASE, `LastValue` BSLVCF, `EM` BSEM
and `Learned` BSMLP. The table has the columns price, spot, strike, rate, years and kind, which is
"call" or "put".
"""

from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtr

from dq_hb import Panel
from dq_hb.imputation import Chain, Imputer, Worksheet


def price(options, volatility):
    spread = volatility * np.sqrt(options.years)
    discounted = options.strike * np.exp(-options.rate * options.years)
    d1 = np.log(options.spot / discounted) / spread + spread / 2
    call = options.spot * ndtr(d1) - discounted * ndtr(d1 - spread)
    return np.where(options.kind == "put", call - options.spot + discounted, call)


def with_volatility(options: pd.DataFrame, prices: np.ndarray) -> pd.DataFrame:
    """By bisection. It is missing where no volatility gives the price."""
    low, high = np.full(len(options), 1e-4), np.full(len(options), 5.0)
    possible = (price(options, low) < prices) & (prices < price(options, high))
    for _ in range(50):
        above = price(options, middle := (low + high) / 2) > prices
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return options.assign(volatility=np.where(possible, low, np.nan))


class BlackScholes(Imputer):
    kind: ClassVar[str] = "black_scholes"

    volatility: Chain

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(self.volatility.lags)

    def impute(self, sheet: Worksheet) -> None:
        options = with_volatility(sheet.panel.table.pandas(), sheet.known("price"))
        earlier = {
            lag: with_volatility(table.pandas(), table.observed("price"))
            for lag, table in sheet.panel.earlier(self.lags).items()
        }
        chain = self.volatility.replace(columns="volatility")
        panel = Panel(options, earlier, sheet.panel.key)
        filled = chain.apply(panel, None, flagged={}, weight=None).table.volatility
        sheet.fill(sheet.place("price"), np.arange(len(options)), price(options, filled))
