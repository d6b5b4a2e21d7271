"""Labelling reports: `label`, `annotate` and `suggest`."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hilum.api.runs import report_batches, run_to
from hilum.core.batches import Engine, Worker
from hilum.core.errors import UsageError, notice
from hilum.core.files import StrPath
from hilum.core.journal import Journal
from hilum.core.output import check_output
from hilum.core.progress import progress
from hilum.core.studies import study_columns
from hilum.core.tables import Table
from hilum.ontology import Vocabulary
from hilum.ontology.labels import LabelTable, State
from hilum.reports import chexpert
from hilum.reports.labeller import Labeller, labeller_for
from hilum.reports.mentions import WORDS, LabelledReport
from hilum.reports.sources import ReportInputs, Reports
from hilum.reports.suggestions import Tally

Layout = Literal["hilum", "chexpert"]

_WORDS = pl.Series([WORDS.get(state) for state in State], dtype=pl.Enum(WORDS.values()))
_CHEXPERT = pl.Series([chexpert.VALUES.get(state) for state in State], dtype=pl.Int8)


@dataclass(frozen=True)
class Labelled:
    """What `label_to` did."""

    reports: int
    errors: tuple[str, ...]  #: one for each file or report that could not be read


def annotate(text: str, *, language: str | None = None, vocabulary: Vocabulary = None) -> LabelledReport:
    """One report's labels and mentions, each mention with its span, sentence and cue."""
    return labeller_for(vocabulary, language).annotate(text)


def label(
    inputs: ReportInputs = (),
    *,
    text: str | Sequence[str] = (),
    columns: Sequence[str] = (),
    language: str | None = None,
    vocabulary: Vocabulary = None,
    format: Layout = "hilum",
    engine: Engine = "local",
    workers: int | None = None,
) -> pl.DataFrame:
    """The label table of files, folders, a table in memory, or `text`.

    It has `id`, the study columns of the inputs, a column for each finding, and `error` for what could not be
    read. `columns` names a table's text columns where their names are not the usual ones.
    """
    labeller, reports = labeller_for(vocabulary, language), Reports(inputs, text, columns)
    table = pl.concat(
        _laid_out(batch, labeller, format) for batch in _labelled(reports, labeller, engine, workers)
    )
    for error in table["error"].drop_nulls():
        notice(error)
    return table


def label_to(
    inputs: ReportInputs = (),
    output: StrPath | None = None,
    *,
    each: Callable[[pl.DataFrame], None] | None = None,
    mentions: bool = False,
    text: str | Sequence[str] = (),
    columns: Sequence[str] = (),
    language: str | None = None,
    vocabulary: Vocabulary = None,
    format: Layout = "hilum",
    engine: Engine = "local",
    workers: int | None = None,
) -> Labelled:
    """As `label`, in flat memory: each batch is written to `output`, given to `each`, or both.

    A run to `output` that was cut short resumes. With `mentions`, the batches for `each` have a column `json`:
    the report as `annotate` gives it.
    """
    if output:
        check_output(output)
    labeller, reports = labeller_for(vocabulary, language), Reports(inputs, text, columns, output)
    count, errors = 0, list[str]()

    def tables(journal: Journal | None) -> Iterator[pl.DataFrame]:
        nonlocal count
        for batch in _labelled(reports, labeller, engine, workers, journal, mentions):
            table = _laid_out(batch, labeller, format)
            count += table["error"].null_count()
            errors.extend(table["error"].drop_nulls())
            if each:
                each(table.with_columns(batch["json"]) if mentions else table)
            yield table

    run_to(output, lambda: f"label {labeller.identity} {mentions}", tables)
    return Labelled(count, tuple(errors))


def report_labels(
    inputs: ReportInputs,
    *,
    name: str = "the reports",
    columns: Sequence[str] = (),
    language: str | None = None,
    vocabulary: Vocabulary = None,
    engine: Engine = "local",
    workers: int | None = None,
    failed: Callable[[str], None] = notice,
) -> LabelTable:
    """The reports' labels as `read_labels` would give them. What cannot be read is told to `failed` and left out."""
    labeller, reports = labeller_for(vocabulary, language), Reports(inputs, (), columns)
    batches = pl.concat(_labelled(reports, labeller, engine, workers))
    for error in batches["error"].drop_nulls():
        failed(error)
    read = batches.with_row_index("row", 1).filter(pl.col("error").is_null())
    studies = study_columns(Table(name, read.select(reports.studies), read["row"]), joinable=False)
    return LabelTable(name, studies, labeller.findings, _states(read))


def suggest(
    inputs: ReportInputs,
    *,
    least: int = 2,
    most: int = 50,
    columns: Sequence[str] = (),
    language: str | None = None,
    vocabulary: Vocabulary = None,
    failed: Callable[[str], None] = notice,
) -> pl.DataFrame:
    """The `most` commonest phrases that no term covers and `least` reports use, with their likeliest findings.

    Once reviewed, the table can be given back as a vocabulary.
    """
    tally, reports = Tally(labeller_for(vocabulary, language)), Reports(inputs, (), columns)
    with progress("reading reports", reports.total) as advance:
        for batch in reports:
            for error in batch["error"].drop_nulls():
                failed(error)
            tally.add(batch["text"].drop_nulls().to_list())
            advance(batch.height)
    return tally.suggestions(least, most)


def _labelled(
    reports: Reports,
    labeller: Labeller,
    engine: Engine,
    workers: int | None,
    journal: Journal | None = None,
    mentions: bool = False,
) -> Iterator[pl.DataFrame]:
    """The batches of `reports`, with `states` in place of `text`."""
    make_worker = partial(_worker, labeller, mentions)
    return report_batches("labelling reports", make_worker, reports, engine, workers, journal)


def _worker(labeller: Labeller, mentions: bool) -> Worker:
    def work(batch: pl.DataFrame) -> pl.DataFrame:
        texts, refused = batch["text"].fill_null("").to_list(), dict[int, str]()
        states = pl.Series(
            "states", labeller.states(texts, refused), pl.Array(pl.Int8, len(labeller.findings))
        )
        errors = [f"report {batch['id'][row]}: {cause}" for row, cause in refused.items()]
        studies = batch.drop("text").with_columns(
            batch["error"].scatter(list(refused), pl.Series(errors, dtype=pl.String))
        )
        if not mentions:
            return studies.with_columns(states)
        described = [
            json.dumps(study | labeller.annotate("" if study["error"] else text).to_dict())
            for study, text in zip(studies.iter_rows(named=True), texts, strict=True)
        ]
        return studies.with_columns(states, pl.Series("json", described, pl.String))

    return work


def _states(batch: pl.DataFrame) -> NDArray[np.int8]:
    return batch["states"].to_numpy(writable=True)


def _laid_out(batch: pl.DataFrame, labeller: Labeller, layout: Layout) -> pl.DataFrame:
    names, states, cells = labeller.findings, _states(batch), _WORDS
    if layout == "chexpert":
        names, states, cells = (
            chexpert.COLUMNS,
            chexpert.chexpert_states(states, labeller.ontology),
            _CHEXPERT,
        )
    elif layout != "hilum":
        raise UsageError(f"unknown format '{layout}'; choose hilum or chexpert")
    if taken := set(names) & set(batch.columns) - {"states", "json"}:
        raise UsageError(f"'{taken.pop()}' cannot be a finding's id, since the label table has such a column")
    flat = cells.gather(np.ascontiguousarray(states.T, np.uint32).ravel())
    labels = [flat.slice(n * batch.height, batch.height).alias(name) for n, name in enumerate(names)]
    return pl.DataFrame([*batch.drop("states", "json", "error", strict=False), *labels, batch["error"]])
