"""What one sentence claims: its phrases, their grammar and their senses, put together."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter

from hilum.ontology import NORMAL, Ontology
from hilum.ontology.labels import State
from hilum.reports import kinds
from hilum.reports.attachment import Slot, details, parse, position
from hilum.reports.comparisons import with_comparisons
from hilum.reports.language import Language
from hilum.reports.layout import Layout
from hilum.reports.lexicon import Entry, Lexicon, Scan
from hilum.reports.ratios import Ratios
from hilum.reports.sections import Splitter
from hilum.reports.senses import OTHER, Senses, Sign
from hilum.reports.wording import TOKEN, tokens

#: Claims that bear only on `normal`. Like `OTHER`, each stands where a finding would.
DOUBT = "Doubt"  #: the sentence says something that was not understood
WHOLE = "WholeNormal"  #: the lungs or the whole chest are called normal
PART = "PartNormal"  #: some site is called normal

_QUALIFIERS = attrgetter("qualifiers")
_LINE_END = Entry(kinds.LINE_END)
_QUESTION_MARK = Entry(kinds.REQUEST)
#: "Is there an effusion?", "Lungs clear?", but not "Effusion?", which is a hedge.
_QUESTION = re.compile("1?[ve]|[^,b:]*[GNTW][^,b:]*$")
#: Something is said of a site, or lies in or over it.
_PREDICATE = re.compile("S.*v[^8]|[eiyp][tlq]*S")
#: What ends one statement and what starts another.
_BREAKS = re.compile(f"(?!GS)[{kinds.NOUNS}GXYZ3][{kinds.CONCEPTS}SlqgkuNT]|S[lNT]")
_, _ABSENT, _POSSIBLE, _, _PRESENT = map(int, State)

#: A finding and its `State`, with the slot that says so and the place of the site that gave its sense, or -1.
Claim = tuple[str, int, Slot, int]


class Reading:
    """A sentence's phrases, and the claims that they make."""

    def __init__(self, reader: "Reader", words: list[str], scan: Scan) -> None:
        self._reader, self._senses, self.words = reader, reader.senses, words
        self.entries, self.starts = scan
        self.shape = shape = "".join([entry.kind for entry in scan[0]])
        self._parse = parsed = parse(shape, reader.head_first)
        #: `doubtful`: it says something that was not understood
        self._slots, self.states, self.cues, self.doubtful, described = parsed
        if described and not self.doubtful:
            self.doubtful = self._describes([self.entries[at] for at in described])
        self.claims: list[Claim] = []

    def interpret(self) -> "Reading":
        """Fill in `claims`."""
        entries, states, device = self.entries, self.states, None
        for slot in self._slots:
            entry, state = entries[slot[0]], states[slot[0]]
            if not state:
                continue
            if entry.kind == kinds.DEVICE:
                device = entry if entry.findings else device
                self._claim_device(slot, entry, state, device or entry)
            elif entry.sign and entry.sign.general:
                self._claim_general(slot, entry, state, entry.sign)
            elif entry.sign:
                self._claim_sign(slot, entry, state, entry.sign)
            else:
                for finding in entry.findings:
                    self._claim(finding, state, slot, -1)
        return self

    def words_at(self, at: int) -> list[str]:
        return self.words[self.starts[at] : self.starts[at] + self.entries[at].length]

    def details(self, slot: Slot) -> list[int]:
        return details(self.shape, self._parse, slot, self._reader.head_first)

    def qualifiers(self, slot: Slot) -> frozenset[str]:
        entries = self.entries
        if not any(map(_QUALIFIERS, entries[slot[3] :])):
            return frozenset()
        return entries[slot[0]].qualifiers.union(*[entries[at].qualifiers for at in self.details(slot)])

    def _describes(self, loose: list[Entry]) -> bool:
        """Whether sites, qualifiers and measures that belong to no finding may describe an unknown one."""
        names = {name for entry in loose for name in ([entry.name] if entry.name else entry.qualifiers)}
        if any(entry.kind == "z" for entry in loose) or not names <= self._senses.examined:
            return True
        if names <= self._senses.general:
            return False
        return bool(_PREDICATE.search(self.shape)) or not self._reader.layout.names_an_exam(
            self.words, self.entries
        )

    def _claim_sign(self, slot: Slot, entry: Entry, state: int, sign: Sign) -> None:
        _, hosts, others, _, _ = slot
        entries, senses = self.entries, sign.senses
        capped = state if state < sign.certainty else sign.certainty
        if sign.device and kinds.DEVICE not in self.shape:
            self._claim(OTHER, state, slot, -1)
            return
        if capped < state and sign.otherwise == OTHER:  # Only its cause is in doubt.
            self._claim(OTHER, state, slot, -1)
        listed = False
        for at in others:
            if finding := senses.get(entries[at].name):
                self._claim(finding, capped, slot, at)
                listed = True
        for at in chain(hosts, self._nearby(slot)) if sign.far else hosts:
            if finding := senses.get(entries[at].name):
                self._claim(finding, capped, slot, at)
                return
        if hosts or not listed:
            for finding in entry.findings:
                self._claim(finding, capped if finding == sign.otherwise != OTHER else state, slot, -1)

    def _nearby(self, slot: Slot) -> Iterator[int]:
        yield from (at for at in self.details(slot) if at not in slot[2])

    def _claim(self, finding: str, state: int, slot: Slot, site: int) -> None:
        """Claim a finding, and the kinds of it that its qualifiers make it."""
        refinements = self._senses.refinements.get(finding)
        if refinements:
            qualifiers = self.qualifiers(slot)
            if finding in self._senses.countable and any(
                map(self._reader.lexicon.stems.is_plural, self.words_at(slot[0]))
            ):
                qualifiers |= self._senses.plural
            replaced = False
            for refinement in refinements if qualifiers else ():
                if refinement.qualifiers <= qualifiers:
                    self.claims.append((refinement.finding, state, slot, site))
                    narrowed = refinement.narrows and state == _ABSENT and refinement.of == finding
                    replaced = replaced or refinement.replaces or narrowed
            if replaced:
                return
        elif finding == NORMAL:
            finding, state = WHOLE if state > _POSSIBLE else OTHER, _PRESENT
        self.claims.append((finding, state, slot, site))

    def _claim_general(self, slot: Slot, entry: Entry, state: int, sign: Sign) -> None:
        """For "normal" and "abnormality", which deny or assert everything at their site."""
        called_normal = entry.kind == kinds.NORMALITY
        if (state <= _POSSIBLE) if called_normal else (state > _ABSENT):
            if called_normal or entry.findings:
                self.claims.append((OTHER, _PRESENT if state == _ABSENT else state, slot, -1))
            elif not self.qualifiers(slot) <= self._senses.general:
                self.doubtful = True  # "the findings are worrisome"
            return
        _, hosts, others, _, _ = slot
        entries = self.entries
        whole = not (hosts or others) and (len(entries) == 1 or not called_normal)
        for at in hosts[:1] + others:
            site = entries[at].name
            whole = whole or site in self._senses.whole
            if site in sign.senses:
                self.claims.append((sign.senses[site], _ABSENT, slot, at))
        if whole and self._senses.partial.isdisjoint(self.qualifiers(slot)):
            self.claims.append((WHOLE, _PRESENT, slot, -1))
        elif hosts or others:
            self.claims.append((PART, _PRESENT, slot, -1))

    def _claim_device(self, slot: Slot, entry: Entry, state: int, device: Entry) -> None:
        """`device` is the one that a bare tip belongs to: the last one named, or else the tip itself."""
        at, entries, shape = slot[0], self.entries, self.shape
        places, distances = position(shape, at, self._reader.head_first)
        findings = entry.findings
        if not device.findings and device.sign:
            sites = (entries[place].name for place in places)
            findings = tuple(device.sign.senses[site] for site in sites if site in device.sign.senses)
            self.doubtful = self.doubtful or not (
                findings or state == _ABSENT or "G" in shape or "k" in shape
            )
        self.claims += [(finding, state, slot, -1) for finding in findings]

        placement = self._senses.placements.get(device.findings[0] if device.findings else device.name)
        following = shape.find(kinds.DEVICE, at + 1)
        tip_follows = following > 0 and not entries[following].findings
        if not placement or state == _ABSENT:
            return
        if entry.findings and tip_follows and any(position(shape, following, self._reader.head_first)):
            return  # this is only the device's course
        for place in places:
            if entries[place].name in placement.wrong and self.states[place]:
                self.claims.append((self._senses.misplaced, self.states[place], slot, place))
        for measure in distances:
            landmark = shape.index(kinds.SITE, measure)
            number, unit = self.words_at(measure)
            millimetres = float(number.replace(",", ".")) * (10 if unit[0] in "cC" else 1)
            if (
                entries[landmark].name == placement.landmark
                and not placement.least <= millimetres <= placement.most
            ):
                self.claims.append((self._senses.misplaced, _PRESENT, slot, landmark))


class Reader:
    """Reads sentences of one language."""

    def __init__(self, ontology: Ontology, senses: Senses, language: Language) -> None:
        self.language = language
        self.head_first = language.head_first
        self.senses = senses
        self.lexicon = Lexicon(ontology, senses, language)
        self.layout = Layout(senses, self.lexicon, language)
        self.splitter = Splitter(language, self.layout)
        self._ratios = Ratios(senses, self.lexicon, language)

    def read(self, sentence: str) -> Reading:
        words = tokens(sentence)
        scan = self.lexicon.scan(words)
        if "\n" in sentence:
            scan = _with_line_ends(sentence, scan)
        if "?" in sentence and words[-1] == "?" and _QUESTION.match("".join(entry.kind for entry in scan[0])):
            scan[0][-1] = _QUESTION_MARK
        if not self.language.comparing.keys().isdisjoint(words):
            scan = with_comparisons(words, scan, self.language.comparing)
        if not self._ratios.named.isdisjoint(scan[0]):
            scan = self._ratios.judged(words, scan)
        return Reading(self, words, scan).interpret()

    def read_span(self, sentence: str, start: int, end: int) -> tuple[Reading, int]:
        """The grammar of a sentence in which the given characters are one finding, and that finding's place."""
        found = list(TOKEN.finditer(sentence))
        words = [token[0] for token in found]
        first = sum(token.end() <= start for token in found)
        after = max(sum(token.start() < end for token in found), first)
        before, inside, rest = map(self.lexicon.scan, (words[:first], words[first:after], words[after:]))
        # Unless it names a finding, the span may be anything that can be removed or stopped.
        named = [entry.kind for entry in inside[0] if entry.kind in kinds.NOUNS]
        target = Entry(kinds.FINDING if named and kinds.DEVICE not in named else kinds.DEVICE, after - first)
        scan = (
            [*before[0], target, *rest[0]],
            [*before[1], first, *(after + word for word in rest[1])],
        )
        scan = _with_line_ends(sentence, scan)
        return Reading(self, words, scan), scan[0].index(target)


def _with_line_ends(sentence: str, scan: Scan) -> Scan:
    """Mark each line break that falls between two statements; most merely wrap a sentence."""
    entries, starts = scan
    count = 0
    for line in sentence.split("\n")[:-1]:
        count += len(TOKEN.findall(line))
        at = bisect_left(starts, count)
        if (
            0 < at < len(entries)
            and starts[at - 1] + entries[at - 1].length <= count
            and _BREAKS.match(entries[at - 1].kind + entries[at].kind)
        ):
            entries.insert(at, _LINE_END)
            starts.insert(at, count)
    return scan
