"""The part that a phrase plays in a sentence, as one letter.

A sentence's *shape* is the string of its letters, without the plain words: "No focal consolidation or left
effusion" is `NF|lF`. Grammar is written over shapes, so it is the same in every language, and it is worked
out once for all the sentences that share a shape.

    From the ontology                      Cues                                Grammar
    F  finding, often denied: effusion     N  no            1  may             ,  comma      v  is
    E  finding, seldom denied: scoliosis   T  not           2  possible        &  and        e  there is
    D  device                              W  without       3  not excluded    |  or         t  the
    A  attribute: enlarged                 M  non-          6  differential    !  nor        o  of
    G  normal, clear                       X  resolved      4  probably        V  versus     O  of the
    S  site                                Y  not seen      5  likely          w  with       i  in
    q  qualifier: acute                    Z  negative      L  to suggest      r  which      y  over
    l  affirming qualifier: mild, left     R  removed       7  if, recommend   b  but        p  beside
    u  a word that is not known                             8  is advised      _  new line   z  3 cm
                                                            9  please confirm  :  colon      k  stable
                                                                               C  change     g  a, new, large
                                                                               c  due to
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
REQUEST = "9"  #: also the mark that ends a direct question
PLAIN = ""

NOUNS = FINDING + REMARK + DEVICE
CONCEPTS = NOUNS + ATTRIBUTE + NORMALITY

#: The letter of each list in a language's cue file.
LISTS = {
    "negation": {
        "before": "N",
        "verb": "T",
        "preposition": "W",
        "either": "X",
        "answer": "Z",
        "prefix": "M",
        "after": "Y",
        "removal": "R",
    },
    "possible": {"before": "1", "either": "2", "after": "3", "list": "6"},
    "probable": {"before": "4", "either": "5", "link": "L", "alternative": "V"},
    "hypothetical": {"before": "7", "around": "8", "request": "9"},
    "grammar": {
        "and": "&",
        "or": "|",
        "nor": "!",
        "with": "w",
        "which": "r",
        "but": "b",
        "there": "e",
        "verb": "v",
        "cause": "c",
        "the": "t",
        "of": "o",
        "of_the": "O",
        "in": "i",
        "over": "y",
        "beside": "p",
        "change": "C",
        "persisting": "k",
        "introducing": "g",
        "measure": "z",
        "plain": PLAIN,
    },
}
PUNCTUATION = {",": ",", "(": "(", ")": ")", "(-)": "Y", "(+)": "v"} | dict.fromkeys([*":=-–—…", "..."], ":")

NEGATIONS, HEDGES, HYPOTHETICALS = "NTWXYZMR!", "123456L", "789"
CUES = NEGATIONS + HEDGES + HYPOTHETICALS
#: What divides a sentence into parts.
JOINTS = ",&|!Vwrb_"
#: What may stand between a preposition or a cue and its noun.
MODIFIERS = "tqlgkzAS"

#: What each cue says of the findings in its scope.
STATES = (
    dict.fromkeys(NEGATIONS, State.ABSENT)
    | dict.fromkeys("1236", State.POSSIBLE)
    | dict.fromkeys("45LV|", State.PROBABLE)
    | dict.fromkeys(HYPOTHETICALS, State.UNMENTIONED)
)
