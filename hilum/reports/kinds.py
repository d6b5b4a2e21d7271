"""The part that a phrase plays in a sentence, as one letter.

A sentence's *shape* is the string of its letters, without the plain words: "No focal consolidation or left
effusion" is `NF|lF`. Grammar is written over shapes, so it is the same in every language, and it is worked
out once for all the sentences that share a shape.
"""

from hilum.ontology.labels import State

FINDING = "F"  #: one that reports routinely deny
REMARK = "E"  #: a finding that is seldom named unless it is there
DEVICE = "D"
ATTRIBUTE = "A"  #: enlarged, calcified
NORMALITY = "G"  #: normal, clear
UNKNOWN = "u"
SITE = "S"
QUALIFIER = "q"
AFFIRMING = "l"  #: a qualifier that is seldom denied: mild, left
LINE_END = "_"
PLAIN = ""

NOUNS = FINDING + REMARK + DEVICE
CONCEPTS = NOUNS + ATTRIBUTE + NORMALITY

#: The letter of each list in a language's cue file.
LISTS = {
    "negation": {"before": "N", "verb": "T", "preposition": "W", "either": "X", "after": "Y", "removal": "R"},
    "possible": {"before": "1", "either": "2", "after": "3"},
    "probable": {"before": "4", "either": "5", "link": "L", "alternative": "V"},
    "hypothetical": {"before": "7", "around": "8"},
    "grammar": {

            "and": "&",
            "or": "|",
            "nor": "!",
            "with": "w",
            "which": "r",
            "but": "b",
            "there": "e",
            "verb": "v"
        ,
        "the": "t", "of": "o", "of_the": "O", "in": "i", "over": "y", "beside": "p", "change": "C",
        "persisting": "k", "introducing": "g", "measure": "z", "plain": PLAIN,
    },
}
PUNCTUATION = {",": ",", "(": "(", ")": ")"} | dict.fromkeys(":=-–—", ":")

NEGATIONS, HEDGES, HYPOTHETICALS = "NTWXYR!", "12345L", "78"
CUES = NEGATIONS + HEDGES + HYPOTHETICALS
#: What divides a sentence into parts.
JOINTS = ",&|!Vwrb_"
#: What may stand between a preposition or a cue and its noun.
MODIFIERS = "tqlgkzAS"

#: What each cue says of the findings in its scope.
STATES = (
    dict.fromkeys(NEGATIONS, State.ABSENT)
    | dict.fromkeys("123", State.POSSIBLE)
    | dict.fromkeys("45LV|", State.PROBABLE)
    | dict.fromkeys(HYPOTHETICALS, State.UNMENTIONED)
)
