"""Scores, truth and history from wherever users keep them."""

import os
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from hilum.api.labelling import report_labels
from hilum.core.errors import InputError, listed, notice
from hilum.core.files import StrPath
from hilum.core.studies import orderable
from hilum.core.tables import Table, TableSource, read_table
from hilum.kg import Graph, load_graph
from hilum.ontology import Ontology, Vocabulary, ontology_for
from hilum.ontology.labels import LabelTable, read_labels
from hilum.reasoning.cohort import Cohort, join_cohort
from hilum.reasoning.history import History
from hilum.reasoning.reasoner import Reasoner
from hilum.reasoning.score_table import read_scores
from hilum.reasoning.scores import Scores
from hilum.reports.sources import TEXT_COLUMNS, holds_reports

#: One score table, or one for each of several detectors.
ScoreSources = TableSource | Scores | Sequence[TableSource]
HistorySource = TableSource | LabelTable | History | None


def load_scores(source: ScoreSources, ontology: Ontology) -> Scores:
    if isinstance(source, Scores):
        return source
    if isinstance(source, list | tuple) and not source:
        raise InputError("the scores have no rows")
    several = isinstance(source, list | tuple) and not isinstance(source[0], Mapping)
    return read_scores(cast(Sequence[TableSource], source if several else [source]), ontology)


def load_history(source: HistorySource, vocabulary: Vocabulary = None) -> History | None:
    """Patients' studies, from a table of labels or of report text. Load it once to use it many times."""
    if source is None or isinstance(source, History):
        return source
    ontology = ontology_for(vocabulary)
    if isinstance(source, LabelTable):
        labels = source
    elif (table := read_table(source, [*TEXT_COLUMNS, *ontology])).frame.is_empty():
        return None  # a new patient's
    elif is_report_table(table, ontology):
        labels = report_labels(table, name=table.name, vocabulary=vocabulary)
    else:
        labels = read_labels(table, ontology, joinable=False)
    return History(labels, ontology) if len(labels.studies) else None


def is_report_table(table: Table, ontology: Ontology) -> bool:
    """Whether a table's labels are to come from its text. If it has labels too, a notice says which are used."""
    if not holds_reports(table):
        return False
    labelled = [column for column in table.frame.columns if ontology.find(column)]
    if len(labelled) > 1:
        notice(f"{table.name}: its labels are used, not its text; `hilum label` reads the text")
    elif labelled:  # more likely a classifier's target than all that is known of the studies
        notice(f"{table.name}: its text is used, not its one label '{labelled[0]}'")
    return len(labelled) < 2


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
    knowledge = load_graph(graph, ontology_for(vocabulary) if vocabulary else None)
    read, labels = (
        load_scores(scores, knowledge.ontology).without_empty(),
        read_labels(truth, knowledge.ontology),
    )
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
    return blank, join_cohort(read, labels, earlier, knowledge.ontology)
