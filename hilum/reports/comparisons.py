"""One finding preferred to another: "favor edema over pneumonia" is read as "..., but possibly pneumonia"."""

import re
from bisect import bisect_left, bisect_right

from hilum.reports.lexicon import Entry, Scan

_BUT_POSSIBLY = [Entry("b", 0), Entry("1")]
#: A finding and its hedge, in either order.
_PREFERRED = re.compile("(?:[FE][^b_]*[45]|[145L][^b_]*[FE][lSiot]*)$")
#: With an article or a site of its own it is a place: "likely a nodule over the effusion".
_RIVAL = re.compile("[qgl]*S?[FE]")


def with_comparisons(words: list[str], scan: Scan, than: frozenset[str]) -> Scan:
    entries, starts = scan
    for place in (place for place, word in enumerate(words) if word in than):
        at, after = bisect_left(starts, place), bisect_right(starts, place)
        in_phrase = after > 0 and starts[after - 1] + entries[after - 1].length > place + (at < after)
        shape = "".join(entry.kind for entry in entries)
        if not in_phrase and _PREFERRED.search(shape, 0, at) and _RIVAL.match(shape, after):
            entries[at:after], starts[at:after] = _BUT_POSSIBLY, [place, place]
    return scan
