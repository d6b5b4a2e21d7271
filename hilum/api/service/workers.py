"""Processes that do the work, so that the server stays responsive and outlives whatever a request does."""

import asyncio
import contextlib
import faulthandler
import gc
import logging
import logging.handlers
import os
import signal
import sys
import time
import warnings
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

import psutil
from loky.backend import get_context
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from hilum.api.service.guard import WorkerFaultError, busy, without_message
from hilum.api.service.settings import MB, Limits
from hilum.core.errors import HilumError, logger

Loaded = TypeVar("Loaded")
Result = TypeVar("Result")

_WATCH_SECONDS = 0.02
_GRACE_SECONDS = 2
_NICENESS = 10
# A request has few rows, where more threads only get in each other's way.
_ONE_THREAD = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Work(Generic[Loaded]):
    """One kind of work. Each process calls `load` once, and every job is a function of what that gives."""

    subject: str  #: what a job works on, for messages
    load: Callable[[], Loaded]
    seconds: float
    memory: int  #: bytes above those of a freshly loaded process
    background: bool = True  #: gives way to everything else on the machine


@dataclass(frozen=True)
class Done(Generic[Result]):
    result: Result
    notices: tuple[str, ...]


class Pool(Generic[Loaded]):
    """Runs jobs in turn. A process that crashes or passes a limit is replaced, and costs only its own job."""

    def __init__(self, work: Work[Loaded], limits: Limits, *, started: int = 1, spare: int = 0) -> None:
        """`spare` processes start when they are first needed."""
        self._limits, self._started, self.waiting = limits, started, 0
        self._workers = [_Worker(work) for _ in range(started + spare)]
        self._idle: asyncio.LifoQueue[_Worker[Loaded]] = asyncio.LifoQueue()
        for worker in reversed(self._workers):
            self._idle.put_nowait(worker)
        for worker in self._workers[:started]:
            worker.start()

    def ask(self, job: Callable[[Loaded], Result]) -> Done[Result]:
        """Runs a job before serving starts. It waits for the loading, and raises that one's errors."""
        for worker in self._workers[1 : self._started]:
            worker.submit(bool).result()
        done = self._workers[0].submit(job).result()
        return Done(done.result, self._workers[0].loading_notices + done.notices)

    async def run(self, job: Callable[[Loaded], Result], gone: Callable[[], Awaitable[bool]]) -> Done[Result]:
        """`job` must be picklable. It is dropped if its client is `gone` by its turn."""
        if self._idle.empty() and self.waiting >= self._limits.queue:
            raise busy("the queue is full")
        self.waiting += 1
        try:
            async with asyncio.timeout(self._limits.wait_seconds):
                worker = await self._idle.get()
        except TimeoutError:
            raise busy("the request waited too long for its turn") from None
        finally:
            self.waiting -= 1
        try:
            if await gone():
                raise ClientDisconnect
            return await asyncio.wrap_future(worker.submit(job))
        finally:
            self._idle.put_nowait(worker)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


class _Worker(Generic[Loaded]):
    """A process, and the thread that feeds and watches it."""

    def __init__(self, work: Work[Loaded]) -> None:
        self._work, self._thread, self._closed = work, ThreadPoolExecutor(1), False
        self.loading_notices: tuple[str, ...] = ()
        self._process: Any = None

    def submit(self, job: Callable[[Loaded], Result]) -> Future[Done[Result]]:
        return self._thread.submit(self._run, job)

    def close(self) -> None:
        self._closed = True
        self._thread.shutdown(cancel_futures=True)
        if not self._process:
            return
        # An idle process ends by itself, and tidies up after its own children.
        self._pipe.close()
        self._process.join(_GRACE_SECONDS if self._loaded_bytes else 0)
        self._stop()

    def start(self) -> None:
        self._pipe, theirs = get_context("loky").Pipe()
        self._process = get_context("loky").Process(target=_serve, args=(self._work, theirs), env=_ONE_THREAD)
        self._process.start()
        theirs.close()
        self._watched, self._loaded_bytes = psutil.Process(self._process.pid), 0

    def _stop(self) -> None:
        with contextlib.suppress(psutil.Error):
            for process in (*self._watched.children(recursive=True), self._watched):
                with contextlib.suppress(psutil.Error):
                    process.kill()
        self._process.join()
        self._pipe.close()

    def _restart(self) -> None:
        self._stop()
        if not self._closed:
            self.start()

    def _run(self, job: Callable[[Loaded], Result]) -> Done[Result]:
        if not self._process:
            self.start()
        elif not self._process.is_alive() and self._loaded_bytes:
            self._restart()
        if not self._loaded_bytes:
            self._await_loading()
        try:
            self._pipe.send(job)
            answer = self._receive(time.monotonic() + self._work.seconds)
        except HTTPException:
            self._restart()
            raise
        except (EOFError, OSError, psutil.Error):
            self._restart()
            raise HTTPException(
                422, f"the {self._work.subject} crashed the process that worked on it"
            ) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _await_loading(self) -> None:
        try:
            answer = self._receive(None)
        except (EOFError, OSError):
            answer = HilumError(f"the process for each {self._work.subject} ended while it was loading")
        if isinstance(answer, Exception):
            self._restart()
            raise LoadingError(answer)
        self.loading_notices, self._loaded_bytes = answer.notices, answer.result

    def _receive(self, deadline: float | None) -> Done[Any] | Exception:
        work = self._work
        while not self._pipe.poll(_WATCH_SECONDS):
            # The end of the pipe does not show while a child of the dead process holds it open.
            if self._closed or not self._process.is_alive():
                raise EOFError
            if deadline and time.monotonic() > deadline:
                raise HTTPException(422, f"the {work.subject} was stopped at the limit of {work.seconds:g} s")
            if deadline and self._watched.memory_info().rss > self._loaded_bytes + work.memory:
                limit = f"{work.memory / MB:g} MB of memory"
                raise HTTPException(422, f"the {work.subject} was stopped at the limit of {limit}")
        answer: Done[Any] | Exception = self._pipe.recv()
        return answer


class LoadingError(HilumError):
    """A worker could not load its models, which is no fault of the request in hand."""

    def __init__(self, cause: Exception) -> None:
        super().__init__(str(cause))
        self.exit_status = getattr(cause, "exit_status", 1)


def _serve(work: Work[Loaded], pipe: Connection) -> None:
    """A worker process's life, which ends when the server's end of the pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    loaded: list[Loaded] = []

    def load() -> int:
        loaded.append(work.load())
        gc.freeze()  # or a request now and then waits while the collector walks all the libraries
        return int(psutil.Process().memory_info().rss)

    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would keep the upload
    with contextlib.suppress(EOFError, OSError):
        pipe.send(_attempt(load, trusted=True))
        _silence()
        if work.background:
            _give_way()
        while True:
            job = pipe.recv()
            # If the server was killed, nobody else would stop a runaway. This timer needs no Python to fire.
            faulthandler.dump_traceback_later(work.seconds + 5, exit=True, file=2)
            pipe.send(_attempt(lambda: job(loaded[0])))  # noqa: B023
            faulthandler.cancel_dump_traceback_later()
            del job


def _attempt(call: Callable[[], Result], *, trusted: bool = False) -> Done[Result] | Exception:
    """The result with its notices, which go to the client and never to a log; or the error to raise."""
    notices = logging.handlers.BufferingHandler(sys.maxsize)
    logger.handlers, logger.propagate = [notices], False
    try:
        result = call()
    except HilumError as error:
        plain = HilumError(str(error))
        plain.exit_status = error.exit_status
        return plain
    except BaseException as error:  # A panic in a Rust library is no Exception.
        return WorkerFaultError(f"{without_message(error)}\n{error if trusted else ''}".rstrip())
    return Done(result, tuple(dict.fromkeys(record.getMessage() for record in notices.buffer)))


def _give_way() -> None:
    """Only after loading, which should not be slow on a busy machine. On Linux each thread has its own priority."""
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        niceness = os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS
        for thread in [each.id for each in psutil.Process().threads()] if sys.platform == "linux" else [0]:
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, thread, niceness)


def _silence() -> None:
    """Libraries quote the input in warnings and on their way down, and a header may name a patient."""
    warnings.simplefilter("ignore")
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(nowhere, stream)
