"""Units that are absent, blank or new."""

import io

import numpy as np
import pandas as pd
import pytest

from dq_hb import ReviewError
from dq_hb.survey import finalise
from tests.surveys import Office, fill, responses

JAN, FEB, MAR = "2024-01", "2024-02", "2024-03"
LARGE = responses(JAN).set_index("id").revenue.idxmax()


def without(period, *units):
    table = responses(period)
    return table[~table.id.isin(units)]


def listed(office, period):
    run = office.cli("run", period, "--format", "csv")
    assert run.code == 0, run.err
    flags = pd.read_csv(io.StringIO(run.out)).query("open")
    return dict(zip(flags.unit, flags.reason, strict=True))


def test_those_that_matter_are_listed_by_their_effect_and_small_ones_are_not(tmp_path):
    office = Office(tmp_path)
    small = {"U01": 1e-4, "U02": 1e-4}
    january = office.deliver(JAN, **small).set_index("id").revenue
    finalise(office.archive, JAN)
    absent, blank = january.nlargest(2).index
    table = responses(FEB, **small)
    table.loc[table.id.isin([blank, "U02"]), "revenue"] = np.nan
    newcomers = pd.DataFrame({"id": ["N1", "N2"], "revenue": [1000 * january.mean(), 1]})
    office.deliver(FEB, pd.concat([table[~table.id.isin([absent, "U01"])], newcomers]))
    assert list(listed(office, FEB).items()) == [
        ("N1", "newcomer"),
        (absent, "no_response"),
        (blank, "blank"),
    ]
    with pytest.raises(ReviewError, match="3 flagged values undecided"):
        finalise(office.archive, FEB)


def test_a_closed_unit_is_neither_imputed_nor_expected_again(office):
    office = Office(office.folder, imputation="recommended")
    office.deliver(FEB, without(FEB, LARGE))
    office.deliver(MAR, without(MAR, LARGE))
    assert office.cli("closed", FEB, LARGE, "--note", "Wound up").code == 0
    finalise(office.archive, FEB)
    assert LARGE not in office.final(FEB).index
    assert listed(office, MAR) == {}


def test_a_late_unit_is_imputed_and_still_expected(office):
    office = Office(office.folder, imputation="recommended")
    office.deliver(FEB, without(FEB, LARGE))
    office.deliver(MAR, without(MAR, LARGE))
    assert office.cli("late", FEB, LARGE, "--note", "Next week").code == 0
    finalise(office.archive, FEB)
    row = office.final(FEB).loc[LARGE]
    true = responses(FEB).set_index("id").loc[LARGE]
    assert row["name"] == true["name"]
    assert row["unit absent"]
    assert row.revenue == pytest.approx(true.revenue, rel=0.06)
    assert isinstance(row["revenue imputed"], str)
    assert listed(office, MAR) == {LARGE: "no_response"}


def test_a_value_by_phone_reaches_the_final_until_the_form_arrives(office):
    office.deliver(FEB, without(FEB, LARGE))
    assert office.cli("correct", FEB, LARGE, "--to", 7000, "--note", "By phone").code == 0
    finalise(office.archive, FEB)
    assert office.final(FEB).revenue[LARGE] == 7000
    form = office.deliver(FEB).set_index("id")
    finalise(office.archive, FEB)
    assert office.final(FEB).revenue[LARGE] == form.revenue[LARGE]


def test_without_imputation_an_absent_unit_has_no_row_in_the_final(office):
    office = Office(office.folder, finalise="unattended")
    reported = office.deliver(FEB, without(FEB, LARGE))
    assert listed(office, FEB) == {LARGE: "no_response"}
    pd.testing.assert_frame_equal(office.final(FEB), reported.set_index("id"))


def test_a_silent_unit_is_given_up_after_three_periods(tmp_path):
    office = Office(tmp_path, finalise="unattended", imputation="recommended")
    office.deliver(JAN)
    imputed = []
    for period in ("2024-02", "2024-03", "2024-04", "2024-05"):
        office.deliver(period, without(period, LARGE))
        imputed.append((LARGE in listed(office, period), LARGE in office.final(period).index))
    assert imputed == [(True, True)] * 3 + [(False, False)]


def test_the_sheet_takes_closed_and_late(office):
    office.deliver(FEB, without(FEB, LARGE).assign(revenue=lambda t: t.revenue.mask(t.id == "U03")))
    office.cli("run")
    [sheet] = office.folder.rglob("2024-02/*/flags.xlsx")
    fill(
        sheet,
        {LARGE: {"decision": "closed", "note": "a"}, "U03": {"decision": "late", "note": "b"}},
    )
    assert office.cli("review", sheet).code == 0
    assert office.states()[FEB] == "ready"


@pytest.mark.parametrize(("action", "said"), [("closed", "has responded"), ("late", "not late")])
def test_a_unit_that_responded_is_neither_closed_nor_late(office, action, said):
    office.deliver(FEB, U07=1000)
    assert said in office.cli(action, FEB, "U07", "--note", "n").err


def test_a_frame_says_who_is_expected(office):
    office = Office(office.folder, frame="frame {period}.csv")
    frame = pd.concat([without(FEB, LARGE), pd.DataFrame({"id": ["N1"], "name": ["Never seen"]})])
    frame[["id", "name"]].to_csv(office.folder / f"frame {FEB}.csv", index=False)
    office.deliver(FEB, without(FEB, LARGE, "U03"))
    assert listed(office, FEB) == {"N1": "no_response", "U03": "no_response"}
    office.deliver(MAR)
    run = office.cli("run", MAR)
    assert run.code == 2
    assert "frame 2024-03.csv" in run.err


def test_a_definition_may_decline_it(office):
    office.deliver(FEB, without(FEB, LARGE))
    assert listed(Office(office.folder, nonresponse=False), FEB) == {}


def test_a_unit_whose_row_excludes_it_is_not_missed(office):
    office.redefine(exclude={"name": "Out of scope"})
    office.deliver(FEB, responses(FEB).replace(f"Firm {LARGE}", "Out of scope"))
    assert listed(office, FEB) == {}
