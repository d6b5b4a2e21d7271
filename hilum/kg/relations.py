"""A finding's relations, from the ontology and from each corpus."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hilum.kg.corpus import Corpus
from hilum.ontology import Ontology


@dataclass(frozen=True)
class Relation:
    """How `finding` relates to `subject`. The numbers, for `co-occurs` and `persists`, are within `corpus`."""

    subject: str
    relation: Literal["is-a", "has-kind", "excludes", "persists", "co-occurs"]
    finding: str
    corpus: str | None = None
    count: int | None = None  #: studies with both; for `persists`, next studies that still have it
    of: int | None = None  #: studies with the subject; for `persists`, those that have a next study
    weight: float | None = None  #: the paper's normalised count
    probability: float | None = None  #: count / of
    lift: float | None = None  #: probability over the finding's prevalence; for `persists`, over its onset
    lift_low: float | None = None
    lift_high: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def relations(finding: str, ontology: Ontology, corpora: Sequence[Corpus]) -> Iterator[Relation]:
    """The ontology's relations, then each corpus's, most frequent first."""
    yield from (Relation(finding, "is-a", parent) for parent in ontology[finding].parents)
    yield from (Relation(finding, "has-kind", f.id) for f in ontology.values() if finding in f.parents)
    yield from (
        Relation(finding, "excludes", other) for other in ontology if other in ontology.excludes(finding)
    )
    for corpus in corpora:
        if finding in corpus.findings:
            yield from _counted(corpus, corpus.findings.index(finding))


def _counted(corpus: Corpus, a: int) -> Iterator[Relation]:
    finding = corpus.findings[a]
    if followed := int(corpus.transitions[a, 1].sum()):
        kept, share, onset = (
            int(corpus.transitions[a, 1, 1]),
            float(corpus.persistence[a]),
            float(corpus.onset[a]),
        )
        lift = share / onset if onset > 0 else None
        yield Relation(finding, "persists", finding, corpus.name, kept, followed, None, share, lift)
    statistics = (corpus.weight, corpus.conditional, corpus.lift, *corpus.lift_interval)
    for b in np.argsort(-corpus.counts[a], kind="stable"):
        if corpus.known[a, b]:
            count, of = int(corpus.counts[a, b]), int(corpus.positives[a])
            numbers = (None if math.isnan(table[a, b]) else float(table[a, b]) for table in statistics)
            yield Relation(finding, "co-occurs", corpus.findings[b], corpus.name, count, of, *numbers)
