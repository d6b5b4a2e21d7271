"""Time and peak memory of whole processes, for the benchmarks beside this file."""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

HILUM = [sys.executable, "-m", "hilum"]


@dataclass
class Used:
    seconds: float = 0
    megabytes: float = 0  #: the peak of a process and its children together
    printed: str = ""


@contextmanager
def watching(pid):
    """Yields a `Used` that is filled in while the block runs."""
    used, done, process = Used(), threading.Event(), psutil.Process(pid)

    def sample():
        family, samples = [process], 0
        while True:
            with suppress(psutil.Error):
                if samples % 10 == 0:  # listing processes costs far more than asking their size
                    family = [process, *process.children(recursive=True)]
                used.megabytes = max(used.megabytes, sum(p.memory_info().rss for p in family) / 1e6)
            samples += 1
            if done.wait(0.02):
                return

    sampler, start = threading.Thread(target=sample), time.perf_counter()
    sampler.start()
    try:
        yield used
    finally:
        used.seconds = time.perf_counter() - start
        done.set()
        sampler.join()


def run(*command, cwd=None):
    """A command from its cold start to its end, which must be a success."""
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, stdout=subprocess.PIPE, stderr=errors, text=True
        )
        with watching(process.pid) as used:
            used.printed = process.communicate()[0]
        errors.seek(0)
        assert process.returncode == 0, errors.read()
    return used
