"""Every feature through Python, the command line and HTTP: on one item, a usual size, and ten times that.

    python benchmarks/everything.py DATA [--only NAME...] [--peers PYTHON]

DATA holds openi/reports-dev.tgz and nih/images. With --peers, the interpreter of a venv that has medspacy and
negspacy, the comparisons with peers follow.
"""

import argparse
import logging
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import httpx
import polars as pl
from labelling_speed import archive, real_reports
from measuring import HILUM, run, watching
from reasoning_speed import tables

import hilum

HERE = Path(__file__).parent
REQUEST_ROWS = 10_000
PAIRS = "SELECT * {{ ?pair g:finding ?a ; g:other ?b ; g:lift ?lift }} LIMIT {n}"


def rows(path, key, route, **options):
    return [
        (route, {"json": {key: part.to_dicts(), **options}})
        for part in pl.read_parquet(path).iter_slices(REQUEST_ROWS)
    ]


@dataclass(frozen=True)
class Feature:
    """`python` and `command` are templates of the size `n`; `requests` gives the HTTP calls for it."""

    sizes: tuple[int, ...]
    unit: str
    python: str
    command: str
    requests: Callable[[int], list] | None = None


FEATURES = {
    "read": Feature(
        (1, 50, 500),
        "images",
        "hilum.read('images-{n}', output='out.csv')",
        "read images-{n} -o out.csv",
        lambda n: [("/read", {"content": path.read_bytes()}) for path in Path(f"images-{n}").iterdir()],
    ),
    "label": Feature(
        (1, 10_000, 100_000),
        "reports",
        "hilum.label_to('reports-{n}.parquet', 'out.csv')",
        "label reports-{n}.parquet -o out.csv",
        lambda n: rows(f"reports-{n}.parquet", "reports", "/label", details=False),
    ),
    "learn": Feature(
        (1, 10_000, 100_000),
        "reports",
        "hilum.learn('reports-{n}.parquet', 'out.ttl')",
        "learn reports-{n}.parquet -o out.ttl",
    ),
    "related": Feature(
        (1,),
        "finding",
        "hilum.related('effusion')",
        "related effusion",
        lambda n: [("/related", {"method": "GET", "params": {"finding": "effusion"}})],
    ),
    "query": Feature(
        (1, 500, 5000),
        "rows",
        f"hilum.query('{PAIRS}')",
        f"query '{PAIRS}' --json",
        lambda n: [("/query", {"json": {"sparql": PAIRS.format(n=n)}})],
    ),
    "fit": Feature(
        (100, 20_000, 200_000),
        "studies",
        "hilum.fit('scores-{n}.parquet', 'truth-{n}.parquet', history='truth-{n}.parquet')",
        "fit scores-{n}.parquet --truth truth-{n}.parquet --history truth-{n}.parquet -o out.json",
    ),
    "adjust": Feature(
        (1, 20_000, 200_000),
        "studies",
        "hilum.adjust('scores-{n}.parquet', 'reasoner.json', output='out.parquet')",
        "adjust scores-{n}.parquet --reasoner reasoner.json -o out.parquet",
        lambda n: rows(f"scores-{n}.parquet", "scores", "/adjust"),
    ),
    "explain": Feature(
        (1, 20_000, 200_000),
        "studies in the table",
        "hilum.explain('scores-{n}.parquet', 'reasoner.json', id='0', history='truth-{n}.parquet')",
        "explain scores-{n}.parquet --reasoner reasoner.json --id 0 --history truth-{n}.parquet",
        lambda n: rows("scores-1.parquet", "scores", "/explain") if n == 1 else [],
    ),
    "evaluate": Feature(
        (100, 2000, 20_000),
        "studies",
        "hilum.evaluate('scores-{n}.parquet', 'truth-{n}.parquet', history='truth-{n}.parquet')",
        "evaluate scores-{n}.parquet --truth truth-{n}.parquet --history truth-{n}.parquet",
    ),
    "split": Feature(
        (100, 20_000, 200_000),
        "studies",
        "hilum.split('truth-{n}.parquet')",
        "split truth-{n}.parquet -o out.csv",
    ),
    "classify train": Feature(
        (100, 1000, 10_000),
        "reports",
        "hilum.train_classifier('reports-{n}.parquet', 'target')",
        "classify train reports-{n}.parquet --target target -o out.json",
    ),
    "classify predict": Feature(
        (1, 10_000, 100_000),
        "reports",
        "hilum.classify('reports-{n}.parquet', 'classifier.json')",
        "classify predict reports-{n}.parquet --model classifier.json -o out.csv",
        lambda n: rows(f"reports-{n}.parquet", "reports", "/classify", details=False),
    ),
}


def make_inputs(data):
    reports = pl.concat(archive(real_reports(data), 100_000))
    reports = reports.with_columns(target=pl.col("text").str.contains("(?i)mild|small").cast(pl.Int8))
    scores, truth = tables(200_000)
    for n in {n for feature in FEATURES.values() for n in feature.sizes}:
        for name, frame in (("reports", reports), ("scores", scores), ("truth", truth)):
            frame.head(n).write_parquet(f"{name}-{n}.parquet")
    for n in FEATURES["read"].sizes:
        Path(f"images-{n}").mkdir()
        for number, image in zip(range(n), cycle(sorted((data / "nih/images").iterdir())[:50])):
            Path(f"images-{n}/{number}.jpg").symlink_to(image)
    hilum.fit(scores[:20_000], truth, history=truth, output="reasoner.json")
    hilum.train_classifier(reports[:1000], "target", output="classifier.json")


def in_python(feature, n):
    """In a process that has already made the call once, on the smallest input."""
    first, call = (feature.python.format(n=size) for size in (feature.sizes[0], n))
    timed = f"start = time.perf_counter()\n{call}\nprint(time.perf_counter() - start)"
    used = run(sys.executable, "-c", f"import hilum, time\n{first}\n{timed}")
    used.seconds = float(used.printed)
    return used


@contextmanager
def service():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [*HILUM, "serve", f"--port={port}", "--reasoner=reasoner.json", "--classifier=classifier.json"]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
            for _ in range(120):
                with suppress(httpx.ConnectError):
                    client.get("/health")
                    break
                time.sleep(0.5)
            yield server, client
    finally:
        server.terminate()
        server.wait()


def over_http(server, client, feature, n):
    """From one client to a warm service; the memory is that of all the service's processes."""

    def built(size):
        calls = feature.requests(size) if feature.requests else []
        return [client.build_request(**{"method": "POST", "url": url} | options) for url, options in calls]

    warming, requests = built(feature.sizes[0]), built(n)
    if not requests:
        return None
    for request in [*warming, requests[0]]:
        client.send(request).raise_for_status()
    with watching(server.pid) as used:
        for request in requests:
            client.send(request).raise_for_status()
    return used


def cell(used):
    if used is None:
        return ""
    taken = f"{used.seconds:.2f} s" if used.seconds >= 0.1 else f"{used.seconds * 1000:.0f} ms"
    return f"{taken}, {used.megabytes:,.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=FEATURES)
    parser.add_argument("--peers", type=lambda path: Path(path).absolute())
    options = parser.parse_args()
    logging.getLogger("hilum").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_inputs(options.data)
        print("| Feature | Size | Python | Command line | HTTP |\n| --- | --- | ---: | ---: | ---: |")
        with service() as (server, client):
            for name in options.only:
                feature = FEATURES[name]
                for n in feature.sizes:
                    command = run(*HILUM, *shlex.split(feature.command.format(n=n)))
                    used = (in_python(feature, n), command, over_http(server, client, feature, n))
                    print(f"| {name} | {n:,} {feature.unit} | {' | '.join(map(cell, used))} |", flush=True)
        if options.peers:
            subprocess.run([sys.executable, HERE / "read.py", options.data / "nih/images"], check=True)
            labelling = [sys.executable, HERE / "labelling_speed.py", options.data, "--peers", options.peers]
            subprocess.run(labelling, check=True)


if __name__ == "__main__":
    main()
