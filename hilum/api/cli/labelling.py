"""`hilum label` and `suggest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import hilum
from hilum.api.cli.terminal import (
    EngineName,
    Json,
    Output,
    Vocabulary,
    Workers,
    print_table,
    show_frame,
    warn,
)
from hilum.core.names import STUDY_COLUMNS

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer()

Columns = Annotated[
    list[str] | None,
    typer.Option("--column", help="A table's text column, if not found by name. Repeatable."),
]
LanguageCode = Annotated[
    Literal["en", "es"] | None, typer.Option("--language", help="Default: detected for each report.")
]
INPUTS = "Text files, folders, tables, or Open-I's XML files or archive."


@app.command()
def label(
    inputs: Annotated[list[Path] | None, typer.Argument(help=INPUTS)] = None,
    text: Annotated[list[str] | None, typer.Option(help="A report's text. Repeatable.")] = None,
    columns: Columns = None,
    language: LanguageCode = None,
    vocabulary: Vocabulary = None,
    layout: Annotated[
        Literal["hilum", "chexpert"],
        typer.Option("--format", help="chexpert: 14 columns of 1, 0, -1 and blank."),
    ] = "hilum",
    engine: EngineName = "local",
    workers: Workers = None,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Label radiology reports in English or Spanish. --json gives each mention's sentence, span and cue."""
    printer = _JsonPrinter()
    done = hilum.label_to(
        inputs or (),
        output,
        each=printer if as_json else None if output else _print_labels,
        mentions=as_json,
        text=text or (),
        columns=columns or (),
        language=language,
        vocabulary=vocabulary,
        format=layout,
        engine=engine,
        workers=workers,
    )
    if as_json:
        printer.close()
    _finish(list(done.errors))


@app.command()
def suggest(
    inputs: Annotated[list[Path], typer.Argument(help=INPUTS)],
    least: Annotated[int, typer.Option(min=1, help="Reports that must use a phrase.")] = 2,
    most: Annotated[int, typer.Option(min=1, help="Phrases to list.")] = 50,
    columns: Columns = None,
    language: LanguageCode = None,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """List frequent phrases that no term covers, each with its likeliest finding."""
    errors: list[str] = []
    phrases = hilum.suggest(
        inputs,
        least=least,
        most=most,
        columns=columns or (),
        language=language,
        vocabulary=vocabulary,
        failed=errors.append,
    )
    show_frame(phrases, as_json=as_json, output=output)
    _finish(errors)


class _JsonPrinter:
    """Prints one JSON list, a report to a line, as the batches come."""

    def __init__(self) -> None:
        self._lead = "[\n"

    def __call__(self, batch: "pl.DataFrame") -> None:
        if rows := batch["json"].to_list():
            print(self._lead + ",\n".join(rows), end="")
            self._lead = ",\n"

    def close(self) -> None:
        print("[]" if self._lead == "[\n" else "\n]")


def _print_labels(batch: "pl.DataFrame") -> None:
    findings = [name for name in batch.columns if name not in (*STUDY_COLUMNS, "error")]
    rows = []
    for report in batch.filter(batch["error"].is_null()).iter_rows(named=True):
        said = [(report["id"], name, str(report[name])) for name in findings if report[name] is not None]
        rows += sorted(said, key=lambda row: row[2] in ("absent", "0")) or [(report["id"], "(nothing)", "")]
    if rows:
        print_table(("id", "finding", "state"), rows)


def _finish(errors: list[str]) -> None:
    for error in errors:
        warn(f"error: {error}")
    if errors:
        raise typer.Exit(1)
