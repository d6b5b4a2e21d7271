"""Reports from wherever users keep them, as one stream of batches."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, cast

import polars as pl

from hilum.core.errors import InputError, UsageError, listed, notice
from hilum.core.files import Found, StrPath, check_apart, find_files, reading
from hilum.core.names import STUDY_COLUMNS
from hilum.core.studies import study_names
from hilum.core.tables import TABLE_ENDINGS, Table, TableSource, ending, stream_table
from hilum.reports.labeller import LONGEST_REPORT
from hilum.reports.openi import ARCHIVE_ENDINGS, archived_files, parse_report
from hilum.reports.sections import FIELD_END

BATCH = 5_000  #: reports
BATCH_CHARACTERS = 10_000_000
TEXT_ENDINGS = (".txt", ".text")
UNREADABLE_ENDINGS = (
    ".pdf",
    ".doc",
    ".docx",
    ".rtf",
    ".odt",
    ".html",
    ".htm",
    ".zip",
    ".dcm",
    ".png",
    ".jpg",
)
TEXT_COLUMNS = (
    *("text", "report text", "report", "reports", "radiology report", "full text", "texto", "informe"),
    *("findings", "hallazgos", "impression", "impressions", "conclusion", "impresión", "conclusiones"),
)

#: One path or table, or several paths.
ReportInputs = TableSource | Sequence[StrPath]


class Row(NamedTuple):
    id: str
    text: str | None
    error: str | None = None


def text_columns(table: Table, names: Sequence[str] = ()) -> list[str]:
    """The columns that hold the report: those named, or else those with a usual name. Empty if there is none."""
    if names:
        if missing := [name for name in names if not table.column(name)]:
            raise InputError(f"{table.name}: no column '{missing[0]}' among {listed(table.frame.columns, 8)}")
        return [column for name in names if (column := table.column(name))]
    found = list(dict.fromkeys(column for name in TEXT_COLUMNS if (column := table.column(name))))
    # A column "report" may hold a number or a file's name.
    codes = [c for c in found if (cells := table.text(c)).count() and cells.str.contains(r"^\S*\d\S*$").all()]
    return [column for column in found if column not in codes]


def holds_reports(source: TableSource) -> bool:
    """Whether an input is report text, rather than a table of something else such as labels."""
    if isinstance(source, str | os.PathLike) and (
        Path(source).is_dir() or ending(source) not in TABLE_ENDINGS
    ):
        return True
    return bool(text_columns(next(stream_table(source, TEXT_COLUMNS))))


class Reports:
    """Iterates once over frames of `id`, the study columns that any input has, `text` and `error`, in order.

    A file that cannot be read becomes a row with its `error`. If nothing can be read, that is an `InputError`.
    """

    def __init__(
        self,
        inputs: ReportInputs = (),
        texts: str | Sequence[str] = (),
        columns: Sequence[str] = (),
        output: StrPath | None = None,
    ) -> None:
        texts = [texts] if isinstance(texts, str) else texts
        self._texts, self._columns = texts, columns
        self._files: list[Found] = []
        self._tables: list[TableSource] = []
        if isinstance(inputs, str | os.PathLike):
            inputs = [inputs]
        if isinstance(inputs, Sequence) and all(isinstance(path, str | os.PathLike) for path in inputs):
            self._files = _find(cast(Sequence[StrPath], inputs), output)
        else:
            self._tables = [cast(TableSource, inputs)]
        if not (self._files or self._tables or texts):
            raise UsageError("there is nothing to label: give files, folders or a text")

        #: roughly how many reports there are, where that is cheap to tell
        self.total: float | None = len(texts) + sum(not _is_table(file) for file in self._files)
        described = {"id"}
        self._opened: Iterator[Table] | None = None
        tables = self._tables or [file.path for file in self._files if _is_table(file)]
        for source in tables:
            try:
                parts = stream_table(source, (*columns, *TEXT_COLUMNS))
                start = list(islice(parts, 2))
                described |= study_names(start[0]).keys()
            except InputError:
                continue  # reported in its turn
            count = _count(source, start)
            self.total = None if self.total is None or count is None else self.total + count
            self._opened = chain(start, parts) if len(tables) == 1 else None
        if any(_is_archive(file) for file in self._files):
            self.total = None
        self.studies = tuple(name for name in STUDY_COLUMNS if name in described)
        self._schema = pl.Schema(dict.fromkeys((*self.studies, "text", "error"), pl.String()))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        frames = self._frames()
        start = [pl.DataFrame(schema=self._schema)]
        for frame in frames:
            start.append(frame)
            if frame["error"].has_nulls():
                break
        else:
            if errors := pl.concat(start)["error"].to_list():
                raise InputError(listed(errors))
            yield start[0]
        for frame in chain(start, frames):
            yield from frame.iter_slices(BATCH)

    def _frames(self) -> Iterator[pl.DataFrame]:
        yield from self._batched(Row(str(number), text) for number, text in enumerate(self._texts, 1))
        for source in self._tables:
            yield from self._table(source, "")
        alone = len(self._files) == 1 and not self._texts
        for is_table, files in groupby(self._files, _is_table):
            if not is_table:
                yield from self._batched(row for file in files for row in _rows(file))
                continue
            for file in files:
                try:
                    yield from self._table(file.path, "" if alone else f"{file.id}:")
                except InputError as error:
                    yield from self._batched([Row(file.id, None, str(error))])

    def _table(self, source: TableSource, prefix: str) -> Iterator[pl.DataFrame]:
        """A report without an id is given its number in the table, after `prefix`."""
        done, columns = 0, list[str]()
        for table in self._opened or stream_table(source, (*self._columns, *TEXT_COLUMNS)):
            columns = columns or text_columns(table, self._columns)
            if not columns:
                raise InputError(
                    f"{table.name}: no column of report text (text, report, findings or impression) among "
                    f"{listed(table.frame.columns, 8)}; name it with --column"
                )
            parts = pl.DataFrame([table.text(column) for column in columns])
            frame = parts.select(text=pl.concat_str(pl.all(), separator=FIELD_END, ignore_nulls=True))
            frame = frame.with_columns(table.text(c).alias(name) for name, c in study_names(table).items())
            lacking = prefix + ("row " if "id" in frame.columns else "")
            numbers = lacking + pl.int_range(done + 1, done + 1 + pl.len()).cast(pl.String)
            yield self._completed(frame).with_columns(pl.col("id").fill_null(numbers))
            done += frame.height

    def _batched(self, rows: Iterable[Row]) -> Iterator[pl.DataFrame]:
        batch: list[Row] = []
        size = 0
        for row in chain(rows, [None]):
            if batch and (row is None or len(batch) == BATCH or size > BATCH_CHARACTERS):
                yield self._completed(
                    pl.DataFrame(batch, dict.fromkeys(Row._fields, pl.String), orient="row")
                )
                batch, size = [], 0
            if row:
                # A name or a text from the command line may hold bytes that are not text.
                batch.append(Row(*(cell and cell.encode(errors="replace").decode() for cell in row)))  # type: ignore[arg-type]
                size += len(row.text or "")

    def _completed(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.match_to_schema(self._schema, missing_columns="insert")


def _find(paths: Sequence[StrPath], output: StrPath | None) -> list[Found]:
    check_apart(output, *paths)
    written = Path(output).resolve() if output else None
    skipped: list[str] = []

    def keep(path: Path) -> bool:
        wanted = ending(path) in (*TEXT_ENDINGS, ".xml", ".tgz", ".tar", *TABLE_ENDINGS)
        skipped.extend([] if wanted else [path.name])
        return wanted and not (written and path.name == written.name and path.resolve() == written)

    files = find_files(paths, keep)
    if skipped:
        notice(f"skipped, since the ending is not that of a report: {listed(skipped, 3)}")
    return files


def _is_table(file: Found) -> bool:
    return not file.error and ending(file.path) in TABLE_ENDINGS


def _is_archive(file: Found) -> bool:
    return file.path.name.lower().endswith(ARCHIVE_ENDINGS)


def _count(source: Any, start: list[Table]) -> float | None:
    """A table's rows, estimated from its first parts where there are more."""
    if len(start) == 1:
        return start[0].frame.height
    if ending(source) in (".parquet", ".pq"):
        return int(pl.scan_parquet(source, glob=False).select(pl.len()).collect().item())
    write = start[0].frame.write_ndjson if "json" in ending(source) else start[0].frame.write_csv
    rows = Path(source).stat().st_size / len(write().encode()) * start[0].frame.height
    return None if str(source).lower().endswith(".gz") else round(rows)


def _rows(file: Found) -> Iterator[Row]:
    try:
        if file.error:
            raise InputError(f"{file.path}: {file.error}")
        if _is_archive(file):
            yield from _archived(file.path)
        elif ending(file.path) == ".xml":
            with reading(file.path), file.path.open("rb") as xml:
                yield Row(*parse_report(xml, str(file.path)))
        else:
            # Without its ending, a report's id joins it to the image of the same name.
            stem = file.id.rpartition(".")[0] if file.path.suffix.lower() in TEXT_ENDINGS else file.id
            yield Row(stem, _text(file.path))
    except InputError as error:
        yield Row(file.id, None, str(error))


def _archived(path: Path) -> Iterator[Row]:
    name = None
    for name, xml in archived_files(path):
        try:
            with reading(path):
                yield Row(*parse_report(xml, f"{path}: {name}"))
        except InputError as error:
            yield Row(name, None, str(error))
    if name is None:
        raise InputError(f"{path}: the archive holds no XML report")


def _text(path: Path) -> str:
    with reading(path), path.open(encoding="utf-8-sig") as file:
        text = "\0" if ending(path) in UNREADABLE_ENDINGS else file.read(LONGEST_REPORT + 1)
    if "\0" in text:
        raise InputError(f"{path}: not plain text; save the report as a UTF-8 text file")
    return text
