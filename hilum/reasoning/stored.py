"""A reasoner as one readable JSON file."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, get_args

import numpy as np

from hilum.core.arrays import Flags, Floats
from hilum.core.errors import HilumError, InputError
from hilum.core.files import StrPath, read_stored, write_stored
from hilum.reasoning.baseline import Baseline
from hilum.reasoning.constraints import Constraints
from hilum.reasoning.context import FACTS, Context
from hilum.reasoning.ensemble import Ensemble
from hilum.reasoning.knowledge import Knowledge
from hilum.reasoning.persistence import TERMS, Persistence
from hilum.reasoning.reasoner import Method, Reasoner
from hilum.reasoning.relations import Relations
from hilum.reasoning.rule import Rule
from hilum.reasoning.triage import CLEARED, RULED_OUT, Risk, Triage

VERSION = 1
_FOLLOW_UPS = ("never", "gained", "lost", "kept")
_RISK_TERMS = ("findings", "normal", "intercept")

Json = Mapping[str, Any]


def save_reasoner(reasoner: Reasoner, path: StrPath) -> None:
    findings, ensemble, triage = reasoner.findings, reasoner.ensemble, reasoner.triage
    content = {
        "method": reasoner.method,
        "detectors": [
            {"identity": name or None, "label": label, "weights": _named(findings, weights)}
            for name, label, weights in zip(ensemble.names, ensemble.labels, ensemble.weights, strict=True)
        ],
        "fit": reasoner.record,
        "rule": reasoner.rule and asdict(reasoner.rule),
        "triage": triage
        and {
            "verdict": triage.verdict,
            "covers": triage.covers,
            "sensitivity": triage.sensitivity,
            "risk_from": _chosen(findings, triage.risk.findings),
            "risk_weights": _named(_RISK_TERMS, triage.risk.weights),
            "risk_threshold": triage.threshold,
        },
        "usual_context": reasoner.context and _named(FACTS, reasoner.context.usual),
        "usual_log_days": reasoner.persistence and reasoner.persistence.usual_log_days,
        "findings": {finding: _finding(reasoner, column) for column, finding in enumerate(findings)},
        "graph": [
            _corpus(reasoner.knowledge, source, findings) for source in range(len(reasoner.knowledge.corpora))
        ],
    }
    write_stored(path, "reasoner", VERSION, content)


def _named(names: Sequence[str], values: np.ndarray, keep: Iterable[object] | None = None) -> dict[str, Any]:
    """The values by name, without zeros unless `keep` says which to write."""
    kept = values if keep is None else keep
    return {name: value for name, value, wanted in zip(names, values.tolist(), kept, strict=True) if wanted}


def _chosen(findings: Sequence[str], flags: Flags) -> list[str]:
    return list(_named(findings, flags))


def _finding(reasoner: Reasoner, column: int) -> Json:
    baseline, constraints = reasoner.baseline, reasoner.constraints
    described = {
        "name": reasoner.names[column],
        "critical": bool(constraints.critical[column]),
        "is_a": _chosen(reasoner.findings, constraints.is_a[column]),
        "normal": bool(constraints.normal[column]),
        "excludes_normal": bool(constraints.abnormal[column]),
        "threshold": reasoner.thresholds[column],
        "detector": {
            "fitted": bool(baseline.fitted[column]),
            "slope": baseline.slope[column],
            "intercept": baseline.intercept[column],
            "raw_threshold": baseline.raw_thresholds[column],
            "threshold": baseline.thresholds[column],
        },
    }
    if relations := reasoner.relations:
        described["other_findings"] = {
            "slope": relations.slope[column],
            "intercept": relations.intercept[column],
            "usual": relations.usual[column],
            "weights": _named(reasoner.findings, relations.weights[:, column]),
        }
    if reasoner.context:
        described["context"] = _named(FACTS, reasoner.context.weights[:, column])
    if persistence := reasoner.persistence:
        described["history"] = {
            "threshold": persistence.thresholds[column],
            "usual": persistence.usual[column],
            "weights": _named(TERMS, persistence.weights[:, column]),
        }
    return described


def _corpus(knowledge: Knowledge, source: int, findings: Sequence[str]) -> Json:
    pairs = knowledge.pair_source == source
    sources = np.flatnonzero(pairs.any(axis=1)).tolist()
    return {
        "corpus": knowledge.corpora[source],
        "studies": int(knowledge.studies[source]),
        "positives": _named(findings, knowledge.positives[source]),
        "together": {findings[a]: _named(findings, knowledge.together[a], pairs[a]) for a in sources},
        "weight": {findings[a]: _named(findings, knowledge.weight[a], pairs[a]) for a in sources},
        "follow_ups": {
            findings[n]: _named(_FOLLOW_UPS, knowledge.follow_ups[n].ravel())
            for n in np.flatnonzero(knowledge.follow_up_source == source).tolist()
        },
    }


def read_reasoner(path: StrPath) -> Reasoner:
    content = read_stored(path, "reasoner", VERSION)
    try:
        return _reasoner(content)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, HilumError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{path}: this reasoner is damaged: {cause}") from error


def _number(value: object, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"{value!r:.40} is not a number")
    if not low <= value <= high:
        raise ValueError(f"{value} is outside {low:g}..{high:g}")
    return float(value)


def _one_of(value: Any, choices: Sequence[Any]) -> Any:
    if value not in choices:
        raise ValueError(f"{value!r:.40} is none of {', '.join(map(str, choices))}")
    return value


def _array(names: Sequence[str], named: Json) -> Floats:
    values = np.zeros(len(names))
    for name, value in named.items():
        values[names.index(_one_of(name, names))] = _number(value)
    return values


def _reasoner(content: Json) -> Reasoner:
    findings, entries = tuple(content["findings"]), list(content["findings"].values())

    def column(part: str | None, name: str, *limits: float) -> Floats:
        return np.array([_number((entry[part] if part else entry)[name], *limits) for entry in entries])

    def matrix(names: Sequence[str], rows: Iterable[Json]) -> Floats:
        return np.stack([_array(names, row) for row in rows], axis=1)

    def flags(chosen: Iterable[str]) -> Flags:
        return _array(findings, dict.fromkeys(chosen, 1)) > 0

    detectors = content["detectors"]
    ensemble = Ensemble(
        tuple(str(detector["identity"] or "") for detector in detectors),
        tuple(str(detector["label"]) for detector in detectors),
        matrix(findings, (detector["weights"] for detector in detectors)).T,
    )
    baseline = Baseline(
        column("detector", "fitted") > 0,
        column("detector", "slope", 1e-9),
        column("detector", "intercept"),
        column("detector", "raw_threshold", 0, 1),
        column("detector", "threshold", 0, 1),
    )
    constraints = Constraints(
        column(None, "critical") > 0,
        np.stack([flags(entry["is_a"]) for entry in entries]),
        column(None, "excludes_normal") > 0,
        column(None, "normal") > 0,
    )
    relations = context = persistence = triage = None
    if any("other_findings" in entry for entry in entries):
        slope, intercept, usual = (column("other_findings", name) for name in ("slope", "intercept", "usual"))
        relations = Relations(
            slope, intercept, matrix(findings, (e["other_findings"]["weights"] for e in entries)), usual
        )
    if content["usual_context"] is not None:
        context = Context(
            matrix(FACTS, (e["context"] for e in entries)), _array(FACTS, content["usual_context"])
        )
    if content["usual_log_days"] is not None:
        weights, days = (
            matrix(TERMS, (e["history"]["weights"] for e in entries)),
            _number(content["usual_log_days"]),
        )
        persistence = Persistence(
            weights, column("history", "usual"), days, column("history", "threshold", 0, 1)
        )
    if stored := content["triage"]:
        triage = Triage(
            _one_of(stored["verdict"], (CLEARED, RULED_OUT)),
            tuple(map(str, stored["covers"])),
            _number(stored["sensitivity"], 0, 1),
            Risk(flags(stored["risk_from"]), constraints.normal, _array(_RISK_TERMS, stored["risk_weights"])),
            _number(stored["risk_threshold"]),
        )
    return Reasoner(
        findings=findings,
        names=tuple(str(entry["name"]) for entry in entries),
        method=_one_of(content["method"], get_args(Method)),
        ensemble=ensemble,
        baseline=baseline,
        thresholds=column(None, "threshold", 0, 1),
        constraints=constraints,
        knowledge=_knowledge(content["graph"], findings),
        relations=relations,
        rule=Rule(**content["rule"]) if content["rule"] else None,
        context=context,
        persistence=persistence,
        triage=triage,
        record=dict(content["fit"]),
    )


def _knowledge(corpora: Sequence[Json], findings: Sequence[str]) -> Knowledge:
    knowledge = Knowledge.empty(
        [str(c["corpus"]) for c in corpora], [c["studies"] for c in corpora], len(findings)
    )
    for source, corpus in enumerate(corpora):
        knowledge.positives[source] = _array(findings, corpus["positives"])
        for finding, together in corpus["together"].items():
            a, pairs = findings.index(finding), np.isin(findings, list(together))
            knowledge.pair_source[a, pairs] = source
            knowledge.together[a, pairs] = _array(findings, together)[pairs]
            knowledge.weight[a, pairs] = _array(findings, corpus["weight"][finding])[pairs]
        for finding, counts in corpus["follow_ups"].items():
            knowledge.follow_up_source[findings.index(finding)] = source
            knowledge.follow_ups[findings.index(finding)] = _array(_FOLLOW_UPS, counts).reshape(2, 2)
    return knowledge
