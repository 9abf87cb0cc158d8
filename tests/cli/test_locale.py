"""Files and piped output are UTF-8, whatever the locale."""

import json
import os
import subprocess
import sys

from tests.surveys import responses

# Python's text files are then ASCII, which is stricter than CP1252 and is on every machine.
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


def test_a_survey_with_umlauts_from_init_to_its_report(tmp_path):
    def run(*args):
        command = [sys.executable, "-m", "dq_hb.cli", *args]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | ASCII_LOCALE, capture_output=True)  # fmt: skip
        assert done.returncode == 0, done.stderr
        return done.stdout.decode("utf-8")

    for period, errors in {"2024-01": {}, "2024-02": {"U07": 1000}}.items():
        table = responses(period, **errors).assign(name="Łódź")
        table = table.rename(columns={"revenue": "Umsätze", "name": "Händler name"})
        table.to_csv(tmp_path / f"{period}.csv", index=False)
    run("init", "2024-01.csv", "2024-02.csv")
    assert "Umsätze" in (tmp_path / "suite.yaml").read_text("utf-8")
    assert "Händler name" in (tmp_path / "survey.yaml").read_text("utf-8")

    [flag] = json.loads(run("run", "survey.yaml", "--format", "json"))
    assert "Umsätze" in flag.values()
    assert "Łódź" in next(tmp_path.rglob("*2024-02*/**/*.html")).read_text("utf-8")
    assert "Umsätze" in run("run", "survey.yaml", "--format", "csv")
