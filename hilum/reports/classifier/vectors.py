"""Word vectors from fastText's text format: a line "count size", then a word and its numbers on each line."""

import gzip
import zlib
from collections.abc import Collection
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hilum.core.errors import InputError
from hilum.core.files import StrPath, reading
from hilum.core.tables import ending
from hilum.reports.wording import fold


def read_vectors(path: StrPath, words: Collection[str]) -> dict[str, NDArray[np.float32]]:
    """The vectors of those folded `words` that the file has. Of several spellings, the first and commonest counts."""
    if ending(path) in (".bin", ".ftz"):
        raise InputError(f"{path}: a binary fastText model; give the .vec file that comes with it")
    vectors: dict[str, NDArray[np.float32]] = {}
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    with reading(path), opener(path, "rt", encoding="utf-8-sig") as file:
        number = 1
        try:
            first = file.readline()
            counted = len(head := first.split()) == 2 and all(cell.isdecimal() for cell in head)
            size = int(head[1]) if counted else len(head) - 1
            for number, line in enumerate(chain([first], file), 1):  # noqa: B007
                word, _, numbers = line.partition(" ")
                if (word := fold(word)) in words and word not in vectors:
                    vectors[word] = np.array(numbers.split(), np.float32).reshape(size)
                    if not size or not np.isfinite(vectors[word]).all():
                        raise ValueError
        except UnicodeDecodeError:
            raise
        except (ValueError, zlib.error) as error:
            raise InputError(
                f"{path}, line {number}: not a word and its vector, as in a .vec file"
            ) from error
    if not vectors:
        raise InputError(f"{path}: no vector for any word of the reports; it must be fastText's .vec format")
    return vectors
