"""From a report's text to its labels."""

import hashlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyoxigraph import BlankNode

from hilum.core.errors import InputError, UsageError
from hilum.core.files import StrPath
from hilum.ontology import NORMAL, Ontology, Vocabulary, load_ontology, ontology_for
from hilum.ontology.labels import State
from hilum.reports.claims import DOUBT, PART, WHOLE, Reader, Reading
from hilum.reports.language import CUE_FILES, FOREIGN, load_language
from hilum.reports.mentions import WORDS, Assertion, LabelledReport, Located, Mention, mentions
from hilum.reports.scope import NO_CUE
from hilum.reports.sections import unwrapped
from hilum.reports.senses import OTHER, Senses
from hilum.reports.wording import TOKEN, without_markup

LONGEST_REPORT = 20_000_000  #: characters

_BUILDING = Lock()
_CLEAR = "Clear"  #: a finding is denied whose absence means clear lungs


class Labeller:
    """Labels reports with an ontology's findings. It keeps no report's text, and threads can share it.

    Without `language`, each report's own is detected.
    """

    def __init__(self, ontology: Ontology | None = None, language: str | None = None) -> None:
        self.ontology = ontology or load_ontology()
        self.language = language and load_language(language).code
        self.findings = tuple(self.ontology)
        languages = [load_language(code) for code in CUE_FILES]
        #: Each language, with the frequent words of all the others.
        self._telling = [
            (one, FOREIGN.union(*(other.frequent for other in languages if other is not one)))
            for one in languages
        ]
        self._senses = Senses(self.ontology)
        self._readers: dict[str, Reader] = {}

        # A report is one integer with a byte for each column. State n sets a byte's n lowest bits, so that
        # `|` keeps the greatest state of every finding at once.
        self._columns = {
            name: n for n, name in enumerate((*self.findings, OTHER, DOUBT, WHOLE, PART, _CLEAR))
        }
        self._bits = {name: [self._implied(name, state) for state in State] for name in self._columns}
        self._abnormal = [self._columns[name] for name in (*self.ontology.excludes(NORMAL), OTHER)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Labeller, (Ontology(self.ontology.values(), self.ontology.triples), self.language)

    def speaking(self, language: str) -> "Labeller":
        """The same labeller, for reports that are all in one language."""
        other = object.__new__(Labeller)
        vars(other).update(vars(self), language=load_language(language).code)
        return other

    @property
    def identity(self) -> str:
        """Changes with the vocabulary, the cues and the language."""
        nodes = (
            "_" if isinstance(node, BlankNode) else str(node)
            for triple in self.ontology.triples
            for node in triple
        )
        cues = (path.read_text(encoding="utf-8") for path in CUE_FILES.values())
        return hashlib.sha256("\n".join((str(self.language), *nodes, *cues)).encode()).hexdigest()

    def states(self, texts: Iterable[str], refused: dict[int, str] | None = None) -> NDArray[np.int8]:
        """A `State` for each report and each of `findings`. A sentence that recurs in the call is read once.

        A report that `reader` refuses has no labels, and the cause is put in `refused` under its position.
        """
        known: dict[Reader, dict[str, int]] = defaultdict(dict)
        reports: list[int] = []
        for text in map(without_markup, texts):
            try:
                reader = self.reader(text)
            except InputError as error:
                if refused is not None:
                    refused[len(reports)] = str(error)
                reports.append(0)
                continue
            seen, splitter, report = known[reader], reader.splitter, 0
            for start, end in splitter.asserting(text):
                for sentence in splitter.sentences(text[start:end]):
                    bits = seen.get(sentence)
                    if bits is None:
                        bits = seen[sentence] = self._claimed(reader.read(sentence))
                    report |= bits
            reports.append(report)
        return self._decided(reports)

    def annotate(self, text: str) -> LabelledReport:
        """A report's labels, with every mention behind them."""
        reader = self.reader(without_markup(text))
        found: list[Mention] = []
        unread, report = [], 0
        for start, sentence in self.sentences(text):
            reading = reader.read(sentence)
            report |= self._claimed(reading)
            if reading.claims or reading.doubtful:
                located = Located(text, start, sentence, reading)
                found += mentions(reader, reading, located)
                unread += [located.sentence] * reading.doubtful
        (states,) = self._decided([report]).tolist()
        labels = {
            finding: WORDS[state] for finding, state in zip(self.findings, states, strict=True) if state
        }
        if labels.get(NORMAL) != WORDS[State.PRESENT]:
            found = [mention for mention in found if mention.finding != NORMAL]
        return LabelledReport(reader.language.code, labels, tuple(found), tuple(unread))

    def assertion(self, text: str, start: int, end: int) -> Assertion:
        """What the text says of the characters from `start` up to `end`, which need not be a known term."""
        return self.assertions(text, [(start, end)])[0]

    def assertions(self, text: str, spans: Iterable[tuple[int, int]]) -> list[Assertion]:
        """As `assertion`, for many spans of one text."""
        plain = without_markup(text)
        reader = self.reader(plain)
        asserting = reader.splitter.asserting(plain)
        flowing = unwrapped(plain)
        sections = [start for start, _ in asserting]
        sentences = list(reader.splitter.located(plain, 0, len(text)))
        starts = [start for start, _ in sentences]
        found = []
        for start, end in spans:
            if not 0 <= start < end <= len(text):
                raise UsageError(f"the span {start}:{end} is not within the text's {len(text)} characters")
            first, last = bisect_right(starts, start) - 1, bisect_left(starts, end) - 1
            low = starts[first] if first >= 0 else start
            high = max(starts[last] + len(sentences[last][1]), end) if last >= 0 else end
            section, section_end = asserting[max(bisect_right(sections, start) - 1, 0)]
            aside = not section <= start < section_end
            low, high = (low, high) if aside else (max(low, section), min(high, max(section_end, end)))
            reading, at = reader.read_span(flowing[low:high], start - low, end - low)
            state, cue = reading.states[at], reading.cues[at]
            words = None if cue in (NO_CUE, at) else Located(text, low, flowing[low:high], reading).span(cue)
            found.append(Assertion(None if aside and state != State.ABSENT else WORDS.get(state), words))
        return found

    def sentences(self, text: str) -> Iterator[tuple[int, str]]:
        """The sentences that can assert something, each with the position of its first character."""
        text = without_markup(text)
        splitter = self.reader(text).splitter
        for start, end in splitter.asserting(text):
            yield from splitter.located(text, start, end)

    def reader(self, text: str) -> Reader:
        """The reader of the text's language. A text that is too long, or in another language, is refused."""
        if len(text) > LONGEST_REPORT:
            raise InputError(f"over the limit of {LONGEST_REPORT:,} characters for a report")
        if self.language:
            return self._reader(self.language)
        opening = text[:120].lower().split()
        for language, others in self._telling:
            if others.isdisjoint(opening) and len(language.frequent.intersection(opening)) > 1:
                return self._reader(language.code)
        words = TOKEN.findall(text[:5000].lower())
        known = {code: self._reader(code).lexicon.stems.count_known(words) for code in CUE_FILES}
        code = max(known, key=known.__getitem__)
        if 4 * sum(word in FOREIGN for word in words) > known[code]:
            raise InputError("it seems to be in neither English nor Spanish; if it is, give the language")
        return self._reader(code)

    def _reader(self, code: str) -> Reader:
        if code not in self._readers:
            with _BUILDING:
                if code not in self._readers:
                    self._readers[code] = Reader(self.ontology, self._senses, load_language(code))
        return self._readers[code]

    def _implied(self, name: str, state: State) -> int:
        """The bits of a claim: what may be there implies its ancestors, while a denial does not."""
        names = {name}
        if state > State.ABSENT and name in self.ontology:
            names |= self.ontology.ancestors(name)
        elif state == State.ABSENT and name in self._senses.whole:
            names.add(_CLEAR)
        return sum(2**state - 1 << 8 * self._columns[each] for each in names)

    def _claimed(self, reading: Reading) -> int:
        bits = self._bits[DOUBT][reading.doubtful]
        for finding, state, _, _ in reading.claims:
            bits |= self._bits[finding][state]
        return bits

    def _decided(self, reports: list[int]) -> NDArray[np.int8]:
        width = len(self._columns)
        packed = np.frombuffer(b"".join([report.to_bytes(width, "little") for report in reports]), np.uint8)
        states = np.bitwise_count(packed).astype(np.int8).reshape(-1, width)
        doubt, whole, part, clear = (
            states[:, self._columns[name]] > 0 for name in (DOUBT, WHOLE, PART, _CLEAR)
        )
        worst = states[:, self._abnormal].max(axis=1)
        normal = (whole | (part & clear)) & ~doubt & (worst <= State.ABSENT)
        states[:, self._columns[NORMAL]] = normal * State.PRESENT + (worst >= State.PROBABLE) * State.ABSENT
        return states[:, : len(self.findings)]


@cache
def _bundled(language: str | None) -> Labeller:
    return Labeller(language=language)


def load_labeller(*vocabulary: StrPath, language: str | None = None) -> Labeller:
    """The bundled labeller, with the findings and terms of any vocabulary files added."""
    return labeller_for(vocabulary, language)


def labeller_for(vocabulary: Vocabulary, language: str | None) -> Labeller:
    if isinstance(vocabulary, Labeller):
        return vocabulary.speaking(language) if language else vocabulary
    ontology = ontology_for(vocabulary)
    return _bundled(language) if ontology.triples is load_ontology().triples else Labeller(ontology, language)
