from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum import InputError
from hilum.core.studies import match_rows, study_columns
from hilum.core.tables import read_table


def column(name, cells):
    return study_columns(read_table({name: cells}), joinable=False)[name].to_list()


SPELLINGS = [
    "%Y-%m-%d",
    "%Y%m%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%b-%y",
    "%A, %B %d, %Y",
]


@given(st.lists(st.dates(date(1990, 1, 1), date(2040, 1, 1))), st.sampled_from(SPELLINGS))
def test_any_spelling_gives_the_same_dates(days, spelling):
    days = [*days, date(2024, 5, 31)]
    assert [moment.date() for moment in column("date", [day.strftime(spelling) for day in days])] == days


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2024-05-03T14:30:15Z", datetime(2024, 5, 3, 14, 30, 15)),
        ("20240503143015", datetime(2024, 5, 3, 14, 30, 15)),
        ("May 3rd, 2024 2:30 PM", datetime(2024, 5, 3, 14, 30)),
        ("3 de mayo de 2024", datetime(2024, 5, 3)),
        ("5/13/2024 12:05 am", datetime(2024, 5, 13, 0, 5)),
        ("45415", datetime(2024, 5, 3)),
        ("1714694400", datetime(2024, 5, 3)),
        (20240503, datetime(2024, 5, 3)),
        (date(2024, 5, 3), datetime(2024, 5, 3)),
        ("n/a", None),
        (None, None),
    ],
)
def test_dates_and_times(cell, moment):
    assert column("date", [cell]) == [moment]


def test_offsets_keep_the_order_and_the_local_day():
    cells = ["2024-05-03T22:00-05:00", "2024-05-03T23:00-05:00", "2024-05-04T03:30+00:00"]
    assert [moment.strftime("%d %H:%M") for moment in column("date", cells)] == [
        "03 22:00",
        "03 23:00",
        "03 22:30",
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "row 1.*could be 2024-01-02 or 2024-02-01"),
        (["13/02/2024", "02/14/2024"], "row 2.*unlike the rows above"),
        (["24/05/13"], "could be"),
        (["2024-02-30"], "not a date"),
        (["yesterday"], "not a date"),
        (["2024-02-03 25:00"], "impossible time"),
    ],
)
def test_a_date_is_never_guessed(cells, message):
    with pytest.raises(InputError, match=message):
        column("date", cells)


def test_context_in_its_usual_spellings(caplog):
    assert column("age", ["057Y", "6M", "41,5", "90+", "412", ""]) == [57, 0.5, 41.5, 90, None, None]
    assert "row 5" in caplog.text
    assert column("sex", ["female", "M", "O"]) == ["F", "M", None]
    assert column("sex", ["H", "M"]) == ["M", "F"]
    assert column("view", ["pa", "AP supine", "Lateral"]) == ["PA", "AP", "LATERAL"]
    assert column("patient", ["17.0", "007", "unknown"]) == ["17", "007", None]


def test_only_known_endings_are_ignored_in_a_join():
    ids = pl.Series(["a.PNG", "1.2.840.1", "1.2.840.2", "x\\b.dcm"])
    assert match_rows(ids, pl.Series(["1.2.840.2", "x/b", "a.jpg"])).tolist() == [2, -1, 0, 1]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"id": ["a.png", "a.jpg"]}, "row 2.*duplicate"),
        ({"id": ["a", ""]}, "row 2.*empty"),
        ({"x": [1]}, "no column"),
    ],
)
def test_joining_needs_one_id_for_each_row(table, message):
    with pytest.raises(InputError, match=message):
        study_columns(read_table(table))
