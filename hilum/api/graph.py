"""Asking the knowledge graph."""

from hilum.core.files import StrPath
from hilum.kg import Graph, Relation, load_graph
from hilum.kg.sparql import Answer, plain_answer


def related(
    finding: str, graph: StrPath | Graph | None = None, *, corpus: str | None = None
) -> list[Relation]:
    """A finding's relations: the ontology's, then each corpus's, most frequent first."""
    return load_graph(graph).related(finding, corpus)


def query(sparql: str, graph: StrPath | Graph | None = None) -> Answer:
    """Answer a read-only SPARQL query, with one dict for each row."""
    return plain_answer(load_graph(graph).query(sparql))
