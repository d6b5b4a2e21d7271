"""A detector's outputs as ontology findings, checked on every call."""

import contextlib
import threading
from collections.abc import Callable, Iterable

import numpy as np

from hilum.core.errors import InputError, listed, notice
from hilum.ontology import Ontology
from hilum.perception.detector import Concurrent, Detector, Floats, Input, Locating, Thresholded


class Scorer:
    """Safe to call from several threads, whether or not the detector is.

    `findings` holds ontology ids. Outputs that the ontology does not know are left out, and kept in
    `unknown`. Whatever goes wrong inside the detector comes out as an `InputError` that names it.
    """

    def __init__(self, detector: Detector, ontology: Ontology) -> None:
        self._detector, self.input = detector, detector.input
        if not isinstance(identity := detector.identity, str) or not identity.strip():
            raise InputError(f"a detector's identity must be text, not {identity!r}")
        # It must come back from a table's cell unchanged, where " + " joins several detectors.
        self.identity = " ".join(identity.split()).replace(" + ", "+")
        if not isinstance(self.input, Input):
            raise self._fault("must give its input as a hilum.Input")
        names = _names(detector.findings)
        if not names:
            raise self._fault("must give its findings as a list of names, in the order of its outputs")
        known = {index: found for index, name in enumerate(names) if (found := ontology.find(name))}
        self._outputs, self._columns, self.findings = len(names), list(known), tuple(known.values())
        self.unknown = tuple(name for index, name in enumerate(names) if index not in known)
        if not known:
            raise self._fault(f"scores no finding that the ontology knows ({listed(names)})")
        if twice := {finding for finding in self.findings if self.findings.count(finding) > 1}:
            raise self._fault(f"has more than one output for {listed(sorted(twice))}")
        self.thresholds = self._thresholds(ontology)
        self.thread_safe = isinstance(detector, Concurrent) and detector.thread_safe
        self.locates = isinstance(detector, Locating)
        self._turn = contextlib.nullcontext() if self.thread_safe else threading.Lock()

    def _thresholds(self, ontology: Ontology) -> dict[str, float]:
        given = self._detector.thresholds if isinstance(self._detector, Thresholded) else None
        try:
            own = {str(name): float(value) for name, value in dict({} if given is None else given).items()}
        except (TypeError, ValueError):
            raise self._fault("must give its thresholds as numbers by the findings' names") from None
        found = {name: ontology.find(name) or "" for name in own if name not in self.unknown}
        if wrong := [name for name in found if found[name] not in self.findings or not 0 <= own[name] <= 1]:
            raise self._fault(f"has thresholds that fit no output or lie outside 0..1: {listed(wrong)}")
        return {finding: own[name] for name, finding in found.items()}

    def mention_unknown(self) -> None:
        if self.unknown:
            notice(f"{self.identity}: left out {listed(self.unknown)}, which the ontology does not know")

    def predict(self, batch: Floats) -> Floats:
        """Probabilities, `(images, findings)`, all from 0 to 1."""
        scores = self._call(self._detector.predict, batch)
        if scores.shape != (wanted := (len(batch), self._outputs)):
            raise self._fault(f"returned shape {scores.shape} for {wanted} (images, findings)")
        scores = scores[:, self._columns]
        if np.isnan(scores).any():
            raise self._fault("returned NaN")
        if scores.min() < 0 or scores.max() > 1:
            raise self._fault("returned values outside 0..1; if they are logits, apply a sigmoid")
        return scores

    def locate(self, batch: Floats) -> Floats:
        """Activation maps, `(images, findings, rows, columns)`."""
        assert isinstance(self._detector, Locating)
        maps = self._call(self._detector.locate, batch)
        if maps.ndim != 4 or maps.shape[:2] != (len(batch), self._outputs) or not np.isfinite(maps).all():
            raise self._fault("must return finite maps of shape (images, findings, rows, columns)")
        return maps[:, self._columns]

    def _call(self, method: Callable[[Floats], Floats], batch: Floats) -> Floats:
        try:
            with self._turn:
                # Copies both ways: a detector may work in place, or reuse its output's memory.
                return np.array(method(batch.copy()), np.float32)
        except (Exception, SystemExit) as error:  # Other people's code can raise anything.
            raise self._fault(f"failed with {type(error).__name__}: {error}") from error

    def _fault(self, problem: str) -> InputError:
        return InputError(f"the detector {self.identity} {problem}")


def _names(findings: object) -> list[str]:
    """Empty unless they are text, and in an order: a set's changes from run to run."""
    names = list(findings) if isinstance(findings, Iterable) else []
    ordered = not isinstance(findings, str | set | frozenset)
    return list(map(str, names)) if ordered and all(isinstance(name, str) for name in names) else []
