"""Sites, signs and qualifiers, as the ontology's senses.ttl describes them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pyoxigraph import Literal, NamedNode

from hilum.core.errors import InputError
from hilum.ontology import Ontology
from hilum.ontology.labels import State
from hilum.ontology.owl import local_name
from hilum.reports import kinds
from hilum.reports.wording import phrases

#: Stands in for a finding where a report describes something abnormal that has none of its own.
OTHER = "OtherAbnormality"

_KINDS = {"Sign": kinds.FINDING, "Attribute": kinds.ATTRIBUTE, "Normality": kinds.NORMALITY}


@dataclass(frozen=True, eq=False)
class Sign:
    """A word whose finding depends on the site beside it."""

    kind: str
    senses: Mapping[str, str] = field(default_factory=dict)  #: site -> finding, for the parts of sites too
    otherwise: str | None = None
    certainty: int = State.PRESENT.value  #: the greatest `State` that a sense can say
    general: bool = False  #: to deny it is to call its site normal
    far: bool = False  #: it is part of whatever it lies over or through
    device: bool = False  #: it describes a tube or line


@dataclass(frozen=True)
class Refinement:
    of: str
    qualifiers: frozenset[str]
    finding: str
    replaces: bool
    narrows: bool  #: to deny it says nothing of the finding that it refines


@dataclass(frozen=True)
class Placement:
    """Where the tip of a device must not be."""

    wrong: frozenset[str]
    landmark: str | None = None
    least: float = 0  #: millimetres from the landmark
    most: float = 0


@dataclass(frozen=True)
class Limit:
    """The greatest normal value of a ratio, and the sign that a value on each side of it amounts to."""

    most: float
    within: str
    above: str


class Senses:
    """Resources are known by their local names: `pneumothorax`, `site-rib`, `qualifier-left`."""

    def __init__(self, ontology: Ontology) -> None:
        self._ontology = ontology
        self._said: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._wordings: list[tuple[str, Literal]] = []
        for subject, predicate, value in ontology.triples:
            name, said = local_name(getattr(subject, "value", "")), local_name(predicate.value)
            if said == "wording" and isinstance(value, Literal):
                self._wordings.append((name, value))
            else:
                text = getattr(value, "value", "")
                self._said[name][said].append(local_name(text) if isinstance(value, NamedNode) else text)

        self.sites = frozenset(self._having("type", "Site"))
        self._parts = {site: {site} for site in self.sites}
        for site in self.sites:
            wholes = list(self._said[site]["partOf"])
            for whole in wholes:
                self._parts.setdefault(whole, set()).add(site)
                wholes += [more for more in self._said[whole]["partOf"] if more not in wholes]
        self.signs = {
            name: self._sign(name, k) for type_, k in _KINDS.items() for name in self._having("type", type_)
        }
        self.qualifiers = frozenset(self._having("type", "Qualifier"))
        self.aspects = {name: aspect for name in self.qualifiers for aspect in self._said[name]["aspect"]}
        self.affirming, self.plural, self.partial, self.whole, self.routinely_denied = (
            self._flagged(flag) for flag in ("affirming", "plural", "partial", "whole", "routinelyDenied")
        )
        self.general = self._flagged("general") - self.signs.keys()
        self.examined = self._flagged("examined") | self.general
        self.limits = {name: self._limit(name) for name in self._having("most")}
        self.technical = self._flagged("technical")
        self.refinements = {finding: found for finding in ontology if (found := self._refinements(finding))}
        #: The findings that a plural refines.
        self.countable = frozenset(
            finding
            for finding, found in self.refinements.items()
            if any(r.qualifiers & self.plural for r in found)
        )
        self.placements = {name: self._placement(name) for name in self._having("misplacedAt")}
        self.devices = self._flagged("device") - self.signs.keys()
        self.misplaced = next(self._having("misplacement"))

    def wordings(self, language: str) -> Iterator[tuple[str, str]]:
        """Each phrase that `h:wording` gives in the language, and what it is a wording of."""
        for name, text in self._wordings:
            if (text.language or language)[:2] == language:
                yield from ((phrase, name) for phrase in phrases(text.value))

    def _having(self, predicate: str, value: str | None = None) -> Iterator[str]:
        for name, said in list(self._said.items()):
            if said.get(predicate) and (value is None or value in said[predicate]):
                yield name

    def _flagged(self, flag: str) -> frozenset[str]:
        """What has the flag. A finding's descendants have it too, unless it is set to false on the way."""
        on, off = (
            names.union(*map(self._ontology.descendants, names & set(self._ontology)))
            for names in (frozenset(self._having(flag, value)) for value in ("true", "false"))
        )
        return on - off

    def _finding(self, name: str, predicate: str) -> str | None:
        for finding in self._said[name][predicate]:
            if finding != OTHER and finding not in self._ontology:
                raise InputError(f"the vocabulary gives h:{predicate} '{finding}', which is not a finding")
            return finding
        return None

    def _sign(self, name: str, kind: str) -> Sign:
        said = self._said[name]
        meant = [
            (site, self._finding(sense, "means"))
            for sense in said["sense"]
            for site in self._said[sense]["at"]
        ]
        meant.sort(key=lambda sense: -len(self._parts.get(sense[0], ())))  # so that the narrowest site holds
        return Sign(
            kind=kind,
            senses={
                part: finding for site, finding in meant if finding for part in self._parts.get(site, ())
            },
            otherwise=self._finding(name, "otherwise"),
            certainty=min(
                (s for s in State if s.name.lower() in said["certainty"]), default=State.PRESENT
            ).value,
            general="true" in said["general"] or kind == kinds.NORMALITY,
            far="true" in said["far"],
            device="true" in said["device"],
        )

    def _refinements(self, finding: str) -> tuple[Refinement, ...]:
        found = []
        for of in (finding, *sorted(self._ontology.ancestors(finding))):
            for node in self._said[of]["refinement"]:
                if meant := self._finding(node, "means"):
                    said = self._said[node]
                    flags = ("true" in said[flag] for flag in ("replaces", "narrows"))
                    found.append(Refinement(of, frozenset(said["with"]), meant, *flags))
        return tuple(found)

    def _limit(self, name: str) -> Limit:
        said = self._said[name]
        return Limit(float(said["most"][0]), said["within"][0], said["above"][0])

    def _placement(self, name: str) -> Placement:
        wrong = frozenset[str]().union(
            *(self._parts.get(site, ()) for site in self._said[name]["misplacedAt"])
        )
        for distance in (self._said[node] for node in self._said[name]["distance"]):
            least, most = (float(distance[f"{bound}Millimetres"][0]) for bound in ("least", "most"))
            return Placement(wrong, distance["from"][0], least, most)
        return Placement(wrong)
