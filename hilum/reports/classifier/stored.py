"""A classifier as a JSON file."""

from dataclasses import asdict
from typing import Any

import numpy as np
from pyoxigraph import RdfFormat, parse, serialize

from hilum.core.errors import InputError, UsageError, listed, notice
from hilum.core.files import StrPath, read_stored, write_stored
from hilum.ontology import load_ontology
from hilum.ontology.owl import PREFIXES, extended
from hilum.reports.classifier.concepts import Concept, ConceptReader
from hilum.reports.classifier.model import Classifier, Task
from hilum.reports.classifier.settings import FEWEST_REPORTS, Settings
from hilum.reports.labeller import Labeller, load_labeller

KIND, FORMAT_VERSION = "classifier", 1


def save_classifier(model: Classifier, path: StrPath) -> None:
    """The file stands alone: it has any vocabulary that was added to the bundled one."""
    if model.settings.fewest_reports < FEWEST_REPORTS:
        raise UsageError(
            f"this model has words of fewer than {FEWEST_REPORTS} reports, which could identify a patient, so it "
            f"is not saved; train it with fewest_reports={FEWEST_REPORTS} or more"
        )
    bundled = set(load_ontology().triples)
    added = [triple for triple in model.labeller.ontology.triples if triple not in bundled]
    turtle = serialize(added, format=RdfFormat.TURTLE, prefixes=PREFIXES) if added else None
    weights, words = model.weights.tolist(), len(model.words)
    content = {
        "task": asdict(model.task),
        "settings": {name: np.asarray(value).item() for name, value in asdict(model.settings).items()},
        "language": model.labeller.language,
        "vocabulary": turtle.decode() if turtle else None,
        "bias": model.bias.tolist(),
        "concepts": {
            f"{c.assertion} {c.name}": row for c, row in zip(model.concepts, weights[words:], strict=True)
        },
        "words": dict(zip(model.words, weights[:words], strict=True)),
        "idf": None if model.idf is None else model.idf.tolist(),
    }
    write_stored(path, KIND, FORMAT_VERSION, content)


def load_classifier(path: StrPath) -> Classifier:
    """A classifier that `hilum classify train` wrote."""
    content = read_stored(path, KIND, FORMAT_VERSION)
    try:
        return _classifier(content, path)
    except (KeyError, TypeError, ValueError, AttributeError, SyntaxError, UsageError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: a damaged Hilum classifier ({cause})") from error


def _classifier(content: dict[str, Any], path: StrPath) -> Classifier:
    said = {
        name: tuple(value) if isinstance(value, list) else value for name, value in content["task"].items()
    }
    task, settings = Task(**said), Settings(**content["settings"])  # type: ignore[arg-type]
    names = (*task.classes, task.target, *task.columns)
    if not all(isinstance(name, str) for name in names) or task.positive not in (None, task.classes[-1]):
        raise ValueError("its classes or columns are not valid")
    labeller = load_labeller(language=content["language"])
    if content["vocabulary"]:
        quads = parse(content["vocabulary"], RdfFormat.TURTLE, rename_blank_nodes=True)
        labeller = Labeller(extended(labeller.ontology, (q.triple for q in quads), path), labeller.language)

    concepts = {Concept(*name.split(" ", 1)[::-1]): row for name, row in content["concepts"].items()}
    if lost := concepts.keys() - set(ConceptReader(labeller, settings).concepts):
        notice(f"{path}: no longer in the ontology, so not used: {listed(sorted({c.name for c in lost}))}")
        concepts = {concept: row for concept, row in concepts.items() if concept not in lost}
    words = content["words"]
    numbers = np.array([content["bias"], *words.values(), *concepts.values()], dtype=np.float64)
    idf = None if content["idf"] is None else np.array(content["idf"], np.float64).reshape(len(words))
    sides = 1 if len(task.classes) == 2 else len(task.classes)
    if (
        numbers.shape[1:] != (sides,)
        or not np.isfinite(numbers).all()
        or not (idf is None or (idf > 0).all())
    ):
        raise ValueError("its weights do not fit its classes")
    return Classifier(task, settings, labeller, tuple(words), idf, tuple(concepts), numbers[1:], numbers[0])
