"""Label tables: what each study's report, or its reader, says about each finding."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hilum.core.errors import InputError, listed, notice
from hilum.core.names import name_key
from hilum.core.studies import study_columns, study_names
from hilum.core.tables import Table, TableSource, read_table
from hilum.ontology.findings import NORMAL, Ontology
from hilum.ontology.owl import load_ontology


class State(IntEnum):
    """Ordered, so that of several mentions the greatest holds."""

    UNMENTIONED = 0
    ABSENT = 1
    POSSIBLE = 2
    PROBABLE = 3
    PRESENT = 4


MEANINGS = {
    word: int(state)
    for state, words in {
        State.PRESENT: "present 1 yes y true t positive sí si verdadero x",
        State.PROBABLE: "probable",
        State.POSSIBLE: "possible -1 uncertain",
        State.ABSENT: "absent 0 no n false f negative falso",
    }.items()
    for word in words.split()
}
LIST_COLUMNS = ("Finding Labels", "labels")
#: In NIH's and CheXpert's tables this means none of their own findings, which is far from `normal`.
NO_FINDING = ("nofinding", "nofindings")
#: Columns of Hilum's own tables and of NIH's that are known to name no finding.
NOT_FINDINGS = re.compile(
    r"text|report|findings|impression|language|error|split|detector|triage|originalimage.*|height|y"
)


@dataclass(frozen=True, eq=False)
class LabelTable:
    name: str
    studies: pl.DataFrame  #: in `STUDY_SCHEMA`
    findings: tuple[str, ...]
    states: NDArray[np.int8]  #: a `State` for each study and finding

    @property
    def positive(self) -> NDArray[np.bool_]:
        """Present or probable."""
        return self.states >= State.PROBABLE


def finding_columns(table: Table, ontology: Ontology, columns: Iterable[str] | None = None) -> dict[str, str]:
    """For each finding among `columns` (default: all), its column. Unknown ones are named in a notice."""
    described = study_names(table).values()
    matched: dict[str, str] = {}
    unknown = []
    for column in table.frame.columns if columns is None else columns:
        key = name_key(column)
        if column in described or NOT_FINDINGS.fullmatch(key):
            continue
        if key in NO_FINDING:
            notice(
                f"{table.name}: '{column}' is ignored, since it means none of a list; a 'normal' column is used"
            )
        elif (finding := ontology.find(column)) is None:
            unknown.append(column)
        elif matched.setdefault(finding, column) != column:
            raise InputError(
                f"{table.name}: the columns '{matched[finding]}' and '{column}' both mean {finding}"
            )
    _report_unknown(table, "column", unknown, ontology)
    return matched


def read_labels(
    source: TableSource | LabelTable, ontology: Ontology | None = None, *, joinable: bool = True
) -> LabelTable:
    """Read Hilum's labels, a 0/1 table, CheXpert's (-1 is possible) or NIH's list of findings for each row.

    Labels that contradict the ontology are repaired, and rows with an `error` are left out, each with a notice.
    With `joinable`, every row must have an id of its own.
    """
    if isinstance(source, LabelTable):
        return source
    ontology = ontology or load_ontology()
    table = _without_failures(read_table(source, [*ontology, *LIST_COLUMNS, *_nih_labels(ontology)]))
    list_column = table.column(*LIST_COLUMNS)
    if list_column and not any(
        ontology.find(column) for column in table.frame.columns if column != list_column
    ):
        states = _listed_states(table, list_column, ontology)
    else:
        cause = "is not a label; use present, probable, possible, absent, 1, 0, -1 or nothing"
        states = {
            finding: table.choices(column, MEANINGS, cause).fill_null(0).cast(pl.Int8).to_numpy(writable=True)
            for finding, column in finding_columns(table, ontology).items()
        }
    if not states:
        raise InputError(f"{table.name}: no column names a finding among {listed(table.frame.columns, 8)}")
    _repair(table, states, ontology)
    studies = study_columns(table, joinable=joinable)
    return LabelTable(table.name, studies, tuple(states), np.column_stack(list(states.values())))


def _nih_labels(ontology: Ontology) -> dict[str, str]:
    return {finding.nih_label: finding.id for finding in ontology.values() if finding.nih_label}


def _without_failures(table: Table) -> Table:
    """A report that could not be read has no labels, which must not count as no findings."""
    column = table.column("error")
    if column is None or not (failed := table.text(column).is_not_null()).any():
        return table
    notice(f"{table.name}: left out for having an error: row {listed(table.rows.filter(failed))}")
    return Table(table.name, table.frame.filter(~failed), table.rows.filter(~failed))


def _listed_states(table: Table, column: str, ontology: Ontology) -> dict[str, NDArray[np.int8]]:
    cells = table.text(column)
    if cells.has_nulls():
        raise table.error(
            cells.is_null().arg_true()[0], column, "empty; write 'No Finding' where there is none"
        )
    names = {
        cell: [n.strip() for n in re.split("[|;,]", cell) if n.strip()] for cell in cells.unique().sort()
    }
    ids = {n: ontology.find(n) for some in names.values() for n in some if name_key(n) not in NO_FINDING}
    _report_unknown(table, "label", [name for name, finding in ids.items() if finding is None], ontology)
    findings = [finding for finding in ontology if finding in ids.values()]
    nih = _nih_labels(ontology).values()
    if set(findings) <= set(nih) and (findings or not ids):
        findings = list(nih)  # NIH looked for all 14, also those that a short table never lists
    having = {f: [cell for cell, some in names.items() if f in map(ids.get, some)] for f in findings}
    return {
        finding: np.where(cells.is_in(some).to_numpy(), State.PRESENT, State.ABSENT).astype(np.int8)
        for finding, some in having.items()
    }


def _report_unknown(table: Table, kind: str, names: list[str], ontology: Ontology) -> None:
    if names:
        hints = [
            f"'{name[:60]}'" + (f" (nearest: {', '.join(near)})" if (near := ontology.nearest(name)) else "")
            for name in names[:10]
        ]
        notice(f"{table.name}: ignored, as no finding has this {kind}: {listed(hints + names[10:], 10)}")


def _repair(table: Table, states: dict[str, NDArray[np.int8]], ontology: Ontology) -> None:
    """Raise each parent to its children's state, and clear `normal` beside a finding that excludes it."""
    orphaned = np.zeros(table.frame.height, bool)
    for finding, child in states.items():
        for parent in (states[a] for a in ontology.ancestors(finding) if a in states):
            lower = (child >= State.POSSIBLE) & (parent < child)
            orphaned |= lower & (parent < State.PROBABLE)
            parent[lower] = child[lower]
    if orphaned.any():
        notice(f"{table.name}: a finding's parent was added in row {listed(table.rows.filter(orphaned))}")
    if NORMAL in states and (others := [states[f] for f in ontology.excludes(NORMAL) if f in states]):
        wrong = (states[NORMAL] >= State.POSSIBLE) & (np.maximum.reduce(others) >= State.POSSIBLE)
        states[NORMAL][wrong] = State.ABSENT
        if wrong.any():
            notice(
                f"{table.name}: 'normal' was removed beside a finding in row {listed(table.rows.filter(wrong))}"
            )
