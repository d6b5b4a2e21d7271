"""The one reader of users' tables: CSV, TSV, Excel, Parquet, JSON, JSON Lines and data frames."""

import json
import os
import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

import polars as pl

from hilum.core import sheets
from hilum.core.errors import InputError
from hilum.core.files import StrPath, reading
from hilum.core.names import STUDY_COLUMNS, name_key
from hilum.core.sheets import ROW

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_ENDINGS = (".parquet", ".pq")
JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
TABLE_ENDINGS = (".csv", ".tsv", ".tab", *WORKBOOK_ENDINGS, *PARQUET_ENDINGS, *JSON_ENDINGS)
CHUNK_ROWS = 20_000
MISSING = ("", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "unknown")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")

Value = TypeVar("Value")


class ArrowFrame(Protocol):
    """A pandas, polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True)
class Table:
    """Cells with the file and row that they came from, so that an error can name its place."""

    name: str
    frame: pl.DataFrame
    rows: pl.Series

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        columns = defaultdict(list)
        for column in self.frame.columns:
            columns[name_key(column)].append(column)
        return dict(columns)

    def column(self, *names: str) -> str | None:
        """The column that the first matching name means, in any spelling."""
        for name in names:
            if name in self.frame.schema and len(self._by_key[name_key(name)]) == 1:
                return name
            match self._by_key.get(name_key(name)):
                case [column]:
                    return column
                case [one, other, *_]:
                    raise InputError(
                        f"{self.name}: the columns '{one}' and '{other}' mean the same; keep one"
                    )
        return None

    def error(self, index: int, column: str, cause: str) -> InputError:
        """An error about the cell at `index` of `column`."""
        return InputError(f"{self.name}, row {self.rows[index]}, column '{column}': {cause}")

    def refuse(self, wrong: pl.Series, column: str, cause: str) -> None:
        """Raise for the first cell where `wrong` is true; the message reads "'<cell>' <cause>"."""
        if wrong.any():
            index = wrong.arg_true()[0]
            raise self.error(index, column, f"'{str(self.frame[column][index])[:40]}' {cause}")

    def text(self, column: str) -> pl.Series:
        """The cells as stripped text; an empty one is null."""
        cells = self.frame[column]
        if cells.dtype.is_nested() or cells.dtype == pl.Object:
            raise InputError(f"{self.name}, column '{column}': holds {cells.dtype}, not single values")
        if cells.dtype.is_float():
            return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return cells.cast(pl.String).str.strip_chars().replace("", None)

    def values(self, column: str) -> pl.Series:
        """As `text`, but null also where a cell says that it is missing, as "N/A" does."""
        text = self.text(column)
        return text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)

    def numbers(self, column: str) -> pl.Series:
        """The cells as floats, null where missing. Decimal commas and percentages are understood."""
        cells = self.frame[column]
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64).fill_nan(None)
        plain = self.text(column).cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain.fill_nan(None)
        text = self.values(column).str.normalize("NFKC").str.replace("−", "-", literal=True)
        grouped = text.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$")
        if not (text.str.contains(",", literal=True) & ~grouped).any():
            self.refuse(grouped, column, "could have a decimal or a thousands comma; write it with neither")
        bare = text.str.strip_chars_end("% ").str.replace(",", ".", literal=True)
        numbers = bare.cast(pl.Float64, strict=False)
        self.refuse(numbers.is_null() & text.is_not_null(), column, "is not a number")
        return (numbers / (text.str.ends_with("%").cast(pl.Float64) * 99 + 1)).fill_nan(None)

    def choices(self, column: str, meanings: Mapping[str, Value], cause: str) -> pl.Series:
        """What each cell means, looked up in lower case; null where missing. Anything else is refused with `cause`."""
        text = self.text(column)
        meant: dict[str, Value | None] = {}
        for cell in text.unique(maintain_order=True).drop_nulls():
            word = unicodedata.normalize("NFKC", cell).lower().replace("−", "-").replace(",", ".")
            if word not in meanings and NUMBER.fullmatch(word):
                word = f"{float(word) + 0:.15g}"
            word = word.rstrip(".")
            if word not in meanings and word not in MISSING:
                self.refuse(text == cell, column, cause)
            meant[cell] = meanings.get(word)
        dtype = pl.Series(list(meanings.values())).dtype
        return text.replace_strict(meant, default=None, return_dtype=dtype).cast(dtype)


TableSource = StrPath | Table | ArrowFrame | Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Any]]


def ending(path: StrPath) -> str:
    """A file's ending in lower case, looking past `.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def read_table(source: TableSource, expected: Iterable[str] = ()) -> Table:
    """The whole table. `expected` are likely column names besides a study's, to tell the header from a title."""
    first, *rest = stream_table(source, expected)
    frame = pl.concat(part.frame for part in (first, *rest))
    return Table(first.name, frame, pl.concat(part.rows for part in (first, *rest)))


def stream_table(source: TableSource, expected: Iterable[str] = ()) -> Iterator[Table]:
    """The table in one or more parts with the same columns, in flat memory for CSV, Parquet and JSON Lines."""
    if isinstance(source, Table):
        yield source
    elif isinstance(source, str | os.PathLike):
        keys = {name_key(name) for name in chain(expected, *STUDY_COLUMNS.values())}
        with reading(source):
            try:
                for frame in _file_chunks(Path(source), keys):
                    yield Table(str(source), _unguarded(frame.drop(ROW)), frame[ROW])
            except (pl.exceptions.PolarsError, zlib.error) as error:
                raise InputError(f"{source}: not a readable table ({str(error).splitlines()[0]})") from error
    else:
        frame = _in_memory(source)
        yield Table("the table", frame, pl.int_range(1, frame.height + 1, eager=True))


def _in_memory(source: Any) -> pl.DataFrame:
    try:
        if hasattr(type(source), "set_index") and any(
            source.index.names
        ):  # pandas users keep ids in the index
            source = source.reset_index(drop=all(name in source.columns for name in source.index.names))
        return (
            source
            if isinstance(source, pl.DataFrame)
            else pl.DataFrame(source, strict=False, infer_schema_length=None)
        )
    except (pl.exceptions.PolarsError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"not a table: {str(error).splitlines()[0]}") from error


def _file_chunks(path: Path, keys: set[str]) -> Iterator[pl.DataFrame]:
    if path.is_dir():
        raise InputError(f"{path}: a folder, where a table is needed")
    path.stat()
    if ending(path) in WORKBOOK_ENDINGS:
        return sheets.workbook(path, keys)
    if ending(path) in PARQUET_ENDINGS:
        return _parquet(path)
    if ending(path) in JSON_ENDINGS:
        return _json(path)
    return sheets.delimited(path, keys)


def _parquet(path: Path) -> Iterator[pl.DataFrame]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
            done = 0
            for batch in chain(file.iter_batches(CHUNK_ROWS), [file.schema_arrow.empty_table()]):
                if batch.num_rows or not done:
                    yield pl.DataFrame(batch).with_row_index(ROW, done + 1)
                done += batch.num_rows
    except pyarrow.ArrowException as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from error


def _json(path: Path) -> Iterator[pl.DataFrame]:
    # Any record may bring a new key, so the columns take a pass of their own.
    columns = {name_key(key): key for key in reversed({k: 0 for _, record in _records(path) for k in record})}
    if not columns:
        raise InputError(f"{path}: the file is empty")
    schema = pl.Schema({**dict.fromkeys(reversed(columns.values()), pl.String()), ROW: pl.UInt32()})
    keys: dict[str, str] = {}
    records = _records(path)
    while chunk := list(islice(records, CHUNK_ROWS)):
        keys |= {key: columns[name_key(key)] for key in set().union(*(r for _, r in chunk)) - keys.keys()}
        rows = [{ROW: row} | {keys[k]: _json_text(v) for k, v in record.items()} for row, record in chunk]
        yield pl.DataFrame(rows, schema=schema)


def _json_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a JSON array or of JSON Lines, with their positions."""
    with sheets.open_text(path) as file:
        is_array = file.read(4096).lstrip().startswith("[")
        file.seek(0)
        for number, line in enumerate([file.read()] if is_array else file, 1):
            try:
                parsed = json.loads(line) if line.strip() else []
            except (ValueError, RecursionError) as error:
                place = getattr(error, "lineno", 1) if is_array else number
                raise InputError(
                    f"{path}, line {place}: not JSON ({getattr(error, 'msg', error)})"
                ) from error
            for row, record in enumerate(parsed if isinstance(parsed, list) else [parsed], number):
                if not isinstance(record, dict):
                    raise InputError(f"{path}, row {row}: not a JSON object of column names and values")
                yield row, record


def _unguarded(frame: pl.DataFrame) -> pl.DataFrame:
    """Undo the apostrophe that `write_table` puts before a would-be formula, so that ids still join."""
    guarded = (c for c in frame if c.dtype == pl.String and c.str.starts_with("'").any())
    return frame.with_columns(c.str.replace(r"^'('*\s*[-=+@])", "$1") for c in guarded)
