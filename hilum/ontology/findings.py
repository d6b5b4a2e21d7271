"""Findings, their hierarchy, and finding one by any of its names."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pyoxigraph import Triple

from hilum.core.errors import InputError, UsageError
from hilum.core.names import name_key

NORMAL = "normal"


@dataclass(frozen=True)
class Term:
    text: str
    language: str | None  #: None: in every language
    hidden: bool  #: a misspelling or abbreviation, matched but never suggested


@dataclass(frozen=True)
class Finding:
    id: str
    iri: str
    name: str
    parents: tuple[str, ...] = ()
    category: str = "other"
    critical: bool = False
    core: bool = False
    nih_label: str | None = None
    chexpert_label: str | None = None
    snomed: str | None = None
    radlex: str | None = None
    disjoint: frozenset[str] = frozenset()  #: as declared; `Ontology.excludes` follows is-a
    terms: tuple[Term, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        terms = [{"text": term.text, "language": term.language} for term in self.terms if not term.hidden]
        return {name: value for name, value in vars(self).items() if name != "disjoint"} | {"terms": terms}


class Ontology(Mapping[str, Finding]):
    """The findings by id, in the order of their files. `triples` is the OWL that they were read from."""

    def __init__(self, findings: Iterable[Finding], triples: Sequence[Triple] = ()) -> None:
        self._findings = {finding.id: finding for finding in findings}
        self.triples = triples
        try:
            #: every id, each after its parents
            self.parents_first = tuple(
                TopologicalSorter({f.id: f.parents for f in self.values()}).static_order()
            )
        except CycleError as error:
            raise InputError(f"is-a leads in a circle: {' -> '.join(error.args[1])}") from error
        self._ancestors: dict[str, frozenset[str]] = {}
        self._descendants: dict[str, set[str]] = {finding: set() for finding in self}
        for finding in self.parents_first:
            parents = self[finding].parents
            self._ancestors[finding] = frozenset(parents).union(*(self._ancestors[p] for p in parents))
            for ancestor in self._ancestors[finding]:
                self._descendants[ancestor].add(finding)

    def __getitem__(self, finding: str) -> Finding:
        return self._findings[finding]

    def __iter__(self) -> Iterator[str]:
        return iter(self._findings)

    def __len__(self) -> int:
        return len(self._findings)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def ancestors(self, finding: str) -> frozenset[str]:
        return self._ancestors[finding]

    def descendants(self, finding: str) -> frozenset[str]:
        return frozenset(self._descendants[finding])

    def excludes(self, finding: str) -> frozenset[str]:
        """The findings that cannot be true of the same study."""
        return self._exclusions[finding]

    def terms(self, finding: str, language: str) -> tuple[str, ...]:
        """The words that name the finding in a report, misspellings included."""
        return tuple(term.text for term in self[finding].terms if term.language in (language, None))

    def find(self, name: str) -> str | None:
        """The id that an id, name, term, or NIH or CheXpert label means, in any spelling."""
        if name in self._findings:
            return name
        key = name_key(name)
        return self._labels.get(key) or self._terms.get(key) or self._terms.get(key.removesuffix("s"))

    def resolve(self, name: str) -> str:
        """As `find`, but an unknown name is an error that gives the nearest findings."""
        if finding := self.find(name):
            return finding
        nearest = self.nearest(name)
        hint = f"nearest: {', '.join(nearest)}" if nearest else "`hilum ontology list` shows them all"
        raise UsageError(f"unknown finding '{name[:80]}'; {hint}")

    def nearest(self, name: str, most: int = 3) -> list[str]:
        """The ids of the findings whose names are most like `name`."""
        key, names = name_key(name)[:80], self._terms
        close = difflib.get_close_matches(key, names, 4 * most, 0.7)
        containing = sorted((known for known in self._labels if len(key) > 3 and key in known), key=len)
        loose = difflib.get_close_matches(key, self._labels, most, 0.5)
        return list(dict.fromkeys(names[known] for known in close + containing or loose))[:most]

    @cached_property
    def _labels(self) -> dict[str, str]:
        findings = self.values()
        names = [(name, f.id) for f in findings for name in (f.name, f.nih_label, f.chexpert_label) if name]
        return {name_key(name): finding for name, finding in [*names, *((f.id, f.id) for f in findings)]}

    @cached_property
    def _terms(self) -> dict[str, str]:
        # A term of several findings names the first, which in the files is the most general.
        terms = {name_key(term.text): f.id for f in reversed(self._findings.values()) for term in f.terms}
        return {key: finding for key, finding in (terms | self._labels).items() if key}

    @cached_property
    def _exclusions(self) -> dict[str, frozenset[str]]:
        excluded: dict[str, set[str]] = {finding: set() for finding in self}
        for finding in self.values():
            these = self._descendants[finding.id] | {finding.id}
            those = finding.disjoint.union(*(self._descendants[other] for other in finding.disjoint))
            for one in these:
                excluded[one] |= those
            for other in those:
                excluded[other] |= these
        return {finding: frozenset(others) for finding, others in excluded.items()}
