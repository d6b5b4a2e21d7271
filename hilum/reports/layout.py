"""What a sentence's wording tells of its place in a report, where headings and stops do not."""

import re
from typing import Literal

from hilum.reports.kinds import NOUNS
from hilum.reports.language import Language
from hilum.reports.lexicon import Entry, Lexicon
from hilum.reports.senses import Senses
from hilum.reports.wording import TOKEN, fold

Voice = Literal["history", "observation", ""]

#: "lungs clear", "no effusion", "may be", "the heart is large", "the nodule is unchanged"
_OBSERVES = re.compile(f"[G13456]|[NW][oqlgS]*[{NOUNS}]|S[lq]*v|[{NOUNS}]v?[kYX]")
_SIDE_ANSWER = re.compile("l:[lqgzkvNZYX25,]+")


class Layout:
    def __init__(self, senses: Senses, lexicon: Lexicon, language: Language) -> None:
        self._senses, self._lexicon = senses, lexicon
        self._recalling = frozenset(map(lexicon.stems.of, language.recalling))
        self._examining = frozenset(stem for word in language.examining for stem in lexicon.stems.of(word))
        self._placeholder = language.placeholder
        self._severities = {name for name, aspect in senses.aspects.items() if aspect == "severity"}

    def impairs(self, text: str) -> bool:
        """Whether a description of technique says that the exam cannot be relied on."""
        return any(not self._senses.technical.isdisjoint(entry.findings) for entry in self._entries(text))

    def voice(self, sentence: str) -> Voice:
        """Whether a sentence sounds like the referrer's history or like the radiologist, if like either."""
        entries, stems = self._entries(sentence), self._lexicon.stems.of(sentence)
        shape = "".join(entry.kind for entry in entries)
        if _OBSERVES.search(shape):
            return "observation"
        if any(stems[at : at + n] in self._recalling for at in range(len(stems)) for n in (1, 2, 3)):
            return "history"
        graded = any(entry.qualifiers & self._severities for entry in entries)
        return "observation" if graded or "e" in shape else ""

    def answers_for_a_side(self, sentence: str) -> bool:
        """Whether a form's line is only a side and its answer, such as "Left: small"."""
        return bool(_SIDE_ANSWER.fullmatch("".join(entry.kind for entry in self._entries(sentence))))

    def names_an_exam(self, words: list[str], entries: list[Entry]) -> bool:
        """Whether anatomy is named only as what was or may be imaged: "Left ribs", "two views of the spine"."""
        if any(self._placeholder.fullmatch(fold(word)) for word in words):
            return False
        bare = sum(entry.length for entry in entries) == len(words)
        if bare:
            return all(entry.kind in "Sl&,:" for entry in entries)
        return not self._examining.isdisjoint(map(self._lexicon.stems.__getitem__, words))

    def _entries(self, text: str) -> list[Entry]:
        return self._lexicon.scan(TOKEN.findall(text))[0]
