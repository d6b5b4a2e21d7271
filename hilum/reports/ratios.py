"""A measured ratio, read as the word that it stands for: "CTR is 0.6" as "CTR is enlarged"."""

import re
from bisect import bisect_left

from hilum.reports.language import Language
from hilum.reports.lexicon import Entry, Lexicon, Scan
from hilum.reports.senses import Limit, Senses
from hilum.reports.wording import fold

#: Over a sentence's words: 0.6, 60 (per cent), 17/30 or 17 cm / 30 cm.
_VALUE = re.compile(r"(?i)([0-9.]+)(?: [cm]m)?(?: [/:] ([0-9][0-9.]*)(?: [cm]m)?)?")
#: Between the ratio's name and its value there is no other subject, and no verdict that the number would repeat.
_LEAD = re.compile("[v:(oOiypqkg]*")
#: The report's own verdict stands: "CTR 0.52, normal for an AP view".
_VERDICT = re.compile("[,(:rv]*G(?!S)")


class Ratios:
    def __init__(self, senses: Senses, lexicon: Lexicon, language: Language) -> None:
        self._senses, self._language = senses, language
        #: The phrases that name a ratio.
        self.named = frozenset(entry for entry in lexicon.entries.values() if entry.name in senses.limits)

    def judged(self, words: list[str], scan: Scan) -> Scan:
        """The scan, with each ratio's value turned into an attribute."""
        entries, starts = scan
        for at in reversed([at for at, entry in enumerate(entries) if entry in self.named]):
            after = starts[at] + entries[at].length
            first = next((n for n in range(after, len(words)) if words[n][0] in "0123456789"), len(words))
            value = _VALUE.match(" ".join(words[first : first + 5]).replace(",", "."))
            if not value:
                continue
            length = value[0].count(" ") + 1
            low, high = bisect_left(starts, first), bisect_left(starts, first + length)
            shape = "".join(entry.kind for entry in entries)
            if not _LEAD.fullmatch(shape, at + 1, low) or _VERDICT.match(shape, high):
                continue
            ratio = float(value[1]) / (float(value[2] or 0) or (100 if float(value[1]) > 1 else 1))
            lead = set(map(fold, words[after:first]))
            if name := self._verdict(ratio, lead, self._senses.limits[entries[at].name]):
                sign = self._senses.signs[name]
                entries[at + 1 : high] = [Entry(sign.kind, length, sign=sign, name=name)]
                starts[at + 1 : high] = [first]
        return scan

    def _verdict(self, ratio: float, lead: set[str], limit: Limit) -> str | None:
        """The sign that a value amounts to, if it is plausible and any "under" or "over" leaves no doubt."""
        if not limit.most / 2 <= ratio < limit.most * 2:
            return None
        if lead & self._language.under:
            return limit.within if ratio <= limit.most else None
        if lead & self._language.over:
            return limit.above if ratio >= limit.most else None
        return limit.above if ratio > limit.most else limit.within
