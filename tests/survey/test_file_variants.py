"""The files beside a survey's responses, and its text, as people save them."""

import json
import shutil
from unicodedata import normalize
from unittest.mock import patch

import pytest

import dq_hb
from dq_hb.survey import read_table
from tests.surveys import Office, cli, responses

RULE = 'if Länder == "Zürich" then x > 5'


@pytest.mark.parametrize(("data_form", "rule_form"), [("NFC", "NFD"), ("NFD", "NFC"), ("NFD", "NFD")])  # fmt: skip
@pytest.mark.parametrize("option", ["--rules", "--suite"])
def test_accents_match_however_they_are_stored(tmp_path, data_form, rule_form, option):
    data, rules = tmp_path / "x.csv", tmp_path / "rules.yaml"
    data.write_text(normalize(data_form, "id,Länder,x\n1,Zürich,1\n2,Bern,1\n"), "utf-8")
    dq_hb.Suite([dq_hb.Rules(RULE)]).save(rules)
    text = RULE if option == "--rules" else rules.read_text("utf-8")
    rules.write_text(normalize(rule_form, text), "utf-8")
    said = cli("check", data, "--key", "id", option, rules, "--format", "json")
    assert [flag["id"] for flag in json.loads(said.out)] == ["1"]


def test_a_file_of_no_rules(tmp_path):
    (tmp_path / "rules.txt").write_text("# to do\n")
    with pytest.raises(dq_hb.DefinitionError, match=r"rules.txt: has no rules"):
        dq_hb.Rules.load(tmp_path / "rules.txt")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("name: Umsätze".encode("cp1252"), "position 9. Save it as UTF-8"),
        ("name:\u00a0sales\nexpectations: []".encode(), "line 2: .* the space after a colon"),
    ],
)
def test_a_suite_with_a_fault_that_does_not_show(tmp_path, contents, message):
    (tmp_path / "suite.yaml").write_bytes(contents)
    with pytest.raises(dq_hb.DefinitionError, match=message):
        dq_hb.Suite.load(tmp_path / "suite.yaml")


def test_a_null_character_is_located(tmp_path):
    (tmp_path / "x.csv").write_text("id,x\n1,a\n2,b\0\n")
    with pytest.raises(dq_hb.DataError, match="line 3 has a null character"):
        read_table(tmp_path / "x.csv")


def renumbered(folder, rows, **source):
    """The units that left in February, when U03 became V03."""
    office = Office(folder, id_map="ids.csv", finals="source", source={"path": "in/{period}.csv"} | source)  # fmt: skip
    (folder / "ids.csv").write_text("period,old,new\n" + rows)
    office.deliver("2024-01", responses("2024-01"))
    office.deliver("2024-02", responses("2024-02").replace({"U03": "V03"}))
    return list(office.review("2024-02").result["hb"].exits.id)


def test_an_id_maps_dates_follow_day_first_or_each_other(tmp_path):
    assert renumbered(tmp_path / "a", "01/02/2024,U03,V03\n", day_first=True) == []
    assert renumbered(tmp_path / "b", "01/02/2024,U03,V03\n31/12/2024,U04,V04\n") == []


def test_an_id_maps_row_needs_a_period(tmp_path):
    with pytest.raises(dq_hb.DefinitionError, match="1 row with no period: row 2"):
        renumbered(tmp_path, ",U03,V03\n")


def test_finals_and_decisions_that_were_stored_with_decomposed_accents_still_apply(tmp_path):
    office = Office(tmp_path)
    unit = normalize("NFD", "Zürich")
    # Release 0.2.0 stored text as it came.
    with (
        patch("polars.series.string.StringNameSpace.normalize", lambda text, _: text.slice(0)),
        patch("dq_hb.survey.store.schema.normalize", lambda _, text: text),
    ):
        office.deliver("2024-01", responses("2024-01").replace("U01", unit))
        office.cli("finalise", "2024-01")
        office.deliver("2024-02", responses("2024-02", U01=1000).replace("U01", unit))
        office.decide("2024-02", "correct", unit, new=950)
    shutil.rmtree(tmp_path / office.survey.store / "cache")
    assert unit in office.archive.store.get(office.archive.final("2024-01").version)["id"]
    review = office.review("2024-02")
    assert review.result["hb"].flags.id.tolist() == ["Zürich"]
    assert office.published("2024-02").filter(id="Zürich")["revenue"].item() == 950
