"""`hilum classify train`, `predict` and `evaluate`."""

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
    print_json,
    print_table,
    say,
    show_frame,
)

if TYPE_CHECKING:
    import polars as pl

    from hilum.reports.classifier.evaluation import Evaluation

app = typer.Typer(name="classify", no_args_is_help=True, help="Classify whole reports by words and concepts.")

Examples = Annotated[Path, typer.Argument(help="A table of reports with their classes.")]
Target = Annotated[str, typer.Option(help="The column to predict: 0/1, yes/no, or any classes.")]
Positive = Annotated[str | None, typer.Option(help="The class to tell from all others. Default: 1 or yes.")]
RANKED = 20  #: concepts to print


@app.command()
def train(
    table: Examples,
    target: Target,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model to write, as JSON.")],
    positive: Positive = None,
    columns: Columns = None,
    method: Annotated[
        Literal["asserted", "paper", "text"],
        typer.Option(
            help="asserted: concepts with their assertion. paper: TF-IDF and concepts. text: TF-IDF."
        ),
    ] = "asserted",
    ngrams: Annotated[int, typer.Option(min=1, max=3, help="The longest run of words that counts.")] = 1,
    idf: Annotated[bool, typer.Option(help="For paper and text: weigh rare words more.")] = True,
    concepts: Annotated[Literal["binary", "counts"], typer.Option(help="For paper.")] = "binary",
    percentile: Annotated[float, typer.Option(min=0, max=100, help="For paper: concepts to keep.")] = 50,
    language: LanguageCode = None,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
) -> None:
    """Train a classifier for any column of a table of reports, in English or Spanish."""
    model = hilum.train_classifier(
        table,
        target,
        output,
        positive=positive,
        columns=columns or (),
        method=method,
        ngrams=ngrams,
        idf=idf,
        concepts=concepts,
        percentile=percentile,
        language=language,
        vocabulary=vocabulary,
    )
    task = model.task
    if as_json:
        print_json(vars(task) | {"words": len(model.words), "concepts": len(model.concepts)})
        return
    print_table((task.target, "reports"), zip(task.classes, task.counts, strict=True))
    say(
        f"\nLearned {len(model.words):,} words and {len(model.concepts):,} concepts from: {', '.join(task.columns)}"
    )
    say(
        f"A prediction's probability is that of {repr(task.positive) if task.positive else 'the predicted class'}."
    )


@app.command()
def predict(
    model: Annotated[Path, typer.Option(help="A model from `hilum classify train`.")],
    table: Annotated[Path | None, typer.Argument(help="A table, a folder or a file of reports.")] = None,
    text: Annotated[list[str] | None, typer.Option(help="A report's text. Repeatable.")] = None,
    columns: Columns = None,
    explain: Annotated[bool, typer.Option("--explain", help="Print what drove each prediction.")] = False,
    engine: EngineName = "local",
    workers: Workers = None,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Predict each report's class. The probability is that of 1, yes or the class named with --positive in
    training, and otherwise that of the predicted class. --json adds all classes and what drove the prediction."""
    explain = explain or as_json or not (table or output)

    def show(batch: "pl.DataFrame") -> None:
        if as_json:
            extend(batch.to_struct().struct.json_encode())
        elif explain:
            _print_drivers(batch)
        elif not output and batch.height:
            show_frame(batch.drop("error"), as_json=False, output=None)

    with json_list() if as_json else nullcontext(print) as extend:
        errors = hilum.classify_to(
            table,
            model,
            output,
            each=show,
            text=text or (),
            columns=columns or (),
            explain=explain,
            engine=engine,
            workers=workers,
        )
    finish(errors)


@app.command()
def evaluate(
    table: Examples,
    target: Target,
    positive: Positive = None,
    columns: Columns = None,
    folds: Annotated[int, typer.Option(min=2, help="Folds, by patient and by identical text.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Deals the folds.")] = 0,
    neural: Annotated[bool, typer.Option("--neural", help="Add the networks; this takes minutes.")] = False,
    vectors: Annotated[Path | None, typer.Option(help="A fastText .vec file; implies --neural.")] = None,
    language: LanguageCode = None,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Cross-validate the default beside the COVID-19 paper's systems, as in its Tables 3 to 5."""
    result = hilum.evaluate_classifier(
        table,
        target,
        output,
        positive=positive,
        columns=columns or (),
        folds=folds,
        seed=seed,
        neural=neural,
        vectors=vectors,
        language=language,
        vocabulary=vocabulary,
    )
    if as_json:
        print_json(result.to_dict())
    else:
        _print_evaluation(result)


def _print_evaluation(result: "Evaluation") -> None:
    import polars as pl

    def section(title: str, frame: pl.DataFrame) -> None:
        say(f"\n{title}")
        print_table(frame.columns, frame.iter_rows())

    model, systems = pl.col("model"), result.systems.drop("calibration_error")
    svm, ours = model == "SVM", model.is_in(["majority", "default", "paper", "text"])
    compared = svm & pl.col("concepts").is_in(["none", "binary + MI"])
    say(f"{result.reports:,} reports in {result.groups:,} groups, {result.folds} folds")
    section("The methods as `train` makes them: calibrated, without rare words", result.systems.filter(ours))
    section(
        "Table 3: the SVM's accuracy, by words and by concepts",
        systems.filter(svm).pivot("concepts", index="words", values="accuracy"),
    )
    section("Table 4: the SVM without and with selected concepts", systems.filter(compared))
    section("Table 4, for each class", result.classes.filter(compared | (model == "default")))
    if (networks := systems.filter(~svm & ~ours)).height:
        section("Table 5: neural networks", networks)
    else:
        say("\nTable 5: add --neural for the neural networks, which take minutes")
    section("Concepts by mutual information with the class", result.concepts.head(RANKED))
    section("Accuracy by the percentile of concepts kept (SVM, TF-IDF, binary)", result.percentiles)


def _print_drivers(batch: "pl.DataFrame") -> None:
    for row in batch.filter(batch["error"].is_null()).iter_rows(named=True):
        say(
            f"{row['id']}: {row['prediction']} (probability of {row['probability_of']}: {row['probability']:.3f})"
        )
        print_table(
            (f"for {row['prediction']}", "kind", "name", "state", "sentence"),
            [
                (d["weight"], d["kind"], d["name"], d["state"], next(iter(d["sentences"]), ""))
                for d in row["drivers"]
            ],
        )
        say()
