"""Writing tables: by the file's ending, atomically, and with text kept as text."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from hilum.core.errors import UsageError
from hilum.core.files import StrPath, replacing

OUTPUT_ENDINGS = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson", ".json")


def check_output(path: StrPath) -> str:
    """The ending of a table to write. Call it before long work, so that a wrong name costs nothing."""
    kind = Path(path).suffix.lower()
    if kind not in OUTPUT_ENDINGS:
        raise UsageError(f"{path}: a table's name must end in one of {', '.join(OUTPUT_ENDINGS)}")
    if Path(path).is_dir():
        raise UsageError(f"{path}: a folder, where a file's name is needed")
    return kind


def write_table(frames: pl.DataFrame | Iterable[pl.DataFrame], path: StrPath) -> None:
    """Write a frame, or a stream of frames with the same columns. The file appears only when it is whole."""
    kind = check_output(path)
    stream = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
    with replacing(path) as temporary, temporary.open("wb") as file:
        if kind == ".parquet":
            _write_parquet(stream, file)
        elif kind == ".json":
            rows = (frame.write_json()[1:-1].encode() for frame in stream if frame.height)
            file.writelines(chain([b"[", next(rows, b"")], (b"," + more for more in rows), [b"]\n"]))
        elif kind in (".jsonl", ".ndjson"):
            for frame in stream:
                frame.write_ndjson(file)
        else:
            for position, frame in enumerate(stream):
                separator = "\t" if kind == ".tsv" else ","
                _guarded(frame).write_csv(file, include_header=not position, separator=separator)


def _write_parquet(stream: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    import pyarrow.parquet

    first = next(stream, pl.DataFrame()).to_arrow()
    repetitive = [field.name for field in first.schema if not pyarrow.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(file, first.schema, use_dictionary=repetitive) as writer:
        writer.write_table(first)
        for frame in stream:
            writer.write_table(frame.to_arrow().cast(first.schema))


def _guarded(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula; plain numbers stay."""
    text = (column.cast(pl.String) for column in frame if column.dtype in (pl.String, pl.Categorical))
    safe = frame.with_columns(_guard(column) for column in text)
    safe.columns = _guard(pl.Series(frame.columns, dtype=pl.String)).to_list()
    return safe


def _guard(text: pl.Series) -> pl.Series:
    risky = text.str.contains(r"^'*\s*[-=+@]")
    if not risky.any():
        return text
    risky = (risky & ~text.str.contains(r"^[-+][\d.]+$")).fill_null(False)
    return ("'" + text).zip_with(risky, text).alias(text.name)
