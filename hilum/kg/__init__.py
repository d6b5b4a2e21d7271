"""The knowledge graph: counts over corpora of labelled studies, as arrays and as RDF."""

from hilum.kg.corpus import Corpus, pool
from hilum.kg.graph import Graph, load_graph
from hilum.kg.relations import Relation

__all__ = ["Corpus", "Graph", "Relation", "load_graph", "pool"]
