"""The sentences of a report that can assert something: not its history, comparison or recommendations."""

import re
from collections.abc import Iterator, Sequence

from hilum.reports.kinds import CUES, JOINTS
from hilum.reports.language import Language
from hilum.reports.layout import Layout
from hilum.reports.wording import fold

#: Text that runs on for longer is cut into pieces, which bounds the work for each.
LONGEST_SENTENCE = 1000

#: Joins the parts of a report that came in separate fields, so that no section runs from one into the next.
FIELD_END = "\x1e"

_CAPITALS = "A-ZÁÉÍÓÚ"
#: A colon, a dash, or a line so short that it may be a heading without one. Searched with a line break put first.
_HEADING_MARK = re.compile(
    rf":|-(?<= -)(?= )|\n(?=[ \t*#_]*+([{_CAPITALS}][^\n.:,*_]{{2,40}}+)[*_.]{{0,3}}[ \t\r]*\n)"
)
#: Matched backwards from a colon: the words since the last stop or wide space.
_NAME_REVERSED = re.compile(r"[ \t*_]*(?:\)[sS]\()?((?:[^\W\d_]|[/&\u0300-\u036f-]|[ \t](?![ \t]))+)")
_CAPITAL = re.compile(rf"(?<=\s)[{_CAPITALS}]")
#: A break after a long line, where the sentence plainly goes on. Others are left to the grammar.
_WRAP = re.compile(
    r"\n(?:(?<=[^\n]{40}\n)(?=[ \t]*[a-záéíóú])|(?<=[^\na-z]{50}\n)(?=[ \t]*[A-Z]{2}))(?![^\n.,:]{1,30}:)"
)
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_LINE_END = re.compile(r"(?<=[.?])[ \t\r]*\n|\n(?=[ \t]*[A-Z][a-z])")


class Splitter:
    def __init__(self, language: Language, layout: Layout) -> None:
        self._layout = layout
        self._headings = {fold(heading): kind for heading, kind in language.headings.items()}
        words = {phrase: kind for phrase, kind in language.cues.items() if phrase.isalpha() and kind}
        abbreviated = _not_after(language.abbreviations, r"\.")
        shortened = _not_after(language.shortenings, r"\.")
        joining = [word for word, kind in words.items() if kind in JOINTS + "NTWtoOivgp"]
        wrapped = "".join(_not_after(joining, end) for end in (r"\n", r"[ \r]\n", r"[ ][ \r]\n"))
        answers = "|".join(word for word, kind in words.items() if kind in CUES + "v")
        self._end = re.compile(
            rf"""[.!\n)•](?:
                # A stop, but not in 0.5, e.g., an abbreviation or a row of dots.
                (?<=\.) (?!(?<=[\d\s]\.)\d | (?<=\b[a-z]\.)[a-z]\.) {abbreviated}
                        (?:{shortened} | (?=\s+[{_CAPITALS}]))
                        (?!\.\. | (?<=\.\.)\. | (?<=\.\.\.)(?!\s+[A-Z][a-z]+\s))
              | (?<=[!•]) | (?<=\s\d\))
              | (?<=\n) (?:
                    (?<=\tNo\n) | (?<=[ ][ ]No\n) | (?=[ \t]*[{_CAPITALS}][^\n.,:]{{1,30}}:)  # lines of a form
                  | (?=[ \t\r]*(?:\n|[-*]\s)) (?<!:\n) (?<!:[ \r]\n)  # a blank line or a bullet
                  | (?=[ \t]*[{_CAPITALS}][a-záéíóú]) (?<![,:]\n) (?<![,:][ \r]\n) {wrapped}
                )
            ) \s*""",
            re.VERBOSE,
        )
        # The blank after a question, unless it is a hedge ("? effusion") or has an answer ("Effusion? No.").
        self._after_question = re.compile(
            rf"(?<=\w\?)(?=\s+[{_CAPITALS}¿])(?!\s+(?i:{answers})\b\s*(?:[.,;\n]|$))\s"
        )
        deniers = "|".join(word for word, kind in words.items() if kind in "NTWb")
        piece = rf".{{1,{LONGEST_SENTENCE}}}"
        self._piece = re.compile(rf"(?si){piece}(?:$|(?=\s(?:{deniers})\s))|{piece}\s|{piece}")

    def sentences(self, text: str) -> list[str]:
        """The sentences in order, without their stops, and with a space where a line merely wraps."""
        text = unwrapped(text)
        # A question keeps its mark, so the blank after it is made the stop.
        stopped = self._after_question.sub("!", text) if "?" in text else text
        found = self._end.split(stopped)
        if text.count(":") > 1:
            found = self._with_answers(text, found)
        if len(text) > LONGEST_SENTENCE:
            return [piece for sentence in found for piece in self._piece.findall(sentence)]
        return found

    def located(self, text: str, start: int, end: int) -> Iterator[tuple[int, str]]:
        """The sentences of a span, each with the position of its first character."""
        section, at = unwrapped(text[start:end]), 0
        for sentence in filter(None, self.sentences(text[start:end])):
            at = section.index(sentence, at)
            yield start + at, sentence
            at += len(sentence)

    def asserting(self, text: str) -> list[tuple[int, int]]:
        """The spans that are left when headings, and sections that assert nothing, are taken out."""
        if FIELD_END in text:
            spans, offset = [], 0
            for field in text.split(FIELD_END):
                spans += [(offset + start, offset + end) for start, end in self.asserting(field)]
                offset += len(field) + 1
            return spans
        headings = list(self._find_headings(text)) if ":" in text or "\n" in text else None
        if not headings:
            return [(0, len(text))]
        spans = [(0, headings[0][1])]
        following = [(kind, start) for kind, start, _ in headings[1:]] + [("", len(text))]
        last_findings = max((start for kind, start, _ in headings if kind == "findings"), default=-1)
        for (kind, start, body), (next_kind, end) in zip(headings, following, strict=True):
            if kind == "anatomy":
                spans.append((start, end))
            elif kind in ("findings", "conclusion") or (
                kind == "technique" and self._layout.impairs(text[body:end])
            ):
                spans.append((body, end))
            elif kind != "closing" and end > last_findings:
                spans.append((self._aside_end(text, body, end, kind == "history", bool(next_kind)), end))
        return spans

    def _with_answers(self, text: str, sentences: list[str]) -> list[str]:
        """Join to a form's label the lines that answer it: "Effusion: Right: none. Left: small."."""
        spans: list[tuple[int, int]] = []
        end, labelled = 0, False
        for sentence in sentences:
            start = text.index(sentence, end)
            end = start + len(sentence)
            if labelled and ":" in sentence[:15] and self._layout.answers_for_a_side(sentence):
                start = spans.pop()[0]
            spans.append((start, end))
            labelled = ":" in sentence
        return [text[start:end] for start, end in spans]

    def _find_headings(self, text: str) -> Iterator[tuple[str, int, int]]:
        """Each heading's kind, where it starts, and where its section's body does."""
        for mark in _HEADING_MARK.finditer(f"\n{text}"):
            if mark[1]:
                kind = self._headings.get(fold(mark[1].strip()))
                if kind and kind != "anatomy":
                    yield kind, mark.start(), text.index("\n", mark.start())
                continue
            colon = mark.start() - 1
            if match := _NAME_REVERSED.match(text[max(colon - 50, 0) : colon][::-1]):
                name, end = match[1][::-1].lstrip(" \t-"), colon - match.start(1)
                if kind := self._headings.get(fold(name)):
                    yield kind, end - len(name), colon + 1
                    continue
                # "INDICATION: cough FINDINGS: ..." has no stop before its second heading.
                for word in _CAPITAL.finditer(name):
                    kind = self._headings.get(fold(name[word.start() :]))
                    if kind and (kind not in ("preamble", "technique") or not name[: word.start()].isupper()):
                        yield kind, end - len(name) + word.start(), colon + 1
                        break

    def _aside_end(self, text: str, start: int, end: int, history: bool, followed: bool) -> int:
        """Where a history or comparison stops when no heading announces the findings, which may follow it."""
        start = end - len(text[start:end].lstrip())
        blank = _BLANK_LINE.search(text, start, end)
        if blank and history and not text[blank.end() : end].strip():
            blank = None  # the findings, if there are any, are in the history's own paragraph
        stop = blank or _LINE_END.search(text, start, end)
        if not history:
            stop = self._end.search(text, start, stop.end() if stop else end) or stop
        elif not stop and not followed:
            stop = self._end.search(text, start, end)
        if not stop:
            return end
        return self._history_end(text, stop.end(), end, followed and not blank) if history else stop.end()

    def _history_end(self, text: str, start: int, end: int, headed: bool) -> int:
        """A history runs on to its last sentence that sounds like one, before the first that observes something.

        If none does, it runs to the next heading where it is `headed` by one.
        """
        for at, sentence in self.located(text, start, end):
            voice = self._layout.voice(sentence)
            if voice == "observation":
                return start
            if voice == "history":
                start = at + len(sentence)
        return end if headed else start


def unwrapped(text: str) -> str:
    """The text, of the same length, with a space for each line break that merely wraps a sentence."""
    return _WRAP.sub(" ", text) if "\n" in text else text


def _not_after(words: Sequence[str], mark: str) -> str:
    """A pattern that fails just after any of the words and `mark`. Look-behinds must each have one width."""
    lengths = sorted({len(word) for word in words})
    same = ("|".join(re.escape(word) for word in words if len(word) == length) for length in lengths)
    return "".join(rf"(?<!\b(?i:{choice}){mark})" for choice in same)
