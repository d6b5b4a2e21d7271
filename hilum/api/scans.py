"""The batch function of `read`: file names in, header fields and detector scores out."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

import numpy as np
import polars as pl

from hilum.api.detectors import load_scanner
from hilum.core.batches import Worker
from hilum.core.errors import InputError
from hilum.core.files import Found
from hilum.core.studies import OLDEST
from hilum.ontology import Ontology
from hilum.perception.plugins import Spec
from hilum.perception.radiograph import NoImageError
from hilum.perception.scanner import Scan, Scanner
from hilum.perception.screening import LateralError

BATCH = 64

_HEADER = pl.Schema(
    {
        "study": pl.String(),
        "patient": pl.String(),
        "date": pl.Datetime("us"),
        "age": pl.Float64(),
        "sex": pl.String(),
        "view": pl.String(),
    }
)


def file_table(files: Sequence[Found]) -> pl.DataFrame:
    """`id`, `path` and `error`. Paths are quoted, because a file's name need not be valid Unicode."""
    rows = (
        (f.id.encode(errors="backslashreplace").decode(), quote(bytes(f.path.absolute())), f.error)
        for f in files
    )
    table = pl.DataFrame(rows, dict.fromkeys(("id", "path", "error"), pl.String), orient="row")
    return table.with_columns(pl.col("id").str.normalize("NFC"))


def unquoted(path: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(path)))


def file_batches(files: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """`stamp` changes with the file, so that a resumed run reads again what was mended meanwhile."""
    for start in range(0, len(files), BATCH):
        # Copied, or each batch would take the whole table's text with it to a worker.
        batch = files.select("path", "error")[start : start + BATCH].to_dict(as_series=False)
        stamps = [_stamp(unquoted(path)) for path in batch["path"]]
        yield pl.DataFrame(batch | {"stamp": stamps}, dict.fromkeys(("path", "error", "stamp"), pl.String))


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def worker(scanner: Scanner, threads: int) -> Worker:
    def scan(batch: pl.DataFrame) -> pl.DataFrame:
        paths = [unquoted(path) for path in batch.filter(pl.col("error").is_null())["path"]]
        scans = iter(scanner.scan_all(paths, threads))
        return scan_table([Scan(error=InputError(e)) if e else next(scans) for e in batch["error"]], scanner)

    return scan


def remote_worker(chosen: Sequence[Spec], ontology: Ontology, guard: bool, identities: list[str]) -> Worker:
    """Loads the detectors on one core of a cluster."""
    scanner = load_scanner(chosen, ontology, guard=guard)
    if (loaded := [scorer.identity for scorer in scanner.scorers]) != identities:
        raise InputError(
            f"a worker loaded {', '.join(loaded)}, where this machine has {', '.join(identities)}"
        )
    return worker(scanner, 1)


def scan_table(scans: Sequence[Scan], scanner: Scanner) -> pl.DataFrame:
    """A row for each scan. Detector n's scores are the array `scores<n>`, NaN where there is an error."""
    header = {name: [getattr(scan.header, name, None) for scan in scans] for name in _HEADER}
    columns = [
        pl.Series("error", [scan.error and str(scan.error) for scan in scans], pl.String),
        pl.Series("lateral", [isinstance(scan.error, LateralError) for scan in scans], pl.Boolean),
        pl.Series("no_image", [isinstance(scan.error, NoImageError) for scan in scans], pl.Boolean),
    ]
    for position, scorer in enumerate(scanner.scorers):
        scores = np.full((len(scans), len(scorer.findings)), np.nan, np.float32)
        for row, scan in enumerate(scans):
            if not scan.error:
                scores[row] = scan.scores[position]
        columns.append(pl.Series(f"scores{position}", scores))
    return pl.DataFrame(header, _HEADER).with_columns(
        pl.col("study", "patient").replace("", None),
        # Anonymisers write an age of 000Y.
        pl.when(pl.col("age").is_between(0, OLDEST, closed="right")).then("age"),
        pl.col("sex").str.to_uppercase().str.extract("^([FM])"),
        pl.col("view")
        .str.to_uppercase()
        .str.replace("^(A)NTERO.?(P).*|^(P)OSTERO.?(A).*", "$1$2$3$4")
        .str.extract(r"\b(AP|PA)\b"),
        *columns,
    )
