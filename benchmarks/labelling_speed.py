"""The labeller's speed beside negspacy and medspaCy, and its time and memory on whole archives.

Usage: labelling_speed.py DATA [--peers PYTHON] [--million]

DATA holds openi/reports-dev.tgz. PYTHON is that of a venv with `pip install medspacy negspacy "numpy<2"`.
"""

import argparse
import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from measuring import HILUM, run

import hilum
from hilum.core.output import write_table
from hilum.reports.sections import FIELD_END
from hilum.reports.sources import Reports

RUNS = 3
PAPER = 206_000  #: reports behind the reasoning paper's graph


def real_reports(data):
    texts = pl.concat(Reports(data / "openi/reports-dev.tgz"))["text"].str.replace_all(FIELD_END, " ")
    return [text for text in texts.unique(maintain_order=True) if text]


def archive(texts, count):
    """Batches of distinct reports of real length, each drawn sentence by sentence from the real ones."""
    draw = random.Random(0)
    split = [[sentence for sentence in text.split(". ") if sentence] for text in texts]
    sentences = [sentence for report in split for sentence in report]
    for first in range(0, count, 20_000):
        numbers = range(first, min(first + 20_000, count))
        made = [
            ". ".join([f"Image {n}", *draw.choices(sentences, k=len(draw.choice(split)))]) for n in numbers
        ]
        yield pl.DataFrame({"id": numbers, "text": made})


def side_by_side(texts, peers, folder):
    ontology = hilum.load_ontology()
    # The peers get only the plain terms of NIH's 14 findings, which is far less work than Hilum does.
    terms = [
        (f.id, term)
        for f in ontology.values()
        if f.nih_label
        for term in {f.name, *ontology.terms(f.id, "en")}
    ]
    job = folder / "job.json"
    recombined = next(archive(texts, 5000))["text"].to_list()
    # Hilum reads a repeated sentence once, so here a number makes every sentence new.
    numbers = itertools.count()
    unrepeated = [
        re.sub(r"(?<=[a-z])\.|$", lambda stop: f" {next(numbers)}{stop[0]}", text) for text in texts
    ]
    job.write_text(json.dumps({"terms": terms, "passes": [texts, recombined, unrepeated]}))
    pythons = {"hilum": sys.executable} | (dict.fromkeys(("negspacy", "medspacy"), peers) if peers else {})
    runs = {name: [] for name in pythons}
    for _ in range(RUNS):
        for name, python in pythons.items():
            command = [python, Path(__file__).with_name("labelling_peers.py"), name, job]
            runs[name].append(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))
    best = {name: [max(rates) for rates in zip(*each, strict=True)] for name, each in runs.items()}
    print(f"Reports a second on one core, in a new process (best of {RUNS}), and Hilum's lead")
    passes = (f"{len(texts):,} real, distinct", "then 5,000 recombined", "then no sentence twice")
    print(" " * 10 + "".join(f"{name:>25}" for name in passes))
    for name, rates in best.items():
        cells = (f"{rate:,.0f} ({ours / rate:.1f}x)" for rate, ours in zip(rates, best["hilum"], strict=True))
        print(f"{name:10}" + "".join(f"{cell:>25}" for cell in cells))


def whole_archives(texts, counts, folder):
    print(f"\nFrom a CSV file, on {os.cpu_count()} cores")
    for count in counts:
        write_table(archive(texts, count), folder / "reports.csv")
        for name, output in [("label", "labels.csv"), *[("learn", "graph.ttl")] * (count == PAPER)]:
            used = run(*HILUM, name, folder / "reports.csv", "-o", folder / output)
            print(
                f"hilum {name} {count:>10,} reports {used.seconds:6.1f} s {used.megabytes:6.0f} MB",
                flush=True,
            )


def one_long_report(texts):
    print("\nOne report, in seconds")
    labeller = hilum.load_labeller()
    labeller.annotate("No effusion.")
    for name, joint in (("with stops", ". "), ("one sentence", ", ")):
        text = joint.join(text.replace(".", joint) for text in texts)
        cells = []
        for size in (40_000, 400_000):
            start = time.process_time()
            labeller.annotate(text[-size:] if size < 100_000 else text[:size])
            cells.append(f"{size:,} characters {time.process_time() - start:.2f}")
        print(f"{name:14}", *cells, sep="   ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers")
    parser.add_argument("--million", action="store_true", help="also label 1,000,000 reports")
    options = parser.parse_args()
    reports = real_reports(options.data)
    with tempfile.TemporaryDirectory() as name:
        side_by_side(reports, options.peers, Path(name))
        whole_archives(reports, [1, 100_000, PAPER, *[1_000_000] * options.million], Path(name))
    one_long_report(reports)
