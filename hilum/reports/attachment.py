"""Which sites and qualifiers belong to each finding of a sentence.

The patterns are over the letters in `kinds`. Joints such as commas divide a sentence into parts. A part that
says nothing of its own ("... and the left clavicle") depends on a neighbour, and together they are a phrase.
"""

import re
from functools import lru_cache

from hilum.ontology.labels import State
from hilum.reports.kinds import CONCEPTS, CUES, HYPOTHETICALS, JOINTS, NEGATIONS, NOUNS, STATES
from hilum.reports.scope import NO_CUE, governing

_NOUN = re.compile(f"[{NOUNS}]")
_STATEMENT = re.compile(f"[k{HYPOTHETICALS}]|S.*(?:v.|[C{CUES}])|[eC].*S")
#: Said of a site, these describe nothing: "stable mediastinum", "no aortic transection".
_EXCUSED = re.compile("[kCZ]|[NW]o?(?:q|S*u)")
_ENDS_IN_OBJECT = re.compile(f"[{CONCEPTS}].*[oOi].*S[lq]*$")
_BREAK = re.compile("[b_]")
_SUBORDINATE = re.compile("[b_wr]")
#: What parts a finding from a site before it, and from one after it.
_BEHIND = re.compile(f"[{NOUNS}G]")
_AHEAD = re.compile(f"[{NOUNS}GypcL45]")
_PLACE = re.compile("[iy][tlqgzoO]*(S(?:[lq]*S)*)")
_DISTANCE = re.compile("z[poO]t?S")
_BEFORE_NOUN = re.compile("[qlgkzAS]*$")
#: "a nodule, which is calcified"
_AFTERTHOUGHT = re.compile(f",?r?v?[lq45]*A(?=$|[{JOINTS}])")
_SUSPECT = re.compile("[uC]")
#: "the glenoid labrum is intact", "the stripes and hila are normal", but not "oligemic lungs are clear"
_CALLED_NORMAL = re.compile("u+(?:&[uS]+)?vG")
_DENIED = re.compile("[NTW!][^,&b]*$")
_AFTER_LIST = re.compile("[,&][^|!]*$")
_GRANTED = re.compile(f"[tkO][qlgzAS]*[{NOUNS}]")

# States are plain integers here, and parses plain tuples, which the garbage collector then leaves alone.
_UNMENTIONED, _ABSENT, _POSSIBLE, _, _PRESENT = map(int, State)
_STATES = {kind: int(state) for kind, state in STATES.items()} | dict.fromkeys(NOUNS, _UNMENTIONED)

Sites = tuple[int, ...]
#: A finding's place in the shape; the sites that it may be part of, likeliest first; the sites listed with
#: them ("of the ribs and the clavicle"); and where its phrase starts and ends.
Slot = tuple[int, Sites, Sites, int, int]
#: A sentence's slots; the state and the cue at each place; whether it says something that may be abnormal
#: and that no slot accounts for; and the sites and qualifiers that belong to no finding.
Parse = tuple[tuple[Slot, ...], tuple[int, ...], tuple[int, ...], bool, Sites]
#: A part's start and end, and its runs of sites, each with its head first.
Part = tuple[int, int, list[Sites]]


@lru_cache(maxsize=50_000)
def parse(shape: str, head_first: bool) -> Parse:
    cues = governing(shape)
    if cues.count(NO_CUE) == len(cues):
        states = (_PRESENT,) * len(cues)
    else:
        states = tuple([_PRESENT if cue < 0 else _STATES[shape[cue]] for cue in cues])
    parts: list[Part] = []
    phrases: dict[int, tuple[int, int]] = {}
    found: list[list[int]] = []
    runs: list[Sites] = []
    concepts: list[int] = []
    start, joined = 0, False
    for at, kind in enumerate(shape + "b"):
        if kind == "S":
            if not joined:
                runs.append((at,))
            else:
                runs[-1] = (*runs[-1], at) if head_first else (at, *runs[-1])
            joined = True
        elif kind not in "lqg":
            joined = False
            if kind in CONCEPTS:
                concepts.append(at)
            elif kind in JOINTS:
                if start < at:
                    if concepts or _STATEMENT.search(shape, start, at):
                        phrases[len(parts)] = (len(parts), len(parts))
                    parts.append((start, at, runs))
                    found.append(concepts)
                    runs, concepts = [], []
                start = at + 1
    if len(phrases) < len(parts):
        _attach(shape, parts, phrases)

    slots: list[Slot] = []
    described: list[int] = []
    for number, (first, last) in phrases.items():
        part, concepts, low, high = parts[number], found[number], parts[first][0], parts[last][1]
        others: Sites = ()
        if first != last:
            listed = [p for p in parts[first : last + 1] if p is not part and shape[p[0] - 1] not in "wr"]
            others = tuple([run[0] for _, _, runs in listed for run in runs])
        if not concepts:
            # It is enough to call a site stable, but not something small or round there.
            loose = "qlgz" if _EXCUSED.search(shape, low, high) else "qlgzS"
            named = (at for at in range(low, high) if states[at] or shape[at - 1 : at + 1] == "tS")
            denied = {
                at
                for at in range(low, high)
                if shape[at] == "q" and cues[at] >= 0 and shape[cues[at]] in "NW"
            }
            described += [at for at in named if (shape[at] in loose or not states[at]) and at not in denied]
        elif others and states[concepts[0]] > _ABSENT:
            described += [at for at in others if states[at] == _ABSENT]
        for at in concepts:
            hosts = _hosts(shape, at, part, head_first) if part[2] else ()
            if not hosts and shape[at] in "AG" and not others and len(parts) > 1:
                hosts = _borrowed(shape, parts, number, head_first)
            slots.append((at, hosts, others, low, high))
    doubtful = ("u" in shape or "C" in shape or _UNMENTIONED in states) and _doubtful(shape, states, cues)
    return tuple(slots), states, tuple(cues), doubtful, tuple(described)


def details(shape: str, parsed: Parse, slot: Slot, head_first: bool) -> list[int]:
    """The qualifiers, sites and measures around a finding that describe it and not its neighbours."""
    _, states, cues, _, _ = parsed
    at, _, _, low, high = slot
    if high - low == 1 and high == len(shape):
        return []
    earlier = max(shape.rfind("F", low, at), shape.rfind("E", low, at), shape.rfind("D", low, at))
    if earlier >= 0:
        own = _BEFORE_NOUN.search(shape, earlier + 1, at)
        low = own.start() if own and not (head_first and own.start() == earlier + 1) else at
    if later := _NOUN.search(shape, at + 1, high):
        theirs = _BEFORE_NOUN.search(shape, at + 1, later.start())
        high = theirs.start() if theirs and not head_first else later.start()
    elif afterthought := _AFTERTHOUGHT.match(shape, high):
        high = afterthought.end()
    return [
        n for n in range(low, high) if shape[n] in "qlgzSA" and (states[n] > _POSSIBLE or cues[n] == cues[at])
    ]


def position(shape: str, at: int, head_first: bool) -> tuple[Sites, Sites]:
    """Where the device at `at` is last said to lie, and the measures after it that a landmark follows."""
    following = _NOUN.search(shape, at + 1)
    end = following.start() if following else len(shape)
    places = [match.start(1) if head_first else match.end(1) - 1 for match in _PLACE.finditer(shape, at, end)]
    return tuple(places[-1:]), tuple(match.start() for match in _DISTANCE.finditer(shape, at, end))


def _hosts(shape: str, at: int, part: Part, head_first: bool) -> Sites:
    start, _, runs = part
    if len(runs) == 1 and runs[0][0] < at and not shape[start:at].strip("tqlSvNW"):
        return runs[0]  # the commonest case: "the heart is normal", "no pleural effusion"
    earlier: Sites = ()
    later: Sites = ()
    for run in runs:
        head = run[0]
        if head < at:
            if not _BEHIND.search(shape, head, at) and shape[start:head].rstrip("tlqgS")[-1:] not in (
                "y",
                "p",
            ):
                earlier = run + earlier
        elif _AHEAD.search(shape, at + 1, head):
            break
        elif head_first or shape[at] == "A" or not _NOUN.match(shape, head + 1):  # else it is that noun's
            later += run
    if not (earlier and later):
        return earlier or later
    touching = not shape[max(earlier) + 1 : at].strip("lq")
    close = not shape[at + 1 : min(later)].strip("oOtlqgA")
    return later + earlier if close and not touching else earlier + later


def _attach(shape: str, parts: list[Part], phrases: dict[int, tuple[int, int]]) -> None:
    """Widen each statement's first and last part to take in those that depend on it."""
    for before, after in zip([-1, *phrases], [*phrases, len(parts)], strict=True):
        for n in range(before + 1, after):
            start, end, _ = parts[n]
            back = before >= 0 and not _BREAK.search(shape, parts[before][1], start)
            on = after < len(parts) and not _SUBORDINATE.search(shape, end, parts[after][0])
            if back and on and shape[start] in NEGATIONS:
                back = False
            elif back and on:
                closes = shape[start - 1] in "&|!" and shape[end] == ","
                leads = shape[parts[after][0]] in "SqgltA"
                back = closes or not leads or bool(_ENDS_IN_OBJECT.search(shape, *parts[before][:2]))
            if back:
                phrases[before] = (phrases[before][0], n)
            elif on:
                phrases[after] = (min(phrases[after][0], n), after)
            else:
                phrases[n] = (n, n)


def _borrowed(shape: str, parts: list[Part], number: int, head_first: bool) -> Sites:
    """A neighbour's sites, for an attribute without one: "the aorta is tortuous and calcified"."""
    earlier: Sites = ()
    for n in range(number - 1, max(number - 4, -1), -1):
        start, end, runs = parts[n]
        gap = shape[end : parts[n + 1][0]]
        if "_" in gap or (_NOUN.search(shape, start, end) and gap.strip(",") not in ("&", "|", "V")):
            break
        if earlier := sum(runs, ()):
            break
    later: Sites = ()
    for n in range(number + 1, min(number + 4, len(parts))):
        start, end, runs = parts[n]
        if shape[start] not in "AGlq" or _BREAK.search(shape, parts[n - 1][1], start):
            break
        if _NOUN.search(shape, start, end) or (later := sum(runs, ())):
            break
    # "tortuous aorta, enlarged and calcified nodes": a site that follows its attribute has had it
    spent = earlier and later and not head_first and shape[: min(earlier)].rstrip("lq").endswith(tuple("AGk"))
    return later + earlier if spent else earlier + later


def _doubtful(shape: str, states: tuple[int, ...], cues: list[int]) -> bool:
    for match in _SUSPECT.finditer(shape):
        at = match.start()
        if shape[at] == "C":
            if states[at] and not _DENIED.search(shape, 0, at):
                return True
        elif states[at] > _ABSENT:
            if not _CALLED_NORMAL.match(shape, at):
                return True
        elif states[at] and _AFTER_LIST.search(shape, cues[at], at) and "|" not in shape[at:]:
            return True  # it may follow the denial rather than belong to it
    if _UNMENTIONED not in states:
        return False
    # "recommend CT of the nodule" takes the nodule for granted
    if any(not states[match.end() - 1] for match in _GRANTED.finditer(shape)):
        return True
    # a form's label that has no answer
    return any(cue == at != NO_CUE and not _NOUN.search(shape, at + 1) for at, cue in enumerate(cues))
