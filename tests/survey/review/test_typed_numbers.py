import numpy as np
import polars as pl
import pytest

from dq_hb.errors import ReviewError
from dq_hb.report.sentences import number
from dq_hb.survey.review.typed_numbers import as_typed, plain_spelling
from tests.surveys import Office, responses


@pytest.mark.parametrize(
    ("text", "decimal", "plain"),
    [
        ("5143,33", ",", "5143.33"),
        ("5143,33", None, "5143.33"),
        ("8.200", ",", "8200"),
        ("8.200", ".", "8.200"),
        ("8,200", ".", "8200"),
        ("1.234.567,5", ",", "1234567.5"),
        ("11,498.676", ",", "11498.676"),
        ("11,498.676", ".", "11498.676"),
        ("11,4980", ",", "11.4980"),
        ("0.125", ",", "0.125"),
        (" (1 234,5) ", ",", "-1234.5"),
        ("9,007,199,254,740,993", ".", "9007199254740993"),
        ("Missing", ",", "missing"),
    ],
)
def test_what_is_taken(text, decimal, plain):
    assert plain_spelling(text, decimal) == plain


@pytest.mark.parametrize(
    ("text", "decimal", "message"),
    [
        ("11,498", ",", "could be 11498 or 11.498.* Write 11498, or 11,4980."),
        ("8.215", ",", "could be 8215 or 8.215"),
        ("8.200", None, "could be 8200 or 8.200"),
        ("5143,33", ".", "no number. Write it like 1234.5"),
        ("1,2,3", ",", "no number. Write it like 1234,5"),
        ("", ".", "no number"),
        ("inf", ".", "no number"),
        ("n/a", None, "no number"),
    ],
)
def test_what_is_refused(text, decimal, message):
    with pytest.raises(ReviewError, match=message):
        plain_spelling(text, decimal)


@pytest.mark.parametrize("decimal", [".", ",", None])
def test_a_number_copied_from_a_page_is_never_misread(decimal):
    rng = np.random.default_rng(0)
    values = pl.Series(rng.integers(-99_999, 99_999, 200) * 10.0 ** rng.integers(-4, 3, 200))
    shown = pl.select(number(pl.lit(values), 8)).to_series()
    taken = 0
    for value, text in zip(values, shown, strict=True):
        try:
            plain = plain_spelling(text, decimal)
        except ReviewError:
            assert decimal != "."
        else:
            assert float(plain) == pytest.approx(value)
            taken += 1
    assert taken > 100


def test_each_period_goes_by_its_own_file(tmp_path):
    office = Office(tmp_path)
    office.deliver("2024-01")
    responses("2024-02").to_csv(tmp_path / "in/2024-02.csv", index=False, sep=";", decimal=",")
    for _ in ("parsed", "remembered"):
        archive = office.archive
        assert as_typed("8.200", archive, "2024-01") == "8.200"
        assert as_typed("8.200", archive, "2024-02") == "8200"
        archive.keep()

    (tmp_path / "in/2024-02.csv").unlink()
    with pytest.raises(ReviewError, match="could be"):
        as_typed("8.200", office.archive, "2024-02")
    office.redefine(source={"path": "in/{period}.csv", "decimal": ","})
    assert as_typed("8.200", office.archive, "2024-02") == "8200"
