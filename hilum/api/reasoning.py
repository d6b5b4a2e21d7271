"""Fitting a reasoner to any detector's scores, applying it, explaining it and evaluating it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from hilum.api.reasoners import (
    ReasonerSource,
    choose_reasoner,
    load_reasoner,
    review_history,
    with_own_findings,
)
from hilum.api.sources import HistorySource, ScoreSources, load_cohort, load_history, load_scores
from hilum.core.calibration import one_thread
from hilum.core.errors import UsageError, listed, notice
from hilum.core.files import StrPath, check_apart
from hilum.core.output import check_output, write_table
from hilum.core.tables import TableSource
from hilum.kg import Graph
from hilum.ontology import Ontology, Vocabulary, ontology_for
from hilum.ontology.labels import LabelTable
from hilum.reasoning.adjusted import find_study
from hilum.reasoning.evaluation import Evaluation, evaluate_methods
from hilum.reasoning.explanation import Explanation
from hilum.reasoning.fitting import Settings, fit_reasoner
from hilum.reasoning.history import History
from hilum.reasoning.objective import Goal, Objective
from hilum.reasoning.reasoner import Method, Reasoner
from hilum.reasoning.rule import Rule
from hilum.reasoning.scores import Scores
from hilum.reasoning.search import Configuration, Measure, Search


def fit(
    scores: ScoreSources,
    truth: TableSource | LabelTable,
    *,
    graph: StrPath | Graph | None = None,
    history: HistorySource = None,
    method: Method = "evidence",
    objective: Goal | None = None,
    sensitivity: float | None = None,
    search: Search = "grid",
    configuration: Configuration = "both",
    maximise: Measure = "paper-f1",
    rule: Rule | None = None,
    trials: int = 200,
    clear_normals: float | None = None,
    seed: int = 0,
    vocabulary: Vocabulary = None,
    output: StrPath | None = None,
) -> Reasoner:
    """Tune a reasoner for the detector behind `scores`, and write it to `output` if given.

    Thresholds are tuned for `objective`: each finding's F1, the mean F1 per image, or a required `sensitivity`.
    The method `rule` uses the given `rule`, or else lets `search` `maximise` a measure in one `configuration`.
    `clear_normals` is the sensitivity to abnormal studies that triage must keep.
    """
    goal = _objective(objective, sensitivity)
    settings = Settings(method, goal, search, configuration, maximise, rule, trials, clear_normals, seed)
    if output is not None and Path(output).suffix.lower() != ".json":
        raise UsageError(f"{output}: a reasoner is JSON, so its name must end in .json")
    check_apart(output, scores, truth, history, vocabulary)
    if method != "rule" and (rule, search, configuration, maximise) != (None, "grid", "both", "paper-f1"):
        notice(f"the method {method} does not use the rule's options; add --method rule")
    if history is not None and method != "evidence":
        notice(f"the method {method} does not use history")
    with one_thread():
        reasoner = fit_reasoner(*load_cohort(scores, truth, graph, history, vocabulary), settings)
    if output is not None:
        reasoner.save(output)
    return reasoner


def adjust(
    scores: ScoreSources,
    reasoner: ReasonerSource = None,
    *,
    history: HistorySource = None,
    vocabulary: Vocabulary = None,
    output: StrPath | None = None,
) -> pl.DataFrame:
    """The table of findings for these scores, also written to `output` if given.

    Without a `reasoner`, the one that `choose_reasoner` picks. A study with a missing score has an `error`.
    """
    if output is not None:
        check_output(output)
    check_apart(output, scores, reasoner, history, vocabulary)
    read, reasoner, earlier, _ = _prepared(scores, reasoner, history, vocabulary)
    review_history(reasoner, earlier, read.studies)
    table = reasoner.adjust(read, earlier).table()
    if output is not None:
        write_table(table, output)
    return table


def explain(
    scores: ScoreSources,
    reasoner: ReasonerSource = None,
    *,
    id: str | None = None,
    finding: str | None = None,
    history: HistorySource = None,
    without: Iterable[str] = (),
    vocabulary: Vocabulary = None,
    chart: StrPath | None = None,
) -> Explanation:
    """One study step by step, or one `finding` of it. `id` may be left out if there is only one study.

    `without` holds the keys of steps whose evidence is switched off. `chart` gets a waterfall chart.
    """
    read, reasoner, earlier, ontology = _prepared(scores, reasoner, history, vocabulary)
    if id is None and len(read) > 1:
        raise UsageError(f"{read.name}: holds {len(read):,} studies; say which by its id")
    read = read.take(np.array([0 if id is None else find_study(read, str(id))]))
    review_history(reasoner, earlier, read.studies)
    explanation = reasoner.adjust(read, earlier).explain(0, without)
    if finding is not None:
        if (wanted := ontology.resolve(finding)) not in read.findings:
            raise UsageError(f"{wanted} is not assessed: the detector scores {listed(read.findings, 20)}")
        explanation = replace(
            explanation, findings=tuple(f for f in explanation.findings if f.finding == wanted)
        )
    if chart is not None:
        from hilum.api.waterfall import draw_waterfall

        draw_waterfall(explanation, chart)
    return explanation


def evaluate(
    scores: ScoreSources,
    truth: TableSource | LabelTable,
    *,
    graph: StrPath | Graph | None = None,
    history: HistorySource = None,
    objective: Goal | None = None,
    sensitivity: float | None = None,
    maximise: Measure = "paper-f1",
    folds: int = 5,
    resamples: int = 200,
    seed: int = 0,
    vocabulary: Vocabulary = None,
    output: StrPath | None = None,
    report: StrPath | None = None,
) -> Evaluation:
    """Cross-validate every method and control by patient. `output` gets the table, and `report` an HTML page."""
    settings = Settings("evidence", _objective(objective, sensitivity), maximise=maximise, seed=seed)
    if output is not None:
        check_output(output)
    if report is not None and Path(report).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{report}: the report is a web page, so its name must end in .html")
    check_apart(output, scores, truth, history, vocabulary)
    # Without a history, the truth still tells which findings are a patient's first.
    blank, cohort = load_cohort(scores, truth, graph, history, vocabulary, truth_as_history=history is None)
    with one_thread():
        evaluation = evaluate_methods(
            blank, cohort, settings, folds=folds, resamples=resamples, use_history=history is not None
        )
    if output is not None:
        write_table(evaluation.table, output)
    if report is not None:
        from hilum.api.evaluation_report import write_report

        write_report(evaluation, report)
    return evaluation


def _prepared(
    scores: ScoreSources, source: ReasonerSource, history: HistorySource, vocabulary: Vocabulary
) -> tuple[Scores, Reasoner, History | None, Ontology]:
    given = None if source is None else load_reasoner(source)
    ontology = with_own_findings(ontology_for(vocabulary), given)
    read = load_scores(scores, ontology)
    if given:
        read = read.without_empty(keep=given.findings)
    reasoner = choose_reasoner(read.detectors, given, ontology)
    if absent := [finding for finding in reasoner.findings if finding not in read.findings]:
        notice(
            f"{read.name}: not assessed, for lack of a column: {listed(absent)}; so every study is for review"
        )
    return read, reasoner, load_history(history, vocabulary or ontology), ontology


def _objective(goal: Goal | None, sensitivity: float | None) -> Objective:
    if sensitivity is None:
        return Objective(goal or "f1")
    if goal not in (None, "sensitivity"):
        raise UsageError(f"a required sensitivity is an objective of its own, so it does not go with {goal}")
    return Objective("sensitivity", sensitivity)
