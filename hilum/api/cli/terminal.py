"""Options that commands share, and printing. Imports nothing heavy, so that `--help` is instant."""

import json
import logging
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    import polars as pl

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write a table: .csv, .tsv, .parquet, .jsonl or .json.")
]
GraphFile = Annotated[
    Path | None, typer.Option("--graph", help="A graph from `hilum learn`. Default: the bundled one.")
]
Vocabulary = Annotated[
    list[Path] | None,
    typer.Option("--vocabulary", help="More findings and terms, as a table or OWL. Repeatable."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", help="A table's text column, if not found by name. Repeatable."),
]
LanguageCode = Annotated[
    Literal["en", "es"] | None, typer.Option("--language", help="Default: detected for each report.")
]
History = Annotated[Path | None, typer.Option(help="Patients' studies, as labels or report text.")]
ReasonerFile = Annotated[Path | None, typer.Option("--reasoner", help="A reasoner from `hilum fit`.")]
Guard = Annotated[bool, typer.Option(help="Refuse what is not a frontal chest X-ray.")]
EngineName = Annotated[
    Literal["local", "ray"], typer.Option("--engine", help="Run here, or on a Ray cluster.")
]
Workers = Annotated[
    int | None, typer.Option("--workers", min=1, help="Processes. Default: one for each core.")
]

CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Text that cannot steer a terminal."""
    return CONTROLS.sub("?", text)


def say(text: str = "") -> None:
    print(plain(text))


def warn(text: str) -> None:
    print(plain(text), file=sys.stderr)


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(("notice: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def print_json(content: object) -> None:
    print(json.dumps(content, indent=1, allow_nan=False, default=str))


@contextmanager
def json_list() -> Iterator[Callable[[Iterable[str]], None]]:
    """Yields a function that prints items, already JSON, as they come: one list, an item to a line."""
    lead = "[\n"

    def extend(items: Iterable[str]) -> None:
        nonlocal lead
        for item in items:
            sys.stdout.write(lead + item)
            lead = ",\n"

    yield extend
    print("[]" if lead == "[\n" else "\n]")


def finish(errors: Collection[str]) -> None:
    """Lists the inputs that failed, and ends with status 1 if there are any."""
    for error in errors:
        warn(f"error: {error}")
    if errors:
        raise typer.Exit(1)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns: numbers to the right, floats with three decimals, None as nothing."""
    body = list(rows)
    numeric = [any(isinstance(row[n], int | float) for row in body) for n in range(len(header))]
    lines = [[_cell(value) for value in row] for row in (header, *body)]
    widths = [max(len(line[n]) for line in lines) for n in range(len(header))]
    for line in lines:
        cells = (
            c.rjust(w) if right else c.ljust(w) for c, w, right in zip(line, widths, numeric, strict=True)
        )
        say("  ".join(cells).rstrip())


def show_frame(frame: "pl.DataFrame", *, as_json: bool, output: Path | None) -> None:
    """Write the frame to `output`, print it as JSON, or both; with neither, print it for people."""
    if output:
        from hilum.core.output import write_table

        write_table(frame, output)
    if as_json:
        print(frame.write_json())
    elif not output:
        print_table(frame.columns, frame.iter_rows())


def show_rows(rows: Sequence[Mapping[str, object]], *, as_json: bool, output: Path | None) -> None:
    """As `show_frame`, for commands that must start without loading a data frame library."""
    if output:
        import polars as pl

        show_frame(pl.DataFrame(rows, infer_schema_length=None, strict=False), as_json=False, output=output)
    if as_json:
        print_json(rows)
    elif not output and not rows:
        warn("no rows")
    elif not output:
        print_table(list(rows[0]), (list(row.values()) for row in rows))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else " ".join(str(value).split())
