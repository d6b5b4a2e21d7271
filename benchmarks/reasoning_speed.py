"""The speed of the grid search, fitting, adjusting and explaining, on simulated studies.

Usage: reasoning_speed.py
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import hilum
from hilum.core.calibration import sigmoid
from hilum.reasoning.rule import Rule
from hilum.reasoning.score_table import read_scores
from hilum.reasoning.search import RuleProblem, search_grid

ONTOLOGY = hilum.load_ontology()
NIH = [finding.id for finding in ONTOLOGY.values() if finding.nih_label]


def simulate(studies, size, visits=4):
    """Truth in which findings go together and persist, and a noisy detector's scores."""
    random = np.random.default_rng(0)
    shared = random.normal(size=(studies, 4)) @ random.normal(0, 0.3, (4, size))
    lasting = random.normal(size=(studies // visits, size)).repeat(visits, axis=0)
    truth = shared + 0.7 * lasting + 0.7 * random.normal(size=(studies, size)) > np.linspace(1, 2.6, size)
    return sigmoid(1.8 * truth + random.normal(-2, 1, truth.shape)), truth


def tables(studies, visits=4):
    rows = pl.select(id=pl.int_range(studies)).with_columns(
        patient=pl.col("id") // visits, order=pl.col("id") % visits
    )
    return (
        rows.hstack(pl.DataFrame(part, NIH, orient="row")) for part in simulate(studies, len(NIH), visits)
    )


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process(name, *arguments):
    """Time a Python process of its own, and take its peak memory from itself."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, __file__, *map(str, arguments)], check=True, capture_output=True, text=True
    )
    print(f"{name}: {time.perf_counter() - start:.1f} s from a cold start, {done.stdout}", end="")


def print_peak():
    status = Path("/proc/self/status").read_text()
    print(f"peak {int(status.split('VmHWM:')[1].split()[0]) / 1024:,.0f} MB")


def grid(kind):
    scores, truth = simulate(54_000, 54)
    counts = truth.T.astype(float) @ truth
    np.fill_diagonal(counts, np.nan)
    least, most = np.nanmin(counts, axis=1, keepdims=True), np.nanmax(counts, axis=1, keepdims=True)
    weight = (counts - least) / (most - least)
    if kind == "uniform":  # nearly every threshold then selects other pairs: the search's worst case
        weight = np.random.default_rng(0).random(weight.shape) + 0 * weight
    thresholds = np.array([np.quantile(s, 1 - t.mean()) for s, t in zip(scores.T, truth.T, strict=True)])
    problem = RuleProblem(scores, thresholds, truth, weight)
    search_grid(replace(problem, scores=scores[:99], truth=truth[:99]))  # loads or compiles the kernel
    search = seconds(lambda: search_grid(problem), 2)
    called, scores32 = problem.called.astype(np.float32), scores.astype(np.float32)

    def one_pass():
        calls = scores32 + called @ Rule(0.5, 0.1, 0.1, 0.1).steps(weight).astype(np.float32) >= thresholds
        return (calls & truth).sum(axis=0), calls.sum(axis=0)

    passes = 3_000_000 * seconds(one_pass, 10)
    print(
        f"search {search:.2f} s, a NumPy pass a point {passes / 3600:.1f} h: 1/{passes / search:,.0f}, ",
        end="",
    )


def main():
    for kind in ("counted", "uniform"):
        process(f"grid, 54,000 x 54, {kind} weights", "grid", kind)
    scores, truth = tables(22_000)
    fitting = seconds(lambda: hilum.fit(scores, truth, history=truth, clear_normals=0.99), 1)
    print(f"fit, 22,000 x 14, with history and triage: {fitting:.1f} s")
    reasoner = hilum.fit(scores, truth, history=truth)
    assert reasoner.relations and reasoner.persistence

    row = scores[3:4].to_dicts()
    for kind, history in (
        ("3 labelled studies", truth[:3].to_dicts()),
        ("a report", [{"patient": 0, "order": 0, "text": "Small effusion."}]),
    ):
        adjusting = seconds(lambda history=history: hilum.adjust(row, reasoner, history=history), 20)
        explaining = seconds(lambda history=history: hilum.explain(row, reasoner, history=history), 20)
        print(
            f"one study from dicts, after {kind}: adjust {adjusting * 1000:.1f} ms, explain {explaining * 1000:.1f} ms"
        )

    for visits in (10_000, 4):
        scores, truth = tables(1_000_000, visits)
        read, history = read_scores([scores], ONTOLOGY), hilum.load_history(truth)
        result = reasoner.adjust(read, history)
        alone = seconds(lambda result=result: reasoner.apply(replace(result.inputs, past=None)))
        informed = seconds(lambda result=result: reasoner.apply(result.inputs))
        explaining = seconds(lambda result=result: result.explain(999_999, ["history:1"]), 10)
        print(
            f"arrays, {visits:,} studies a patient: {1 / alone:.1f} million studies/s, {1 / informed:.1f} with "
            f"history; explaining one {explaining * 1000:.1f} ms"
        )
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        scores.write_parquet("scores.parquet")
        truth.write_parquet("truth.parquet")
        reasoner.save("r.json")
        line = ["adjust", "scores.parquet", "--reasoner", "r.json", "-o", "out.parquet"]
        process("hilum adjust, 1,000,000 rows of Parquet", *line)
        process("the same with 1,000,000 rows of history", *line, "--history", "truth.parquet")


if __name__ == "__main__":
    logging.getLogger("hilum").setLevel(logging.ERROR)
    if len(sys.argv) == 1:
        main()
    elif sys.argv[1] == "grid":
        grid(sys.argv[2])
        print_peak()
    else:
        from hilum.api.cli import app

        app(standalone_mode=False)
        print_peak()
