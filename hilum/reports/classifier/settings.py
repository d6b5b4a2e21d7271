"""Which system to train."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from hilum.core.errors import UsageError

#: `asserted` is Hilum's own, `paper` the COVID-19 paper's, and `text` that paper's baseline without concepts.
Method = Literal["asserted", "paper", "text"]
Concepts = Literal["binary", "counts"]

FEWEST_REPORTS = 5  #: a stored word occurs in this many different texts, of this many patients


@dataclass(frozen=True)
class Settings:
    method: Method = "asserted"
    ngrams: int = 1  #: the longest run of words that is a feature
    idf: bool = True  #: `paper` and `text` only
    concepts: Concepts = "binary"  #: `paper` only
    percentile: float = 50  #: of the concepts to keep, by mutual information; `paper` only
    C: float = 1.0  #: the inverse strength of regularisation
    fewest_reports: int = FEWEST_REPORTS

    def __post_init__(self) -> None:
        rules = {
            "method": (self.method in get_args(Method), "asserted, paper or text"),
            "ngrams": (isinstance(self.ngrams, Integral) and 1 <= self.ngrams <= 3, "1, 2 or 3"),
            "concepts": (self.concepts in get_args(Concepts), "binary or counts"),
            "percentile": (isinstance(self.percentile, Real) and 0 <= self.percentile <= 100, "0 to 100"),
            "C": (isinstance(self.C, Real) and self.C > 0, "above 0"),
            "fewest_reports": (isinstance(self.fewest_reports, Integral), "a whole number"),
        }
        for name, (valid, expected) in rules.items():
            if not valid:
                raise UsageError(f"{name} must be {expected}, not {getattr(self, name)!r}")
