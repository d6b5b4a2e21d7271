import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

import hilum
from hilum.core.folds import patient_numbers
from hilum.perception.training.split import stratified_split


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans(), st.booleans()), min_size=1), st.integers(0, 9))
def test_a_patient_stays_in_one_part(rows, seed):
    table = np.array(rows)
    patients = patient_numbers(table[:, 0])
    parts = stratified_split(table[:, 1:] > 0, patients, (0.7, 0.1, 0.2), seed)
    assert len(set(zip(patients, parts, strict=True))) == len(set(patients))


def test_rare_findings_are_divided_like_the_rows():
    random = np.random.default_rng(0)
    patients = patient_numbers(random.zipf(1.3, 6000) % 2000 + np.arange(6000) // 4)
    positive = random.random((6000, 3)) < [0.3, 0.05, 0.01]
    parts = stratified_split(positive, patients, (0.7, 0.1, 0.2))
    for rows in (parts, *(parts[column] for column in positive.T)):
        assert np.allclose(np.bincount(rows) / len(rows), [0.7, 0.1, 0.2], atol=0.02)


def test_the_command_writes_a_table_that_the_seed_fixes(cli, tmp_path):
    table = pl.DataFrame({"id": [f"{n}.png" for n in range(100)], "patient": np.arange(100) // 2})
    table.with_columns(Effusion=(np.arange(100) < 20).astype(int)).write_csv(tmp_path / "labels.csv")
    result = cli("split", tmp_path / "labels.csv", "-o", tmp_path / "split.csv")
    assert "train: 70 studies, test: 20 studies, validation: 10 studies" in result.stderr
    written = pl.read_csv(tmp_path / "split.csv")
    assert written.columns == ["id", "patient", "split"]
    assert written["split"].equals(hilum.split(tmp_path / "labels.csv")["split"])
    assert not written["split"].equals(hilum.split(tmp_path / "labels.csv", seed=1)["split"])


def test_nih_is_divided_evenly_in_every_finding(shared):
    labels = pl.read_csv(shared / "data/nih/labels.csv.gz")
    joined = labels.join(hilum.split(labels).select("id", "split"), on="id")
    totals = joined.group_by("split").agg(pl.col(labels.columns[6:]).sum()).sort("split")[:, 1:].to_numpy()
    assert np.allclose(totals / totals.sum(axis=0), [[0.2], [0.7], [0.1]], atol=0.01)
