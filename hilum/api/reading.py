"""`read`: image files and folders to explained findings."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from hilum.api.attachments import write_attachments
from hilum.api.reader import Reader
from hilum.api.scans import file_batches, file_table, remote_worker, scan_table, worker
from hilum.api.sources import load_history
from hilum.core.batches import Engine, cores, map_batches
from hilum.core.errors import UsageError, listed, notice
from hilum.core.files import Found, StrPath, check_apart, find_files, reading
from hilum.core.journal import Journal
from hilum.core.output import check_output, write_table
from hilum.core.progress import progress
from hilum.core.studies import match_rows, study_columns
from hilum.core.tables import TableSource, read_table
from hilum.ontology import ontology_for
from hilum.perception.plugins import Spec, anchored
from hilum.reasoning.adjusted import Adjusted
from hilum.reasoning.explanation import Explanation
from hilum.reasoning.history import History
from hilum.reasoning.reasoner import Reasoner
from hilum.reasoning.scores import Scores

# Each thread may hold a few copies of an image at full size.
MOST_THREADS = 8
PART = 10_000  #: studies that are reasoned about at once
_LOOSE_BATCHES = 64


@dataclass(frozen=True, repr=False)
class Readings:
    """The studies of one `read`, in order; iterating gives each one's explanation.

    `failed` gives the cause for each id that was not read, or whose overlays or report were not written.
    """

    scores: Scores
    reasoner: Reasoner
    history: History | None
    failed: Mapping[str, str]

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Explanation]:
        return (part.explain(row) for part in self.parts() for row in range(len(part)))

    def __getitem__(self, row: int) -> Explanation:
        return self._adjusted([range(len(self))[row]]).explain(0)

    def __repr__(self) -> str:
        return f"<Readings: {len(self):,} studies, {len(self.failed):,} failed>"

    def table(self) -> pl.DataFrame:
        """A row for each study, as `output` has it."""
        return pl.concat(part.table() for part in self.parts())

    def parts(self) -> Iterator[Adjusted]:
        """The results as arrays. Only the scores are kept, since the results are many times their size."""
        rows = range(len(self))
        return (self._adjusted(rows[start : start + PART]) for start in rows[::PART])

    def _adjusted(self, rows: Sequence[int]) -> Adjusted:
        return self.reasoner.adjust(self.scores.take(np.array(rows)), self.history)


def read(
    paths: StrPath | Sequence[StrPath],
    *,
    detector: Spec | Sequence[Spec] | None = None,
    reasoner: StrPath | Reasoner | None = None,
    history: TableSource | History | None = None,
    studies: TableSource | None = None,
    output: StrPath | None = None,
    heatmaps: StrPath | None = None,
    sr: StrPath | None = None,
    vocabulary: Sequence[StrPath] = (),
    guard: bool = True,
    engine: Engine = "local",
    workers: int | None = None,
) -> Readings:
    """Reads images, and folders with all below them. A bad file gets a row with its `error`.

    `studies` is a table that gives patient, date or order, age, sex and view by id. With `output` the
    table is written, and a run that was cut short resumes. `heatmaps` and `sr` are folders for overlays
    and DICOM Structured Reports.
    """
    if output:
        check_output(output)
        check_apart(output, history, studies, reasoner, vocabulary)
    files = file_table(_find(paths, [history, studies, reasoner, output, heatmaps, sr]))
    known = None if studies is None else study_columns(read_table(studies))
    ontology = ontology_for(vocabulary)
    earlier = load_history(history, ontology)
    reader = Reader(detector, reasoner, vocabulary=ontology, guard=guard)
    if heatmaps and not any(scorer.locates for scorer in reader.scanner.scorers):
        raise UsageError("there can be no heat maps: the detector has no `locate` method")
    for folder in filter(None, (heatmaps, sr)):
        with reading(folder):
            Path(folder).mkdir(parents=True, exist_ok=True)
    threads = workers or min(cores(), MOST_THREADS)
    with Journal(output, repr((reader.detectors, guard))) if output else nullcontext() as journal:
        scans = _scan(reader, files, engine, threads if engine == "local" else workers, journal)
        if known is not None:
            if (unlisted := match_rows(scans["id"], known["id"]) < 0).any():
                notice(f"the table of studies has no row for {listed(scans['id'].filter(unlisted))}")
            scans = reader.with_studies(scans, known)
        scans = _without_skipped(scans)
        failed = dict(scans.select("id", "error").drop_nulls().iter_rows())
        readings = Readings(reader.scores(scans, earlier), reader.reasoner, earlier, failed)
        if heatmaps or sr:
            failed |= write_attachments(reader, readings, scans["path"], heatmaps, sr, threads)
        if output:
            write_table((part.table() for part in readings.parts()), output)
    return readings


def _find(paths: StrPath | Sequence[StrPath], others: Sequence[object]) -> list[Found]:
    """The files to read. The run's own tables and outputs may lie among the images, and are left out."""
    given = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not given:
        raise UsageError("give at least one image or folder")
    own = {Path(path).resolve() for path in others if isinstance(path, str | os.PathLike)}
    own -= {above for path in map(Path.resolve, given) for above in (path, *path.parents)}

    @cache
    def real(folder: Path) -> Path | None:
        path = folder.resolve()
        return path if own.isdisjoint((path, *path.parents)) else None

    return find_files(
        given, lambda path: (folder := real(path.parent)) is not None and folder / path.name not in own
    )


def _scan(
    reader: Reader, files: pl.DataFrame, engine: Engine, workers: int | None, journal: Journal | None
) -> pl.DataFrame:
    """A `scan_table` with the files' `id` and `path`."""
    processes: int | None
    if engine == "local":
        make, processes = partial(worker, reader.scanner, workers or 1), 1
    else:
        guard, identities = bool(reader.scanner.guard), [detector.name for detector in reader.detectors]
        chosen = [anchored(spec) for spec in reader.specs]
        make, processes = partial(remote_worker, chosen, reader.ontology, guard, identities), workers
    packed, done = [scan_table([], reader.scanner)], list[pl.DataFrame]()
    with progress("Reading", len(files)) as advance:
        for batch in map_batches(
            make, file_batches(files), engine=engine, workers=processes, journal=journal
        ):
            done.append(batch)
            if len(done) > _LOOSE_BATCHES:  # A small frame takes several times the room of its rows.
                packed.append(pl.concat(done, rechunk=True))
                done.clear()
            advance(len(batch))
    return pl.concat(packed + done).with_columns(files["id"], files["path"])


def _without_skipped(scans: pl.DataFrame) -> pl.DataFrame:
    """Leaves out what comes with a study's frontal image, and is no failure of it."""
    read = pl.col("error").is_null()
    beside_frontal = read.any().over("study") & pl.col("study").is_not_null()
    for skipped, kind in (
        (pl.col("lateral") & beside_frontal, "lateral views of studies that have a frontal one"),
        (pl.col("no_image") & read.any(), "DICOM files that hold no image"),
    ):
        if len(ids := scans.filter(skipped)["id"]):
            notice(f"skipped {kind}: {listed(ids)}")
            scans = scans.filter(~skipped)
    return scans
