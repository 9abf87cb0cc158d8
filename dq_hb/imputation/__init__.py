"""Fill what is missing or wrong, so that every rule holds."""

from dq_hb.imputation.adaptive import Adaptive
from dq_hb.imputation.adjustment import Adjust
from dq_hb.imputation.calibration import ReverseCalibration
from dq_hb.imputation.chain import Chain
from dq_hb.imputation.deductive import Deduce, Locate, Prorate, UnitError
from dq_hb.imputation.em import EM
from dq_hb.imputation.estimators import LastValue, Mean, Ratio, Regression, Trend
from dq_hb.imputation.hot_deck import HotDeck, RatioHotDeck, Staged
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.learned import Learned, SOMNodes, WAIDLeaves
from dq_hb.imputation.nearest import KNearest, Nearest
from dq_hb.imputation.nim import NIM
from dq_hb.imputation.poem import POEM
from dq_hb.imputation.result import Imputation
from dq_hb.imputation.scia import Joint
from dq_hb.imputation.series import Series
from dq_hb.imputation.worksheet import Worksheet

__all__ = [
    "EM",
    "NIM",
    "POEM",
    "Adaptive",
    "Adjust",
    "Chain",
    "Deduce",
    "HotDeck",
    "Imputation",
    "Imputer",
    "Joint",
    "KNearest",
    "LastValue",
    "Learned",
    "Locate",
    "Mean",
    "Nearest",
    "Prorate",
    "Ratio",
    "RatioHotDeck",
    "Regression",
    "ReverseCalibration",
    "SOMNodes",
    "Series",
    "Staged",
    "Trend",
    "UnitError",
    "WAIDLeaves",
    "Worksheet",
]
