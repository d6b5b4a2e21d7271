"""Running one batch function over a stream of frames: here, on all cores, or on Ray."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Literal

import polars as pl

from hilum.core.errors import HilumError, UsageError, notice
from hilum.core.journal import Journal

Engine = Literal["local", "ray"]
Worker = Callable[[pl.DataFrame], pl.DataFrame]
MakeWorker = Callable[[], Worker]

ALONE = 4  #: batches that one process finishes before a pool could have started

_load: MakeWorker  # set in each of a pool's processes


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_batches(
    make_worker: MakeWorker,
    batches: Iterable[pl.DataFrame],
    *,
    engine: Engine = "local",
    workers: int | None = None,
    journal: Journal | None = None,
) -> Iterator[pl.DataFrame]:
    """Each batch's result, in order. Every process calls `make_worker` once, to load its model.

    `workers` is the number of processes (default: one for each core); with 1, or little work, none is started.
    """
    if engine not in ("local", "ray"):
        raise UsageError(f"unknown engine '{engine}'; choose local or ray")
    if workers is not None and workers < 1:
        raise UsageError("the number of workers must be at least 1")

    def run(todo: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        if engine == "ray":
            from hilum.core.cluster import map_on_ray

            return map_on_ray(make_worker, todo, workers)
        return _map_locally(make_worker, iter(todo), workers or cores())

    return run(batches) if journal is None else _resumed(run, batches, journal)


def _resumed(
    run: Callable[[Iterable[pl.DataFrame]], Iterator[pl.DataFrame]],
    batches: Iterable[pl.DataFrame],
    journal: Journal,
) -> Iterator[pl.DataFrame]:
    if journal.folder.exists():
        notice(f"resuming the unfinished run for {journal.output}")
    waiting: deque[tuple[Path, bool]] = deque()

    def unfinished() -> Iterator[pl.DataFrame]:
        for batch in batches:
            entry = journal.entry(batch)
            waiting.append((entry, entry.exists()))
            if not waiting[-1][1]:
                yield batch

    def finished() -> Iterator[pl.DataFrame]:
        while waiting and waiting[0][1]:
            yield pl.read_ipc(waiting.popleft()[0].read_bytes())

    for result in run(unfinished()):
        yield from finished()
        journal.keep(waiting.popleft()[0], result)
        yield result
    yield from finished()


def _map_locally(
    make_worker: MakeWorker, batches: Iterator[pl.DataFrame], workers: int
) -> Iterator[pl.DataFrame]:
    first = list(islice(batches, ALONE + 1 if workers > 1 else 0))
    if len(first) <= ALONE:
        worker = cache(make_worker)
        for batch in chain(first, batches):
            yield worker()(batch)
        return

    # Unlike the standard library's pools, loky neither forks threads nor runs the user's script again.
    from loky import ProcessPoolExecutor

    threads = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    pool = ProcessPoolExecutor(workers, initializer=_start, initargs=(make_worker, os.getpid()), env=threads)
    running: deque[Future[pl.DataFrame]] = deque()
    try:
        for batch in chain(first, batches):
            running.append(pool.submit(_work, batch))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenExecutor as error:
        raise HilumError(
            "a worker process was killed, perhaps for want of memory; run the command again"
        ) from error
    finally:
        pool.shutdown(kill_workers=bool(running))


def _start(make_worker: MakeWorker, parent: int) -> None:
    global _load
    _load = cache(make_worker)  # loaded by the first batch, so that an error reaches the caller
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()


def _follow(parent: int) -> None:
    """End this process when its parent is killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _work(batch: pl.DataFrame) -> pl.DataFrame:
    return _load()(batch)
