"""The calls that take rows of scores or reports. They run in worker processes, each with its `Tools`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import hilum
from hilum.core.errors import InputError
from hilum.reasoning.rule import Rule

if TYPE_CHECKING:
    from hilum.reasoning.reasoner import Reasoner
    from hilum.reports.classifier.model import Classifier
    from hilum.reports.labeller import Labeller

Rows = Sequence[Mapping[str, Any]]
Parameters = Mapping[str, float]


@dataclass(frozen=True)
class Tools:
    """`reading` is the reasoner that images are read with, and `given` the one from `--reasoner`."""

    labeller: "Labeller"
    reading: "Reasoner"
    given: "Reasoner | None"
    classifier: "Classifier | None"
    detector: str  #: what the scores of a reading say in their column `detector`

    def reasoner(self, scores: Rows, rule: Parameters | None) -> "Reasoner | None":
        """A reading's own scores are reasoned about as they were when it was read."""
        reasoner = self.reading if scores[0].get("detector") == self.detector else self.given
        if rule and not reasoner:
            from hilum.api.reasoners import choose_reasoner
            from hilum.reasoning.score_table import read_scores

            ontology = self.labeller.ontology
            reasoner = choose_reasoner(read_scores([scores], ontology).detectors, None, ontology)
        return reasoner.with_rule(Rule(**rule)) if reasoner and rule else reasoner


def load(tools: Tools) -> Tools:
    """The first calls would otherwise pay for the imports and the lexicon."""
    hilum.load_history([{"patient": "anyone", "order": 1, "text": "No effusion."}], tools.labeller)
    hilum.load_graph()
    return tools


def adjust(tools: Tools, *, scores: Rows, rule: Parameters | None, history: Rows | None) -> bytes:
    table = hilum.adjust(scores, tools.reasoner(scores, rule), history=history, vocabulary=tools.labeller)
    return table.write_json().encode()


def explain(tools: Tools, *, scores: Rows, rule: Parameters | None, **question: Any) -> bytes:
    study = hilum.explain(scores, tools.reasoner(scores, rule), vocabulary=tools.labeller, **question)
    return json.dumps(study.to_dict(), allow_nan=False).encode()


def label(
    tools: Tools, *, reports: Rows | None, text: str | list[str] | None, language: str | None, details: bool
) -> bytes:
    rows: list[str] = []
    done = hilum.label_to(
        reports or (),
        text=() if text is None else text,
        language=language,
        vocabulary=tools.labeller,
        mentions=details,
        each=lambda batch: rows.extend(batch["json"] if details else [batch.write_json()[1:-1]]),
        workers=1,
    )
    if done.errors and not done.reports:
        raise InputError(done.errors[0])
    return f"[{','.join(rows)}]".encode()


def classify(tools: Tools, *, reports: Rows | None, text: str | list[str] | None, details: bool) -> bytes:
    texts = () if text is None else text
    return (
        hilum.classify(reports, tools.classifier, text=texts, explain=details, workers=1)
        .write_json()
        .encode()
    )
