"""Everything that a service keeps loaded."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from hilum.api.service import images, queries, tables
from hilum.api.service.settings import Limits, Models
from hilum.api.service.workers import Pool, Work
from hilum.core.errors import notice
from hilum.kg import Graph

if TYPE_CHECKING:
    from hilum.api.reader import Reader


@dataclass(frozen=True)
class Backend:
    """A few scores have a pool to themselves, and the others give way to it, so that they never wait for an image."""

    images: "Pool[Reader]"
    scores: Pool[tables.Tools]
    batches: Pool[tables.Tools]
    queries: Pool[Graph]
    graph: Graph
    limits: Limits
    loaded: dict[str, Any]  #: what the models are

    @property
    def waiting(self) -> dict[str, int]:
        return {name: pool.waiting for name, pool in vars(self).items() if isinstance(pool, Pool)}


@contextmanager
def start_backend(models: Models, limits: Limits, workers: int) -> Iterator[Backend]:
    """Loads the models, with `workers` processes for images, and raises if one cannot be loaded."""
    graph, seconds = queries.load(models), limits.work_seconds
    with ExitStack() as stack:

        def pool(work: Work[Any], size: int) -> Pool[Any]:
            started = Pool(work, size, limits)
            stack.callback(started.close)
            return started

        reading = pool(Work("image", partial(images.load, models), seconds), workers)
        store = partial(queries.load_store, models)
        querying = pool(Work("query", store, limits.query_seconds, limits.query_bytes), 2)
        read = reading.ask(images.describe)
        detector, reasoner = read.result
        tools = partial(tables.load, models, detector, reasoner)
        scoring = pool(Work("table", tools, seconds, background=False), 1)
        batching = pool(Work("table", tools, seconds), 1)
        tabled = scoring.ask(tables.describe)
        for text in dict.fromkeys(read.notices + tabled.notices):
            notice(text)
        loaded = {"detector": detector, "reasoner": reasoner.method, "classifier": tabled.result}
        yield Backend(reading, scoring, batching, querying, graph, limits, loaded)
