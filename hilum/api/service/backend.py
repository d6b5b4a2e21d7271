"""Everything that a service keeps loaded."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import hilum
from hilum.api.service import images, queries, tables
from hilum.api.service.settings import Limits, Models
from hilum.api.service.workers import Pool, Work
from hilum.core.errors import notice
from hilum.kg import Graph


@dataclass(frozen=True)
class Backend:
    """Each kind of work has its own queue, so that quick calls never wait behind slow ones."""

    images: Pool[images.Tools]
    queries: Pool[Graph]
    adjustments: Pool[tables.Tools]  #: of a few rows; the one pool that gives way to no other
    small_tables: Pool[tables.Tools]
    large_tables: Pool[tables.Tools]
    graph: Graph
    limits: Limits
    loaded: dict[str, Any]  #: what the models are

    @property
    def waiting(self) -> dict[str, int]:
        return {name: pool.waiting for name, pool in vars(self).items() if isinstance(pool, Pool)}


@contextmanager
def start_backend(models: Models, limits: Limits, workers: int) -> Iterator[Backend]:
    """Loads the models, with `workers` processes for images, and raises if one cannot be loaded."""
    # Read once and handed on, so that a process that starts later agrees with the rest even if a file has changed.
    labeller = hilum.load_labeller(*models.vocabulary)
    graph = hilum.load_graph(models.graph, labeller.ontology)
    given = hilum.load_reasoner(models.reasoner) if models.reasoner else None
    classifier = hilum.load_classifier(models.classifier) if models.classifier else None
    bounds = limits.work_seconds, limits.work_bytes
    with ExitStack() as stack:

        def pool(work: Work[Any], **sizes: int) -> Pool[Any]:
            return stack.enter_context(closing(Pool(work, limits, **sizes)))

        reader = partial(images.load, models.detectors, given, labeller, models.guard)
        reading = pool(Work("image", reader, *bounds), started=workers)
        store = partial(queries.load, graph)
        querying = pool(Work("query", store, limits.query_seconds, limits.query_bytes), spare=1)
        read = reading.ask(images.describe)
        for text in read.notices:
            notice(text)
        detector, reasoner = read.result
        tools = partial(tables.load, tables.Tools(labeller, reasoner, given, classifier, detector))
        tabling = Work("table", tools, *bounds)
        adjusting, small = pool(replace(tabling, background=False), started=2), pool(tabling)
        large = pool(tabling, started=0, spare=1)
        for loading in (querying, adjusting, small):
            loading.ask(bool)
        predicted = classifier.task.target if classifier else None
        loaded = {"detector": detector, "reasoner": reasoner.method, "classifier": predicted}
        yield Backend(reading, querying, adjusting, small, large, graph, limits, loaded)
