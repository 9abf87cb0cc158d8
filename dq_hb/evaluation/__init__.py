"""Measure edits and imputers against a known truth, and tune edits."""

from dq_hb.evaluation import indicators
from dq_hb.evaluation.comparison import Evaluation, evaluate
from dq_hb.evaluation.planting import KINDS, Planted, Planting, plant
from dq_hb.evaluation.ranking import rank_imputers
from dq_hb.evaluation.survey_trials import SurveyTrials
from dq_hb.evaluation.trials import Trial
from dq_hb.evaluation.tuning import Tuning, tune

__all__ = [
    "KINDS",
    "Evaluation",
    "Planted",
    "Planting",
    "SurveyTrials",
    "Trial",
    "Tuning",
    "evaluate",
    "indicators",
    "plant",
    "rank_imputers",
    "tune",
]
