"""Learning a graph from reports, label tables and other graphs."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from hilum.core.batches import Engine
from hilum.core.errors import InputError, UsageError, notice
from hilum.core.files import StrPath
from hilum.core.tables import TableSource, ending
from hilum.kg import Corpus, Graph, load_graph, pool
from hilum.kg.counting import count_corpus
from hilum.kg.graph import check_graph_name
from hilum.ontology import Ontology, load_ontology
from hilum.ontology.labels import LabelTable, read_labels


def learn(
    *inputs: TableSource | Graph,
    output: StrPath | None = None,
    corpus: str | None = None,
    source: str | None = None,
    vocabulary: Sequence[StrPath] = (),
    on_error: Callable[[str], None] | None = None,
) -> Graph:
    ontology = load_ontology(*vocabulary)
    tables = [read_labels(given, ontology, joinable=False) for given in inputs]
    graph = Graph(
        tuple(count_corpus(t, corpus or "labels", ontology, [source or "table"]) for t in tables), ontology
    )
    if output:
        graph.save(output)
    return graph
