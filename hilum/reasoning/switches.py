"""Switching pieces of one study's evidence off, by their keys."""

from collections.abc import Collection, Sequence

import numpy as np

from hilum.core.errors import UsageError
from hilum.reasoning.context import FACTS
from hilum.reasoning.reasoner import Inputs

ALL_FINDINGS, HISTORY = "findings", "history"


def finding_key(finding: str) -> str:
    return f"finding:{finding}"


def study_key(back: int) -> str:
    """The key of the earlier study that lies `back` studies before this one, from 1."""
    return f"{HISTORY}:{back}"


def check_keys(keys: Collection[str], findings: Sequence[str]) -> None:
    known = {ALL_FINDINGS, HISTORY, *FACTS, *map(finding_key, findings)}
    for key in keys:
        if key not in known and _studies_back(key) is None:
            raise UsageError(
                f"no evidence has the key '{key[:60]}' to switch off; use {HISTORY}, {study_key(1)} for the last "
                f"study, {', '.join(FACTS)}, {ALL_FINDINGS}, or one as in {finding_key(findings[0])}"
            )


def switched(study: Inputs, findings: Sequence[str], variants: Sequence[Collection[str]]) -> Inputs:
    """A single study once for each variant, without the evidence that the variant's keys name."""
    keys = list(map(finding_key, findings))
    muted = np.array([[ALL_FINDINGS in off or key in off for key in keys] for off in variants])
    context, past = study.context, study.past
    if context is not None:
        context = np.where([[fact in off for fact in FACTS] for off in variants], np.nan, context)
    if past:
        rows = past.earlier(0)
        # Most variants keep the whole history, so each distinct one is laid out once.
        dropped = [frozenset(key for key in off if key.startswith(HISTORY)) for off in variants]
        distinct = list(dict.fromkeys(dropped))
        kept = []
        for off in distinct:
            gone = [-back for back in map(_studies_back, off) if back and back <= len(rows)]
            kept.append(rows[:0] if HISTORY in off else np.delete(rows, gone))
        past = past.variants(0, kept)[np.array([distinct.index(off) for off in dropped])]
    return Inputs(study.scores.repeat(len(variants), axis=0), context, past, muted)


def _studies_back(key: str) -> int | None:
    kind, _, number = key.partition(":")
    return int(number) if kind == HISTORY and number.isdecimal() and len(number) < 10 else None
