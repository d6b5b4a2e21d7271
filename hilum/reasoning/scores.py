"""What one or several detectors said about a set of studies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hilum.core.arrays import Floats, Indices
from hilum.core.errors import InputError, listed, notice

#: Joins the identities of several detectors in the `detector` column.
JOINER = " + "
#: Ends the name of a column of raw scores. A number follows it for each of several detectors.
RAW = ".detector"


@dataclass(frozen=True)
class Detector:
    """A detector's identity (empty if its table names none), findings and own thresholds."""

    name: str
    findings: tuple[str, ...]
    thresholds: Mapping[str, float] = field(default_factory=dict)
    source: str = ""  #: the file that the scores came from

    @property
    def label(self) -> str:
        """The identity, or else the file's name without folders and endings."""
        return self.name or PurePath(self.source).name.partition(".")[0]


def scored_findings(detectors: Sequence[Detector]) -> tuple[str, ...]:
    """Every finding that any of the detectors scores."""
    return tuple(dict.fromkeys(finding for detector in detectors for finding in detector.findings))


@dataclass(frozen=True)
class Scores:
    """Studies, and for each detector an array of its probabilities, NaN where it gave none.

    `studies` has `id`, and any of `patient`, `order`, `date`, `age`, `sex`, `view` and `error`.
    """

    studies: pl.DataFrame
    detectors: tuple[Detector, ...]
    values: tuple[NDArray[Any], ...]

    def __post_init__(self) -> None:
        for detector, values in zip(self.detectors, self.values, strict=True):
            where = detector.source or detector.name or "the scores"
            expected = (len(self.studies), len(detector.findings))
            if values.shape != expected:
                raise InputError(f"{where}: expected scores of shape {expected}, not {values.shape}")
            outside = (values < 0) | (values > 1)
            if outside.any():
                row, column = map(int, np.argwhere(outside)[0])
                raise InputError(
                    f"{where}: the score {values[row, column]:g} for {detector.findings[column]} of study "
                    f"{self.studies['id'][row]} is outside 0..1 ({outside.sum():,} in all); give "
                    "probabilities, not logits or percentages"
                )

    def __len__(self) -> int:
        return len(self.studies)

    @property
    def name(self) -> str:
        """What to call these scores in a message."""
        return ", ".join(dict.fromkeys(d.source or d.name or "the scores" for d in self.detectors))

    @cached_property
    def findings(self) -> tuple[str, ...]:
        return scored_findings(self.detectors)

    def take(self, rows: Indices) -> "Scores":
        """The given rows, in that order."""
        return Scores(self.studies[rows], self.detectors, tuple(values[rows] for values in self.values))

    def without_empty(self, keep: Collection[str] = ()) -> "Scores":
        """A column without any score, beside others that have some, is a finding that its detector does not score."""
        detectors, values = list(self.detectors), list(self.values)
        for n, (detector, part) in enumerate(zip(self.detectors, self.values, strict=True)):
            others = np.flatnonzero(~np.isin(detector.findings, list(keep)))
            empty = np.isin(range(part.shape[1]), others[np.isnan(part[:, others]).all(axis=0)])
            if empty.any() and not empty.all():
                notice(
                    f"{self.name}: not assessed, as no study has a score: {listed(compress(detector.findings, empty))}"
                )
                detectors[n] = replace(detector, findings=tuple(compress(detector.findings, ~empty)))
                values[n] = part[:, ~empty]
        return Scores(self.studies, tuple(detectors), tuple(values))

    def aligned(self, findings: Sequence[str]) -> Floats:
        """Scores by detector, study and given finding; NaN where a detector does not score a finding."""
        if len(self.detectors) == 1 and self.detectors[0].findings == tuple(findings):
            return np.ascontiguousarray(self.values[0], dtype=np.float64)[None]
        aligned = np.full((len(self.detectors), len(self), len(findings)), np.nan)
        for layer, detector, values in zip(aligned, self.detectors, self.values, strict=True):
            layer[:, [findings.index(finding) for finding in detector.findings]] = values
        return aligned
