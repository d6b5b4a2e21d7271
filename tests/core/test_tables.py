import gzip
import json
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from hilum import InputError, UsageError
from hilum.core import sheets
from hilum.core.output import write_table
from hilum.core.tables import read_table, stream_table

CLEAN = "id,patient,score\n007,a,0.25\n008,b,\n"
ROWS = [("007", "a", 0.25), ("008", "b", None)]


def saved(tmp_path, text, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def understood(table):
    ids, patients, scores = (table.column(name) for name in ("id", "patient", "score"))
    return list(zip(table.text(ids), table.text(patients), table.numbers(scores), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("0.25", "25 %").replace("b,", "b,N/A"),
        CLEAN.replace("b,", "b").rstrip(),
        CLEAN + "Total,,0.25\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Scores, by study\nDate:,2024-01-05\n\n" + CLEAN,
        " ID ,Patient,SCORE\n007,a,0.25\n# checked\n008,b,\n",
        '"","id","patient","score"\n"1","007","a","0,25"\n"2","008","b",NA\n',
        "id,patient,score\n007,a,0.25\nid,patient,score\n008,b,\n",
    ],
)
def test_text_as_people_save_it_gives_the_clean_result(tmp_path, text):
    assert understood(read_table(saved(tmp_path, text))) == ROWS


def test_other_formats_give_the_same(tmp_path):
    frame = pl.DataFrame(ROWS, schema=["id", "patient", "score"], orient="row")
    for name in ("t.parquet", "t.jsonl", "t.json", "t.tsv", "T.CSV"):
        write_table([frame[:1], frame[:0], frame[1:]], tmp_path / name)
        assert understood(read_table(tmp_path / name)) == ROWS
    assert understood(read_table(saved(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz"))) == ROWS
    assert understood(read_table(frame)) == understood(read_table(frame.to_dicts())) == ROWS


def test_json_keys_may_differ_between_lines(tmp_path):
    lines = [{"id": "007", "patient": "a", "score": 0.25}, {"ID": "008", "Patient": "b"}]
    path = saved(tmp_path, "\n".join(map(json.dumps, lines)), "t.jsonl")
    assert understood(read_table(path)) == ROWS


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "An export")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "Scores")
        for row, cells in enumerate([("id", "patient", "score"), *ROWS], 2):
            sheet.write_row(row, 1, cells)
        sheet.write(2, 4, "date")
        sheet.write_datetime(3, 4, datetime(2024, 5, 3), book.add_format({"num_format": "d/m/yy"}))
    table = read_table(tmp_path / "t.xlsx")
    assert understood(table) == ROWS
    assert table.rows.to_list() == [4, 5]
    assert table.text("date")[0].startswith("2024-05-03")


def test_one_column_of_text_keeps_its_commas(tmp_path):
    table = read_table(saved(tmp_path, "text\nNo edema, effusion or mass.\nClear, normal.\n"), ["text"])
    assert table.frame["text"].to_list() == ["No edema, effusion or mass.", "Clear, normal."]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "the file is empty"),
        ("t.csv", b"id,patient\n\xe9,1\n", "not UTF-8"),
        ("t.csv", "id,id\n1,2\n", "row 1: the column 'id' appears twice"),
        ("t.csv", "id,patient,score\n1,a,0\n2,b,0,5\n", "row 3: more cells"),
        ("t.csv", 'id,patient,score\n1,"a,0\n2,b,0\n', "row 2: a quotation mark"),
        ("t.csv", "id,patient,score\n\n1,a,high\n", "row 3, column 'score': 'high' is not a number"),
        ("t.csv", "id;patient;score\n1;a;1,234\n", "decimal or a thousands comma"),
        ("t.csv", "id,patient,Patient,score\n1,a,b,0\n", "mean the same"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-9], "t.csv.gz"),
        ("t.jsonl", '{"id": 1}\n{"id": \n', "line 2: not JSON"),
        ("t.jsonl", "7\n", "not a JSON object"),
        ("t.parquet", CLEAN, "not a readable Parquet"),
        ("t.xlsx", CLEAN, "not a readable workbook"),
    ],
)
def test_errors_name_file_place_and_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as raised:
        understood(read_table(saved(tmp_path, content, name)))
    assert name in str(raised.value)


def test_quoted_text_may_span_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "CHUNK_CHARACTERS", 64)
    frame = pl.DataFrame({"id": [f"r{n}" for n in range(400)], "text": ['One, "two"\n\nthree'] * 400})
    write_table(frame, tmp_path / "t.csv")
    parts = list(stream_table(tmp_path / "t.csv"))
    assert len(parts) > 10
    assert pl.concat(part.frame for part in parts).equals(frame)


cells = st.text(alphabet="ab=+-@'\",;\n 0é", min_size=1).map(str.strip).filter(bool)


@given(st.lists(cells, min_size=1, max_size=8), st.sampled_from(["csv", "tsv", "jsonl", "parquet"]))
def test_text_survives_writing_and_reading(tmp_path_factory, texts, kind):
    path = tmp_path_factory.mktemp("t") / f"t.{kind}"
    frame = pl.DataFrame({"id": texts, "patient": "p"})
    write_table(frame, path)
    assert read_table(path).frame.equals(frame)


def test_text_never_becomes_a_formula(tmp_path):
    write_table(pl.DataFrame({"=a": ["=1+1", "@x", "-2+3", "\t=1", "-1"], "n": -1}), tmp_path / "t.csv")
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["'=a,n", "'=1+1,-1", "'@x,-1", "'-2+3,-1", "'\t=1,-1", "-1,-1"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = saved(tmp_path, "old")

    def failing():
        yield pl.DataFrame({"id": ["1"]})
        raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        write_table(failing(), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(UsageError, match="must end in"):
        write_table(pl.DataFrame(), tmp_path / "t.doc")


def test_choices_take_a_number_in_any_spelling():
    cells = ["0E+00", "1.00e+00", "１", "-1,0", "-0.0", "+1", "Ｙｅｓ.", "N/A"]
    meanings = {"0": 0, "1": 1, "-1": 2, "yes": 1}
    assert read_table({"a": cells}).choices("a", meanings, "").to_list() == [0, 1, 1, 2, 0, 1, 1, None]
    for cell in ("10", "0.99999999", "1e1"):
        with pytest.raises(InputError, match="is no label"):
            read_table({"a": [cell]}).choices("a", meanings, "is no label")


@pytest.mark.parametrize("drop", [True, False])
def test_a_named_pandas_index_is_a_column(drop):
    frame = pytest.importorskip("pandas").DataFrame(ROWS, columns=["id", "patient", "score"])
    assert understood(read_table(frame.set_index("id", drop=drop))) == ROWS
