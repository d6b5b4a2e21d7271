"""Fitting a reasoner to any detector's scores, applying it, explaining it and evaluating it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Union, cast

import numpy as np
import polars as pl

from hilum.core.errors import InputError, UsageError, listed, notice
from hilum.core.files import StrPath
from hilum.core.output import check_output, write_table
from hilum.core.tables import TableSource, read_table
from hilum.kg import Graph, load_graph
from hilum.ontology import NAMESPACE, Finding, Ontology, load_ontology
from hilum.ontology.labels import LabelTable, read_labels
from hilum.reasoning import stored
from hilum.reasoning.adjusted import Adjusted, find_study
from hilum.reasoning.cohort import Cohort, join_cohort
from hilum.reasoning.evaluation import Evaluation, evaluate_methods
from hilum.reasoning.explanation import Explanation
from hilum.reasoning.fitting import Settings, fit_reasoner
from hilum.reasoning.history import History, orderable
from hilum.reasoning.objective import Goal, Objective
from hilum.reasoning.reasoner import Method, Reasoner
from hilum.reasoning.rule import Rule
from hilum.reasoning.score_table import read_scores
from hilum.reasoning.scores import Detector, Scores
from hilum.reasoning.search import Configuration, Measure, Search

if TYPE_CHECKING:
    from hilum.reports.labeller import Labeller

#: One score table, or one for each of several detectors.
ScoreSources = TableSource | Scores | Sequence[TableSource]
HistorySource = TableSource | LabelTable | History | None
ReasonerSource = StrPath | Reasoner | None
#: Files that extend the ontology, or an ontology or labeller that has them loaded.
Vocabulary = Union[StrPath, Sequence[StrPath], Ontology, "Labeller", None]

BUNDLED = Path(stored.__file__).with_name("default.json")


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
    _keep_inputs(output, scores, truth, history)
    if method != "rule" and (rule, search, configuration, maximise) != (None, "grid", "both", "paper-f1"):
        notice(f"the method {method} does not use the rule's options; add --method rule")
    if history is not None and method != "evidence":
        notice(f"the method {method} does not use history")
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
    _keep_inputs(output, reasoner, history)
    reasoner, ontology = _with_ontology(reasoner, vocabulary)
    read = _scores(scores, ontology)
    table = _adjusted(read, reasoner, load_history(history, vocabulary or ontology), ontology).table()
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
    reasoner, ontology = _with_ontology(reasoner, vocabulary)
    read = _scores(scores, ontology)
    if id is None and len(read) > 1:
        raise UsageError(f"{read.name}: holds {len(read):,} studies; say which by its id")
    read = read.take(np.array([0 if id is None else find_study(read, str(id))]))
    explanation = _adjusted(read, reasoner, load_history(history, vocabulary or ontology), ontology).explain(
        0, without
    )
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
    _keep_inputs(output, scores, truth, history)
    # Without a history, the truth still tells which findings are a patient's first.
    blank, cohort = load_cohort(scores, truth, graph, history, vocabulary, truth_as_history=history is None)
    evaluation = evaluate_methods(
        blank, cohort, settings, folds=folds, resamples=resamples, use_history=history is not None
    )
    if output is not None:
        write_table(evaluation.table, output)
    if report is not None:
        from hilum.api.evaluation_report import write_report

        write_report(evaluation, report)
    return evaluation


def load_reasoner(source: StrPath | Reasoner) -> Reasoner:
    """A reasoner that `fit` wrote."""
    return source if isinstance(source, Reasoner) else stored.read_reasoner(source)


def choose_reasoner(
    detectors: Sequence[Detector], reasoner: ReasonerSource = None, ontology: Ontology | None = None
) -> Reasoner:
    """The given reasoner, if it is for these detectors; else the bundled one, if that is; else an unfitted one."""
    names = [detector.name for detector in detectors]
    if reasoner is not None:
        reasoner = load_reasoner(reasoner)
        reasoner.check(detectors)
        if any(names) and not reasoner.ensemble.identity:
            notice(
                f"the reasoner was fitted on scores that named no detector ({listed(reasoner.ensemble.labels)}); "
                f"it is right for {listed(filter(None, names))} only if they came from there"
            )
        return reasoner
    if (bundled := _bundled()) and list(bundled.ensemble.names) == names:
        return bundled
    notice(
        f"no reasoner is fitted for {listed(d.label or 'these scores' for d in detectors)}, so raw scores are used; "
        "to fit one: hilum fit SCORES.csv --truth LABELS.csv -o reasoner.json"
    )
    return Reasoner.unfitted(detectors, Graph(load_graph().corpora, ontology or load_ontology()))


def load_history(source: HistorySource, vocabulary: Vocabulary = None) -> History | None:
    """Patients' studies, from a table of labels or of report text. Load it once to use it many times."""
    if source is None or isinstance(source, History):
        return source
    if isinstance(source, list | tuple | pl.DataFrame) and not len(source):
        return None
    ontology = _ontology(vocabulary)
    return History(
        source if isinstance(source, LabelTable) else _labels(source, ontology, vocabulary), ontology
    )


def load_cohort(
    scores: ScoreSources,
    truth: TableSource | LabelTable,
    graph: StrPath | Graph | None,
    history: HistorySource,
    vocabulary: Vocabulary = None,
    *,
    truth_as_history: bool = False,
) -> tuple[Reasoner, Cohort]:
    """The unfitted reasoner for these scores, and the studies to fit it on."""
    knowledge = load_graph(graph, _ontology(vocabulary) if vocabulary else None)
    read, labels = _scores(scores, knowledge.ontology), read_labels(truth, knowledge.ontology)
    same = history is truth or (isinstance(history, str | os.PathLike) and history == truth)
    same = same or (truth_as_history and orderable(labels.studies).any())
    earlier = (
        History(labels, knowledge.ontology)
        if same
        else load_history(history, vocabulary or knowledge.ontology)
    )
    blank = Reasoner.unfitted(read.detectors, knowledge)
    unknown = ~blank.knowledge.positives.any(axis=0)
    if unknown.any() and len(blank.findings) > 1:
        notice(
            f"the graph has no study with {listed(np.array(blank.findings)[unknown])}, so gives no prior for it"
        )
    return blank, join_cohort(read, labels, earlier)


def review_history(reasoner: Reasoner, history: History | None, studies: pl.DataFrame) -> None:
    """Give notice where a history will not be used, with the cause."""
    if history and not reasoner.persistence:
        notice(
            "this reasoner does not weigh history, which is only listed; `hilum fit --history` tests whether it helps"
        )
    if history:
        history.review(studies)


def _with_ontology(source: ReasonerSource, vocabulary: Vocabulary) -> tuple[Reasoner | None, Ontology]:
    """A reasoner knows its own findings, so the vocabulary that it was fitted with is not needed again."""
    reasoner, ontology = None if source is None else load_reasoner(source), _ontology(vocabulary)
    known = dict(zip(reasoner.findings, reasoner.names, strict=True)) if reasoner else {}
    own = [Finding(id=f, iri=NAMESPACE + f, name=name) for f, name in known.items() if f not in ontology]
    return reasoner, Ontology([*ontology.values(), *own], ontology.triples) if own else ontology


def _adjusted(
    scores: Scores, given: Reasoner | None, history: History | None, ontology: Ontology
) -> Adjusted:
    reasoner = choose_reasoner(scores.detectors, given, ontology)
    if absent := [finding for finding in reasoner.findings if finding not in scores.findings]:
        notice(
            f"{scores.name}: not assessed, for lack of a column: {listed(absent)}; so every study is for review"
        )
    review_history(reasoner, history, scores.studies)
    return reasoner.adjust(scores, history)


@cache
def _bundled() -> Reasoner | None:
    return stored.read_reasoner(BUNDLED) if BUNDLED.exists() else None


def _objective(goal: Goal | None, sensitivity: float | None) -> Objective:
    if sensitivity is None:
        return Objective(goal or "f1")
    if goal not in (None, "sensitivity"):
        raise UsageError(f"a required sensitivity is an objective of its own, so it does not go with {goal}")
    return Objective("sensitivity", sensitivity)


def _ontology(vocabulary: Vocabulary) -> Ontology:
    if isinstance(vocabulary, Ontology):
        return vocabulary
    if vocabulary is None or isinstance(vocabulary, str | os.PathLike):
        vocabulary = [] if vocabulary is None else [vocabulary]
    return load_ontology(*vocabulary) if isinstance(vocabulary, Sequence) else vocabulary.ontology


def _scores(source: ScoreSources, ontology: Ontology) -> Scores:
    if isinstance(source, Scores):
        return source
    if isinstance(source, list | tuple) and not source:
        raise InputError("the scores have no rows")
    several = isinstance(source, list | tuple) and not isinstance(source[0], Mapping)
    return read_scores(cast(Sequence[TableSource], source if several else [source]), ontology)


def _labels(source: TableSource, ontology: Ontology, vocabulary: Vocabulary) -> LabelTable:
    """Labels as given, or, where the table has text and no labels, as the labeller reads them."""
    from hilum.reports.sources import TEXT_COLUMNS, text_columns

    table = read_table(source, [*TEXT_COLUMNS, *ontology])
    if not text_columns(table) or any(ontology.find(column) for column in table.frame.columns):
        return read_labels(table, ontology, joinable=False)
    from hilum.api.labelling import report_labels
    from hilum.reports.labeller import Labeller

    if isinstance(vocabulary, Ontology):
        vocabulary = None if vocabulary.triples is load_ontology().triples else Labeller(vocabulary)
    return report_labels(table, name=table.name, vocabulary=vocabulary)


def _keep_inputs(output: StrPath | None, *inputs: object) -> None:
    given = (one for source in inputs for one in (source if isinstance(source, list | tuple) else [source]))
    paths = (Path(path).resolve() for path in given if isinstance(path, str | os.PathLike))
    if output is not None and Path(output).resolve() in paths:
        raise UsageError(f"{output}: is also an input, and would be overwritten")
