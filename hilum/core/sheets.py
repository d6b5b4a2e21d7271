"""Delimited text and Excel sheets as people save them: find the separator and the header, keep cells as text."""

import csv
import gzip
import zipfile
from collections.abc import Iterator, Sequence, Set
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

import polars as pl

from hilum.core.errors import InputError, listed, notice
from hilum.core.names import name_key

if TYPE_CHECKING:
    from _csv import Reader

ROW = " row "  #: the column of row numbers, under a name that no stripped header has
SEPARATORS = ",;\t|"
TOTALS = ("total", "totals", "grandtotal")
HEADER_WITHIN = 50
CHUNK_CHARACTERS = 2**22
MAX_CELL_CHARACTERS = 50_000_000
MAX_COLUMNS = 20_000
MAX_WORKBOOK_BYTES = 2**31


class Header(NamedTuple):
    """A guess at the header; of two, the greater is the better."""

    known: int
    is_wide: bool
    rows_that_fit: int
    position: int
    cells: Sequence[str | None]


def open_text(path: Path) -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", newline="")
    return path.open(encoding="utf-8-sig", newline="")


def delimited(path: Path, expected: Set[str]) -> Iterator[pl.DataFrame]:
    """The rows below the header, in chunks. `expected` holds the keys of likely column names."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    with open_text(path) as file:
        start = list(islice(file, 4 * HEADER_WITHIN))
        guesses = {s: _header(list(islice(_parse(start, s), HEADER_WITHIN)), expected) for s in SEPARATORS}
        separator = max(guesses, key=lambda s: guesses[s][:3])
        yield from _below_header(path, guesses[separator], _split_lines(path, start, file, separator))


def workbook(path: Path, expected: Set[str]) -> Iterator[pl.DataFrame]:
    """The rows below the header of the sheet that has the most expected columns."""
    import fastexcel

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(f"{path}: the workbook unpacks to over 2 GB; save it as CSV or Parquet")
    try:
        book = fastexcel.read_excel(path)
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path}: not a readable workbook ({str(error).splitlines()[0]})") from error
    guesses = {name: _header(sheet.head(HEADER_WITHIN).rows(), expected) for name, sheet in sheets.items()}
    best = max(guesses, key=lambda name: (guesses[name].known, bool(guesses[name].cells)))
    if sum(bool(guess.cells) for guess in guesses.values()) > 1:
        notice(f"{path}: reading only the sheet '{best}'")
    cells = (sheets[name].select(pl.concat_list(pl.all())).to_series() for name in [best])
    yield from _below_header(path, guesses[best], cells)


def _parse(lines: Iterator[str] | list[str], separator: str, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _header(rows: Sequence[Sequence[str | None]], expected: Set[str]) -> Header:
    """Of the rows that are not much emptier than the rest, the first with the most expected names."""
    filled = [[cell for cell in row if cell and cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    known = {
        position: len({name_key(cell) for cell in cells if len(cell) < 100} & expected)
        for position, cells in enumerate(filled)
        if cells and 2 * len(cells) > widest
    }
    if not known:
        return Header(0, False, 0, 0, ())
    position = max(known, key=known.__getitem__)
    cells = rows[position]
    return Header(known[position], len(cells) > 1, sum(len(r) == len(cells) for r in rows), position, cells)


def _split_lines(path: Path, lines: list[str], file: TextIO, separator: str) -> Iterator[pl.Series]:
    done = 0
    lines = lines + file.readlines(CHUNK_CHARACTERS)
    while lines:
        text = pl.Series(lines)
        if text.str.contains('"', literal=True).any():
            # A quoted cell may run on past this chunk, so the reader is given the rest of the file too.
            reader, rows = _parse(chain(lines, file), separator, strict=True), []
            try:
                while reader.line_num < len(lines):
                    rows.append(next(reader) or [""])
            except csv.Error as error:
                raise InputError(
                    f"{path}, row {done + len(rows) + 1}: a quotation mark is unpaired or misplaced ({error})"
                ) from error
            cells = _as_lists(rows)
        else:
            cells = text.str.split(separator)
        yield cells
        done += len(cells)
        lines = file.readlines(CHUNK_CHARACTERS)


def _as_lists(rows: list[list[str]]) -> pl.Series:
    """As `pl.Series(rows)`, which builds a Series for each row and is many times slower."""
    cells = pl.Series("cells", list(chain.from_iterable(rows)), pl.String)
    row = pl.int_range(len(rows), eager=True).repeat_by(pl.Series(map(len, rows))).explode()
    return cells.to_frame().group_by(row.alias("row"), maintain_order=True).agg("cells")["cells"]


def _below_header(path: Path, header: Header, chunks: Iterator[pl.Series]) -> Iterator[pl.DataFrame]:
    names = [(cell or "").strip() for cell in header.cells]
    while names and not names[-1]:
        names.pop()
    if not names:
        raise InputError(f"{path}: the file is empty")
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path}: over {MAX_COLUMNS:,} columns")
    named = {name: position for position, name in enumerate(names) if name}
    if twice := [name for position, name in enumerate(names) if name and named[name] != position]:
        raise InputError(f"{path}, row {header.position + 1}: the column '{twice[0]}' appears twice")
    if header.position:
        notice(f"{path}: the header is row {header.position + 1}; the rows above it are skipped")

    cells = pl.col("cells").list
    columns = {name: _cell(cells.get(position, null_on_oob=True)) for name, position in named.items()}
    blank = pl.all_horizontal(pl.nth(n).is_null() for n in range(len(named)))
    header_again = pl.all_horizontal(pl.nth(n).eq_missing(name) for n, name in enumerate(named))
    comment = (cells.len() == 1) & cells.first().str.contains("^(#|```)") & (len(names) > 1)
    first = 1
    for chunk in chunks:
        rows = chunk.to_frame("cells").with_row_index(ROW, first)
        rows = rows.filter(pl.col(ROW) > header.position + 1, ~comment.fill_null(False))
        first += len(chunk)
        if longer := _filled_past(rows, len(header.cells)):
            raise InputError(
                f"{path}, row {longer[0]}: more cells than the header's {len(header.cells)}; "
                "put text that contains the separator in quotation marks"
            )
        if unnamed := _filled_past(rows, len(names)):
            notice(f"{path}: cells past the last named column are ignored, in row {listed(unnamed, 3)}")
        rows = rows.select(*(cell.alias(n) for n, cell in columns.items()), ROW).filter(~blank, ~header_again)
        if rows.height and name_key(rows[-1, 0] or "") in TOTALS:
            notice(f"{path}, row {rows[ROW][-1]}: a row of totals is skipped")
            rows = rows[:-1]
        yield rows


def _filled_past(rows: pl.DataFrame, width: int) -> list[int]:
    cells = pl.col("cells").list
    longer = rows.filter(cells.len() > width)
    return longer.filter(cells.slice(width).list.join("").str.strip_chars() != "")[ROW].to_list()


def _cell(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().replace("", None)
