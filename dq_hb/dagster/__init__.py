"""Surveys as Dagster assets, and edits as checks on assets that a team already has."""

from dq_hb.dagster.checks import build_checks
from dq_hb.dagster.component import SurveyComponent
from dq_hb.dagster.definitions import build_definitions

__all__ = ["SurveyComponent", "build_checks", "build_definitions"]
