"""An explanation: for each finding, steps that lead from the detector's score to the result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Scale = Literal["log-odds", "score"]


@dataclass(frozen=True, slots=True)
class Step:
    """`key` names the piece of evidence, and is the same in every study and finding that it bears on."""

    source: str
    delta: float
    reason: str
    key: str
    switchable: bool = False  #: whether `explain` takes its key in `without`
    applied: bool = True  #: false for what is listed only as context

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__}


@dataclass(frozen=True, slots=True)
class Counterfactual:
    """What would have changed the call. `key` switches that evidence off; "score" is the detector's own."""

    key: str
    reason: str


@dataclass(frozen=True, slots=True)
class FindingExplanation:
    """`start` plus each step's delta, in order, is exactly `end`. It is called if `probability >= threshold`."""

    finding: str
    name: str
    critical: bool
    detector_score: float
    probability: float
    threshold: float
    called: bool
    detector_called: bool  #: by thresholds alone
    scale: Scale
    start: float
    steps: tuple[Step, ...]
    end: float
    counterfactuals: tuple[Counterfactual, ...]
    detectors: Mapping[str, float]  #: each detector's own score, where there are several

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__} | {
            "steps": [step.to_dict() for step in self.steps],
            "counterfactuals": [{"key": c.key, "reason": c.reason} for c in self.counterfactuals],
        }


@dataclass(frozen=True, slots=True)
class Explanation:
    """One study, with every assessed finding."""

    id: str
    findings: tuple[FindingExplanation, ...]
    detector: str | None
    triage: str
    covers: tuple[str, ...]
    error: str | None
    without: tuple[str, ...]  #: the keys of the evidence that was switched off

    @property
    def ranked(self) -> list[FindingExplanation]:
        """The called findings and then the others, each the likeliest first."""
        return sorted(self.findings, key=lambda found: (not found.called, -found.probability))

    def __getitem__(self, finding: str) -> FindingExplanation:
        return {explained.finding: explained for explained in self.findings}[finding]

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "findings": [finding.to_dict() for finding in self.findings],
            "detector": self.detector,
            "triage": self.triage,
            "triage.covers": list(self.covers),
            "error": self.error,
            "without": list(self.without),
        }
