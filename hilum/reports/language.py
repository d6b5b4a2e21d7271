"""A language's cue file."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hilum.core.errors import UsageError
from hilum.reports.kinds import LISTS
from hilum.reports.wording import fold, phrases

CUE_FILES = {path.stem: path for path in sorted((Path(__file__).parent / "cues").glob("*.toml"))}
#: Frequent words of reports in French, German, Portuguese, Italian and Dutch. Many findings are spelled the
#: same there, and "pas de pneumothorax" must not be read as a pneumothorax.
FOREIGN = frozenset(
    """pas sans avec des du est aucun aucune droite gauche pulmonaire épanchement kein keine keinen und die mit ohne
    ist nicht rechts links sem não com uma direito direita esquerdo esquerda ausência pulmões senza della il di
    nessun destra sinistra polmonare geen het een zonder""".split()  # noqa: SIM905
)


@dataclass(frozen=True, eq=False)
class Language:
    code: str
    head_first: bool  #: whether a noun comes before the words that describe it
    ending: re.Pattern[str]  #: what inflection adds to a word
    abbreviations: tuple[str, ...]
    shortenings: tuple[str, ...]  #: abbreviations that can end a sentence
    frequent: frozenset[str]
    placeholder: re.Pattern[str]  #: a word that stands for one removed
    recalling: tuple[str, ...]  #: phrases that mark a patient's history
    examining: tuple[str, ...]  #: words for an exam or its pictures
    under: frozenset[str]  #: words that make a number an upper bound
    over: frozenset[str]
    comparing: Mapping[str, tuple[str, ...]]  #: "than", as it may be typed -> what must come before it
    headings: Mapping[str, str]  #: heading -> the kind of section that it opens
    cues: Mapping[str, str]  #: phrase -> its letter in `kinds`


@cache
def load_language(code: str) -> Language:
    if code not in CUE_FILES:
        raise UsageError(f"unknown language '{code}'; choose {' or '.join(CUE_FILES)}")
    file = tomllib.loads(CUE_FILES[code].read_text(encoding="utf-8"))
    lists = [
        (file[group].get(name, ""), kind) for group, kinds in LISTS.items() for name, kind in kinds.items()
    ]
    return Language(
        code=code,
        head_first=file["head"] == "first",
        ending=re.compile(file["plural"]),
        abbreviations=tuple(phrases(file["abbreviations"])),
        shortenings=tuple(phrases(file["shortenings"])),
        frequent=frozenset(phrases(file["frequent"])),
        placeholder=re.compile(file["placeholder"]),
        recalling=tuple(phrases(file["recalling"])),
        examining=tuple(phrases(file["examining"])),
        under=frozenset(map(fold, phrases(file["under"]))),
        over=frozenset(map(fold, phrases(file["over"]))),
        comparing={
            case(word): tuple(map(fold, phrases(patterns)))
            for word, patterns in file["comparing"].items()
            for case in (str.lower, str.upper, str.title)
        },
        headings={
            heading: kind for kind, patterns in file["headings"].items() for heading in phrases(patterns)
        },
        cues={phrase: kind for patterns, kind in reversed(lists) for phrase in phrases(patterns)},
    )
