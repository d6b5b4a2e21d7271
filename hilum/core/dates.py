"""Dates in any spelling. A date orders a patient's history, so an ambiguous one is refused, never guessed."""

import re
from contextlib import suppress
from datetime import date, timedelta

import polars as pl

from hilum.core.tables import Table

MOMENT = (
    r"^(?<day>.*?)(?:[\st,]+(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?"
    r"\s*(?:(?<half>[ap])\.?\s?m\.?)?\s*(?<zone>z|utc|gmt)?(?:(?<sign>[-+])(?<zh>\d\d):?(?<zm>\d\d)?)?)?$"
)
MONTHS = {
    name: number
    for number, names in enumerate(
        (
            "jan ene",
            "feb",
            "mar",
            "apr abr",
            "may",
            "jun",
            "jul",
            "aug ago",
            "sep set",
            "oct",
            "nov",
            "dec dic",
        ),
        1,
    )
    for name in names.split()
}
ORDERS = ("ymd", "dmy", "mdy")
FILLERS = re.compile(r"(?<=\d)(st|nd|rd|th)\b|\b(of|del?)\b|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
SPREADSHEET_EPOCH = date(1899, 12, 30)
UNREADABLE = "is not a date; write dates as 2024-05-31"


def read_dates(table: Table, column: str) -> pl.Series:
    """The column as naive datetimes, null where missing; a date without a time is midnight.

    The order of day and month comes from the whole column. Times with offsets move to the commonest offset.
    """
    cells = table.frame[column]
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dt.replace_time_zone(None).cast(pl.Datetime("us"))
    if cells.dtype == pl.Date:
        return cells.cast(pl.Datetime("us"))
    text = table.values(column).str.normalize("NFKC").str.to_lowercase()
    text = text.str.replace(r"^((?:19|20)\d{6})t?(\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4").str.replace(
        r"^(\d+)\.0+$", "$1"
    )
    parts = text.str.extract_groups(MOMENT).struct.unnest()

    counted = text.cast(pl.Float64, strict=False).fill_nan(None).alias("counted")
    seconds = parts.with_columns(counted).select(_seconds_since_1970()).to_series()
    days = _days(table, column, parts["day"].set(seconds.is_not_null(), None))

    hour, minute, second, zh, zm = (
        pl.col(n).cast(pl.Float64).fill_null(0) for n in ("hour", "minute", "second", "zh", "zm")
    )
    wrong = parts.select((hour > 23) | (minute > 59) | (second > 61)).to_series()
    table.refuse(wrong, column, "has an impossible time")
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    zoned = pl.col("zone").is_not_null() | pl.col("sign").is_not_null()
    offset = pl.when(zoned).then((3600 * zh + 60 * zm) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1))
    shift = (offset.drop_nulls().mode().min() - offset).fill_null(0)
    clock = parts.select(3600 * hour + 60 * minute + second + shift).to_series()
    moments = (days.cast(pl.Int64) * 86400 + clock).fill_null(seconds)
    return (
        (moments * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms")).cast(pl.Datetime("us")).alias(column)
    )


def _seconds_since_1970() -> pl.Expr:
    """For dates kept as a count: a spreadsheet's days, or Unix seconds or milliseconds."""
    counted = pl.col("counted")
    return (
        pl.when(counted.is_between(20_000, 70_000))
        .then((counted - (date(1970, 1, 1) - SPREADSHEET_EPOCH) / timedelta(1)) * 86400)
        .when(counted.is_between(3e8, 1.9e9))
        .then(counted)
        .when(counted.is_between(3e11, 1.9e12))
        .then(counted / 1000)
    )


def _days(table: Table, column: str, text: pl.Series) -> pl.Series:
    readings = {cell: _readings(cell) for cell in text.unique(maintain_order=True).drop_nulls()}
    orders = set(ORDERS)
    for cell, reading in readings.items():
        if not reading:
            table.refuse(text == cell, column, UNREADABLE)
        orders &= reading.keys()
        if not orders:
            table.refuse(
                text == cell, column, "orders day and month unlike the rows above; write dates as 2024-05-31"
            )
    chosen = {}
    for cell, reading in readings.items():
        chosen[cell], *others = sorted({reading[order] for order in orders})
        if others:
            table.refuse(
                text == cell, column, f"could be {chosen[cell]} or {others[0]}; write dates as 2024-05-31"
            )
    return text.replace_strict(chosen, default=None, return_dtype=pl.Date).cast(pl.Date)


def _readings(cell: str) -> dict[str, date]:
    """The date that `cell` means under each order of year, month and day that a column may keep."""
    if compact := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)", cell):
        fields = list(compact.groups())
    else:
        fields = re.findall(r"[0-9]+|[a-z]+", FILLERS.sub(" ", cell))
    if len(fields) != 3:
        return {}
    found = {order: day for order in ORDERS if (day := _date(dict(zip(order, fields, strict=True))))}
    if fields[1].isalpha() and "dmy" in found:
        found = {"dmy": found["dmy"]}  # a spreadsheet's 03-May-24 starts with the day
    if len(fields[0]) == 4 or any(
        field.isalpha() for field in fields
    ):  # says its own order, so fits any column
        return {order: day for day in found.values() for order in ORDERS}
    return found


def _date(fields: dict[str, str]) -> date | None:
    with suppress(ValueError):
        year = int(fields["y"])
        if len(fields["y"]) == 2:
            year += 2000 if year < 69 else 1900
        if 1895 <= year <= 2999 and len(fields["d"]) <= 2:
            return date(year, MONTHS.get(fields["m"][:3]) or int(fields["m"]), int(fields["d"]))
    return None
