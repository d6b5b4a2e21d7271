"""Which reasoner serves a detector: the one given, the bundled one, or raw scores."""

from collections.abc import Sequence
from functools import cache
from itertools import compress
from pathlib import Path

import polars as pl

from hilum.core.errors import listed, notice
from hilum.core.files import StrPath
from hilum.kg import Graph, load_graph
from hilum.ontology import NAMESPACE, Finding, Ontology, load_ontology
from hilum.reasoning import stored
from hilum.reasoning.history import History
from hilum.reasoning.reasoner import Reasoner
from hilum.reasoning.scores import Detector

ReasonerSource = StrPath | Reasoner | None

BUNDLED = Path(stored.__file__).with_name("default.json")


def load_reasoner(source: StrPath | Reasoner) -> Reasoner:
    """A reasoner that `fit` wrote."""
    return source if isinstance(source, Reasoner) else stored.read_reasoner(source)


def choose_reasoner(
    detectors: Sequence[Detector], reasoner: ReasonerSource = None, ontology: Ontology | None = None
) -> Reasoner:
    """The given reasoner, if it is for these detectors; else the bundled one, if that is; else an unfitted one."""
    names = [detector.name for detector in detectors]
    if reasoner is not None:
        reasoner = load_reasoner(reasoner)
        reasoner.check(detectors)
        if any(names) and not reasoner.ensemble.identity:
            notice(
                f"the reasoner was fitted on scores that named no detector ({listed(reasoner.ensemble.labels)}); "
                f"it is right for {listed(filter(None, names))} only if they came from there"
            )
        return reasoner
    if (bundled := _bundled()) and list(bundled.ensemble.names) == names:
        return bundled
    notice(
        f"no reasoner is fitted for {listed(d.label or 'these scores' for d in detectors)}, so raw scores are used; "
        "to fit one: hilum fit SCORES.csv --truth LABELS.csv -o reasoner.json"
    )
    return Reasoner.unfitted(detectors, Graph(load_graph().corpora, ontology or load_ontology()))


def with_own_findings(ontology: Ontology, reasoner: Reasoner | None) -> Ontology:
    """A reasoner knows its own findings, so the vocabulary that it was fitted with is not needed again."""
    if reasoner is None:
        return ontology
    own = [
        Finding(finding, NAMESPACE + finding, name, parents=tuple(compress(reasoner.findings, above)))
        for finding, name, above in zip(
            reasoner.findings, reasoner.names, reasoner.constraints.is_a, strict=True
        )
        if finding not in ontology
    ]
    return Ontology([*ontology.values(), *own], ontology.triples) if own else ontology


def review_history(reasoner: Reasoner, history: History | None, studies: pl.DataFrame) -> None:
    """Give notice where a history will not be used, with the cause."""
    if history and not reasoner.persistence:
        notice(
            "this reasoner does not weigh history, which is only listed; `hilum fit --history` tests whether it helps"
        )
    if history:
        history.review(studies)


@cache
def _bundled() -> Reasoner | None:
    return stored.read_reasoner(BUNDLED) if BUNDLED.exists() else None
