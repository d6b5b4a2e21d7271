"""A run over reports: its batches, with progress, and their way into an output that can resume."""

from collections import deque
from collections.abc import Callable, Iterator

import polars as pl

from hilum.core.batches import Engine, MakeWorker, map_batches
from hilum.core.files import StrPath
from hilum.core.journal import Journal
from hilum.core.output import write_table
from hilum.core.progress import progress
from hilum.reports.sources import Reports


def report_batches(
    title: str,
    make_worker: MakeWorker,
    reports: Reports,
    engine: Engine,
    workers: int | None,
    journal: Journal | None = None,
) -> Iterator[pl.DataFrame]:
    """`map_batches` under a progress bar."""
    with progress(title, reports.total) as advance:
        for batch in map_batches(make_worker, reports, engine=engine, workers=workers, journal=journal):
            yield batch
            advance(batch.height)


def run_to(
    output: StrPath | None,
    settings: Callable[[], str],
    tables: Callable[[Journal | None], Iterator[pl.DataFrame]],
) -> None:
    """Runs `tables` to its end. With `output` they are written, and get a journal under these `settings`."""
    if not output:
        deque(tables(None), maxlen=0)
        return
    with Journal(output, settings()) as journal:
        write_table(tables(journal), output)
