"""Frequent phrases that no term covers, each with the finding that it most likely means."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from hilum.ontology import NORMAL
from hilum.ontology.labels import State
from hilum.reports import kinds
from hilum.reports.claims import Reader, Reading
from hilum.reports.labeller import Labeller

LONGEST_PHRASE = 4  #: words
ALIKE = 0.8  #: of spelling, from 0 to 1
LEAST_LIFT = 2
SCHEMA = pl.Schema(
    {
        "term": pl.String(),
        "language": pl.String(),
        "reports": pl.Int64(),
        "finding": pl.String(),
        "basis": pl.String(),
    }
)


@dataclass
class Tally:
    """Counts over the reports seen so far."""

    labeller: Labeller
    reports: int = 0
    positives: Counter[str] = field(default_factory=Counter)
    uses: Counter[tuple[str, str]] = field(default_factory=Counter)
    beside: dict[tuple[str, str], Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, texts: list[str]) -> None:
        findings = np.array(self.labeller.findings)
        known: dict[tuple[Reader, str], list[str]] = {}
        refused: dict[int, str] = {}
        for row, positive in enumerate(self.labeller.states(texts, refused) >= State.PROBABLE):
            text = "" if row in refused else texts[row]
            reader, found = self.labeller.reader(text), findings[positive].tolist()
            phrases = set()
            for _, sentence in self.labeller.sentences(text):
                if (reader, sentence) not in known:
                    known[reader, sentence] = list(_uncovered(reader.read(sentence)))
                phrases.update(known[reader, sentence])
            for phrase in phrases:
                self.uses[phrase, reader.language.code] += 1
                self.beside[phrase, reader.language.code].update(found)
            self.positives.update(found)
        self.reports += len(texts)

    def suggestions(self, least: int, most: int) -> pl.DataFrame:
        """The `most` commonest phrases that at least `least` reports use."""
        frequent = sorted((-count, *key) for key, count in self.uses.items() if count >= least)[:most]
        rows = [
            (phrase, language, -count, *self._likeliest(phrase, language))
            for count, phrase, language in frequent
        ]
        return pl.DataFrame(rows, SCHEMA, orient="row")

    def _likeliest(self, phrase: str, language: str) -> tuple[str | None, str | None]:
        ontology = self.labeller.ontology
        terms = {
            t.text.lower(): f.id
            for f in ontology.values()
            for t in f.terms
            if t.language in (language, None) and not t.hidden
        }
        for term in difflib.get_close_matches(phrase, terms, 1, ALIKE):
            return terms[term], f"spelled like '{term}'"
        uses, together = self.uses[phrase, language], self.beside[phrase, language]
        lifts = {
            f: count / uses / (self.positives[f] / self.reports)
            for f, count in together.items()
            if f != NORMAL
        }
        likely = [
            f
            for f, lift in lifts.items()
            if lift >= LEAST_LIFT and 2 * together[f] >= uses and together[f] > 1
        ]
        if not likely:
            return None, None
        finding = max(likely, key=lambda f: (together[f] * np.log(lifts[f]), len(ontology.ancestors(f))))
        return finding, f"positive in {together[finding]} of its {uses} reports"


def _uncovered(reading: Reading) -> Iterator[str]:
    """Each run of unknown words, with the anatomy that it touches: "scimitar vein"."""
    starts = reading.starts
    ends = [start + entry.length for start, entry in zip(starts, reading.entries, strict=True)]
    shape = reading.shape
    at = 0
    while (at := shape.find(kinds.UNKNOWN, at)) >= 0:
        first = at
        while (
            shape[at] == kinds.UNKNOWN and shape[at + 1 : at + 2] in ("u", "S") and starts[at + 1] == ends[at]
        ):
            at += 1
        phrase = " ".join(reading.words[starts[first] : ends[at]]).lower()
        if reading.states[first] and ends[at] - starts[first] <= LONGEST_PHRASE and len(phrase) > 2:
            yield phrase
        at += 1
