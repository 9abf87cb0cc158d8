"""`init` and `run` on the EIA's months, with nothing changed by hand."""

import pytest

from benchmarks import defaults
from dq_hb.survey import Archive, Survey
from tests.support import shared
from tests.surveys import cli


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Every accident in January to March 2019, and what befalls a large unit from January on."""
    folder = tmp_path_factory.mktemp("eia")
    workbooks = sorted(shared("data/eia861m").glob("*201[789].xlsx"))
    cli("init", workbooks[0], "--dir", folder)
    survey = Survey.load(folder / "survey.yaml")
    source = survey.source.replace(path=str(workbooks[0].with_name("*201*.xlsx")))
    archive = Archive(survey.replace(source=source))
    months = {name: archive.table(archive.responses(name).version) for name in archive.periods[:27]}
    office = defaults.Office(folder / "office", months, archive.figures[:3])
    return defaults.trials(office)


@pytest.mark.xdist_group("defaults")
def test_accidents_stop_and_large_errors_are_flagged(outcomes):
    assert len(outcomes.met) == 7 + 9 + 1
    assert [case for case, met in outcomes.met.items() if not all(met)] == []


@pytest.mark.xdist_group("defaults")
def test_clean_months_are_quiet(outcomes):
    assert 0 < max(outcomes.flagged) <= 15
