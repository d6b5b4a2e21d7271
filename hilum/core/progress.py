"""Progress on standard error, for the command line or for a program that asks for it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from hilum.core.errors import logger

SECONDS_BETWEEN_LINES = 10

_shown = ContextVar("shown", default=False)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Within this block, long work shows a bar on a terminal, and otherwise logs a line now and then."""
    token = _shown.set(True)
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the amount of work just done. With `total`, the time left is shown."""
    if not _shown.get():
        yield lambda _: None
        return
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal:
        yield _logged(description, total)
        return
    columns = (*bars.Progress.get_default_columns(), bars.MofNCompleteColumn())
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)


def _logged(description: str, total: float | None) -> Callable[[float], None]:
    start = last = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last
        done += amount
        if done and (now := time.monotonic()) - last >= SECONDS_BETWEEN_LINES:
            last = now
            left = timedelta(seconds=round(max((total or 0) - done, 0) * (now - start) / done))
            rest = f" of {total:,.0f}, {left} left" if total else ""
            logger.info("%s: %s%s", description, f"{done:,.0f}", rest)

    return advance
