"""What drove a prediction: the concepts and words that weighed most, with their sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from hilum.ontology import NORMAL
from hilum.ontology.labels import State
from hilum.reports.classifier.concepts import MENTIONED
from hilum.reports.classifier.model import Classifier, Scored
from hilum.reports.classifier.words import folded, terms, with_runs
from hilum.reports.mentions import LabelledReport
from hilum.reports.sections import FIELD_END
from hilum.reports.wording import without_markup

MOST_DRIVERS = 8
MOST_SENTENCES = 3  #: for each driver

#: `kind` is concept or word. `weight` is in log-odds: above 0 for the predicted class, below 0 against it.
DRIVER = pl.Struct(
    {
        "kind": pl.String,
        "name": pl.String,
        "state": pl.String,
        "weight": pl.Float64,
        "sentences": pl.List(pl.String),
    }
)


def drivers(
    model: Classifier, texts: Sequence[str], scored: Scored, predicted: Sequence[int]
) -> Iterator[list[dict[str, Any]]]:
    """Each text's `DRIVER`s, weightiest first."""
    rows, columns, values = scored.features
    texts = ["" if row in scored.refused else text for row, text in enumerate(texts)]
    order = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[order], np.arange(len(texts) + 1))
    sides = np.hstack([-model.weights, model.weights]) if len(model.bias) == 1 else model.weights
    sentences = [_sentences(model, without_markup(text)) for text in texts]
    places = _places(model, sentences)
    for row, (text, side) in enumerate(zip(texts, predicted, strict=True)):
        cells = order[starts[row] : starts[row + bool(text)]]
        weights: dict[tuple[str, str], float] = defaultdict(float)
        assertions = {}
        for column, weight in zip(columns[cells], values[cells] * sides[columns[cells], side], strict=True):
            if column < len(model.words):
                weights["word", model.words[column]] += weight
            else:
                name, assertions[name] = model.concepts[column - len(model.words)]
                weights["concept", name] += weight
        report = model.labeller.annotate(text)
        found = []
        for (kind, name), weight in sorted(weights.items(), key=lambda item: -abs(item[1]))[:MOST_DRIVERS]:
            if kind == "word":
                state, said = None, [sentences[row][at] for at in places.get((row, name), ())]
            else:
                state, said = _evidence(model, report, name, assertions[name])
            quoted = list(islice(dict.fromkeys(said), MOST_SENTENCES))
            found.append({"kind": kind, "name": name, "state": state, "weight": weight, "sentences": quoted})
        yield found


def _sentences(model: Classifier, text: str) -> list[str]:
    """Of every section, since words count wherever they stand."""
    splitter = model.labeller.reader(text).splitter
    return [sentence.strip() for part in text.split(FIELD_END) for sentence in splitter.sentences(part)]


def _places(model: Classifier, sentences: list[list[str]]) -> dict[tuple[int, str], list[int]]:
    """The sentences in which each report's terms start."""
    frame = pl.DataFrame(
        [(row, at, sentence) for row, report in enumerate(sentences) for at, sentence in enumerate(report)],
        {"report": pl.Int64, "at": pl.Int64, "text": pl.String},
        orient="row",
    )
    words = terms(folded(frame["text"]))
    words = frame.select(row="report", at="at")[words["row"]].with_columns(words["term"])
    known = with_runs(words, model.settings.ngrams).filter(pl.col("term").is_in(model.words))
    grouped = known.group_by("row", "term").agg("at")
    return {(row, name): places for row, name, places in grouped.iter_rows()}


def _evidence(model: Classifier, report: LabelledReport, name: str, assertion: str) -> tuple[str, list[str]]:
    """A concept's state in the report, and the sentences that put it there."""
    ontology, mentions = model.labeller.ontology, report.mentions
    if assertion == MENTIONED:
        return MENTIONED, [mention.sentence.text for mention in mentions if mention.finding == name]
    members = model.reader.groups.get(name, [name])
    state = max((report.labels[f] for f in members if f in report.labels), key=lambda s: State[s.upper()])
    if name != NORMAL:
        below = ontology.descendants(name) if name in ontology and assertion != "denied" else ()
        found = [m for m in mentions if m.state == state and (m.finding in members or m.finding in below)]
    elif assertion == "denied":
        causes = {None, *ontology.excludes(NORMAL)}
        found = [m for m in mentions if m.finding in causes and State[m.state.upper()] >= State.PROBABLE]
    else:
        found = [m for m in mentions if m.finding == NORMAL] + [m for m in mentions if m.state == "absent"]
    return state, [mention.sentence.text for mention in found]
