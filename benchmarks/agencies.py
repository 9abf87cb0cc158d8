"""US agencies' published files, from the folder that DQ_HB_TEST_DATA names, as trials."""

import os
import sys
from pathlib import Path

import polars as pl

from dq_hb.evaluation import SurveyTrials, Trial
from dq_hb.survey import Archive, Layout, Survey, read_table

ROOT = Path(__file__).parent.parent
FIGURES = ("revenue", "sales", "customers")
IPEDS = ("CDACTUA", "CNACTUA", "CDACTGA", "EFTEUG", "EFTEGD", "FTEUG", "FTEGD", "FTEDPP")


def data(name: str) -> Path:
    if not (folder := os.environ.get("DQ_HB_TEST_DATA")):
        sys.exit("Set DQ_HB_TEST_DATA to the folder of agency files.")
    return Path(folder).resolve() / "data" / name


def eia_archive(store: Path) -> Archive:
    survey = Survey.load(ROOT / "dagster_project/defs/eia861m/defs.yaml")
    source = survey.source.replace(path=str(data("eia861m/*.xlsx")))
    return Archive(survey.replace(source=source, store=str(store)))


def eia(sector: str, store: Path) -> list[Trial]:
    """EIA-861M's months from March 2018 on, with one sector's figures and its price."""
    archive = eia_archive(store)
    names = {f"{sector} {name}": name for name in FIGURES}
    trials = SurveyTrials(archive, [*names]).latest(46, [12], range(1, 26), real=False)

    def tidy(table: pl.DataFrame) -> pl.DataFrame:
        table = table.select(*archive.survey.key, *names).rename(names)
        return table.with_columns(
            price=pl.when(pl.col("sales") > 0).then(pl.col("revenue") / pl.col("sales"))
        )

    return [
        Trial(
            tidy(own.reported),
            None,
            {n: tidy(t) for n, t in own.prior.items()},
            own.key,
            own.period,
        )
        for own in trials
    ]


def ipeds() -> list[Trial]:
    """Each year as first published and as revised, with the revised year before it."""

    def read(name: str) -> pl.DataFrame:
        path = data(f"ipeds_efia/efia{name}.csv")
        return read_table(path, key=["UNITID"], layout=Layout(numbers=IPEDS)).table

    return [
        Trial(read(f"{year}"), read(f"{year}_rv"), read(f"{year - 1}_rv"), "UNITID", f"{year}")
        for year in (2018, 2019, 2020)
    ]
