"""Words, and the small pattern language that terms and cues are written in."""

import re
import unicodedata
from itertools import product

NUMBER = "0"  #: what every number is matched as
#: A word with its combining accents, a number, or punctuation that means something. A hyphen between words
#: counts as a space. Latin letters are tried first only because that is faster.
TOKEN = re.compile(
    r"[a-zA-ZÀ-ÖØ-öø-ɏ\u0300-\u036f\ufb00-\ufb06]+|\([-+]\)|[,:;()/?¿+&<>±=…]|\.\.\."
    r"|[0-9]+(?:[.,][0-9]+)?|[-–—](?<= .)(?= )|[^\x00-\x7f\W]+"
)

#: Line breaks as exports spell them, and other marks that are no part of the text.
_MARKUP = re.compile(
    r"(?P<line>\\n|\\\.br\\|<(?i:br ?/?|/p|/div|/li)>|\r(?!\n))|\\[rt]|_x000D_|\x1b\[[0-9;]*m|\xa0|&nbsp;"
)
_GROUP = re.compile(r"\(([^()]*)\)(\??)")


def fold(word: str) -> str:
    """A word without case or accents."""
    if word.isascii():
        return word.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", word).casefold() if not unicodedata.combining(c))


def tokens(sentence: str) -> list[str]:
    """As `TOKEN.findall`. Most sentences have only letters and commas, and splitting those is far faster."""
    if sentence.isascii() and sentence.encode().translate(None, b" ,").isalpha():
        return sentence.replace(",", " , ").split()
    return TOKEN.findall(sentence)


def without_markup(text: str) -> str:
    """The text, of the same length, with blanks for markup. Else a word would be joined to it."""
    if (
        "\\" in text
        or "<" in text
        or "_x" in text
        or "&" in text
        or "\r" in text
        or "\x1b" in text
        or "\xa0" in text
    ):
        return _MARKUP.sub(lambda mark: ("\n" if mark["line"] else "").ljust(len(mark[0])), text)
    return text


def phrases(patterns: str) -> list[str]:
    """Every phrase that comma-separated patterns stand for: `(a|b)` is a choice and `(a)?` is optional."""
    spelled = (" ".join(phrase.split()) for pattern in patterns.split(",") for phrase in _choices(pattern))
    return list(dict.fromkeys(filter(None, spelled)))


def _choices(pattern: str) -> list[str]:
    parts = _GROUP.split(pattern)
    if len(parts) == 1:
        return [pattern]
    groups = zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
    options = [
        [choice + after for choice in group.split("|") + [""] * len(mark)] for group, mark, after in groups
    ]
    spelled = [parts[0] + "".join(chosen) for chosen in product(*options)]
    return [phrase for outer in spelled for phrase in _choices(outer)] if "(" in spelled[0] else spelled
