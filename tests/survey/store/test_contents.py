"""A table is its contents, and a final keeps what its source had."""

import datetime
import shutil
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb.imputation import Chain
from dq_hb.reading.database import make_engine
from dq_hb.survey.store.contents import contents_digest
from tests.surveys import HARD, SOFT, Office, responses

JAN, FEB = "2024-01", "2024-02"
LONG = 9007199254740993
SCHEMA = {"a": pl.String, "b": pl.String, "x": pl.Float64}
texts = st.none() | st.text("ab", max_size=2)
rows = st.lists(st.tuples(texts, texts, st.sampled_from([None, 0.0, 1.0, 0.1])), max_size=3)


@given(first=rows, second=rows, data=st.data())
def test_tables_have_one_digest_just_when_they_have_the_same_rows(first, second, data):
    def digest(rows, columns=tuple(SCHEMA)):
        return contents_digest(pl.DataFrame(rows, SCHEMA, orient="row").select(columns))

    assert digest(first) == digest(data.draw(st.permutations(first)), ("x", "b", "a"))
    have_same_rows = sorted(first, key=repr) == sorted(second, key=repr)
    assert (digest(first) == digest(second)) == have_same_rows


def test_text_cannot_slip_from_one_row_to_the_next():
    first = pl.DataFrame({"a": ["a", "bc"]})
    second = pl.DataFrame({"a": ["ab", "c"]})
    assert contents_digest(first) != contents_digest(second)


def typed(period):
    """Responses with a column of each type that a source may have."""
    return pl.from_pandas(responses(period, 30)).with_columns(
        id=pl.int_range(1, 31, dtype=pl.Int32),
        staff=pl.int_range(30) + LONG,
        audited=pl.int_range(30) % 2 == 0,
        postcode=pl.lit("10115"),
        sent=pl.lit(datetime.date(2024, 3, 1)),
        opened=pl.lit(datetime.datetime(2024, 3, 1, 9, 30)).dt.replace_time_zone("Europe/Paris"),
        fee=pl.lit(Decimal("12.50"), pl.Decimal(10, 2)),
        register=pl.lit(Decimal("12345678901234567891"), pl.Decimal(20, 0)),
        share=pl.lit(0.1, pl.Float32),
        size=pl.lit("small", pl.Categorical),
    )


def test_the_digest_never_changes():
    """Every store depends on it."""
    assert (
        contents_digest(typed(JAN).drop("revenue", "sales")) == "2bd978ceaae0d760adea317c9760c870"
    )


def test_another_order_or_library_is_no_new_delivery(tmp_path, database):
    office = Office(tmp_path, database=database, source={"path": "in/{period}.parquet"})
    path = tmp_path / "in" / f"{JAN}.parquet"
    table = pl.from_pandas(responses(JAN))
    table.write_parquet(path)
    office.published(JAN)
    trail = office.trail()
    table.reverse().select(table.columns[::-1]).to_pandas().to_parquet(path, compression="gzip")
    shutil.rmtree(tmp_path / ".dq-hb/cache")
    assert office.states() == {JAN: "final"}
    assert office.published(JAN).equals(table)
    assert office.trail() == trail


def test_another_polars_release_is_no_new_delivery(office, monkeypatch):
    trail = office.trail()
    write = pl.DataFrame.write_parquet

    def write_other_bytes(*args, **options):
        return write(*args, **options, compression="lz4")

    monkeypatch.setattr(pl.DataFrame, "write_parquet", write_other_bytes)
    shutil.rmtree(office.folder / ".dq-hb/cache")
    office.cli("run")
    office.published(JAN)
    assert office.trail() == trail


@pytest.mark.parametrize("finals", [None, "source"])
def test_a_final_keeps_its_sources_types_and_digits(tmp_path, finals):
    office = Office(tmp_path, source={"path": "in/{period}.parquet"}, finals=finals)
    table = typed(JAN)
    table.write_parquet(tmp_path / "in" / f"{JAN}.parquet")
    assert office.published(JAN).equals(table)
    assert office.published(JAN).schema == table.schema
    changes = {
        "staff": LONG + 100,
        "fee": Decimal("7.25"),
        "audited": False,
        "sent": datetime.date(2024, 3, 2),
        "register": Decimal(10**19 + 1),
    }
    for column, value in changes.items():
        assert (
            office.cli("correct", JAN, 1, "--column", column, "--to", value, "--note", "n").code
            == 0
        )
    final = office.published(JAN)
    assert final.schema == table.schema
    assert final.rows(named=True) == [
        table.row(0, named=True) | changes,
        *table[1:].rows(named=True),
    ]


def test_a_type_widens_only_to_hold_a_correction(tmp_path):
    office = Office(tmp_path, source={"path": "in/{period}.parquet"})
    typed(JAN).write_parquet(tmp_path / "in" / f"{JAN}.parquet")
    for column, value in {"staff": "2.5", "fee": "0.125"}.items():
        office.decide(JAN, "correct", "1", column=column, new=value)
    final = office.published(JAN)
    assert final["staff"][:2].to_list() == [2.5, LONG + 1]
    assert final["fee"][0] == 0.125


@pytest.mark.parametrize("kind", [pl.DataFrame, lambda data: pd.DataFrame(data, dtype="Int64")])
def test_imputing_one_cell_keeps_the_others_digits(kind):
    prior = pl.DataFrame({"id": [1, 2], "x": [5, 6]})
    table = Chain("last_value", "x").run(kind({"id": [1, 2], "x": [None, LONG]}), prior, "id").table
    assert list(table["x"]) == [5, LONG]


def test_postgresqls_types_and_long_ids(tmp_path, postgres):
    with make_engine(postgres).begin() as connection:
        connection.exec_driver_sql(
            "CREATE TABLE t AS SELECT (12345678901234567890 + n)::numeric(20) AS id, "
            "(98765432109876543210 + n)::numeric(20) AS parent, '2024-01' AS period, "
            "(n * 1.25)::numeric(10, 2) AS revenue, true AS audited, date '2024-02-01' AS sent, "
            "timestamptz '2024-02-01 00:00+00' + (n - 1) * interval '1 hour' AS opened "
            "FROM generate_series(1, 3) AS n"
        )
        expected = [row._asdict() for row in connection.exec_driver_sql("SELECT * FROM t")]
    office = Office(
        tmp_path, [HARD], label=None, source={"url": postgres, "table": "t", "period": "period"}
    )
    office.decide(JAN, "correct", "12345678901234567892", column="revenue", new="9.99")
    expected[1]["revenue"] = Decimal("9.99")
    assert office.published(JAN).rows(named=True) == expected


def test_a_workbooks_keys_dates_and_booleans(tmp_path):
    office = Office(tmp_path, source={"path": "in/{period}.xlsx"})
    table = typed(JAN).select("id", "name", "revenue", "audited", "sent")
    table.write_excel(tmp_path / "in" / f"{JAN}.xlsx")
    assert office.published(JAN).rows() == table.rows()


def with_others(period, adjustment=500.0):
    others = pd.DataFrame({"id": ["0", "T", "T"], "revenue": [adjustment, 1e6, 2e6]})
    return pd.concat([responses(period), others])


def test_a_final_keeps_the_rows_that_are_no_respondents(tmp_path):
    office = Office(tmp_path, exclude={"id": "T"}, adjustments={"id": 0})
    office.deliver(JAN, with_others(JAN))
    final = office.published(JAN)
    assert final["unit excluded"].to_list() == [None] * 60 + ["adjustment", "excluded", "excluded"]
    assert final["revenue"][60:].to_list() == [500, 1e6, 2e6]

    result = SOFT.edit.run(responses(FEB), final, "id")
    assert result.count("accepted") == 60
    assert len(result.exits) == 0
    assert len(dq_hb.remap(final, {"U01": "U02"}, key="id")) == 59

    office.deliver(JAN, with_others(JAN, adjustment=600.0))
    assert office.states() == {JAN: "ready"}
    assert office.published(JAN)["revenue"][60] == 600


def test_a_late_file_revises_an_adjustment(tmp_path):
    office = Office(
        tmp_path, exclude={"id": "T"}, adjustments={"id": 0}, source={"path": "in/{period}*.csv"}
    )
    office.deliver(JAN, with_others(JAN))
    office.deliver(f"{JAN} late", with_others(JAN, adjustment=600.0)[59:61])
    assert sorted(office.published(JAN).drop_nulls("unit excluded")["revenue"]) == [600, 1e6, 2e6]
