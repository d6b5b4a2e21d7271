"""The calls that ask the graph. Queries run in worker processes, where a runaway can be stopped."""

import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyoxigraph import QueryResultsFormat, QueryTriples, RdfFormat

import hilum
from hilum.api.service.settings import MB
from hilum.core.errors import HilumError, InputError
from hilum.kg import Graph

_RESULTS = {
    "application/sparql-results+json": QueryResultsFormat.JSON,
    "application/json": QueryResultsFormat.JSON,
    "application/sparql-results+xml": QueryResultsFormat.XML,
    "text/csv": QueryResultsFormat.CSV,
    "text/tab-separated-values": QueryResultsFormat.TSV,
}
_GRAPHS = {
    "text/turtle": RdfFormat.TURTLE,
    "application/n-triples": RdfFormat.N_TRIPLES,
    "application/rdf+xml": RdfFormat.RDF_XML,
    "application/ld+json": RdfFormat.JSON_LD,
}
MEDIA_TYPES = (*_RESULTS, *_GRAPHS)


def load(graph: Graph) -> Graph:
    """With the triples indexed, so that this does not count against the first query's limits."""
    graph.query("ASK {}")
    return graph


def sparql(query: str, accepted: Sequence[str], limit: int, graph: Graph) -> tuple[bytes, str]:
    """The standard results, in the first of the `accepted` media types that suits them, or else the usual one."""
    results, answer = graph.query(query), _Answer(limit)
    offered = _GRAPHS if isinstance(results, QueryTriples) else _RESULTS
    media_type = next(name for name in (*accepted, *offered) if name in offered)
    try:
        if isinstance(results, QueryTriples):
            results.serialize(answer, _GRAPHS[media_type])
        else:
            results.serialize(answer, _RESULTS[media_type])
    except HilumError:
        raise
    except (RuntimeError, ValueError, OSError) as error:
        raise InputError(f"the query cannot be answered: {error}") from error
    return answer.getvalue(), media_type


def rows(query: str, limit: int, graph: Graph) -> bytes:
    answer = _Answer(limit)
    answer.write(json.dumps(hilum.query(query, graph), allow_nan=False).encode())
    return answer.getvalue()


def corpora(graph: Graph) -> list[dict[str, Any]]:
    """Each corpus with its tables of pairs, by subject and other finding; null where a pair is unknown."""

    def cells(table: NDArray[Any], known: NDArray[np.bool_]) -> Any:
        return np.where(known & ~np.isnan(table), table.astype(object), np.array(None)).tolist()

    return [
        {
            "name": corpus.name,
            "studies": corpus.studies,
            "sources": corpus.sources,
            "findings": corpus.findings,
            "positives": corpus.positives.tolist(),
            "count": cells(corpus.counts, corpus.known),
            "probability": cells(corpus.conditional, corpus.known),
            "lift": cells(corpus.lift, corpus.known),
            "weight": cells(corpus.weight, corpus.known),
        }
        for corpus in graph.corpora
    ]


class _Answer(io.BytesIO):
    """Ends the query as soon as its answer passes the limit."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def write(self, content: Any) -> int:
        if self.tell() + len(content) > self._limit:
            raise InputError(f"the answer is over the limit of {self._limit / MB:g} MB; add a LIMIT")
        return super().write(content)
