"""A graph's file format. Counts are the record; the other numbers are written for SPARQL alone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

import numpy as np
from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Triple, serialize

from hilum.core.errors import InputError
from hilum.core.files import StrPath, check_version
from hilum.kg.corpus import Corpus, unrelated
from hilum.ontology import Ontology, load_ontology
from hilum.ontology.owl import PREFIXES as ONTOLOGY_PREFIXES
from hilum.ontology.owl import RDF, extended, local_name, read_rdf

FORMAT_VERSION = 1
GRAPH = "https://w3id.org/hilum/graph#"
PREFIXES = {"g": GRAPH, **ONTOLOGY_PREFIXES}
TYPE = f"{RDF}type"
DECIMAL = NamedNode(PREFIXES["xsd"] + "decimal")
#: the cells of `Corpus.transitions`, by (had it, has it)
TRANSITIONS = {"stayedAbsent": (0, 0), "appeared": (0, 1), "resolved": (1, 0), "persisted": (1, 1)}
DERIVED = ("weight", "probability", "lift", "liftLow", "liftHigh")

Said = dict[str, list[str]]


def to_turtle(corpora: Sequence[Corpus], ontology: Ontology) -> bytes:
    """The corpora, and the findings that `ontology` adds to the bundled one, so that the file stands alone."""
    bundled = set(load_ontology().triples)
    triples = [*count_triples(corpora, ontology), *(t for t in ontology.triples if t not in bundled)]
    return serialize(triples, format=RdfFormat.TURTLE, prefixes=PREFIXES) or b""


def count_triples(corpora: Sequence[Corpus], ontology: Ontology) -> Iterator[Triple]:
    yield from _node("graph", "Graph", {"formatVersion": FORMAT_VERSION})
    for corpus in corpora:
        yield from _corpus_triples(corpus, ontology)


def from_turtle(path: StrPath, ontology: Ontology) -> tuple[tuple[Corpus, ...], Ontology, list[Quad]]:
    """The corpora of a file, `ontology` with the file's own findings, and the file's statements about counts."""
    derived = {NamedNode(GRAPH + name) for name in DERIVED}
    nodes: dict[str, Said] = defaultdict(lambda: defaultdict(list))
    extension, statements = [], []
    for quad in read_rdf(path):
        if (predicate := quad.predicate) in derived:
            statements.append(quad)
        elif (subject := getattr(quad.subject, "value", "")).startswith(GRAPH):
            statements.append(quad)
            nodes[subject][predicate.value.removeprefix(GRAPH)].append(getattr(quad.object, "value", ""))
        else:
            extension.append(quad.triple)
    version = next(iter(nodes[f"{GRAPH}graph"]["formatVersion"]), "")
    check_version(path, "graph", int(version) if version.isdecimal() else None, FORMAT_VERSION)
    ontology = extended(ontology, extension, path) if extension else ontology

    members: dict[tuple[str, str], list[Said]] = defaultdict(list)
    try:
        for said in nodes.values():
            if said["corpus"]:
                members[said["corpus"][0], said[TYPE][0].removeprefix(GRAPH)].append(said)
        corpora = tuple(
            _corpus(said, members[iri, "Occurrence"], members[iri, "Cooccurrence"], ontology)
            for iri, said in nodes.items()
            if f"{GRAPH}Corpus" in said[TYPE]
        )
        if not corpora:
            raise ValueError("it holds no corpus")
    except (LookupError, ValueError, OverflowError) as error:
        cause = "a value is missing" if isinstance(error, LookupError) else error
        raise InputError(f"{path}: the graph is damaged: {cause}") from error
    return corpora, ontology, statements


def _node(name: str, kind: str, values: Mapping[str, str | int | float | NamedNode]) -> Iterator[Triple]:
    node = NamedNode(GRAPH + name)
    yield Triple(node, NamedNode(TYPE), NamedNode(GRAPH + kind))
    for predicate, value in values.items():
        if isinstance(value, float):
            if math.isnan(value):
                continue
            term: NamedNode | Literal = Literal(
                np.format_float_positional(value, 9, trim="0"), datatype=DECIMAL
            )
        else:
            term = value if isinstance(value, NamedNode) else Literal(value)
        yield Triple(node, NamedNode(GRAPH + predicate), term)


def _corpus_triples(corpus: Corpus, ontology: Ontology) -> Iterator[Triple]:
    key = "corpus-" + quote(corpus.name, safe="").replace("-", "%2D")
    node = NamedNode(GRAPH + key)
    findings = [NamedNode(ontology[finding].iri) for finding in corpus.findings]
    yield from _node(key, "Corpus", {"name": corpus.name, "studies": corpus.studies})
    yield from (Triple(node, NamedNode(f"{GRAPH}source"), Literal(source)) for source in corpus.sources)
    for a, finding in enumerate(corpus.findings):
        values: dict[str, int | float | NamedNode] = {"corpus": node, "finding": findings[a]}
        values |= {"positives": int(corpus.positives[a]), "prevalence": corpus.prevalence[a]}
        if corpus.transitions.any():
            values |= {name: int(corpus.transitions[a][cell]) for name, cell in TRANSITIONS.items()}
            values |= {"persistence": corpus.persistence[a], "onset": corpus.onset[a]}
        yield from _node(f"{key}-{finding}", "Occurrence", values)
    tables = dict(
        zip(DERIVED, (corpus.weight, corpus.conditional, corpus.lift, *corpus.lift_interval), strict=True)
    )
    for a, b in np.argwhere(corpus.known):
        values = {
            "corpus": node,
            "finding": findings[a],
            "other": findings[b],
            "count": int(corpus.counts[a, b]),
        }
        values |= {name: table[a, b] for name, table in tables.items()}
        yield from _node(f"{key}-{corpus.findings[a]}--{corpus.findings[b]}", "Cooccurrence", values)


def _corpus(said: Said, occurrences: list[Said], pairs: list[Said], ontology: Ontology) -> Corpus:
    places = {node["finding"][0]: place for place, node in enumerate(occurrences)}
    findings = tuple(map(local_name, places))
    if unknown := [finding for finding in findings if finding not in ontology]:
        raise ValueError(f"'{unknown[0]}' is not a finding")
    positives = np.array([int(node["positives"][0]) for node in occurrences], np.int64)
    paired = unrelated(findings, ontology)
    counts = np.where(
        paired, -1, np.minimum.outer(positives, positives)
    )  # a child's studies are all its parent's
    counts[positives == 0] = 0
    for node in pairs:
        counts[places[node["finding"][0]], places[node["other"][0]]] = int(node["count"][0])
    studies = int(said["studies"][0])
    if (
        (counts < 0).any()
        or (counts != counts.T).any()
        or (counts > positives).any()
        or positives.max() > studies
    ):
        raise ValueError(f"counts of the corpus '{said['name'][0]}' are missing or contradict each other")
    cells = [[int(next(iter(node[name]), 0)) for name in TRANSITIONS] for node in occurrences]
    transitions = np.array(cells, np.int64).reshape(-1, 2, 2)
    return Corpus(said["name"][0], findings, studies, counts, paired, transitions, tuple(said["source"]))
