"""Everything that a service keeps loaded."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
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
    """Each kind of work has its own queue, so that quick calls never wait behind slow ones."""

    images: "Pool[Reader]"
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
    graph, bounds = queries.load(models), (limits.work_seconds, limits.work_bytes)
    with ExitStack() as stack:

        def pool(work: Work[Any], **sizes: int) -> Pool[Any]:
            return stack.enter_context(closing(Pool(work, limits, **sizes)))

        reading = pool(Work("image", partial(images.load, models), *bounds), started=workers)
        store = partial(queries.load_store, models)
        querying = pool(Work("query", store, limits.query_seconds, limits.query_bytes), spare=1)
        read = reading.ask(images.describe)
        detector, reasoner = read.result
        tabling = Work("table", partial(tables.load, models, detector, reasoner), *bounds)
        adjusting, small = pool(replace(tabling, background=False)), pool(tabling)
        large = pool(tabling, started=0, spare=1)
        tabled = adjusting.ask(tables.describe)
        for text in dict.fromkeys(read.notices + tabled.notices):
            notice(text)
        loaded = {"detector": detector, "reasoner": reasoner.method, "classifier": tabled.result}
        yield Backend(reading, querying, adjusting, small, large, graph, limits, loaded)
