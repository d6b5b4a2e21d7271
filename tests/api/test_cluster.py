"""The Ray engine, on a real local cluster."""

import os
import signal
from importlib.resources import files

import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

import hilum
from hilum.core.batches import map_batches
from hilum.core.cluster import connected

pytest.importorskip("ray.data", reason="needs the extra 'ray'")

SENTENCES = [
    "Small left effusion.",
    "No pneumothorax.",
    "Cardiomegaly and edema.",
    "Sin derrame pleural.",
    "Clear lungs.",
]
REPORTS = {"text": [f"{SENTENCES[n % 5]} {SENTENCES[n % 3]}" for n in range(12_000)]}


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with connected():
        yield


def test_the_cluster_keeps_to_this_machine():
    processes = psutil.Process().children(recursive=True)
    sockets = [s for process in processes if process.is_running() for s in process.net_connections()]
    assert sockets
    assert all(address.ip.endswith("127.0.0.1") for s in sockets for address in (s.laddr, s.raddr) if address)
    assert not any(
        word.endswith("dashboard/dashboard.py") for process in processes for word in process.cmdline()
    )


def test_label_and_learn_equal_the_default_engine():
    assert_frame_equal(hilum.label(REPORTS, engine="ray"), hilum.label(REPORTS))
    assert hilum.related("effusion", hilum.learn(REPORTS, engine="ray")) == hilum.related(
        "effusion", hilum.learn(REPORTS)
    )


def test_a_killed_worker_changes_nothing_and_each_loads_once(tmp_path):
    killed, loads = tmp_path / "killed", tmp_path / "loads"

    def make_worker():
        with loads.open("a") as file:
            print(os.getpid(), file=file)

        def work(batch):
            if batch["id"][0] == "3" and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return hilum.label(batch)

        return work

    batches = [pl.DataFrame({"id": [str(n)], "text": [SENTENCES[n % 5]]}) for n in range(8)]
    assert_frame_equal(
        pl.concat(map_batches(make_worker, batches, engine="ray")), hilum.label(pl.concat(batches))
    )
    processes = loads.read_text().split()
    assert killed.exists()
    assert len(processes) == len(set(processes))


def test_read_equals_the_default_engine(tmp_path):
    for n in range(3):
        (tmp_path / f"{n}.png").write_bytes(files("hilum.api").joinpath("demo.png").read_bytes())
    (tmp_path / "broken.png").write_text("not an image")
    table = hilum.read(tmp_path, engine="ray").table()
    assert table["error"].is_null().to_list() == [True, True, True, False]
    assert_frame_equal(table, hilum.read(tmp_path).table())


def test_classify_equals_the_default_engine():
    model = hilum.train_classifier(
        {"text": REPORTS["text"][:60], "kind": [n % 5 == 0 for n in range(60)]}, "kind"
    )
    assert_frame_equal(hilum.classify(REPORTS, model, engine="ray"), hilum.classify(REPORTS, model))
