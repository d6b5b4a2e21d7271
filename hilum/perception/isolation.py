"""Runs DICOM codecs in processes of their own.

They are C libraries that hold Python's lock while they work, and GDCM ends its process on some
damaged files. Out here they use every core, and a crash costs only the file that caused it.
"""

import os
import queue
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import TypeVar

from loky import ProcessPoolExecutor

from hilum.core.errors import InputError

Result = TypeVar("Result")

MAX_SECONDS = 120
_IDLE_SECONDS = 10

# One process each, so that a crash is known to be the fault of the file in hand.
_idle: queue.LifoQueue[ProcessPoolExecutor] = queue.LifoQueue()


def isolated(decode: Callable[[bytes], Result], data: bytes, memory: int) -> Result:
    """`decode(data)`, from any thread. On Linux it cannot allocate more than `memory` bytes."""
    try:
        process = _idle.get_nowait()
    except queue.Empty:
        single = {"OPENBLAS_NUM_THREADS": "1"}
        process = ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_silence, env=single)
    decoding = process.submit(_rationed, decode, data, memory)
    try:
        if isinstance(decoding.exception(MAX_SECONDS), BrokenExecutor):
            raise InputError("the DICOM file is damaged (its pixel data crashed the decoder)")
    except TimeoutError:
        process.shutdown(kill_workers=True)
        raise InputError(f"the DICOM file was not decoded within {MAX_SECONDS} s") from None
    _idle.put(process)
    result: Result = decoding.result()
    return result


def _rationed(decode: Callable[[bytes], Result], data: bytes, memory: int) -> Result:
    if sys.platform != "linux":
        return decode(data)
    import resource

    import psutil

    before = resource.getrlimit(resource.RLIMIT_DATA)
    limits = (psutil.Process().memory_info().data + memory, *before)
    resource.setrlimit(resource.RLIMIT_DATA, (min(n for n in limits if n >= 0), before[1]))
    try:
        return decode(data)
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def _silence() -> None:
    """The codecs print what they also raise, and an idle process must not hold its parent's pipes open."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(nowhere, stream)
