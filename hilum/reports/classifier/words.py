"""Reports as bags of words."""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hilum.core.arrays import Floats
from hilum.core.tables import MISSING
from hilum.reports.language import CUE_FILES, load_language
from hilum.reports.wording import fold, without_markup

#: Without digits, so that no date or record number becomes a feature.
WORD = r"\p{L}{2,}"


class Cells(NamedTuple):
    """The non-zero cells of a matrix with a row for each report."""

    rows: NDArray[Any]
    columns: NDArray[Any]
    values: NDArray[Any]


def folded(texts: pl.Series) -> pl.Series:
    """Without markup, case or accents; a missing text is empty."""
    return lowered(pl.Series(list(map(without_markup, texts.fill_null("").to_list())), dtype=pl.String))


def lowered(texts: pl.Series) -> pl.Series:
    """Without case or accents."""
    if texts.str.contains(r"[^\x00-\x7f]").any():
        texts = texts.str.normalize("NFKD").str.replace_all(r"\p{M}", "")
    return texts.str.to_lowercase()


def blank(texts: pl.Series) -> NDArray[np.bool_]:
    """Which `folded` texts say nothing: they hold at most headings, lone letters, "XXXX" or "N/A"."""
    return texts.str.contains(_nothing()).to_numpy()


@cache
def _nothing() -> str:
    headings = {fold(heading) for code in CUE_FILES for heading in load_language(code).headings}
    names = "|".join(sorted(map(re.escape, headings)))
    missing = "|".join(word for word in MISSING if word[:1].isalpha())
    return rf"^(?:\P{{L}}|(?:{names})\s*:|(?:x+|\p{{L}}|{missing})(?:\P{{L}}|$))*$"


def terms(texts: pl.Series, ngrams: int = 1) -> pl.DataFrame:
    """A `row` and a `term` for each word of the `folded` texts, in order, then for each run of up to `ngrams`."""
    words = texts.str.extract_all(WORD).to_frame("term").with_row_index("row").explode("term")
    return with_runs(words.drop_nulls(), ngrams)


def with_runs(words: pl.DataFrame, ngrams: int) -> pl.DataFrame:
    """The words, then each longer run within a `row`. Other columns are those of a run's first word."""
    row, term = pl.col("row"), pl.col("term")
    runs = [words]
    for length in range(2, ngrams + 1):
        joined = pl.concat_str([term.shift(-n) for n in range(length)], separator=" ")
        runs.append(words.with_columns(term=joined).filter(row == row.shift(1 - length)))
    return pl.concat(runs)


def tally(found: pl.DataFrame, known: pl.Enum) -> Cells:
    """How often each report has each of the `known` terms, sorted by row and column."""
    cells = found.select("row", pl.col("term").cast(known, strict=False).to_physical()).drop_nulls()
    rows, columns = (cells[name].to_numpy().astype(np.int64) for name in ("row", "term"))
    keys, counts = np.unique(rows << 32 | columns, return_counts=True)
    return Cells(keys >> 32, keys & 0xFFFFFFFF, counts)


def weighted(counts: Cells, idf: Floats | None) -> Cells:
    """TF-IDF with rows of length 1; or without `idf`, 1 for each term that a report has."""
    if idf is None:
        return counts._replace(values=np.ones(len(counts.rows)))
    values = counts.values * idf[counts.columns]
    return counts._replace(values=values / np.sqrt(np.bincount(counts.rows, values**2))[counts.rows])
