"""Every phrase that Hilum knows in one language, and finding them in a sentence."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

from hilum.ontology import Ontology
from hilum.reports import kinds
from hilum.reports.language import Language
from hilum.reports.senses import OTHER, Senses, Sign
from hilum.reports.wording import NUMBER, TOKEN, fold

SHORTEST_CORRECTED = 8  #: letters; shorter words are too often one letter from another word
SHORTEST_HARMLESS = 10  #: stricter for a word that is no finding: "stranding" must not pass as "standing"
SHORTEST_SWAPPED = 5  #: two letters swapped seldom make another word
MOST_REMEMBERED = 100_000


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """All that a phrase means: "bibasal" is a site and a side."""

    kind: str
    length: int = 1  #: in words
    findings: tuple[str, ...] = ()  #: what it means where no site gives it another sense
    sign: Sign | None = None
    name: str = ""  #: of its site or sign
    qualifiers: frozenset[str] = frozenset()


#: A sentence's entries, and the position of the first word of each.
Scan = tuple[list[Entry], list[int]]

UNKNOWN = Entry(kinds.UNKNOWN)
#: The entry of the words so far, and the node after each word that can come next.
Node = tuple[Entry, dict[str, "Node"]]
_NOTHING: Node = (UNKNOWN, {})


class Stems(dict[str, str]):
    """Each word as it is matched: without case, accents or inflection, and with a slip of one letter mended."""

    def __init__(self, language: Language) -> None:
        self._ending = language.ending
        self.known: set[str] = set()
        self._slips: dict[str, str] = {}

    def __missing__(self, word: str) -> str:
        stem = NUMBER if word[0].isdigit() else self.get(word.lower()) or self._ending.sub("", fold(word))
        if stem not in self.known and SHORTEST_SWAPPED <= len(stem) < 30 and self._slips:
            stem = self._mended(stem)
        stem = sys.intern(stem)  # so that looking it up compares no letters
        if len(self) > MOST_REMEMBERED:
            self.clear()
        self[word] = stem
        return stem

    def _mended(self, stem: str) -> str:
        near = (self._slips.get(shorter) for shorter in _less_a_letter(stem))
        slipped = (known for known in near if known and _one_slip(stem, known))
        swapped = (stem[:at] + stem[at + 1] + stem[at] + stem[at + 2 :] for at in range(1, len(stem) - 1))
        return next(chain(slipped, filter(self.known.__contains__, swapped)), stem)

    def count_known(self, words: Sequence[str]) -> int:
        """How many of the words the language has, as they are spelled."""
        return sum(self._ending.sub("", fold(word)) in self.known for word in set(words))

    def is_plural(self, word: str) -> bool:
        return word[-1] in "sS" and not self[word].endswith(fold(word[-3:]))

    def of(self, phrase: str) -> tuple[str, ...]:
        return tuple(map(self.__getitem__, TOKEN.findall(phrase)))

    def mend_to(self, stems: Iterable[str]) -> None:
        self._slips = {shorter: stem for stem in sorted(stems) for shorter in _less_a_letter(stem)}


def _less_a_letter(stem: str) -> Iterator[str]:
    yield stem
    yield from (stem[:at] + stem[at + 1 :] for at in range(1, len(stem)))


def _one_slip(one: str, other: str) -> bool:
    """Of two words that agree but for a letter each: whether it was added, dropped, swapped or a wrong vowel.

    A wrong consonant or ending too often makes another word: injection and infection, occluded and occluder.
    """
    if len(one) != len(other):
        return one[-1] == other[-1]
    first, *rest = (at for at in range(len(one)) if one[at] != other[at])
    if rest:
        return rest == [first + 1] and one[first] == other[first + 1] and one[first + 1] == other[first]
    return {one[first], other[first]} <= set("aeiouy")


class Lexicon:
    def __init__(self, ontology: Ontology, senses: Senses, language: Language) -> None:
        self.stems = Stems(language)
        names: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for phrase, name in (*_terms(ontology, language.code), *senses.wordings(language.code)):
            if words := self.stems.of(phrase):
                names[words].append(name)
        cues = {self.stems.of(phrase): kind for phrase, kind in language.cues.items()}
        cues |= {(mark,): kind for mark, kind in kinds.PUNCTUATION.items()}
        bare = cache(Entry)
        self.entries = {words: bare(kind, len(words)) for words, kind in cues.items() if words}
        self.entries |= {
            words: _entry(meant, len(words), cues.get(words, kinds.PLAIN), ontology, senses)
            for words, meant in names.items()
        }
        for words in [words for words in names if len(words) in (2, 3) and self._composed(words, senses)]:
            del self.entries[words]
        self._trie: dict[str, Node] = {}
        leaf = cache(lambda entry: (entry, _NOTHING[1]))
        # Longest first, so that the thousands of phrases that nothing extends can share their nodes.
        for words in sorted(self.entries, key=len, reverse=True):
            entry, longer = self.entries[words], self._trie
            for word in words[:-1]:
                longer = (longer.get(word) or longer.setdefault(word, (UNKNOWN, {})))[1]
            longer[words[-1]] = (entry, longer[words[-1]][1]) if words[-1] in longer else leaf(entry)
        self.stems.known.update(word for words in self.entries for word in words)
        single = {words[0]: entry for words, entry in self.entries.items() if len(words) == 1}
        self.stems.mend_to(
            word
            for word, entry in single.items()
            if len(word) >= (SHORTEST_CORRECTED if entry.findings or entry.name else SHORTEST_HARMLESS)
        )

    def _composed(self, words: tuple[str, ...], senses: Senses) -> bool:
        """Whether a term is just a sign with its site or qualifier. As separate words, these can be shared:
        "pleural or pericardial effusion", "calcified tortuous aorta"."""
        parts = [self.entries.get((word,), UNKNOWN) for word in words]
        if len(parts) == 3 and parts.pop(1).kind not in "oO":
            return False
        for one, other in (parts, parts[::-1]):
            if one.sign and not one.sign.device:
                refinements = (r for finding in one.findings for r in senses.refinements.get(finding, ()))
                meant = [r.finding for r in refinements if r.qualifiers <= other.qualifiers]
                if set(self.entries[words].findings or [""]) <= {one.sign.senses.get(other.name), *meant}:
                    return True
        return False

    def scan(self, words: Sequence[str]) -> Scan:
        """The longest phrase at each place, left to right, without the plain ones."""
        stems = [*map(self.stems.__getitem__, words), "."]  # the stop is in no phrase
        trie = self._trie
        entries, starts = [], []
        start, count = 0, len(words)
        while start < count:
            entry, longer = trie.get(stems[start], _NOTHING)
            ahead = start + 1
            while stems[ahead] in longer:
                found, longer = longer[stems[ahead]]
                ahead += 1
                if found is not UNKNOWN:
                    entry = found
            if entry.kind:
                entries.append(entry)
                starts.append(start)
            start += entry.length
        return entries, starts


def _terms(ontology: Ontology, language: str) -> Iterator[tuple[str, str]]:
    for finding in ontology.values():
        # A name such as "mass or nodule" would hide the two terms in it.
        name = [finding.name] if language == "en" and " or " not in finding.name else []
        yield from ((term, finding.id) for term in (*name, *ontology.terms(finding.id, language)))


def _entry(names: list[str], length: int, cue: str, ontology: Ontology, senses: Senses) -> Entry:
    """A phrase's entry, from the resources that it is a wording of and its kind as a cue."""
    qualifiers = senses.qualifiers.intersection(names)
    findings = tuple(dict.fromkeys(name for name in names if name in ontology))
    name = next((name for name in names if name in senses.signs), "")
    sign = senses.signs.get(name)
    if not findings and (otherwise := OTHER if OTHER in names else sign and sign.otherwise):
        findings = (otherwise,)
    if not findings and not sign:
        site = next((name for name in names if name in senses.sites), "")
        kind = kinds.AFFIRMING if qualifiers & senses.affirming else cue or kinds.QUALIFIER
        return Entry(kinds.SITE if site else kind, length, name=site, qualifiers=qualifiers)

    if sign and sign.kind != kinds.FINDING:
        kind = sign.kind
    elif (sign and sign.device) or (
        senses.devices.intersection(findings) and senses.misplaced not in findings
    ):
        kind = kinds.DEVICE
    else:
        kind = kinds.FINDING if senses.routinely_denied.union([OTHER]).issuperset(findings) else kinds.REMARK
    return Entry(kind, length, findings, sign, name, qualifiers)
