"""Counting label tables into a corpus. Nothing that names a patient or a study is kept."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hilum.core.errors import InputError
from hilum.core.studies import orderable
from hilum.kg.corpus import Corpus, Counts, check_same_findings, unrelated
from hilum.ontology import Ontology, load_ontology
from hilum.ontology.labels import LabelTable

BLOCK = 2**16  #: rows whose counts float32, and so BLAS, adds exactly


def count_corpus(
    tables: LabelTable | Iterable[LabelTable],
    name: str,
    ontology: Ontology | None = None,
    sources: Sequence[str] = (),
) -> Corpus:
    """Count a table, or its parts, which may come one at a time and may share patients."""
    findings: tuple[str, ...] = ()
    studies, first_name = 0, name
    counts = np.zeros((0, 0), np.int64)
    timelines, packed = [], []
    for table in [tables] if isinstance(tables, LabelTable) else tables:
        if not findings:
            findings, first_name = table.findings, table.name
            counts = np.zeros((len(findings), len(findings)), np.int64)
        check_same_findings(first_name, findings, table.name, table.findings)
        positive = table.positive[:, [table.findings.index(finding) for finding in findings]]
        studies += len(positive)
        for start in range(0, len(positive), BLOCK):
            block = positive[start : start + BLOCK].astype(np.float32)
            counts += (block.T @ block).astype(np.int64)
        keep = orderable(table.studies)
        timelines.append(table.studies.filter(keep).select("patient", "order", "date"))
        packed.append(np.packbits(positive[keep.to_numpy()], axis=1))
    if not studies:
        raise InputError(f"{first_name}: no study to count")
    transitions = _transitions(pl.concat(timelines), np.concatenate(packed), len(findings))
    paired = unrelated(findings, ontology or load_ontology())
    return Corpus(name, findings, studies, counts, paired, transitions, tuple(sources))


def _transitions(timeline: pl.DataFrame, packed: NDArray[np.uint8], findings: int) -> Counts:
    """Rows of a patient that share their place in time are one study, with the findings of them all."""
    by_order = pl.col("order").count().over("patient") >= pl.col("date").count().over("patient")
    time = pl.when(by_order).then("order").otherwise(pl.col("date").dt.epoch("s"))
    visits = timeline.with_row_index().with_columns(time=time).drop_nulls("time").sort("patient", "time")
    if visits.is_empty():
        return np.zeros((findings, 2, 2), np.int64)
    starts = visits.select(pl.struct("patient", "time").is_first_distinct()).to_series()
    merged = np.bitwise_or.reduceat(packed[visits["index"].to_numpy()], starts.arg_true().to_numpy())
    follows = ~visits["patient"].filter(starts).is_first_distinct().to_numpy()[1:]
    had, has = merged[:-1][follows], merged[1:][follows]
    cells = [
        [np.unpackbits(a & b, axis=1, count=findings).sum(axis=0) for b in (~has, has)] for a in (~had, had)
    ]
    return np.array(cells, np.int64).transpose(2, 0, 1)
