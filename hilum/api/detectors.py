"""Listing, checking and loading detectors."""

from collections.abc import Sequence
from dataclasses import dataclass

from hilum.core.errors import UsageError
from hilum.core.files import StrPath
from hilum.ontology import Ontology, load_ontology
from hilum.perception.contract import Check, check_contract
from hilum.perception.plugins import DEFAULT, Spec, load_detector, registered
from hilum.perception.scanner import Scanner
from hilum.perception.scoring import Scorer


@dataclass(frozen=True)
class Registered:
    """A detector that `--detector` takes by name."""

    name: str
    package: str
    object: str
    default: bool


def detectors() -> list[Registered]:
    """The detectors that installed packages register. None of them is loaded."""
    return [
        Registered(name, entry.dist.name if entry.dist else "", entry.value, name == DEFAULT)
        for name, entry in registered().items()
    ]


def check_detector(detector: Spec, *, vocabulary: Sequence[StrPath] = ()) -> list[Check]:
    """Tests a detector against the protocol. It passes if no check has a `problem`."""
    return check_contract(load_detector(detector), load_ontology(*vocabulary))


def specs(detector: Spec | Sequence[Spec] | None) -> tuple[Spec, ...]:
    """None, one or several detectors as a tuple of at least one."""
    if isinstance(detector, list | tuple):
        return tuple(detector) or (DEFAULT,)
    return (DEFAULT if detector is None else detector,)  # type: ignore[return-value]


def load_scanner(chosen: Sequence[Spec], ontology: Ontology, *, guard: bool) -> Scanner:
    """The detectors, behind the guard against wrong input."""
    from hilum.perception.pyramid.guard import load_guard

    scorers = tuple(Scorer(load_detector(spec), ontology) for spec in chosen)
    if len({scorer.identity for scorer in scorers}) < len(scorers):
        raise UsageError(
            f"two of the detectors have the same identity: {', '.join(s.identity for s in scorers)}"
        )
    return Scanner(scorers, load_guard().refusal if guard else None)
