"""The checks that a detector's author runs on it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from hilum.core.errors import HilumError, InputError
from hilum.ontology import Ontology
from hilum.perception.detector import Detector, Floats
from hilum.perception.preparation import prepare, resize
from hilum.perception.scoring import Scorer

# Kernels for different batch sizes round differently; dropout or batch statistics move far more.
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Check:
    """`problem` is None where the detector keeps the promise."""

    promise: str
    problem: str | None = None


def check_contract(detector: Detector, ontology: Ontology) -> list[Check]:
    """Runs the detector on made-up images; stops where a failure makes the later checks meaningless."""
    checks: list[Check] = []
    try:
        checks.extend(_checks(detector, ontology))
    except InputError as error:
        promise = "returns a probability for each image and finding" if checks else "describes itself"
        checks.append(Check(promise, str(error)))
    return checks


def _checks(detector: Detector, ontology: Ontology) -> Iterator[Check]:
    scorer = Scorer(detector, ontology)
    yield Check("describes itself")
    yield _attempt(
        "names findings that the ontology knows", lambda: [ontology.resolve(n) for n in scorer.unknown]
    )
    random = np.random.default_rng(0)
    pictures = [resize(random.random((side, side), np.float32), (256, 256)) for side in (2, 4, 8, 32, 128)]
    batch = np.stack([prepare(picture, scorer.input) for picture in pictures])
    scores = scorer.predict(batch)
    yield Check("returns a probability for each image and finding")

    def alone(image: Floats) -> Floats:
        return np.asarray(scorer.predict(image[None])[0])

    def same(promise: str, again: Floats, advice: str) -> Check:
        gap = float(np.abs(again - scores).max())
        return Check(promise, f"scores moved by up to {gap:.3g}; {advice}" if gap > TOLERANCE else None)

    yield same("gives the same scores twice", scorer.predict(batch), "is dropout still on?")
    singly = np.stack([alone(image) for image in batch])
    yield same("scores an image the same in any batch", singly, "is the model in training mode?")
    if scorer.thread_safe:
        with ThreadPoolExecutor(len(batch)) as pool:
            together = np.stack(list(pool.map(alone, batch)))
        yield same("is safe on several threads", together, "leave thread_safe out")
    fixed = not np.ptp(scores, axis=0).any()
    yield Check("looks at the image", "every image got the same scores" if fixed else None)
    blank = prepare(np.zeros((256, 256), np.float32), scorer.input)
    yield _attempt("copes with a blank image", lambda: alone(blank))
    if scorer.locates:
        yield _attempt("returns a map for each image and finding", lambda: scorer.locate(batch[:2]))


def _attempt(promise: str, action: Callable[[], object]) -> Check:
    try:
        action()
    except HilumError as error:
        return Check(promise, str(error))
    return Check(promise)
