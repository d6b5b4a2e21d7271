"""What one sentence claims: its phrases, their grammar and their senses, put together."""

from collections.abc import Sequence
from typing import NamedTuple

from hilum.ontology import NORMAL, Ontology
from hilum.ontology.labels import State
from hilum.reports import kinds
from hilum.reports.attachment import Parse, Slot, parse
from hilum.reports.language import Language
from hilum.reports.lexicon import Entry, Lexicon, Match
from hilum.reports.sections import Splitter
from hilum.reports.senses import OTHER, Senses
from hilum.reports.wording import TOKEN

#: Claims that bear only on `normal`. Like `OTHER`, each stands where a finding would.
DOUBT = "Doubt"  #: the sentence says something that was not understood
WHOLE = "WholeNormal"  #: the lungs or the whole chest are called normal
PART = "PartNormal"  #: some site is called normal

_LINE_END = Entry(kinds.LINE_END)
_COMPLETE = kinds.NOUNS + "GXY3"
_OPENING = kinds.CONCEPTS + "SlqgkuNT"

#: A finding and its state, with the slot that says so and the site that gave its sense (or -1).
Claim = tuple[str, State, Slot, int]


class Reading(NamedTuple):
    matches: list[Match]
    parse: Parse
    claims: list[Claim]
    doubtful: bool


class Reader:
    """Reads sentences of one language."""

    def __init__(self, ontology: Ontology, senses: Senses, language: Language) -> None:
        self.language = language
        self.senses = senses
        self.lexicon = Lexicon(ontology, senses, language)
        self.splitter = Splitter(language)

    def read(self, sentence: str) -> Reading:
        words = TOKEN.findall(sentence)
        matches = self.with_line_ends(sentence, self.lexicon.scan(words))
        parsed = self.parse(matches)
        claims: list[Claim] = []
        device = None
        for slot in parsed.slots:
            if not slot.state:
                continue
            entry = matches[slot.at][0]
            if entry.kind == kinds.DEVICE:
                device = entry if entry.findings else device
                self._claim_device(claims, slot, device or entry, matches, words, parsed)
            elif entry.sign and entry.sign.general:
                self._claim_general(claims, slot, matches)
            else:
                self._claim_finding(claims, slot, matches, words)
        doubtful = parsed.doubtful
        for at in parsed.described:
            doubtful = doubtful or matches[at][0].name not in self.senses.general
        return Reading(matches, parsed, claims, doubtful)

    def parse(self, matches: Sequence[Match]) -> Parse:
        return parse("".join([match[0].kind for match in matches]), self.language.head_first)

    @staticmethod
    def with_line_ends(sentence: str, matches: list[Match]) -> list[Match]:
        """Mark each line break that falls between two statements; most merely wrap a sentence."""
        if "\n" not in sentence:
            return matches
        firsts, count = set(), 0
        for line in sentence.split("\n"):
            firsts.add(count := count + len(TOKEN.findall(line)))
        marked = matches[:1]
        for match in matches[1:]:
            (before, _, end), (entry, start, _) = marked[-1], match
            broken = not firsts.isdisjoint(range(end, start + 1))
            complete = before.kind in _COMPLETE or (before.kind == kinds.SITE and entry.kind in "lkNT")
            if broken and complete and entry.kind in _OPENING and (before.kind, entry.kind) != ("G", "S"):
                marked.append((_LINE_END, start, start))
            marked.append(match)
        return marked

    def _claim_finding(self, claims: list[Claim], slot: Slot, matches: list[Match], words: list[str]) -> None:
        entry, start, end = matches[slot.at]
        state, sign = slot.state, entry.sign
        found = [(finding, -1) for finding in entry.findings]
        if sign and sign.device and not any(match[0].kind == kinds.DEVICE for match in matches):
            found = [(OTHER, -1)]
        elif sign and (slot.hosts or slot.others):
            senses = sign.senses
            sensed = [(senses[name], at) for at in slot.hosts if (name := matches[at][0].name) in senses][:1]
            listed = [(senses[name], at) for at in slot.others if (name := matches[at][0].name) in senses]
            if entry.fixed:
                found += [sense for sense in sensed if sense[0] not in (sign.otherwise, OTHER)] + listed
            elif sensed or listed:
                found = (sensed or found * bool(slot.hosts)) + listed
                state = min(state, sign.certainty)
        qualifiers = None
        for finding, site in found:
            if (
                finding == OTHER
                and not slot.alone
                and entry.kind == kinds.ATTRIBUTE
                and state == State.ABSENT
            ):
                continue
            if finding == NORMAL:
                claims.append((WHOLE if state > State.POSSIBLE else OTHER, State.PRESENT, slot, site))
                continue
            replaced = False
            for refinement in self.senses.refinements.get(finding, ()):
                if qualifiers is None:
                    qualifiers = self.qualifiers(slot, matches)
                    if any(
                        word[-1] in "sS" and self.lexicon.stems.is_plural(word) for word in words[start:end]
                    ):
                        qualifiers |= self.senses.plural
                if refinement.qualifiers <= qualifiers:
                    claims.append((refinement.finding, state, slot, site))
                    # "No acute fracture" does not deny fractures, but "no acute rib fracture" is all there is on ribs.
                    replaced |= refinement.replaces or (
                        refinement.of == finding and state == State.ABSENT and refinement.narrows
                    )
            if not replaced:
                claims.append((finding, state, slot, site))

    def _claim_general(self, claims: list[Claim], slot: Slot, matches: list[Match]) -> None:
        """For "normal" and "abnormality", which deny or assert everything at their site."""
        entry = matches[slot.at][0]
        assert entry.sign
        called_normal = entry.kind == kinds.NORMALITY
        if (slot.state <= State.POSSIBLE) if called_normal else (slot.state > State.ABSENT):
            if called_normal or entry.findings:
                claims.append((OTHER, State.PRESENT if slot.state == State.ABSENT else slot.state, slot, -1))
            return
        sites = slot.hosts + slot.others
        qualifiers = self.qualifiers(slot, matches)
        partial = bool(qualifiers & self.senses.partial)
        for at in sites:
            site = matches[at][0].name
            if site in entry.sign.senses:
                claims.append((entry.sign.senses[site], State.ABSENT, slot, at))
        heads = slot.hosts[:1] + slot.others
        if sites:
            whole = any(matches[at][0].name in self.senses.whole for at in heads)
        else:
            whole = len(matches) == 1 if called_normal else True
        if sites or whole:
            claims.append((WHOLE if whole and not partial else PART, State.PRESENT, slot, -1))

    def _claim_device(
        self,
        claims: list[Claim],
        slot: Slot,
        device: Entry,
        matches: list[Match],
        words: list[str],
        parsed: Parse,
    ) -> None:
        entry = matches[slot.at][0]
        claims += [(finding, slot.state, slot, -1) for finding in entry.findings]
        placement = self.senses.placements.get(device.findings[0] if device.findings else device.name)
        if not placement or slot.state == State.ABSENT:
            return
        later = [
            matches[other.at][0]
            for other in parsed.slots
            if other.at > slot.at and (other.places or other.distances)
        ]
        if entry.findings and later and not later[0].findings:
            return  # this is the device's course, and its tip is still to come
        for at in slot.places:
            if matches[at][0].name in placement.wrong and parsed.states[at]:
                claims.append((self.senses.misplaced, parsed.states[at], slot, at))
        for at in slot.distances:
            landmark = next(n for n in range(at, len(matches)) if matches[n][0].kind == kinds.SITE)
            number, unit = words[matches[at][1] : matches[at][2]]
            millimetres = float(number.replace(",", ".")) * (10 if unit[0] in "cC" else 1)
            if (
                matches[landmark][0].name == placement.landmark
                and not placement.least <= millimetres <= placement.most
            ):
                claims.append((self.senses.misplaced, State.PRESENT, slot, landmark))

    @staticmethod
    def qualifiers(slot: Slot, matches: list[Match]) -> frozenset[str]:
        return matches[slot.at][0].qualifiers.union(*[matches[at][0].qualifiers for at in slot.details])
