"""A labelled report as users see it: each mention with its place in the text, its cue and its details."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from hilum.ontology import NORMAL
from hilum.ontology.labels import State
from hilum.reports import kinds
from hilum.reports.claims import PART, WHOLE, Reader, Reading
from hilum.reports.scope import NO_CUE
from hilum.reports.senses import OTHER
from hilum.reports.wording import TOKEN

_DIMENSIONS = re.compile(r"(?:\d+(?:[.,]\d+)?\s*[x×-]\s*)+$")
_CONCEPTS = re.compile(f"[{kinds.CONCEPTS}].*[{kinds.CONCEPTS}]")
WORDS = {state.value: state.name.lower() for state in State if state}


@dataclass(frozen=True)
class Span:
    """`text` is the report's characters from `start` up to `end`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Mention:
    finding: str | None  #: None for something abnormal that is no finding of the ontology
    state: str  #: present, probable, possible or absent
    span: Span
    sentence: Span
    cue: Span | None  #: the words that deny or hedge it
    side: str | None = None
    location: str | None = None  #: as written
    size: str | None = None  #: as written
    severity: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            name: dict(vars(value)) if isinstance(value, Span) else value
            for name, value in vars(self).items()
        }


class Assertion(NamedTuple):
    state: str | None  #: None where nothing is asserted: in a history, a recommendation or a condition
    cue: Span | None


@dataclass(frozen=True)
class LabelledReport:
    language: str
    labels: Mapping[str, str]  #: the state of each finding that has one
    mentions: tuple[Mention, ...]
    unread: tuple[
        Span, ...
    ]  #: sentences that were not wholly understood, which keep the report from being normal

    def to_dict(self) -> dict[str, Any]:
        """As `dataclasses.asdict`, which takes longer than labelling."""
        return {
            "language": self.language,
            "labels": dict(self.labels),
            "mentions": [mention.to_dict() for mention in self.mentions],
            "unread": [dict(vars(span)) for span in self.unread],
        }


class Located:
    """A sentence's reading, with the characters of each phrase."""

    def __init__(self, text: str, start: int, sentence: str, reading: Reading) -> None:
        self._text, self._starts, self._entries = text, reading.starts, reading.entries
        self._tokens = [(start + token.start(), start + token.end()) for token in TOKEN.finditer(sentence)]
        first = start + len(sentence) - len(sentence.lstrip())
        last = first + len(sentence.strip())
        self.sentence = Span(first, last, text[first:last])

    def span(self, *phrases: int) -> Span:
        """From the first of the phrases to the last."""
        start = self._tokens[self._starts[min(phrases)]][0]
        end = self._tokens[self._starts[max(phrases)] + self._entries[max(phrases)].length - 1][1]
        return Span(start, end, self._text[start:end])

    def size(self, phrase: int) -> str:
        """A measure with the dimensions before it: "22 x 14 mm"."""
        measure = self.span(phrase)
        more = _DIMENSIONS.search(self._text, max(measure.start - 40, self.sentence.start), measure.start)
        return self._text[more.start() if more else measure.start : measure.end]


def mentions(reader: Reader, reading: Reading, located: Located) -> Iterator[Mention]:
    shape, aspects = reading.shape, reader.senses.aspects
    seen = set()
    for finding, state, slot, site in reading.claims:
        at = slot[0]
        details = reading.details(slot)
        # "increased" in "increased opacity"
        describes = finding == OTHER and shape[at] == kinds.ATTRIBUTE and _CONCEPTS.search(shape, *slot[3:])
        if finding == PART or describes or (finding, at, site) in seen:
            continue
        seen.add((finding, at, site))
        said: dict[str, str] = {}
        for qualifier in sorted(reading.qualifiers(slot) & aspects.keys()):
            aspect, value = aspects[qualifier], qualifier.partition("-")[2]
            said[aspect] = "bilateral" if aspect == "side" and aspect in said else said.get(aspect, value)
        sites = [n for n in details if shape[n] == kinds.SITE]
        sizes = [n for n in details if shape[n] == "z" and shape[at] != kinds.DEVICE]
        cue = at if shape[at] == kinds.NORMALITY else reading.cues[at]
        yield Mention(
            finding={OTHER: None, WHOLE: NORMAL}.get(finding, finding),
            state=WORDS[state],
            span=located.span(at) if site < 0 else located.span(at, site),
            sentence=located.sentence,
            cue=None if cue == NO_CUE else located.span(cue),
            side=said.get("side"),
            location=", ".join(located.span(n).text for n in sites) or None,
            size=located.size(sizes[0]) if sizes else None,
            severity=said.get("severity"),
        )
