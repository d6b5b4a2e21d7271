"""Which sites and qualifiers belong to each finding of a sentence. The patterns are over the letters in `kinds`."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from hilum.ontology.labels import State
from hilum.reports.kinds import CONCEPTS, CUES, HYPOTHETICALS, JOINTS, NOUNS, STATES
from hilum.reports.scope import NO_CUE, governing

_PART = re.compile(f"[^{JOINTS}]+")
_CONCEPT = re.compile(f"[{CONCEPTS}]")
_NOUN = re.compile(f"[{NOUNS}]")
_SITES = re.compile("S(?:[lq]*S)*")
#: A part that says something of its own, unlike "... and the left clavicle".
_STATEMENT = re.compile(f"[{CONCEPTS}]|S.*[vkC{CUES}]|[ekC{CUES}].*S|[{HYPOTHETICALS}]")
_ENDS_IN_OBJECT = re.compile(f"[{CONCEPTS}].*[oOi].*S[lq]*$")
#: From a finding to the sites after it that it can be part of.
_REACH = re.compile(f"[^{NOUNS}GypL45]*")
_PLACE = re.compile("[iy][tlqgzoO]*(S(?:[lq]*S)*)")
_DISTANCE = re.compile("z[poO]t?S")
_BEFORE_NOUN = re.compile("[qlgkzAS]*$")
_AFTER_NOUN = re.compile("[qlzAS]*")


class Slot(NamedTuple):
    """A finding's place in a sentence. Numbers are positions in the sentence's shape."""

    at: int
    state: State
    cue: int
    hosts: tuple[int, ...]  #: the sites that it may be part of, likeliest first
    others: tuple[int, ...]  #: sites listed with them: "of the ribs and the clavicle"
    details: tuple[int, ...]  #: the phrases that may qualify it
    alone: bool  #: no other finding shares its part of the sentence
    places: tuple[int, ...]  #: where a device is said to lie
    distances: tuple[int, ...]  #: measures that a landmark follows, after a device


@dataclass(frozen=True, slots=True)
class Parse:
    slots: tuple[Slot, ...]
    states: tuple[State, ...]  #: of every phrase
    cues: tuple[int, ...]
    doubtful: bool  #: something is said that may be abnormal, and that no slot accounts for
    described: tuple[int, ...]  #: sites of which something other than a finding or normality is said


@lru_cache(maxsize=50_000)
def parse(shape: str, head_first: bool) -> Parse:
    cues = governing(shape)
    states = [State.PRESENT if cue == NO_CUE else STATES.get(shape[cue], State.UNMENTIONED) for cue in cues]
    parts = [match.span() for match in _PART.finditer(shape)]
    reach = _phrases(shape, parts)
    slots, described = [], []
    for number, (first, last) in reach.items():
        start, end = parts[number]
        low, high = parts[first][0], parts[last][1]
        concepts = [match.start() for match in _CONCEPT.finditer(shape, start, end)]
        if not concepts and not re.search(f"[kC{HYPOTHETICALS}]", shape[low:high]):
            described += [at for at in range(low, high) if shape[at] == "S" and states[at]]
        listed = [
            parts[n] for n in range(first, last + 1) if n != number and shape[parts[n][0] - 1] not in "wr"
        ]
        others = tuple(
            _sites(match, head_first)[0] for span in listed for match in _SITES.finditer(shape, *span)
        )
        for at in concepts:
            hosts = _hosts(shape, at, start, end, head_first)
            if not hosts and not others and shape[at] in "AG":
                hosts = _borrowed(shape, parts, number, head_first)
            details = _details(shape, at, low, high, head_first)
            details = tuple(
                n
                for n in details
                if shape[n] in "qlzSA" and (states[n] > State.POSSIBLE or cues[n] == cues[at])
            )
            places = _places(shape, at, head_first) if shape[at] == "D" else ((), ())
            slots.append(Slot(at, states[at], cues[at], hosts, others, details, len(concepts) == 1, *places))
    return Parse(tuple(slots), tuple(states), tuple(cues), _doubtful(shape, states, cues), tuple(described))


def _phrases(shape: str, parts: list[tuple[int, int]]) -> dict[int, tuple[int, int]]:
    """For each part that is a statement, the first and last of the parts that depend on it."""
    statements = [n for n, span in enumerate(parts) if _STATEMENT.search(shape, *span)]
    reach = {n: (n, n) for n in statements}
    for before, after in zip([-1, *statements], [*statements, len(parts)], strict=True):
        for n in range(before + 1, after):
            start, end = parts[n]
            back = before >= 0 and not re.search("[b_]", shape[parts[before][1] : start])
            on = after < len(parts) and not re.search("[b_wr]", shape[end : parts[after][0]])
            if back and on:
                closes = shape[start - 1] in "&|!" and shape[end] == ","
                back = (
                    closes
                    or shape[parts[after][0]] not in "SqltA"
                    or bool(_ENDS_IN_OBJECT.search(shape, *parts[before]))
                )
            if back:
                reach[before] = (reach[before][0], n)
            elif on:
                reach[after] = (min(reach[after][0], n), after)
            else:
                reach[n] = (n, n)
    return reach


def _sites(match: re.Match[str], head_first: bool, group: int = 0) -> list[int]:
    """The sites of a run such as "hilar lymph nodes", its head first."""
    sites = [at for at in range(*match.span(group)) if match.string[at] == "S"]
    return sites if head_first else sites[::-1]


def _hosts(shape: str, at: int, start: int, end: int, head_first: bool) -> tuple[int, ...]:
    if "S" not in shape[start:end]:
        return ()
    floor = max(start, *(shape.rfind(kind, start, at) + 1 for kind in NOUNS + "G"))
    earlier = [
        m
        for m in _SITES.finditer(shape, floor, at)
        if not shape[start : m.start()].rstrip("tlq").endswith(("y", "p"))
    ]
    reach = _REACH.match(shape, at + 1, end)
    later = list(_SITES.finditer(shape, at + 1, reach.end() if reach else end))
    if (
        later
        and not head_first
        and shape[at] != "A"
        and shape[later[-1].end() : later[-1].end() + 1] in tuple(NOUNS)
    ):
        later.pop()  # it describes the next noun
    touching = bool(earlier) and not shape[earlier[-1].end() : at].strip("lq")
    close = bool(later) and not shape[at + 1 : later[0].start()].strip("oOtlqA")
    runs = later + earlier[::-1] if close and not touching else earlier[::-1] + later
    return tuple(site for run in runs for site in _sites(run, head_first))


def _borrowed(shape: str, parts: list[tuple[int, int]], number: int, head_first: bool) -> tuple[int, ...]:
    """A neighbour's sites, for an attribute without one: "the aorta is tortuous and calcified"."""
    found = []
    for step in (-1, 1):
        n, sites = number + step, list[int]()
        while 0 <= n < len(parts) and not sites and abs(n - number) < 4:
            gap = shape[parts[min(n, n - step)][1] : parts[max(n, n - step)][0]]
            if "_" in gap or (step == 1 and (shape[parts[n][0]] not in "AGlq" or "b" in gap)):
                break
            sites = [site for run in _SITES.finditer(shape, *parts[n]) for site in _sites(run, head_first)]
            if _NOUN.search(shape, *parts[n]):
                sites = []
                break
            n += step
        found.append(sites)
    earlier, later = found
    # "tortuous aorta, enlarged and calcified nodes": an attribute that precedes its site has had it
    spent = bool(earlier) and not head_first and shape[: min(earlier)].rstrip("lq").endswith(("A", "G"))
    return tuple(later + earlier if spent else earlier + later)


def _details(shape: str, at: int, low: int, high: int, head_first: bool) -> range:
    """The stretch around a finding that describes it and not its neighbours."""
    earlier = max(shape.rfind(kind, low, at) for kind in NOUNS)
    later = _NOUN.search(shape, at + 1, high)
    if earlier >= 0:
        own = _BEFORE_NOUN.search(shape, earlier + 1, at)
        low = own.start() if own and not (head_first and own.start() == earlier + 1) else at
    if later:
        theirs = _BEFORE_NOUN.search(shape, at + 1, later.start())
        high = theirs.start() if theirs and not head_first else later.start()
    elif trailing := re.match(f",?r?v?[lq45]*A(?=$|[{JOINTS}])", shape[high:]):
        high += trailing.end()  # "a nodule, which is calcified"
    return range(low, high)


def _places(shape: str, at: int, head_first: bool) -> tuple[tuple[int, ...], tuple[int, ...]]:
    following = _NOUN.search(shape, at + 1)
    end = following.start() if following else len(shape)
    places = [_sites(match, head_first, 1) for match in _PLACE.finditer(shape, at, end)]
    distances = tuple(match.start() for match in _DISTANCE.finditer(shape, at, end))
    return tuple(places[-1][:1]) if places else (), distances


def _doubtful(shape: str, states: list[State], cues: list[int]) -> bool:
    for match in re.finditer(f"[u{NOUNS}]", shape):
        at = match.start()
        if shape[at] == "u" and states[at] > State.ABSENT:
            return True
        if cues[at] == at and not _NOUN.search(shape, at + 1):
            return True  # a form's label with no answer
        if (
            states[at] == State.UNMENTIONED
            and re.search(f"[tkO][{'qlgzAS'}]*$", shape[:at])
            and shape[at] != "u"
        ):
            return True  # "recommend CT of the nodule" takes it for granted
        covered = shape[cues[at] : at]
        if (
            shape[at] == "u"
            and states[at] == State.ABSENT
            and re.search("[,&][^|!]*$", covered)
            and "|" not in shape[at:]
        ):
            return True  # it may follow the denial rather than belong to it
    return False
