"""`hilum split` and `hilum train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import hilum
from hilum.api.cli.terminal import Json, Output, Vocabulary, print_json, say, show_frame, warn
from hilum.core.files import check_apart

app = typer.Typer()

Network = Literal["vgg16+resnet50", "vgg16+densenet121", "resnet50", "densenet121"]


@app.command()
def split(
    table: Annotated[Path, typer.Argument(help="A label table with id and patient.")],
    seed: Annotated[int, typer.Option(help="Another seed gives another split.")] = 0,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Split studies 70/10/20 by patient, with each finding as common in every part."""
    check_apart(output, table)
    parts = hilum.split(table, seed=seed, vocabulary=vocabulary or ())
    show_frame(parts, as_json=as_json, output=output)
    sizes = parts["split"].value_counts(sort=True)
    warn(", ".join(f"{part}: {studies:,} studies" for part, studies in sizes.iter_rows()))


@app.command()
def train(
    images: Annotated[list[Path], typer.Argument(help="Image files or folders.")],
    truth: Annotated[Path, typer.Option(help="A label table.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model's folder.")],
    split: Annotated[
        Path | None,
        typer.Option(help="A table from `hilum split`. Default: an eighth is set aside to validate."),
    ] = None,
    finding: Annotated[
        list[str] | None, typer.Option(help="Train only this, such as normal. Repeatable. Default: all.")
    ] = None,
    preset: Annotated[
        Literal["default", "bundled", "paper"], typer.Option(help="The recipe that the options below change.")
    ] = "default",
    network: Annotated[Network | None, typer.Option(help="A pyramid of two, or one as a baseline.")] = None,
    size: Annotated[int | None, typer.Option(help="Pixels, a multiple of 32 from 224 to 1024.")] = None,
    trunk: Annotated[
        Literal["frozen", "last", "all"] | None, typer.Option(help="Which of the backbones' layers to tune.")
    ] = None,
    rehearsals: Annotated[
        int | None, typer.Option(help="Epochs in which the last stage first learns to find painted lesions.")
    ] = None,
    refinements: Annotated[
        int | None, typer.Option(help="Epochs at the end that tune the last stage together with the heads.")
    ] = None,
    layout: Annotated[
        bool | None, typer.Option(help="Add a linear layer on where in the picture each feature lies.")
    ] = None,
    refit: Annotated[
        bool | None, typer.Option(help="After validating, learn afresh from the validation images too.")
    ] = None,
    subdue: Annotated[
        bool | None, typer.Option(help="When reading, lower local contrast to that of the training images.")
    ] = None,
    members: Annotated[int | None, typer.Option(help="Heads to average.")] = None,
    copies: Annotated[
        int | None, typer.Option(help="Copies of each image whose frozen features are kept. 0 on a GPU.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="The most epochs.")] = None,
    patience: Annotated[int | None, typer.Option(help="Stop after this many epochs without gain.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Images in a step of each process.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The greatest learning rate.")] = None,
    seed: Annotated[int | None, typer.Option(help="Seeds everything that is random.")] = None,
    scores: Annotated[
        Path | None, typer.Option(help="Write the held-out scores here, for `hilum fit`.")
    ] = None,
    cache: Annotated[
        Path | None, typer.Option(help="Keep features and checkpoints here for later runs.")
    ] = None,
    backbones: Annotated[
        Path | None, typer.Option(help="A folder of backbones, instead of downloading.")
    ] = None,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
) -> None:
    """Train a detector on labelled images. Run the same command again to resume."""
    result = hilum.train(
        images,
        truth,
        output,
        split=split,
        findings=finding or (),
        preset=preset,
        scores=scores,
        cache=cache,
        backbones=backbones,
        vocabulary=vocabulary or (),
        network=network,
        size=size,
        trunk=trunk,
        rehearsals=rehearsals,
        refinements=refinements,
        layout=layout,
        refit=refit,
        subdue=subdue,
        members=members,
        copies=copies,
        epochs=epochs,
        patience=patience,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
    )
    if result.saved and as_json:
        print_json(
            {"detector": result.identity, "findings": result.findings.to_dicts(), "failed": result.failed}
        )
    elif result.saved:
        show_frame(result.findings, as_json=False, output=None)
        say(f"Saved {result.identity}. Use it with: hilum read IMAGES --detector {result.folder}")
    if result.saved and result.failed:
        raise typer.Exit(1)
