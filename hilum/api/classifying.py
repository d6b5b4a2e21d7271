"""Classifying reports: `train_classifier`, `classify` and `evaluate_classifier`."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import polars as pl

from hilum.api.runs import report_batches, run_to
from hilum.core.batches import Engine, Worker
from hilum.core.errors import UsageError, listed, notice
from hilum.core.files import StrPath, check_apart
from hilum.core.journal import Journal
from hilum.core.output import check_output, write_table
from hilum.core.tables import TABLE_ENDINGS, TableSource, ending, stream_table
from hilum.ontology import Vocabulary
from hilum.reports.classifier.examples import read_examples, report_columns
from hilum.reports.classifier.model import Classifier
from hilum.reports.classifier.predictions import COLUMNS, predictions
from hilum.reports.classifier.settings import Concepts, Method, Settings
from hilum.reports.classifier.stored import load_classifier, save_classifier
from hilum.reports.labeller import labeller_for
from hilum.reports.sources import TEXT_COLUMNS, Reports

if TYPE_CHECKING:
    from hilum.reports.classifier.evaluation import Evaluation


def train_classifier(
    table: TableSource,
    target: str,
    output: StrPath | None = None,
    *,
    positive: str | None = None,
    columns: Sequence[str] = (),
    method: Method = "asserted",
    ngrams: int = 1,
    idf: bool = True,
    concepts: Concepts = "binary",
    percentile: float = 50,
    language: str | None = None,
    vocabulary: Vocabulary = None,
) -> Classifier:
    """Learn to predict the column `target` from the reports' text, and write the model to `output` if given.

    `positive` is the class to tell from all others. `idf`, `concepts` and `percentile` vary the paper's method.
    """
    settings = Settings(method, ngrams, idf, concepts, percentile)
    if method != "paper" and settings != Settings(method, ngrams, idf or method == "asserted"):
        raise UsageError(f"idf, concepts and percentile vary the method 'paper', not '{method}'")
    check_apart(output, table)
    labeller, examples = labeller_for(vocabulary, language), read_examples(table, target, columns, positive)
    from hilum.reports.classifier.training import train

    model = train(examples, settings, labeller)
    if output:
        save_classifier(model, output)
    return model


def classify(
    reports: TableSource | None = None,
    model: Classifier | StrPath | None = None,
    *,
    text: str | Sequence[str] = (),
    columns: Sequence[str] = (),
    explain: bool = False,
    engine: Engine = "local",
    workers: int | None = None,
) -> pl.DataFrame:
    """`id`, `prediction`, `probability` and `error` for a table, a folder or file of reports, or `text`.

    `probability` is that of the model's positive class (1, yes, or the one named in training); if it has none, of
    the predicted class. `explain` adds `probability_of`, all `probabilities`, and the `drivers`: the concepts and
    words that weighed most, with their sentences. A text that is empty, or wholly unknown to the model, has an
    `error` and no prediction.
    """
    table = pl.concat(_classified(reports, _loaded(model), text, columns, explain, engine, workers))
    for error in table["error"].drop_nulls():
        notice(error)
    return table


def classify_to(
    reports: TableSource | None = None,
    model: Classifier | StrPath | None = None,
    output: StrPath | None = None,
    *,
    each: Callable[[pl.DataFrame], None] = lambda _: None,
    text: str | Sequence[str] = (),
    columns: Sequence[str] = (),
    explain: bool = False,
    engine: Engine = "local",
    workers: int | None = None,
) -> list[str]:
    """As `classify`, in flat memory: each batch is given to `each`, and the errors are returned.

    `output` gets `id`, `prediction` and `probability`. A run to it that was cut short resumes.
    """
    if output:
        check_output(output)
        check_apart(output, reports, model)
    loaded, errors = _loaded(model), list[str]()

    def tables(journal: Journal | None) -> Iterator[pl.DataFrame]:
        for batch in _classified(reports, loaded, text, columns, explain, engine, workers, output, journal):
            errors.extend(batch["error"].drop_nulls())
            each(batch)
            yield batch.select(COLUMNS)

    run_to(output, lambda: f"classify {_identity(loaded)} {explain}", tables)
    return errors


def evaluate_classifier(
    table: TableSource,
    target: str,
    output: StrPath | None = None,
    *,
    positive: str | None = None,
    columns: Sequence[str] = (),
    folds: int = 10,
    seed: int = 0,
    neural: bool = False,
    vectors: StrPath | None = None,
    language: str | None = None,
    vocabulary: Vocabulary = None,
) -> "Evaluation":
    """Cross-validate the default, the paper's systems and the majority class, by patient and by identical text.

    `neural`, or a fastText file as `vectors`, adds the paper's networks. `output` gets the table `systems`.
    """
    if output:
        check_output(output)
        check_apart(output, table)
    labeller, examples = labeller_for(vocabulary, language), read_examples(table, target, columns, positive)
    from hilum.reports.classifier.evaluation import evaluate, grouped_folds

    splits = grouped_folds(examples, folds, seed)
    result = evaluate(examples, labeller, splits, neural=neural or bool(vectors), vectors=vectors)
    if output:
        write_table(result.systems, output)
    return result


def _loaded(model: Classifier | StrPath | None) -> Classifier:
    if model is None:
        raise UsageError("a model is needed: train one with `hilum classify train`")
    return model if isinstance(model, Classifier) else load_classifier(model)


def _identity(model: Classifier) -> str:
    parts = model.task, model.settings, model.words, model.concepts, model.labeller.identity
    return hashlib.sha256(repr(parts).encode() + model.weights.tobytes() + model.bias.tobytes()).hexdigest()


def _classified(
    source: TableSource | None,
    model: Classifier,
    text: str | Sequence[str],
    columns: Sequence[str],
    explain: bool,
    engine: Engine,
    workers: int | None,
    output: StrPath | None = None,
    journal: Journal | None = None,
) -> Iterator[pl.DataFrame]:
    if source is None and not isinstance(text, str) and not len(text):
        raise UsageError("there is nothing to classify: give a table, a folder or a text")
    source, named = _opened(source, model, columns)
    reports = Reports(() if source is None else source, text, named, output)
    make_worker = partial(_worker, model, explain)
    return report_batches("classifying reports", make_worker, reports, engine, workers, journal)


def _opened(
    source: TableSource | None, model: Classifier, columns: Sequence[str]
) -> tuple[TableSource | None, Sequence[str]]:
    """The source, read already if it is small, and its text columns.

    These are the ones named, else those of training, else those with a usual name; never the target.
    """
    task = model.task
    if source is None or (isinstance(source, str | os.PathLike) and ending(source) not in TABLE_ENDINGS):
        return source, columns or task.columns
    table, *more = islice(stream_table(source, (*columns, *task.columns, *TEXT_COLUMNS)), 2)
    trained = task.columns if all(map(table.column, task.columns)) else ()
    found = report_columns(table, columns or trained, task.target)
    if not columns and len(found) < len(task.columns) and any(map(table.column, task.columns)):
        notice(
            f"{table.name}: the model was trained on {listed(task.columns)}, and reads {listed(found)} here"
        )
    return source if more else table, found


def _worker(model: Classifier, explain: bool) -> Worker:
    return partial(predictions, model, explain=explain)
