"""Two findings weighed: "favor edema over pneumonia" is read as "favor edema, but possibly pneumonia"."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping

from hilum.reports.kinds import HYPOTHETICALS, NEGATIONS
from hilum.reports.lexicon import Entry, Scan
from hilum.reports.wording import fold

_BUT, _POSSIBLY, _PROBABLY = Entry("b", 0), Entry("1"), Entry("4")
#: A finding and its hedge, in either order.
_HEDGED = re.compile("(?:[FE][^b_]*[245]|[145L][^b_]*[FE][lSiot]*)$")
#: "no findings to favor"
_UNASSERTED = re.compile(f"[{NEGATIONS}{HYPOTHETICALS}][^,b_]*$")
_RIVAL = re.compile("[otqgl]*S?[FE]")


def with_comparisons(words: list[str], scan: Scan, comparing: Mapping[str, tuple[str, ...]]) -> Scan:
    entries, starts = scan
    for place in (place for place, word in enumerate(words) if word in comparing):
        before = fold(" ".join(["", *words[:place], ""]))
        if not any(f" {phrase} " in before for phrase in comparing[words[place]]):
            continue
        at, after = bisect_left(starts, place), bisect_right(starts, place)
        in_phrase = after > 0 and starts[after - 1] + entries[after - 1].length > place + (at < after)
        shape = "".join(entry.kind for entry in entries)
        asserted = _HEDGED.search(shape, 0, at) and not _UNASSERTED.search(shape, 0, at)
        if asserted and not in_phrase and _RIVAL.match(shape, after):
            entries[at:after] = _BUT, _PROBABLY if shape[at - 1] == "2" else _POSSIBLY  # "less likely than"
            starts[at:after] = place, place
    return scan
