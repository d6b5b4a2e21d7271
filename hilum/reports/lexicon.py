"""Every phrase that Hilum knows in one language, and finding them in a sentence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hilum.ontology import Ontology
from hilum.reports import kinds
from hilum.reports.language import Language
from hilum.reports.senses import OTHER, Senses, Sign
from hilum.reports.wording import NUMBER, TOKEN, fold

SHORTEST_CORRECTED = 8  #: letters; shorter words are too often one letter from another word
MOST_REMEMBERED = 100_000


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """All that a phrase means: "bibasal" is a site and a side."""

    kind: str
    findings: tuple[str, ...] = ()  #: what it means where no site gives it another sense
    sign: Sign | None = None
    fixed: bool = (
        False  #: a term that only contains its sign, as "rib fracture" does: sites add to its findings
    )
    name: str = ""  #: of its site or sign
    qualifiers: frozenset[str] = frozenset()


#: An entry, and the positions of its first word and of the word after its last.
Match = tuple[Entry, int, int]

UNKNOWN = Entry(kinds.UNKNOWN)


class Stems(dict[str, str]):
    """Each word as it is matched: without case, accents or inflection, and with a slip of one letter mended."""

    def __init__(self, language: Language) -> None:
        self._ending = language.ending
        self.known: set[str] = set()
        self._slips: dict[str, str] = {}

    def __missing__(self, word: str) -> str:
        stem = NUMBER if word[0].isdigit() else self._ending.sub("", fold(word))
        if stem not in self.known and SHORTEST_CORRECTED - 1 <= len(stem) < 30:
            near = (self._slips.get(shorter) for shorter in _less_a_letter(stem))
            stem = next((known for known in near if known and _one_slip(stem, known)), stem)
        if len(self) > MOST_REMEMBERED:
            self.clear()
        self[word] = stem
        return stem

    def count_known(self, words: Sequence[str]) -> int:
        """How many of the words the language has, as they are spelled."""
        return sum(self._ending.sub("", fold(word)) in self.known for word in words)

    def is_plural(self, word: str) -> bool:
        """Of a word that ends in s."""
        return not self[word].endswith(fold(word[-3:]))

    def of(self, phrase: str) -> tuple[str, ...]:
        return tuple(map(self.__getitem__, TOKEN.findall(phrase)))

    def mend_to(self, stems: Iterable[str]) -> None:
        long = sorted(stem for stem in stems if len(stem) >= SHORTEST_CORRECTED)
        self._slips = {shorter: stem for stem in long for shorter in _less_a_letter(stem)}


def _less_a_letter(stem: str) -> Iterator[str]:
    yield stem
    yield from (stem[:at] + stem[at + 1 :] for at in range(1, len(stem)))


def _one_slip(one: str, other: str) -> bool:
    """Of two words that agree but for a letter each: whether it was added, dropped, changed or swapped."""
    wrong = [at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b]
    return len(one) != len(other) or wrong[-1] - wrong[0] <= 1


class Lexicon:
    def __init__(self, ontology: Ontology, senses: Senses, language: Language) -> None:
        self.stems = Stems(language)
        names: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for phrase, name in (*_terms(ontology, language.code), *senses.wordings(language.code)):
            if words := self.stems.of(phrase):
                names[words].append(name)
        cues = {self.stems.of(phrase): kind for phrase, kind in (language.cues | kinds.PUNCTUATION).items()}
        cues |= {(mark,): kind for mark, kind in kinds.PUNCTUATION.items()}
        signs = {
            words[0]: senses.signs[n]
            for words in names
            if len(words) == 1
            for n in names[words]
            if n in senses.signs
        }
        bare = {kind: Entry(kind) for kind in set(cues.values())}

        self.entries = {words: bare[kind] for words, kind in cues.items() if words}
        for words, meant in names.items():
            inner = [signs[word] for word in words if word in signs and not signs[word].general]
            self.entries[words] = _entry(meant, inner, cues.get(words, kinds.PLAIN), ontology, senses)
        # A node maps each next word to a node, and "" to the entry that ends there.
        self._trie: dict[str, Any] = {}
        for words, entry in self.entries.items():
            node = self._trie
            for word in words:
                node = node.get(word) or node.setdefault(word, {})
            node[""] = entry
        self.stems.known.update(word for words in self.entries for word in words)
        # Only ever toward an abnormality, so that a mended word cannot make a report normal.
        abnormal = (words for words, entry in self.entries.items() if entry.findings and len(words) == 1)
        self.stems.mend_to(words[0] for words in abnormal)

    def scan(self, words: Sequence[str]) -> list[Match]:
        """The longest phrase at each place, left to right, without the plain ones."""
        stems: list[str | None] = [*map(self.stems.__getitem__, words), None]
        matches = []
        first = self._trie.get
        start, count = 0, len(words)
        while start < count:
            entry, end = UNKNOWN, start + 1
            node, ahead = first(stems[start]), end  # type: ignore[arg-type]
            while node:
                if "" in node:
                    entry, end = node[""], ahead
                node = node.get(stems[ahead])
                ahead += 1
            if entry.kind:
                matches.append((entry, start, end))
            start = end
        return matches


def _terms(ontology: Ontology, language: str) -> Iterator[tuple[str, str]]:
    for finding in ontology.values():
        # A name such as "mass or nodule" would hide the two terms in it.
        name = [finding.name] if language == "en" and " or " not in finding.name else []
        yield from ((term, finding.id) for term in (*name, *ontology.terms(finding.id, language)))


def _entry(names: list[str], inner: list[Sign], cue: str, ontology: Ontology, senses: Senses) -> Entry:
    """A phrase's entry, from the resources that it names, the signs among its words, and its kind as a cue."""
    qualifiers = senses.qualifiers.intersection(names)
    findings = tuple(dict.fromkeys(name for name in names if name in ontology))
    name = next((name for name in names if name in senses.signs), "")
    sign = senses.signs.get(name)
    if not findings and (otherwise := OTHER if OTHER in names else sign and sign.otherwise):
        findings = (otherwise,)
    if not findings and not sign:
        site = next((name for name in names if name in senses.sites), "")
        kind = kinds.AFFIRMING if qualifiers & senses.affirming else cue or kinds.QUALIFIER
        return Entry(kinds.SITE if site else kind, name=site, qualifiers=qualifiers)

    if sign and sign.kind != kinds.FINDING:
        kind = sign.kind
    elif (sign and sign.device) or (
        senses.devices.intersection(findings) and senses.misplaced not in findings
    ):
        kind = kinds.DEVICE
    else:
        kind = kinds.FINDING if senses.routinely_denied.union([OTHER]).issuperset(findings) else kinds.REMARK
    if sign or kind == kinds.DEVICE:
        return Entry(kind, findings, sign, name=name, qualifiers=qualifiers)
    related = (
        s
        for s in inner
        if not set(findings).isdisjoint([s.otherwise, *s.senses.values(), *_below(s, ontology)])
    )
    return Entry(
        kind, findings, None if OTHER in findings else next(related, None), True, qualifiers=qualifiers
    )


def _below(sign: Sign, ontology: Ontology) -> frozenset[str]:
    return ontology.descendants(sign.otherwise) if sign.otherwise in ontology else frozenset()
