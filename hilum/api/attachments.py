"""The files that `read` can write for each study: overlays and structured reports."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path, PurePath

import polars as pl

from hilum.api.reader import Reader, caption
from hilum.api.scans import BATCH, unquoted
from hilum.core.errors import InputError
from hilum.core.files import StrPath, replacing
from hilum.core.progress import progress
from hilum.perception.images import load_radiograph
from hilum.perception.overlay import overlay, preview
from hilum.reasoning.explanation import Explanation


def write_attachments(
    reader: Reader,
    studies: Iterable[Explanation],
    paths: pl.Series,
    heatmaps: StrPath | None,
    sr: StrPath | None,
    threads: int,
) -> dict[str, str]:
    """Writes `<id>.<finding>.png` and `<id>.sr.dcm`. Gives the cause for each study where that failed."""
    failed: dict[str, str] = {}

    def write(study: Explanation, source: Path) -> None:
        try:
            if heatmaps and not study.error:
                _write_overlays(reader, study, source, heatmaps)
            if sr and not study.error:
                _write_report(reader, study, source, sr)
        except InputError as error:
            failed[study.id] = str(error)

    waiting = iter(studies)
    with progress("Writing", len(paths)) as advance, ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(paths), BATCH):
            sources = map(unquoted, paths[start : start + BATCH])
            for _ in pool.map(write, islice(waiting, BATCH), sources):
                advance(1)
    return failed


def _write_overlays(reader: Reader, study: Explanation, source: Path, folder: StrPath) -> None:
    if called := [found.finding for found in study.findings if found.called]:
        radiograph = load_radiograph(source)
        shown = preview(radiograph.pixels)
        for finding, heat in reader.scanner.heatmaps(radiograph, called, shown.shape).items():
            _save(overlay(shown, heat, caption(study, finding)), folder, f"{study.id}.{finding}.png")


def _write_report(reader: Reader, study: Explanation, source: Path, folder: StrPath) -> None:
    from hilum.api.structured_report import structured_report

    written = structured_report(source, study, reader.ontology)
    if written.image:
        _save(written.image, folder, f"{study.id}.image.dcm")
    _save(written.report, folder, f"{study.id}.sr.dcm")


def _save(content: bytes, folder: StrPath, name: str) -> None:
    # Where names clash, an id is the whole path as given, which must not lead out of the folder.
    relative = PurePath(name).relative_to(PurePath(name).anchor)
    with replacing(Path(folder, *("__" if part == ".." else part for part in relative.parts))) as temporary:
        temporary.write_bytes(content)
