"""Finished batches kept beside an output, so that a run that was cut short can resume."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from hilum import __version__
from hilum.core.files import StrPath, replacing


@dataclass(frozen=True)
class Journal:
    """A context manager whose folder is removed only when the block succeeds.

    A result is filed under a digest of its batch and of `settings`, which must name everything else that it
    depends on. So a changed input or option is worked again, never answered from an earlier run.
    """

    output: StrPath
    settings: str

    @property
    def folder(self) -> Path:
        path = Path(self.output)
        return path.with_name(f".{path.name}.resume")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            shutil.rmtree(self.folder, ignore_errors=True)

    def entry(self, batch: pl.DataFrame) -> Path:
        """Where the result of `batch` is, or will be, kept."""
        digest = hashlib.sha256(f"{__version__}\n{self.settings}\n{batch.write_ndjson()}".encode())
        return self.folder / f"{digest.hexdigest()}.arrow"

    def keep(self, entry: Path, result: pl.DataFrame) -> None:
        with replacing(entry) as temporary:
            self.folder.chmod(0o700)
            result.write_ipc(temporary, compression="lz4")
