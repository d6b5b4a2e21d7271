"""Which cue governs each phrase of a sentence. The patterns are over the letters in `kinds`."""

import re

from hilum.reports.kinds import CONCEPTS, CUES, HEDGES, HYPOTHETICALS, JOINTS, MODIFIERS, NEGATIONS, NOUNS

NO_CUE = -1

_IN_PART = f"[^{JOINTS}]*"
_PART = re.compile(_IN_PART)
_TARGET = re.compile(f"[{CONCEPTS}u]")
_NOUN = re.compile(f"[{NOUNS}]")
#: Something for a cue to govern comes next: "resolved left effusion".
_OBJECT = re.compile(f"[voO{MODIFIERS}{HEDGES}]*?[{CONCEPTS}uq]")
#: "..., mild atelectasis", "... and the heart is large", "..., lungs clear", "..., atelectasis persists"
_NEW_STATEMENT = re.compile(f"[gq]*[ltke]|{_IN_PART}?(?:[Gke:]|S[^{JOINTS}{NOUNS}]*v)")
#: The list runs on to an "or", with no verb or other cue on the way.
_CLOSED_LIST = re.compile(f"[^{CUES}&wrb_Vvek]*[|!]")
_CLOSED_OFFER = re.compile(f"[^{CUES}wrb_Vvek]*[|&V]")
#: "..., a large effusion", "..., scoliosis", "..., heart enlarged"
_LIKELY_NEW = re.compile(f"[gzE]|q*[ES]*E|{_IN_PART}?(?:[gzl]|S[qv]*A(?![{CONCEPTS}S]))")
_VERB = re.compile(f"{_IN_PART}?v")
#: The finding is taken for granted: "no air in the effusion".
_GRANTED = re.compile(f"(?:[iyp][tk]|[iyp]g?l|O|ot)[{MODIFIERS}]*[{NOUNS}]")
#: The cue is spent on a change: "no increase in effusion".
_CHANGE_OF = re.compile(f"A[q]*[oOi][oO{MODIFIERS}]*[{NOUNS}]")
_ALTERNATIVE = re.compile(f"[{NOUNS}][oOiS{MODIFIERS}]*,?(?P<cue>[|V])(?=[{MODIFIERS}]*(?P<other>[{NOUNS}]))")
_LABEL = re.compile(f"[{NOUNS}][Sl]*:(?=$|[_b]|[Sl]*e?[NTW]{_IN_PART}?[{NOUNS}])")


def governing(shape: str) -> list[int]:
    """For each phrase, the position of the cue that governs it, or `NO_CUE`. A form's label governs itself."""
    cues = [NO_CUE] * len(shape)
    active = outside = NO_CUE
    granted = False
    for at, kind in enumerate(shape):
        if kind in JOINTS:
            granted = False
            if kind == "!":
                active = at
            elif active != NO_CUE and not _crosses(shape, active, at):
                active = NO_CUE
        elif kind in CUES:
            active, granted = _open(shape, cues, active, at), False
        elif kind == "(":
            outside = active
        elif kind == ")":
            active = min(active, outside)
        elif active != NO_CUE:
            if _ends(shape, active, at):
                active = NO_CUE
                continue
            if kind in "iypoO" and shape[active] not in HYPOTHETICALS and _GRANTED.match(shape, at):
                granted = granted or any(other in CONCEPTS for other in shape[active:at])
            if not granted and (shape[active] != "R" or kind not in "FEA"):
                cues[at] = active
    if "|" in shape or "V" in shape:
        for match in _ALTERNATIVE.finditer(shape):
            both = (match.start(), match.start("other"))
            if shape[both[0]] != "D" and all(cues[at] == NO_CUE or shape[cues[at]] in "|V" for at in both):
                cues[both[0]] = cues[both[1]] = match.start("cue")
    if ":" in shape:
        for match in _LABEL.finditer(shape):
            if cues[match.start()] == NO_CUE:
                cues[match.start()] = match.start()
    return cues


def _open(shape: str, cues: list[int], active: int, at: int) -> int:
    """Take in the cue at `at`, and return the cue that governs what follows it."""
    kind, before = shape[at], shape[at - 1 : at]
    held = shape[active] if active != NO_CUE else " "
    joined = active != NO_CUE and not any(other in JOINTS for other in shape[active + 1 : at])
    if held in HYPOTHETICALS and joined:
        return active
    if held in NEGATIONS and kind in "XR" and active == at - 1 - (before == "v"):
        return NO_CUE  # "has not resolved"
    if kind == "L":
        last = max(shape.rfind(concept, 0, at) for concept in CONCEPTS + "u")
        denied = last >= 0 and cues[last] != NO_CUE and shape[cues[last]] in NEGATIONS
        return cues[last] if denied else active if held in NEGATIONS else at
    if kind in "1245" and before not in (",", "&") and (held in NEGATIONS or (held in "12" and kind in "45")):
        return active  # "no opacity suggestive of pneumonia", "may be consistent with"

    has_object = _OBJECT.match(shape, at + 1)
    if kind in "NTW":
        answers = before in (":", "2") and not has_object and shape[at + 1 : at + 2] not in ("C", "S")
        backward = answers and not re.search("[kl]", shape[at:].partition(":")[0])
    elif kind in "XR":
        backward = not has_object or (before == "v" and _TARGET.search(shape, 0, at) is not None)
    else:
        backward = kind in "Y38" or (kind in "25" and not has_object)
    if backward:
        _govern_back(shape, cues, at)
    return NO_CUE if backward and kind != "8" else at


def _govern_back(shape: str, cues: list[int], cue: int) -> None:
    """Apply a cue to its subject, which may be a list: "effusion and edema have resolved"."""
    kind = shape[cue]
    targets = "D" if kind == "R" else CONCEPTS + "uS"
    found = listed = False
    end = cue
    while True:
        start = max(shape.rfind(joint, 0, end) for joint in JOINTS) + 1
        part = shape[start:end]
        if found and not _shares_predicate(part, shape[end], kind, listed):
            return
        listed = listed or (found and shape[end] != ",")
        for at in range(start, end):
            if shape[at] in "iyp" and _TARGET.search(shape, start, at) and _GRANTED.match(shape, at):
                break
            if shape[at] in targets and (cues[at] == NO_CUE or kind in NEGATIONS or shape[cues[at]] in "45"):
                cues[at] = cue
        if kind in HYPOTHETICALS and shape[start - 1 : start] not in ("|", "&"):
            return
        found = (
            found
            or bool(re.search(f"[{CONCEPTS}]" if shape[end] != ":" else ".", part))
            or part[:1] in ("u", "S")
        )
        if start == 0 or (shape[start - 1] == "_" and part):
            return
        end = start - 1


def _shares_predicate(part: str, joint: str, cue: str, listed: bool) -> bool:
    """Whether an earlier part of the sentence belongs to the subject of a cue that follows it."""
    if re.search(f"[G{CUES}]", part) or (joint not in "|!V" and re.search("[vek:]", part)):
        return False
    if joint == "&":
        return cue in NEGATIONS or "l" not in part
    return joint in "|!V" or (joint == "," and listed and cue in NEGATIONS and "l" not in part)


def _crosses(shape: str, active: int, at: int) -> bool:
    """Whether a cue's scope goes on past a joint."""
    cue, joint, covered = shape[active], shape[at], shape[active + 1 : at]
    if joint in "|V":
        return True
    if joint in "b_" or (joint in "wr" and cue not in HYPOTHETICALS):
        return not covered and joint in "wr"
    if covered and not covered.strip("qg,"):
        return True  # "no acute, displaced fracture"
    if _NEW_STATEMENT.match(shape, at + 1):
        # What has gone is named with its side and article: "removal of the left drain and the gastric tube".
        gone = cue == "R" or (
            cue == "N" and covered[:1] in ("t", "l") and covered[-1] in NOUNS + "Sl" and joint == "&"
        )
        return gone and not re.match(f"{_IN_PART}?[vkeG]", shape[at + 1 :])
    if cue in HEDGES:
        return not _VERB.match(shape, at + 1) and (
            joint == "&" or "," in covered or bool(_CLOSED_OFFER.match(shape, at + 1))
        )
    if joint == "," and _CLOSED_LIST.match(shape, at + 1):
        return True
    if cue == "T" and not re.match(f"[{NOUNS}u].*,|[{NOUNS}u]$", covered + joint * (joint == "&") * 2):
        return False
    if "," in covered:
        return "v" not in covered and not ("|" in covered or "!" in covered)
    return "|" not in covered and not (_LIKELY_NEW.match(shape, at + 1) or _VERB.match(shape, at + 1))


def _ends(shape: str, active: int, at: int) -> bool:
    """Whether a cue's scope stops at a phrase within a part."""
    cue, kind = shape[active], shape[at]
    if kind in "e:G" or (kind == "v" and cue == "W"):
        return bool(_TARGET.search(shape, active, at))
    if kind == "C":
        return cue in NEGATIONS and shape[at + 1 : at + 2] not in ("|", "!")
    return (
        kind in "oOi"
        and cue not in HYPOTHETICALS
        and bool(_CHANGE_OF.match(shape, max(shape.rfind("A", active, at), 0)))
    )
