"""The columns that say which study a row is, and joining tables by them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hilum.core.dates import read_dates
from hilum.core.errors import InputError, listed, notice
from hilum.core.names import STUDY_COLUMNS
from hilum.core.tables import Table

STUDY_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "patient": pl.String(),
        "order": pl.Float64(),
        "date": pl.Datetime("us"),
        "age": pl.Float64(),
        "sex": pl.String(),
        "view": pl.String(),
    }
)
IMAGE_ENDING = r"(?i)\.(png|jpe?g|dcm|dicom)$"
SEXES = dict.fromkeys(("f", "female", "woman", "mujer", "femenino"), "F") | dict.fromkeys(
    ("m", "male", "man", "h", "hombre", "varón", "masculino"), "M"
)
YEARS_IN = {"y": 1.0, "a": 1.0, "m": 1 / 12, "w": 7 / 365.25, "d": 1 / 365.25}
OLDEST = 120


def study_names(table: Table) -> dict[str, str]:
    """For each of id, patient, order, date, age, sex and view that the table has, the name of its column."""
    return {name: column for name, names in STUDY_COLUMNS.items() if (column := table.column(*names))}


def study_columns(table: Table, *, joinable: bool = True) -> pl.DataFrame:
    """The table's studies in `STUDY_SCHEMA`, null where it says nothing. Sex is F or M; view is upper case.

    With `joinable`, every row must have an id of its own.
    """
    readers = {"id": _ids, "patient": _patients, "order": Table.numbers, "date": read_dates}
    readers |= {"age": _ages, "sex": _sexes, "view": _views}
    names = study_names(table)
    studies = pl.DataFrame(
        readers[name](table, names[name]).alias(name)
        if name in names
        else pl.repeat(None, table.frame.height, dtype=dtype, eager=True).alias(name)
        for name, dtype in STUDY_SCHEMA.items()
    )
    if joinable:
        if "id" not in names:
            raise InputError(f"{table.name}: no column 'id' among {listed(table.frame.columns, 8)}")
        if studies["id"].has_nulls():
            raise table.error(studies["id"].is_null().arg_true()[0], names["id"], "the id is empty")
        if (repeated := ~join_key(studies["id"]).is_first_distinct()).any():
            table.refuse(~studies["id"].is_first_distinct(), names["id"], "is a duplicate id")
            table.refuse(repeated, names["id"], "is a duplicate id, since an image's file ending is ignored")
    return studies


def orderable(studies: pl.DataFrame) -> pl.Series:
    """Whether each row has a patient and a time."""
    return studies["patient"].is_not_null() & (studies["date"].is_not_null() | studies["order"].is_not_null())


def join_key(ids: pl.Series) -> pl.Series:
    """Ids as they are compared: without a known image ending, and with one kind of slash."""
    return ids.str.replace(IMAGE_ENDING, "").str.replace_all("\\", "/", literal=True)


def match_rows(ids: pl.Series, others: pl.Series) -> NDArray[np.int64]:
    """For each of `ids`, the position of the same id in `others`, or -1."""
    return positions(join_key(ids), join_key(others))


def positions(names: pl.Series, among: pl.Series) -> NDArray[np.int64]:
    """Where each name first stands, or -1."""
    there = among.to_frame("key").with_row_index("at").unique("key", keep="first")
    joined = names.to_frame("key").join(there, on="key", how="left", maintain_order="left")
    return joined["at"].cast(pl.Int64).fill_null(-1).to_numpy()


def _ids(table: Table, column: str) -> pl.Series:
    return table.text(column).str.normalize("NFC")


def _patients(table: Table, column: str) -> pl.Series:
    # pandas writes 17 as 17.0 once a column has a gap
    return table.values(column).str.normalize("NFC").str.replace(r"^(\d+)[.,]0$", "$1")


def _ages(table: Table, column: str) -> pl.Series:
    """Years, from a number or from DICOM's 057Y and 006M."""
    text = table.values(column).str.normalize("NFKC").str.to_lowercase().str.replace(",", ".", literal=True)
    parts = text.str.extract_groups(
        r"^>?=?\s*(?<count>[\d.]+(?:e[-+]?\d+)?)\s*\+?\s*(?:(?<unit>[yamwd])[a-zñí./ ]*)?$"
    ).struct
    scale = parts["unit"].replace_strict(YEARS_IN, default=1.0, return_dtype=pl.Float64)
    ages = parts["count"].cast(pl.Float64, strict=False) * scale
    return _tolerated(table, column, ages.set((ages > OLDEST).fill_null(False), None), "an age")


def _sexes(table: Table, column: str) -> pl.Series:
    text = table.values(column).str.to_lowercase().str.strip_chars_end(".")
    if (text == "h").any():  # beside H for hombre, M is mujer
        text = text.replace("m", "f")
    sexes = text.replace_strict(SEXES, default=None, return_dtype=pl.String)
    return _tolerated(table, column, sexes, "female or male")


def _views(table: Table, column: str) -> pl.Series:
    view = table.values(column).str.to_uppercase().str.strip_chars_end(".")
    return view.str.extract(r"\b(AP|PA)\b").fill_null(view)


def _tolerated(table: Table, column: str, read: pl.Series, meaning: str) -> pl.Series:
    """Context is optional, so a cell that makes no sense counts as missing."""
    lost = read.is_null() & table.values(column).is_not_null()
    if lost.any():
        rows = listed(table.rows.filter(lost), 3)
        notice(f"{table.name}, column '{column}': not {meaning}, so taken as unknown, in row {rows}")
    return read
