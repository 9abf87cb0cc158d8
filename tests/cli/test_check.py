import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import dq_hb
from dq_hb.cli.check import check as check_command
from dq_hb.cli.command import StrictCommand
from tests.support import flagged, panel, shared
from tests.surveys import cli


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in zip(("current.csv", "prior.csv"), panel(), strict=True):
        table.to_csv(name, index=False)
    return lambda options: cli("check", "current.csv", "--key", "id", *options.split())


def test_flags_go_to_standard_output_and_the_rest_to_standard_error(check):
    result = dq_hb.HB("revenue", by="state", c=(5, 10), u=0.3).run(*panel(), key="id")
    options = "--prior prior.csv --column revenue --by state -c 5 -c 10 -u 0.3"
    table, as_csv, as_json = (
        check(f"{options} --format {form}") for form in ("table", "csv", "json")
    )
    assert table.code == 0
    assert [line.split()[0] for line in table.out.splitlines()] == ["id", *result.flags.id]
    assert str(result.summary) in table.err
    assert list(pd.read_csv(io.StringIO(as_csv.out)).upper) == pytest.approx(
        list(result.flags.upper)
    )
    assert sorted(row["id"] for row in json.loads(as_json.out)) == flagged(result)
    assert len(json.loads(check(f"{options} --all --format json").out)) == len(result.units)


def test_a_failed_hard_edit_exits_1(check):
    assert check("--prior prior.csv --column revenue --hard").code == 1
    dq_hb.Suite([dq_hb.Check(dq_hb.Range("revenue", min=-5), severity="critical")]).save("s.yaml")
    assert check("--suite s.yaml").code == 0


def test_each_column_is_checked(check):
    def units(columns):
        return json.loads(check(f"--prior prior.csv {columns} -c 5 --all --format json").out)

    both = units("--column revenue --column sales --column revenue")
    assert both == units("--column revenue") + units("--column sales")
    assert {row["edit"] for row in both} == {"revenue_hb", "sales_hb"}


def test_each_file_of_rules_counts(check):
    pd.DataFrame({"id": ["x", "y"], "a": [-1, 1], "b": [1, -1]}).to_csv("current.csv", index=False)
    Path("a.txt").write_text("a >= 0")
    Path("b.txt").write_text("b >= 0")
    options = "--rules a.txt --rules b.txt"
    flags = json.loads(check(f"{options} --format json").out)
    assert {row["id"]: row["broken"] for row in flags} == {"x": "a >= 0", "y": "b >= 0"}
    assert cli("impute", "current.csv", "--out", "out.csv", *options.split()).code == 0
    assert (pd.read_csv("out.csv")[["a", "b"]] >= 0).all(axis=None)


def test_an_option_that_takes_one_value_is_refused_twice(check):
    app = typer.Typer()
    app.command(cls=StrictCommand)(check_command)
    given = "current.csv --key id --column revenue --against sales -c 4 -c 9 --all --all"
    assert CliRunner().invoke(app, given).exit_code == 0
    twice = CliRunner().invoke(app, f"{given} --against revenue")
    assert twice.exit_code == 2
    assert "takes one value, but was given 2 times" in twice.output


def test_a_prior_for_each_lag(check):
    dq_hb.Suite([dq_hb.HB("revenue"), dq_hb.HB("revenue", lag=12)]).save("s.yaml")
    rows = json.loads(
        check("--suite s.yaml --prior 1=current.csv --prior 12=prior.csv --format json").out
    )
    assert {row["edit"] for row in rows} == {"revenue_hb_lag_12"}
    assert "--prior 12=FILE" in check("--suite s.yaml --prior 1=prior.csv").err
    assert "give each --prior as LAG=FILE" in check("--suite s.yaml --prior prior.csv").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--column revenue", "could not run: it needs an earlier period"),
        ("--column revenue --prior absent.csv", "absent.csv: does not exist"),
        ("--column revenu --prior prior.csv", "current.csv: has no column 'revenu'. Did you mean"),
        ("--column revenue --prior prior.csv -u 3", "u: input should be less than or equal to 1"),
        ("--column revenue --suite s.yaml", "give either"),
        ("--against sales", "give either"),
        ("--suite absent.yaml", "absent.yaml: cannot be read"),
        ("--column revenue --against sales --encoding klingon", "no known encoding"),
    ],
)
def test_a_job_that_cannot_be_done_exits_2(check, options, message):
    run = check(options)
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_an_edit_that_had_too_little_to_judge_by_does_not_exit_0(check):
    run = check("--column revenue --prior prior.csv --min-units 999")
    assert run.code == 2
    assert "Too few usable units" in run.err


def test_repeated_keys_name_the_file(check):
    pd.concat([panel()[1], panel()[1][:1]]).to_csv("prior.csv", index=False)
    run = check("--column revenue --prior prior.csv")
    assert run.code == 2
    assert "prior.csv has more than one row for id" in run.err


def test_text_cannot_act_on_the_terminal_or_a_spreadsheet(check):
    pd.DataFrame({"id": ["=1+1", "\x1b[2J"], "x": -1}).to_csv("current.csv", index=False)
    dq_hb.Suite([dq_hb.Range("x", min=0)]).save("s.yaml")
    assert "\x1b" not in check("--suite s.yaml").out
    assert ",'=1+1," in check("--suite s.yaml --format csv").out


def test_check_loads_no_host_no_database_and_no_other_edit(check):
    command = [sys.executable, "-X", "importtime", "-m", "dq_hb.cli", "check", "current.csv"]
    command += ["--key", "id", "--column", "revenue", "--against", "sales"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert not {"dagster", "pandera", "great_expectations", "sqlalchemy"} & set(imported)
    assert not {"dq_hb.logic", "dq_hb.edits.detectors", "jinja2", "fsspec"} & set(imported)


@pytest.mark.parametrize(
    ("files", "key", "column", "skipped"),
    [
        (["eia7a_coal/coalpublic2014.xls", "eia7a_coal/coalpublic2013.xls"], ["MSHA ID", "Mine Type"], "Production (short tons)", 3),
        (["ipeds_efia/efia2020.csv", "ipeds_efia/efia2019_rv.csv"], ["UNITID"], "FTEUG", 0),
    ],
)  # fmt: skip
def test_agency_files_need_no_layout_options(files, key, column, skipped):
    current, prior = (shared(f"data/{name}") for name in files)
    keys = [part for name in key for part in ("--key", name)]
    run = cli("check", current, "--prior", prior, *keys, "--column", column, "--format", "json")
    tables = [
        pd.read_excel(path, header=skipped, engine="calamine") if skipped else pd.read_csv(path)
        for path in (current, prior)
    ]
    expected = dq_hb.HB(column).run(*tables, key=key)
    assert run.code == 0
    assert sorted(int(row[key[0]]) for row in json.loads(run.out)) == flagged(expected, key[0])
