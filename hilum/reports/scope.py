"""Which cue governs each phrase of a sentence. The letters are explained in `kinds`."""

import re

from hilum.reports.kinds import CONCEPTS, CUES, HEDGES, HYPOTHETICALS, JOINTS, MODIFIERS, NEGATIONS, NOUNS

NO_CUE = -1

_IN_PART = f"[^{JOINTS}]*"
_ANY_CUE = re.compile(f"[{CUES}|V:]")
_OPENERS = f"{CUES}()"
_NOUN = re.compile(f"[{NOUNS}]")
_TARGET = re.compile(f"[{CONCEPTS}uS]")
#: Something for a cue to govern comes next: "resolved left effusion".
_OBJECT = re.compile(f"[vcoO{MODIFIERS}{HEDGES}]*?[{CONCEPTS}uq]")
#: A part with a subject of its own, so that a cue at its end is not about an earlier part.
_SUBJECT = re.compile(f"[{CONCEPTS}]|^[tg]*[uSq]|^t")
#: "..., mild atelectasis", "... and the heart is large", "..., lungs clear", "..., atelectasis persists"
_NEW_STATEMENT = re.compile(f"[gq]*(?:l(?![|])|[tke])|u[tk]|{_IN_PART}?(?:[Gke:]|S[^{JOINTS}{NOUNS}]*v)")
#: "..., a large effusion", "..., scoliosis", "..., heart enlarged"
_LIKELY_NEW = re.compile(f"[gzE]|q*[ES]*E|{_IN_PART}?(?:[gzl]|S[qv]*A(?![{CONCEPTS}S]))")
_HAS_VERB = re.compile(f"{_IN_PART}?[vc]")
_HAS_PREDICATE = re.compile(f"{_IN_PART}?[vkeG]")
#: A list that runs on to its "or", with no verb or other cue on the way, or that is bare to its end.
#: A hedge's list may end in "and".
_DENIED_LIST = re.compile(f"[^{CUES}&wrb_Vvek]*[|!]|(?:[SqFE]+,)+[Sq]*F$")
_HEDGED_LIST = re.compile(f"[^{CUES}wrb_Vvek]*[|&V]")
#: What has gone is named with its article or side: "resolution of the left effusion".
_GONE = re.compile(f"[tl].*[{NOUNS}Sl]")
#: The finding is taken for granted: "no air in the effusion".
_GRANTED = re.compile(f"(?:[iyp][tk]|[iyp]g?l|O|ot)[{MODIFIERS}]*[{NOUNS}]")
#: The cue is spent on a change: "no increase in effusion".
_CHANGE_OF = re.compile(f"Aq*[oOit][oO{MODIFIERS}]*[{NOUNS}]")
#: Dictation without commas: "no pneumothorax small effusion", "no effusion heart is enlarged"
_RUN_ON = re.compile("[FE](?:l+[Sq]*[FE]|S+vl*A)")
#: "atelectasis or scarring"
_ALTERNATIVES = re.compile(f"[FE][oOi{MODIFIERS}]*,?(?P<cue>[|V])(?=[{MODIFIERS}]*(?P<other>[{NOUNS}]))")
#: "the left effusion has resolved, the right persists"
_OTHER_SIDE = re.compile(
    f"(?:l[Sq]*|(?=[FE][it]*l))([FE])[^{JOINTS}{NOUNS}]*[,&b]+(?:t?l[vl]*k|[vk]*lli?t?|l[it]+l)[kitl]*$"
)
#: A form's label with no answer, or whose answer names the finding again: "Effusion: no effusion".
_LABEL = re.compile(f"[{NOUNS}][Sl]*:(?=$|[_b]|[Sl]*e?[NTW]{_IN_PART}?[{NOUNS}])")
#: A form's label that is answered for each side: "Effusion: right: none, left: small".
_BY_SIDE = re.compile(f"[{NOUNS}]S*:(?P<answers>[lqgzkvtiNZYX25,:_b]+)(?=$|[{NOUNS}]S*:)")
_SIDE_ANSWER = re.compile(
    "(?:(?<=[:,_b])|l:?)v?(?P<denial>[NZYX])|l:?(?P<hedge>[25])|(?:l:|(?<=[:,_b])l[it]*)[lgzvk]"
)
#: A request, up to any new statement.
_REQUESTED = re.compile("9(?:[^b_,:]|,(?![lgekt]))*")


def governing(shape: str) -> list[int]:
    """For each phrase, the place of the cue that governs it, or `NO_CUE`. A form's label governs itself."""
    cues = [NO_CUE] * len(shape)
    if not _ANY_CUE.search(shape):
        return cues
    active = outside = NO_CUE
    granted = False
    for at, kind in enumerate(shape):
        if active == NO_CUE and kind not in _OPENERS:
            continue
        if kind in JOINTS:
            granted = False
            if kind == "!":
                active = NO_CUE if shape[at + 1 : at + 2] == "v" else at
            elif active != NO_CUE and not _crosses(shape, active, at):
                active = NO_CUE
        elif kind in CUES:
            active, granted = _open(shape, cues, active, at), False
        elif kind == "(":
            outside = active
        elif kind == ")":
            active = min(active, outside)
        elif kind in "e:GvclSCoOit" and _ends(shape, active, at):
            active = NO_CUE
        else:
            if kind in "iypoO" and shape[active] not in HYPOTHETICALS and _GRANTED.match(shape, at):
                granted = granted or any(other in CONCEPTS for other in shape[active:at])
            spared = granted or (shape[active] == "R" and kind in "FEA")
            if not spared and cues[at] == NO_CUE:
                cues[at] = active
    _settle(shape, cues)
    return cues


def _settle(shape: str, cues: list[int]) -> None:
    """The rules that need to know every cue's scope."""
    if "|" in shape or "V" in shape:
        for match in _ALTERNATIVES.finditer(shape):
            one, other = match.start(), match.start("other")
            unchanged = "C" in shape[:one]  # "no change in the effusion or atelectasis"
            if not unchanged and all(cues[at] == NO_CUE or shape[cues[at]] in "|V" for at in (one, other)):
                cues[one] = cues[other] = match.start("cue")
    if shape[-1] in "kitl" and (sided := _OTHER_SIDE.search(shape)) and _denied(shape, cues, sided.start(1)):
        cues[sided.start(1)] = NO_CUE
    if ":" in shape:
        for match in _LABEL.finditer(shape):
            if cues[match.start()] == NO_CUE:
                cues[match.start()] = match.start()
        for form in _BY_SIDE.finditer(shape):
            _answer_by_side(shape, cues, form)
    if "9" in shape:
        for match in _REQUESTED.finditer(shape):
            question = match.start() == len(shape) - 1
            start, end = (0, match.start()) if question else (match.start() + 1, match.end())
            cues[start:end] = [match.start()] * (end - start)


def _answer_by_side(shape: str, cues: list[int], form: re.Match[str]) -> None:
    """The strongest answer holds, and a side that is denied is no detail of the finding."""
    answers = list(_SIDE_ANSWER.finditer(shape, *form.span("answers")))
    if len(answers) < 2 or not any(answer["denial"] for answer in answers):
        return
    for answer in answers:
        cue = answer.end() - 1 if answer.lastgroup else NO_CUE
        cues[answer.start() : answer.end()] = [cue] * len(answer[0])
    strongest = min(answers, key=lambda answer: (None, "hedge", "denial").index(answer.lastgroup))
    cues[form.start()] = cues[strongest.start()]


def _denied(shape: str, cues: list[int], at: int) -> bool:
    return cues[at] != NO_CUE and shape[cues[at]] in NEGATIONS


def _open(shape: str, cues: list[int], active: int, at: int) -> int:
    """Take in the cue at `at`, and return the cue that governs what follows it."""
    kind = shape[at]
    if active != NO_CUE:
        held, between = shape[active], shape[active + 1 : at]
        if held in NEGATIONS and kind in "XZR" and between in ("", "v"):
            return NO_CUE  # "has not resolved"
        if _yields(kind, held, between):
            return active
    if kind == "L":
        last = max(shape.rfind(concept, 0, at) for concept in CONCEPTS + "u")
        return cues[last] if last >= 0 and _denied(shape, cues, last) else at
    if kind == "M":
        if at + 1 < len(shape):
            cues[at + 1] = at
        return active
    if kind == "2" and shape[at + 1 :] == "v":
        return NO_CUE  # "effusion? yes"
    if not _looks_back(shape, at):
        return at
    _govern_back(shape, cues, at)
    return at if kind == "8" else NO_CUE


def _yields(kind: str, held: str, between: str) -> bool:
    """Whether a cue adds nothing to the one whose scope it is in."""
    if held in HYPOTHETICALS:
        return not any(other in JOINTS for other in between)  # "to ensure resolution of"
    if kind == "7":
        return held in "NTW!" and between[-1:] in ("", "q", "g", "|")  # "no history of"
    if kind in "1245L" and between[-1:] not in (",", "&"):
        # "no opacity suggestive of", "may be consistent with"
        return held in NEGATIONS or (held in "126" and kind in "45L")
    return False


def _looks_back(shape: str, at: int) -> bool:
    kind, before, after = shape[at], shape[at - 1 : at], shape[at + 1 : at + 2]
    if kind in "NTW":
        # "pneumothorax: no", "pneumothorax   no", "... but pneumothorax is not"
        closes = not after and (before + kind in ("FN", "EN") or (before == "v" and "b" in shape))
        if not closes and (before not in (":", "2") or after in ("C", "S") or _OBJECT.match(shape, at + 1)):
            return False
        answer = shape[at:].partition(":")[0]
        return "k" not in answer and "l" not in answer  # "effusion: no larger, stable"
    if kind in "XZR25" and not _OBJECT.match(shape, at + 1):
        return True
    if kind in "XZR":  # "COVID-negative pneumonia", "the effusion has resolved leaving a scar"
        return before + kind in ("FZ", "EZ") or (before == "v" and bool(_TARGET.search(shape, 0, at)))
    return kind in "Y38"


def _govern_back(shape: str, cues: list[int], cue: int) -> None:
    """Apply a cue to its subject, which may be a list: "effusion and edema have resolved"."""
    kind = shape[cue]
    targets = "D" if kind == "R" else CONCEPTS + "uS"
    found = listed = False
    end = cue
    while end >= 0:
        start = max(shape.rfind(joint, 0, end) for joint in JOINTS) + 1
        part, joint = shape[start:end], shape[end]
        if end < cue and not (_shares(part, joint, kind, listed) if found else _refers(joint, kind)):
            return
        listed = listed or (found and joint != ",")
        for at in range(start, end):
            if shape[at] in "iyp" and _TARGET.search(shape, start, at) and _GRANTED.match(shape, at):
                break
            if shape[at] in targets and (cues[at] == NO_CUE or kind in NEGATIONS or shape[cues[at]] in "45"):
                cues[at] = cue
        found = found or bool(_SUBJECT.search(part))
        end = start - 1


def _refers(joint: str, cue: str) -> bool:
    """Whether a cue with no subject is about the part before the joint: "effusion, now resolved"."""
    if cue in "XR":
        return True
    return cue in "YT" if joint == "b" else joint in ",r_" and cue not in HYPOTHETICALS + "Z"


def _shares(part: str, joint: str, cue: str, listed: bool) -> bool:
    """Whether an earlier part belongs to the same subject. `listed`: an "and" or "or" has been passed."""
    if re.search(f"[G{CUES}]", part):
        return False
    if joint in "|!V":
        return True
    if cue in HYPOTHETICALS or re.search("[vek:]", part):
        return False
    if joint == "&":
        return cue in NEGATIONS or "l" not in part
    return joint == "," and listed and cue in NEGATIONS and "l" not in part


def _crosses(shape: str, active: int, at: int) -> bool:
    """Whether a cue's scope goes on past a joint."""
    cue, joint, covered, ahead = shape[active], shape[at], shape[active + 1 : at], at + 1
    if joint in "|V" or (cue == "6" and joint in ",&"):
        return True
    if joint in "b_" or (joint in "wr" and cue not in HYPOTHETICALS):
        return not covered and joint in "wr"
    if covered and not covered.strip("qg,"):
        return True  # "no acute, displaced fracture"
    if _NEW_STATEMENT.match(shape, ahead):
        gone = cue == "R" or (cue == "N" and joint == "&" and _GONE.fullmatch(covered))
        return bool(gone) and not _HAS_PREDICATE.match(shape, ahead)
    in_list = "," in covered
    if cue in HEDGES:
        if _HAS_VERB.match(shape, ahead) or (shape[at : at + 2] == ",&" and not in_list):
            return False
        return joint == "&" or in_list or bool(_HEDGED_LIST.match(shape, ahead))
    if joint == "," and _DENIED_LIST.match(shape, ahead):
        return True
    if cue == "T" and (joint == "&" or covered[:1] not in tuple(NOUNS + "u")):
        return False  # "not calcified, ...", unlike the Spanish "no fiebre, tos"
    if "|" in covered or (cue == "!" and joint == ","):
        return False  # the list has had its "or"
    if in_list:
        return "v" not in covered
    return not (_LIKELY_NEW.match(shape, ahead) or _HAS_VERB.match(shape, ahead))


def _ends(shape: str, active: int, at: int) -> bool:
    """Whether a cue's scope stops at a phrase within a part."""
    cue, kind = shape[active], shape[at]
    if kind == "c":  # "the diaphragm is not seen due to effusion"
        covered = shape[active:at]
        return (
            cue in NEGATIONS and bool(_TARGET.search(covered)) and (cue == "W" or not _NOUN.search(covered))
        )
    if kind in "e:Gv":
        stops = cue == "W" if kind == "v" else cue != "6"
        return stops and bool(_TARGET.search(shape, active, at))
    if kind in "lS":
        return at - 1 > active and bool(_RUN_ON.match(shape, at - 1))
    if kind == "C":
        return cue in NEGATIONS and shape[at + 1 : at + 2] not in ("|", "!")
    attribute = shape.rfind("A", active, at)
    return attribute >= 0 and cue not in HYPOTHETICALS and bool(_CHANGE_OF.match(shape, attribute))
