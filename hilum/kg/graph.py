"""The graph: corpora and the ontology, to store, to query and to walk."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from pyoxigraph import Quad, Store

from hilum.core.errors import UsageError, listed
from hilum.core.files import StrPath, replacing
from hilum.kg.corpus import Corpus
from hilum.kg.relations import Relation, relations
from hilum.kg.sparql import Results, run_query
from hilum.kg.turtle import count_triples, from_turtle, to_turtle
from hilum.ontology import Ontology, load_ontology
from hilum.ontology.owl import extended

if TYPE_CHECKING:
    import networkx

BUNDLED = Path(__file__).with_name("default.ttl")


@dataclass(frozen=True, eq=False)
class Graph:
    """Corpora stay apart: every number comes from one of them, and says which."""

    corpora: tuple[Corpus, ...]
    ontology: Ontology = field(default_factory=load_ontology)
    #: the corpora as RDF where they came from a file, which spares a query the time to derive them
    statements: Sequence[Quad] = field(default=(), repr=False)

    def related(self, finding: str, corpus: str | None = None) -> list[Relation]:
        """The relations of a finding, given by any of its names, in one corpus or in all."""
        return list(relations(self.ontology.resolve(finding), self.ontology, self._chosen(corpus)))

    def query(self, sparql: str) -> Results:
        """Read-only SPARQL over the counts and the ontology."""
        return run_query(self._store, sparql)

    def to_networkx(self, corpus: str | None = None) -> "networkx.MultiDiGraph[str]":
        """A node for each finding, and an edge for each relation that holds, with `Relation`'s fields."""
        import networkx

        view: networkx.MultiDiGraph[str] = networkx.MultiDiGraph()
        for finding in self.ontology.values():
            view.add_node(finding.id, name=finding.name, category=finding.category, critical=finding.critical)
            held = (relation for relation in self.related(finding.id, corpus) if relation.count != 0)
            view.add_edges_from((finding.id, relation.finding, relation.to_dict()) for relation in held)
        return view

    def strongest_path(self, start: str, end: str, corpus: str | None = None) -> list[Relation]:
        """The chain of relations with the greatest product of conditional probabilities; empty if there is none.

        A step from a finding to its parent is certain. A chain keeps to one corpus: the one given, or else the
        largest that joins the two.
        """
        import networkx

        start, end = self.ontology.resolve(start), self.ontology.resolve(end)
        for chosen in sorted(self._chosen(corpus), key=lambda c: -c.studies):
            steps: networkx.DiGraph[str] = networkx.DiGraph()
            steps.add_nodes_from(self.ontology)
            for step in (r for finding in self.ontology for r in self.related(finding, chosen.name)):
                if step.relation == "is-a" or (step.relation == "co-occurs" and step.count):
                    # The small constant prefers the shorter of two equal chains.
                    steps.add_edge(
                        step.subject, step.finding, step=step, cost=1e-9 - math.log(step.probability or 1)
                    )
            if networkx.has_path(steps, start, end):
                path = networkx.dijkstra_path(steps, start, end, "cost")
                return [steps.edges[edge]["step"] for edge in pairwise(path)]
        return []

    def save(self, path: StrPath) -> None:
        check_graph_name(path)
        with replacing(path) as temporary:
            temporary.write_bytes(to_turtle(self.corpora, self.ontology))

    def _chosen(self, name: str | None) -> list[Corpus]:
        chosen = [corpus for corpus in self.corpora if name is None or corpus.name == name]
        if not chosen:
            raise UsageError(f"no corpus '{name}'; the graph has {listed(c.name for c in self.corpora)}")
        return chosen

    @cached_property
    def _store(self) -> Store:
        store = Store()
        store.bulk_extend(Quad(*triple) for triple in self.ontology.triples)
        store.bulk_extend(
            self.statements or (Quad(*triple) for triple in count_triples(self.corpora, self.ontology))
        )
        return store


def check_graph_name(path: StrPath) -> None:
    if Path(path).suffix.lower() != ".ttl":
        raise UsageError(f"{path}: a graph is Turtle, so its name must end in .ttl")


def load_graph(source: StrPath | Graph | None = None, ontology: Ontology | None = None) -> Graph:
    """A stored graph, or the bundled one. It knows the findings that it was learned with, and `ontology`'s."""
    if isinstance(source, Graph):
        both = ontology and extended(ontology, source.ontology.triples, "the graph")
        return Graph(source.corpora, both) if both else source
    if source is None and ontology is None:
        return _bundled()
    return Graph(*from_turtle(source or BUNDLED, ontology or load_ontology()))


@cache
def _bundled() -> Graph:
    return load_graph(BUNDLED)
