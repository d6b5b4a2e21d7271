"""Reports as the ontology's concepts."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hilum.core.files import StrPath
from hilum.ontology import NORMAL
from hilum.ontology.labels import State
from hilum.reports.classifier.settings import Settings
from hilum.reports.labeller import Labeller, load_labeller

#: The states in which each assertion holds. What is affirmed is suspected too, so that the two share evidence.
ASSERTIONS = {
    "affirmed": (State.PROBABLE, State.PRESENT),
    "suspected": (State.POSSIBLE, State.PRESENT),
    "denied": (State.ABSENT, State.ABSENT),
}
MENTIONED = "mentioned"  #: in any state, as in the paper


class Concept(NamedTuple):
    name: str  #: a finding's id, or a group of findings such as "any finding: bones"
    assertion: str


class ConceptReader:
    """Gives each report a number for each of `concepts`."""

    def __init__(self, labeller: Labeller, settings: Settings) -> None:
        self.labeller, self._settings = labeller, settings
        ontology = labeller.ontology
        abnormal = [finding for finding in labeller.findings if finding != NORMAL]
        self._positions = {finding: n for n, finding in enumerate(labeller.findings)}
        #: above the findings' own ancestors: their categories, and the root
        self.groups: dict[str, list[str]] = {"any finding": abnormal}
        for finding in abnormal:
            self.groups.setdefault(f"any finding: {ontology[finding].category}", []).append(finding)
        self._members = [[self._positions[finding] for finding in group] for group in self.groups.values()]
        self.concepts = {
            "asserted": [Concept(name, said) for said in ASSERTIONS for name in (*ontology, *self.groups)],
            "paper": [Concept(name, MENTIONED) for name in ontology],
            "text": [],
        }[settings.method]

    def read(self, texts: Sequence[str]) -> NDArray[Any]:
        if not self.concepts:
            return np.zeros((len(texts), 0), np.bool_)
        if self._settings.method == "paper":
            counts = self._mentions(texts)
            return counts > 0 if self._settings.concepts == "binary" else counts
        states = self.labeller.states(texts)
        states = np.column_stack([states, *(states[:, members].max(axis=1) for members in self._members)])
        return np.hstack([(least <= states) & (states <= most) for least, most in ASSERTIONS.values()])

    def _mentions(self, texts: Sequence[str]) -> NDArray[np.int32]:
        """How often each disorder is named, whatever is said of it, and without its ancestors."""
        counts = np.zeros((len(texts), len(self.concepts)), np.int32)
        known: dict[tuple[str, str], list[int]] = {}
        for row, text in zip(counts, texts, strict=True):
            reader = self.labeller.reader(text)
            for start, end in reader.splitter.asserting(text):
                for sentence in reader.splitter.sentences(text[start:end]):
                    key = reader.language.code, sentence
                    if key not in known:
                        named = {(finding, slot[0]) for finding, _, slot, _ in reader.read(sentence).claims}
                        known[key] = [self._positions[name] for name, _ in named if name in self._positions]
                    for position in known[key]:
                        row[position] += 1
        return counts


Vocabulary = StrPath | Sequence[StrPath] | Labeller | None


def labeller_for(vocabulary: Vocabulary, language: str | None) -> Labeller:
    if isinstance(vocabulary, Labeller):
        return vocabulary.speaking(language) if language else vocabulary
    files = [vocabulary] if isinstance(vocabulary, str | os.PathLike) else vocabulary or ()
    return load_labeller(*files, language=language)
