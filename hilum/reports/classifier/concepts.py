"""Reports as the ontology's concepts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hilum.core.errors import InputError
from hilum.ontology import NORMAL
from hilum.ontology.labels import State
from hilum.reports.classifier.settings import Settings
from hilum.reports.labeller import Labeller
from hilum.reports.wording import without_markup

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

    def read(self, texts: Sequence[str], refused: dict[int, str] | None = None) -> NDArray[Any]:
        """A report that the labeller refuses has no concepts, and the cause is put in `refused`."""
        if self._settings.method != "asserted":
            counts = self._mentions(texts, {} if refused is None else refused)
            return counts > 0 if self._settings.concepts == "binary" else counts
        states = self.labeller.states(texts, refused)
        states = np.column_stack([states, *(states[:, members].max(axis=1) for members in self._members)])
        return np.hstack([(least <= states) & (states <= most) for least, most in ASSERTIONS.values()])

    def _mentions(self, texts: Sequence[str], refused: dict[int, str]) -> NDArray[np.int32]:
        """How often each disorder is named, whatever is said of it, and without its ancestors."""
        counts = np.zeros((len(texts), len(self.concepts)), np.int32)
        known: dict[tuple[str, str], list[int]] = {}
        for row, text in enumerate(map(without_markup, texts)):
            try:
                reader = self.labeller.reader(text)
            except InputError as error:
                refused[row] = str(error)
                continue
            for start, end in reader.splitter.asserting(text) if self.concepts else ():
                for sentence in reader.splitter.sentences(text[start:end]):
                    if (key := (reader.language.code, sentence)) not in known:
                        named = {(finding, slot[0]) for finding, _, slot, _ in reader.read(sentence).claims}
                        known[key] = [self._positions[name] for name, _ in named if name in self._positions]
                    for position in known[key]:
                        counts[row, position] += 1
        return counts
