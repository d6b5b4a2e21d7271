"""Fitting a reasoner by any of the three methods, with triage if asked."""

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from hilum.core.arrays import Flags
from hilum.core.errors import InputError, UsageError, listed, notice
from hilum.core.folds import patient_folds
from hilum.reasoning.cohort import Cohort
from hilum.reasoning.evidence import Learner, fit_evidence
from hilum.reasoning.objective import Objective
from hilum.reasoning.reasoner import Method, Reasoner
from hilum.reasoning.rule import Rule
from hilum.reasoning.search import Configuration, Measure, RuleProblem, Search, search_grid, search_optuna
from hilum.reasoning.triage import CLEARED, RULED_OUT, Risk, Triage, safe_threshold

FOLDS = 5


@dataclass(frozen=True)
class Settings:
    """How to fit; `hilum.fit` describes each field."""

    method: Method = "evidence"
    objective: Objective = Objective()  # noqa: RUF009 (it is frozen)
    search: Search = "grid"
    configuration: Configuration = "both"
    maximise: Measure = "paper-f1"
    rule: Rule | None = None
    trials: int = 200
    clear_normals: float | None = None
    seed: int = 0
    relations: bool = True  #: whether other findings are tried as evidence

    def __post_init__(self) -> None:
        kinds = {"method": Method, "search": Search, "configuration": Configuration, "maximise": Measure}
        for name, kind in kinds.items():
            if getattr(self, name) not in get_args(kind):
                raise UsageError(
                    f"{name} cannot be {getattr(self, name)!r}; choose from {', '.join(get_args(kind))}"
                )
        if self.clear_normals is not None and not 0.5 <= self.clear_normals < 1:
            raise UsageError(
                f"--clear-normals takes a sensitivity from 0.5 to below 1, such as 0.99, not {self.clear_normals:g}"
            )
        if self.trials < 1 or not 0 <= self.seed < 2**32:
            raise UsageError("trials must be at least 1, and the seed from 0 to 4,294,967,295")


def fit_reasoner(blank: Reasoner, cohort: Cohort, settings: Settings) -> Reasoner:
    """`blank` is the unfitted reasoner for the cohort's detectors."""
    whole = fit_thresholds(blank, cohort, settings.objective)
    patients = len(np.unique(cohort.patients))
    record: dict[str, Any] = {
        "studies": len(cohort),
        "patients": patients,
        "objective": settings.objective.goal,
        "seed": settings.seed,
    }
    if settings.objective.goal == "sensitivity":
        record["sensitivity"] = settings.objective.sensitivity
    reasoner = replace(whole.reasoner, method=settings.method, record=record)
    learners, held_out = [], []
    if patients >= FOLDS and (settings.method == "evidence" or settings.clear_normals):
        folds = patient_folds(cohort.patients, FOLDS, seed=settings.seed)
        held_out = [folds == fold for fold in range(FOLDS)]
        learners = [fit_thresholds(blank, cohort[~rows], settings.objective) for rows in held_out]
    if settings.method == "rule":
        reasoner = _with_searched_rule(reasoner, cohort, settings)
    elif (
        settings.method == "evidence"
        and learners
        and all(each.reasoner.baseline.fitted.any() for each in learners)
    ):
        tests = [cohort[rows] for rows in held_out]
        reasoner = fit_evidence(
            replace(whole, reasoner=reasoner), learners, tests, relations=settings.relations
        )
    if settings.clear_normals:
        reasoner = _with_triage(replace(whole, reasoner=reasoner), learners, held_out, settings.clear_normals)
    return reasoner


def fit_thresholds(blank: Reasoner, cohort: Cohort, objective: Objective) -> Learner:
    """Thresholds alone: the detectors' weights, and each finding's calibration and threshold."""
    ensemble = blank.ensemble.fitted(cohort.each, cohort.truth, cohort.weights)
    baseline = blank.baseline.tuned(ensemble.combine(cohort.each), cohort.truth, cohort.weights, objective)
    return Learner(
        replace(blank, ensemble=ensemble, baseline=baseline, thresholds=baseline.thresholds),
        cohort,
        objective,
    )


def rule_problem(reasoner: Reasoner, cohort: Cohort) -> RuleProblem:
    if not reasoner.baseline.fitted.any():
        raise InputError(
            "the rule needs a finding with both a positive and a negative study, and there is none"
        )
    if np.isnan(reasoner.knowledge.weight).all():
        raise InputError(
            f"the rule needs the graph's weights, and it has none between {listed(reasoner.findings)}; "
            "count a graph with `hilum learn` and give it as --graph"
        )
    scores = reasoner.ensemble.combine(cohort.each)
    return RuleProblem(scores, reasoner.baseline.raw_thresholds, cohort.truth, reasoner.knowledge.weight)


def with_bare_rule(reasoner: Reasoner, rule: Rule) -> Reasoner:
    """The paper's method: the rule on raw scores."""
    return replace(reasoner, method="rule", rule=rule, thresholds=reasoner.baseline.raw_thresholds)


def _with_searched_rule(reasoner: Reasoner, cohort: Cohort, settings: Settings) -> Reasoner:
    problem, measure, rule = rule_problem(reasoner, cohort), settings.maximise, settings.rule
    found: dict[str, Any] = {"by": "given" if rule else settings.search, "measure": measure}
    found["thresholds_alone"] = problem.value(Rule(1, 0, 0, 0), measure)
    if rule is None:
        rule = search_grid(problem, measure)[settings.configuration]
        found |= {"configuration": settings.configuration, "best_on_grid": problem.value(rule, measure)}
        if settings.search == "optuna":
            rule = search_optuna(
                problem, measure, settings.configuration, trials=settings.trials, seed=settings.seed
            )
            found["trials"] = settings.trials
    found["value"] = problem.value(rule, measure)
    return replace(with_bare_rule(reasoner, rule), record={**reasoner.record, "search": found})


def _with_triage(
    whole: Learner, learners: list[Learner], held_out: list[Flags], sensitivity: float
) -> Reasoner:
    """Each study's risk comes from a fit that left its patient out, and the threshold from those risks."""
    reasoner, cohort, constraints = whole.reasoner, whole.cohort, whole.reasoner.constraints
    mattering = constraints.mattering
    covers: tuple[str, ...] = ("normal",)
    if cohort.normal is None:
        verdict, mattering = RULED_OUT, mattering & reasoner.baseline.fitted
        covers = tuple(np.array(reasoner.findings)[mattering].tolist())
        abnormal = np.asarray(cohort.suspected[:, mattering].any(axis=1))
    else:
        verdict, abnormal = CLEARED, ~cohort.normal
    start, risks = (
        Risk(mattering, constraints.normal, np.array([1.0, 1.0, 0.0])),
        np.full(len(cohort), np.nan),
    )
    for learner, rows in zip(learners, held_out, strict=True):
        risk = start.fitted(learner.trace.calibrated, abnormal[~rows])
        risks[rows] = risk.of(learner.reasoner.trace(cohort[rows].inputs(learner.reasoner)).calibrated)
    counted = abnormal & ~np.isnan(risks)
    bound = safe_threshold(risks[counted], cohort.patients[counted], sensitivity)
    found: dict[str, Any] = {
        "sensitivity": sensitivity,
        "abnormal": int(abnormal.sum()),
        "needed": bound.needed,
    }
    triage = None
    if bound.threshold is None:
        notice(
            f"triage clears nothing: a sensitivity of {sensitivity:g} needs at least {bound.needed:,} abnormal "
            f"studies (more, where they share patients), and there are {(counted if learners else abnormal).sum():,}"
        )
    elif abnormal.all():
        notice("triage clears nothing: the truth has no normal study")
    else:
        triage = Triage(
            verdict, covers, sensitivity, start.fitted(whole.trace.calibrated, abnormal), bound.threshold
        )
        passed = (risks < bound.threshold) & ~reasoner.doubtful(whole.trace)
        share = float(passed[~abnormal].mean())
        found |= {"missed": bound.missed, "assured": bound.assured, "share_of_normals": share}
    return replace(reasoner, triage=triage, record={**reasoner.record, "triage": found})
