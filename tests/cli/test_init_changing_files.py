"""`init` on yearly files whose sheets and headers change their names."""

import json
import shlex

import openpyxl
import pandas as pd
import pytest

from dq_hb.survey import Survey
from tests.support import shared
from tests.surveys import cli, responses


def workbooks(folder, sheets_by_year):
    """The first sheet has the year's data, in which U07 is wrong in 2024. The others are decoys."""
    for year, (first, *others) in sheets_by_year.items():
        with pd.ExcelWriter(folder / f"{year}.xlsx") as book:
            pd.DataFrame({"Read me": ["Provisional"]}).to_excel(book, sheet_name="Cover", index=False)  # fmt: skip
            table = responses(str(year), U07=1000 if year == 2024 else 1)
            table.to_excel(book, sheet_name=first, index=False)
            for name in others:
                responses(name, units=9).to_excel(book, sheet_name=name, index=False)
    return sorted(folder.glob("*.xlsx"))


def flagged(folder):
    return [flag["id"] for flag in json.loads(cli("run", folder / "survey.yaml", "--format", "json").out)]  # fmt: skip


@pytest.mark.parametrize(
    ("earlier", "later", "written"),
    [
        (["States 2023", "Towns 2023"], ["States 2024", "Towns 2024"], "States *"),
        (["Sales - States"], ["Retail - States", "Retail - Towns"], "* - States"),
        (["Sheet1", "Sheet2"], ["Data", "Towns"], ("Sheet1", "Data")),
        (["States", "Towns"], ["States", "Islands"], "States"),
    ],
)
def test_init_writes_a_sheet_that_fits_every_year(tmp_path, earlier, later, written):
    files = workbooks(tmp_path, {2023: earlier, 2024: later})
    assert cli("init", *files, "--dir", tmp_path).code == 0
    assert Survey.load(tmp_path / "survey.yaml").source.sheet == written
    assert flagged(tmp_path) == ["U07"]


def test_last_years_sheet_is_not_taken_for_this_years(tmp_path):
    files = workbooks(tmp_path, {2023: ["In 2023", "In 2022"], 2024: ["In 2024", "In 2023"]})
    said = cli("init", *files, "--dir", tmp_path)
    assert said.code == 2
    assert "'In 2023' in 2023.xlsx, 'In 2024' in 2024.xlsx" in said.err


def test_the_option_may_be_repeated(tmp_path):
    prior, current = workbooks(tmp_path, {2023: ["A", "B"], 2024: ["C", "D"]})
    options = ["--key", "id", "--column", "revenue", "--sheet", "A", "--sheet", "C"]
    said = cli("check", current, "--prior", prior, *options, "--format", "json")
    assert [flag["id"] for flag in json.loads(said.out)] == ["U07"]


def proposed(said):
    [line] = [line for line in said.splitlines() if "start again with: " in line]
    return shlex.split(line.partition("start again with: ")[2])


def test_every_figure_left_out_is_named_and_a_plain_match_is_proposed(tmp_path):
    for year, name in {2022: "takings", 2023: "owner's turnover", 2024: "revenue"}.items():
        table = responses(str(year)).assign(form=1, zip=range(60))
        other = {"exports" if year == 2024 else "staff": table.sales * (year - 2020) ** 9}
        table = table.assign(**other).rename(columns={"revenue": name})
        table.to_csv(tmp_path / f"{year}.csv", index=False)
    files = sorted(tmp_path.glob("*.csv"))
    said = cli("init", *files, "--dir", tmp_path / "first").err
    assert "To edit: sales.\n" in said
    assert "no such column in 2022, 2023: revenue, exports." in said
    assert "no such column in 2024: staff." in said
    assert "no such column in 2023, 2024: takings." in said
    assert "like a code's: form." in said
    assert "suggests a code: zip." in said
    assert proposed(said) == ["--rename", "owner's turnover=revenue", "--rename", "takings=revenue"]
    again = cli("init", *files, "--dir", tmp_path / "second", *proposed(said)).err
    assert "To edit: revenue, sales.\n" in again


def test_an_agencys_figures_are_matched_across_new_headers(tmp_path):
    earlier, later = sorted(shared("data/eia861_annual").iterdir())
    book = openpyxl.load_workbook(earlier)
    book["States"].title = "States 2016"
    for cell in book["States 2016"][2]:
        if cell.value in ("Revenues", "Sales"):
            cell.value = {"Revenues": "Income", "Sales": "Energy"}[cell.value]
    book.save(tmp_path / earlier.name)
    (tmp_path / later.name).write_bytes(later.read_bytes())
    said = cli("init", *sorted(tmp_path.iterdir()), "--dir", tmp_path).err
    sectors = ["RESIDENTIAL", "COMMERCIAL", "INDUSTRIAL", "TRANSPORTATION", "TOTAL"]
    assert set(proposed(said)[1::2]) == {
        f"{sector} {old}={sector} {new}"
        for sector in sectors
        for old, new in [("Income", "Revenues"), ("Energy", "Sales")]
    }
