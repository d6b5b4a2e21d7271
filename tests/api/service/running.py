"""A real service in a process of its own, on a free port of this machine's loopback."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

TOKEN = "a-token-for-these-tests"


@dataclass
class Service:
    url: str
    client: httpx.Client
    process: psutil.Process
    folder: Path

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def wait_for_queue(self, name, length):
        wait_until(lambda: self.client.get("/health").json()["waiting"][name] == length)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def running(folder, *arguments, token=None):
    """Runs Python with these arguments, which must print the service's address. It has its own TMPDIR."""
    (folder / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(folder / "tmp"), "HILUM_TOKEN": token or ""}
    with (folder / "log").open("w") as log:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env=environment)

    def address():
        assert process.poll() is None, (folder / "log").read_text()
        return re.search(r"http://127\.0\.0\.1:\d+", (folder / "log").read_text())

    try:
        url = wait_until(address, 300)[0]
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
            yield Service(url, client, psutil.Process(process.pid), folder)
    finally:
        process.terminate()
        process.wait(60)
