"""Learning a graph from reports, label tables and other graphs."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

from hilum.api.labelling import report_labels
from hilum.api.sources import is_report_table
from hilum.core.batches import Engine
from hilum.core.errors import InputError, UsageError, listed, notice
from hilum.core.files import StrPath
from hilum.core.tables import TABLE_ENDINGS, TableSource, ending, stream_table
from hilum.kg import Corpus, Graph, load_graph, pool
from hilum.kg.counting import count_corpus
from hilum.kg.graph import check_graph_name
from hilum.ontology import Ontology, Vocabulary, ontology_for
from hilum.ontology.labels import LabelTable, read_labels
from hilum.ontology.owl import extended
from hilum.reports.openi import ARCHIVE_ENDINGS
from hilum.reports.sources import TEXT_COLUMNS

Input = TableSource | LabelTable | Graph
#: The name of single report files together. Their own names may be patients' ids, which a graph must not hold.
LOOSE = "reports"


def learn(
    inputs: Input | Sequence[Input],
    output: StrPath | None = None,
    *,
    corpus: str | None = None,
    source: str | None = None,
    columns: Sequence[str] = (),
    language: str | None = None,
    vocabulary: Vocabulary = None,
    engine: Engine = "local",
    workers: int | None = None,
    failed: Callable[[str], None] = notice,
) -> Graph:
    """Count reports and label tables, and merge graphs; store the result at `output` if given.

    Each table, folder or archive is a corpus named after it, unless `corpus` names one for everything. `source` is
    recorded as provenance. An input that cannot be read is told to `failed`, and the rest is counted.
    """
    if output:
        check_graph_name(output)
    graphs, groups = _sorted(inputs)
    ontology = ontology_for(vocabulary)
    label = partial(report_labels, columns=columns, language=language, vocabulary=ontology)
    label = partial(label, engine=engine, workers=workers, failed=failed)
    errors: list[str] = []

    stored: dict[str, list[Corpus]] = defaultdict(list)
    for given in graphs:
        with _collecting(errors):
            graph = load_graph(given)
            ontology = extended(ontology, graph.ontology.triples, _title(given))
            for counted in graph.corpora:
                stored[corpus or counted.name].append(counted)

    tables: dict[str, list[tuple[LabelTable, str]]] = defaultdict(list)
    for title, given in groups:
        with _collecting(errors):
            if columns or _is_reports(given, ontology):
                table, kind = label(given, name=title), "reports labelled by Hilum"
            else:
                table, kind = read_labels(given, ontology, joinable=False), "a label table"
            if not len(table.states):
                raise InputError(f"{table.name}: no study to count")
            name = corpus or _unused(title.split(".")[0] or title, {*stored, *tables})
            tables[name].append((table, source or f"{title}: {kind}"))
    for name, parts in tables.items():
        labels, sources = zip(*parts, strict=True)
        stored[name].append(count_corpus(labels, name, ontology, sources))

    if not stored:
        raise InputError(listed(errors))
    for error in errors:
        failed(error)
    graph = Graph(tuple(pool(corpora, name) for name, corpora in stored.items()), ontology)
    if output:
        graph.save(output)
    return graph


def _sorted(inputs: Any) -> tuple[list[Any], list[tuple[str, Any]]]:
    """The graphs, and the title and input of each corpus to count."""
    several = isinstance(inputs, list | tuple) and not any(isinstance(row, dict) for row in inputs)
    distinct = {Path(g).resolve() if _is_path(g) else id(g): g for g in (inputs if several else [inputs])}
    if not distinct:
        raise UsageError("there is nothing to learn from: give reports, label tables or graphs")
    graphs, groups, loose = [], [], []
    for given in distinct.values():
        if isinstance(given, Graph) or (_is_path(given) and ending(given) == ".ttl"):
            graphs.append(given)
        elif _is_table(given) or Path(given).is_dir() or str(given).lower().endswith(ARCHIVE_ENDINGS):
            groups.append((_title(given), given if _is_table(given) else (given,)))
        else:
            loose.append(given)
    return graphs, groups + ([(LOOSE, tuple(loose))] if loose else [])


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def _is_table(given: Any) -> bool:
    return not _is_path(given) or (ending(given) in TABLE_ENDINGS and not Path(given).is_dir())


def _title(given: Any) -> str:
    return Path(given).resolve().name if _is_path(given) else "table"


def _is_reports(given: Any, ontology: Ontology) -> bool:
    """Files that `_sorted` put in a tuple are, and so are tables of text."""
    if isinstance(given, tuple | LabelTable):
        return isinstance(given, tuple)
    return is_report_table(next(stream_table(given, (*ontology, *TEXT_COLUMNS))), ontology)


def _unused(name: str, used: set[str]) -> str:
    return next(free for free in chain([name], (f"{name} {n}" for n in count(2))) if free not in used)


@contextmanager
def _collecting(errors: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        errors.append(str(error))
