"""Reading the ontology from its OWL files and from users' extensions."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Protocol

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Triple, parse

from hilum.core.errors import InputError
from hilum.core.files import StrPath, reading
from hilum.ontology.findings import NORMAL, Finding, Ontology, Term

NAMESPACE = "https://w3id.org/hilum/ontology#"
OWL = "http://www.w3.org/2002/07/owl#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
XSD = "http://www.w3.org/2001/XMLSchema#"
PREFIXES = {"h": NAMESPACE, "owl": OWL, "rdf": RDF, "rdfs": RDFS, "skos": SKOS, "xsd": XSD}
ROOT, ANATOMICAL = f"{NAMESPACE}Finding", f"{NAMESPACE}AnatomicalFinding"
FORMATS = {".ttl": RdfFormat.TURTLE, ".nt": RdfFormat.N_TRIPLES} | dict.fromkeys(
    (".owl", ".rdf", ".xml"), RdfFormat.RDF_XML
)
MAX_RDF_BYTES = 500_000_000

Statements = dict[str, list[Literal | NamedNode]]


class HasOntology(Protocol):
    """Such as a labeller."""

    ontology: Ontology


#: Files that extend the ontology, or what has them loaded.
Vocabulary = StrPath | Sequence[StrPath] | Ontology | HasOntology | None


def read_rdf(path: StrPath) -> Iterator[Quad]:
    """The statements of a Turtle, N-Triples or RDF/XML file. Imports are not followed."""
    file = Path(path)
    with reading(path):
        if file.stat().st_size > MAX_RDF_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_RDF_BYTES // 10**6} MB for an RDF file")
        text = file.read_text(encoding="utf-8-sig")
    form = FORMATS.get(file.suffix.lower(), RdfFormat.TURTLE)
    try:
        yield from parse(text, form, base_iri=NAMESPACE, rename_blank_nodes=True)
    except SyntaxError as error:
        raise InputError(f"{path}: not valid {form.name}: {error.msg}") from error


def local_name(iri: str) -> str:
    return re.split("[#/]", iri)[-1]


def load_ontology(*extensions: StrPath) -> Ontology:
    """The bundled ontology, with the findings and terms of any OWL files or vocabulary tables added."""
    ontology = _bundled()
    for path in extensions:
        if Path(path).suffix.lower() in FORMATS:
            more = [quad.triple for quad in read_rdf(path)]
        else:
            from hilum.ontology.vocabulary import vocabulary_triples

            more = vocabulary_triples(path, ontology)
        ontology = extended(ontology, more, path)
    return ontology


def ontology_for(vocabulary: Vocabulary) -> Ontology:
    if isinstance(vocabulary, Ontology):
        return vocabulary
    if vocabulary is None or isinstance(vocabulary, str | os.PathLike):
        vocabulary = [] if vocabulary is None else [vocabulary]
    return load_ontology(*vocabulary) if isinstance(vocabulary, Sequence) else vocabulary.ontology


def extended(ontology: Ontology, triples: Iterable[Triple], source: StrPath) -> Ontology:
    """The ontology with more triples, which came from `source`."""
    try:
        return _ontology([*ontology.triples, *triples])
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


@cache
def _bundled() -> Ontology:
    return _ontology(
        [quad.triple for path in sorted(Path(__file__).parent.glob("*.ttl")) for quad in read_rdf(path)]
    )


def _ontology(triples: Sequence[Triple]) -> Ontology:
    about: dict[str, Statements] = defaultdict(lambda: defaultdict(list))
    for subject, predicate, value in triples:
        if isinstance(subject, NamedNode) and isinstance(value, Literal | NamedNode):
            about[subject.value][predicate.value].append(value)
    declared = NamedNode(f"{OWL}Class")
    classes = [
        iri for iri, said in about.items() if declared in said[f"{RDF}type"] or said[f"{RDFS}subClassOf"]
    ]
    ids = {
        iri: local_name(iri) for iri in classes if iri not in (ROOT, ANATOMICAL) and not iri.startswith(OWL)
    }
    _check_references(about, ids)

    findings = {ids[iri]: _finding(iri, about[iri], ids) for iri in ids}
    implied = []
    for iri, finding in ids.items():
        # Unless it is said to be another kind, a finding is anatomical: a user's own must never pass as normal.
        above = about[iri][f"{RDFS}subClassOf"]
        if NamedNode(ANATOMICAL) in above or not (findings[finding].parents or NamedNode(ROOT) in above):
            findings[finding] = replace(findings[finding], disjoint=findings[finding].disjoint | {NORMAL})
            implied.append(Triple(NamedNode(iri), NamedNode(f"{RDFS}subClassOf"), NamedNode(ANATOMICAL)))
    return Ontology(findings.values(), tuple(dict.fromkeys([*triples, *implied])))


def _check_references(about: dict[str, Statements], ids: dict[str, str]) -> None:
    first: dict[str, str] = {}
    for iri, finding in ids.items():
        if first.setdefault(finding, iri) != iri:
            raise InputError(f"<{iri}> and <{first[finding]}> would both have the id '{finding}'")
        for parent in about[iri][f"{RDFS}subClassOf"]:
            if parent.value.startswith(NAMESPACE) and parent.value not in ids.keys() | {ROOT, ANATOMICAL}:
                raise InputError(f"the parent of '{finding}', '{local_name(parent.value)}', is not a finding")
    for iri, said in about.items():
        if said[f"{SKOS}altLabel"] and iri not in ids and not said[f"{RDF}type"]:
            raise InputError(f"'{local_name(iri)}' has terms but is not a finding; declare it an owl:Class")


def _finding(iri: str, said: Statements, ids: dict[str, str]) -> Finding:
    def one(name: str) -> str | None:
        return next((value.value for value in reversed(said[NAMESPACE + name])), None)

    def linked(predicate: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(ids[node.value] for node in said[predicate] if node.value in ids))

    def terms(predicate: str) -> list[Term]:
        literals = (value for value in said[predicate] if isinstance(value, Literal))
        hidden = predicate.endswith("hiddenLabel")
        return [Term(text.value, text.language and text.language[:2], hidden) for text in literals]

    names = terms(f"{RDFS}label") + terms(f"{SKOS}prefLabel")
    words = terms(f"{SKOS}altLabel") + terms(f"{SKOS}hiddenLabel")
    name = next((n.text for n in names if n.language in ("en", None)), ids[iri].replace("_", " "))
    return Finding(
        id=ids[iri],
        iri=iri,
        name=name,
        parents=linked(f"{RDFS}subClassOf"),
        category=one("category") or "other",
        critical=one("critical") in ("true", "1"),
        core=one("core") in ("true", "1"),
        nih_label=one("nihLabel"),
        chexpert_label=one("chexpertLabel"),
        snomed=one("snomed"),
        radlex=one("radlex"),
        disjoint=frozenset(linked(f"{OWL}disjointWith")),
        terms=tuple(dict.fromkeys(words or names or [Term(name, None, False)])),
    )
