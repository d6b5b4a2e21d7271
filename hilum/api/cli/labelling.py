"""`hilum label` and `suggest`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import hilum
from hilum.api.cli.terminal import (
    Columns,
    EngineName,
    Json,
    LanguageCode,
    Output,
    Vocabulary,
    Workers,
    finish,
    json_list,
    print_table,
    show_frame,
)
from hilum.core.names import STUDY_COLUMNS

if TYPE_CHECKING:
    import polars as pl
from hilum.core.files import check_apart

app = typer.Typer()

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
    with json_list() if as_json else nullcontext(print) as extend:
        done = hilum.label_to(
            inputs or (),
            output,
            each=(lambda batch: extend(batch["json"].to_list()))
            if as_json
            else None
            if output
            else _print_labels,
            mentions=as_json,
            text=text or (),
            columns=columns or (),
            language=language,
            vocabulary=vocabulary,
            format=layout,
            engine=engine,
            workers=workers,
        )
    finish(done.errors)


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
    check_apart(output, inputs, vocabulary)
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
    finish(errors)


def _print_labels(batch: "pl.DataFrame") -> None:
    findings = [name for name in batch.columns if name not in (*STUDY_COLUMNS, "error")]
    rows = []
    for report in batch.filter(batch["error"].is_null()).iter_rows(named=True):
        said = [(report["id"], name, str(report[name])) for name in findings if report[name] is not None]
        rows += sorted(said, key=lambda row: row[2] in ("absent", "0")) or [(report["id"], "(nothing)", "")]
    if rows:
        print_table(("id", "finding", "state"), rows)
