"""Takes files through decoding, screening and the detectors, on all cores."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from hilum.core.errors import InputError
from hilum.perception.detector import Floats
from hilum.perception.images import Source, open_image
from hilum.perception.preparation import prepare, project
from hilum.perception.radiograph import Header, Radiograph
from hilum.perception.scoring import Scorer
from hilum.perception.screening import Guard, screen_header, screen_picture

# Eight images at 224 px. Larger batches are no faster on a processor, and take more memory.
_BATCH_PIXELS = 8 * 224 * 224


@dataclass
class Scan:
    """One file's scores by the detector's position, or the error that stopped it."""

    header: Header | None = None
    error: InputError | None = None
    scores: dict[int, Floats] = field(default_factory=dict)
    radiograph: Radiograph | None = None
    waiting: dict[int, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Scanner:
    """With `guard` None, nothing is screened: any picture is scored."""

    scorers: tuple[Scorer, ...]
    guard: Guard | None

    def scan(self, source: Source) -> Scan:
        """One file, on the calling thread, with its radiograph."""
        scan = self._look(source, keep=True)
        self._finish([scan])
        return scan

    def scan_all(self, sources: Sequence[Source], threads: int) -> list[Scan]:
        """Many files, in order. Only `threads` of them are in memory at full size."""
        side = max(scorer.input.size for scorer in self.scorers)
        size = max(1, _BATCH_PIXELS // side**2)
        scans: list[Scan] = []
        pool = ThreadPoolExecutor(threads)
        try:
            for scan in pool.map(self._look, sources):
                scans.append(scan)
                if len(scans) % size == 0 or len(scans) == len(sources):
                    self._finish(scans[-size:])
        finally:
            pool.shutdown(cancel_futures=True)
        return scans

    def heatmaps(
        self, radiograph: Radiograph, findings: Collection[str], shape: tuple[int, int]
    ) -> dict[str, Floats]:
        """For each finding that a detector can locate, the mean of their maps, from 0 to 1."""
        maps: dict[str, list[Floats]] = {}
        for scorer in self.scorers:
            if scorer.locates and not set(findings).isdisjoint(scorer.findings):
                located = scorer.locate(prepare(radiograph, scorer.input)[None])[0]
                for finding, activation in zip(scorer.findings, located, strict=True):
                    if finding in findings:
                        maps.setdefault(finding, []).append(project(activation, scorer.input, shape))
        return {finding: np.mean(each, axis=0) for finding, each in maps.items()}

    def _look(self, source: Source, keep: bool = False) -> Scan:
        scan = Scan()
        try:
            image = open_image(source)
            scan.header = image.header
            if self.guard:
                screen_header(image.header)
            radiograph = image.decode()
            scan.radiograph = radiograph if keep else None
            if self.guard:
                screen_picture(radiograph, self.guard)
            inputs = {wanted: prepare(radiograph, wanted) for wanted in {s.input for s in self.scorers}}
            for position, scorer in enumerate(self.scorers):
                if scorer.thread_safe:
                    scan.scores[position] = scorer.predict(inputs[scorer.input][None])[0]
                else:
                    scan.waiting[position] = inputs[scorer.input]
        except InputError as error:
            scan.error = _detached(error)
        return scan

    def _finish(self, scans: list[Scan]) -> None:
        for position in range(len(self.scorers)):
            if batch := [scan for scan in scans if position in scan.waiting and not scan.error]:
                self._score(position, batch)
        for scan in scans:
            scan.waiting.clear()

    def _score(self, position: int, batch: list[Scan]) -> None:
        try:
            rows = self.scorers[position].predict(np.stack([scan.waiting[position] for scan in batch]))
        except InputError as error:
            if len(batch) == 1:
                batch[0].error = _detached(error)
            else:  # One image may be to blame, and must not take the others with it.
                for scan in batch:
                    self._score(position, [scan])
        else:
            for scan, row in zip(batch, rows, strict=True):
                scan.scores[position] = row


def _detached(error: InputError) -> InputError:
    # A traceback would keep the whole decoded image alive.
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)
