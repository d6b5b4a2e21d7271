"""Reading score tables: a detector's own, or what `read` and `adjust` wrote."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from hilum.core.arrays import Floats, Indices
from hilum.core.errors import InputError, listed, notice
from hilum.core.names import name_key
from hilum.core.studies import match_rows, study_columns, study_names
from hilum.core.tables import Table, TableSource, read_table
from hilum.ontology import Ontology
from hilum.ontology.labels import finding_columns
from hilum.reasoning.scores import JOINER, RAW, Detector, Scores

_WRITTEN = re.compile(
    r"(?i)\s*(?P<finding>.+?)[._ ](?:(?P<raw>detector)(?:[._ ](?P<number>\d{1,3}))?|called)\s*"
)


def read_scores(sources: Sequence[TableSource], ontology: Ontology) -> Scores:
    """Several tables are several detectors, joined by id; a study that one lacks has no scores from it."""
    expected = [name for finding in ontology.values() for name in (finding.id, finding.nih_label) if name]
    first, *others = (_scores(read_table(source, expected), ontology) for source in sources)
    for other in others:
        first = _joined(first, other)
    return first


def _scores(table: Table, ontology: Ontology) -> Scores:
    if table.frame.is_empty():
        raise InputError(f"{table.name}: has no rows")
    studies = study_columns(table).select(list(study_names(table)))
    if column := table.column("error"):
        studies = studies.with_columns(table.text(column).alias("error"))
    groups, identity = _score_columns(table, ontology), _identity(table)
    if not groups[0]:
        raise InputError(f"{table.name}: no column names a finding among {listed(table.frame.columns, 8)}")
    names = [identity] if len(groups) == 1 else identity.split(JOINER)
    names = names if len(names) == len(groups) else [""] * len(groups)
    source = "" if table.name == "the table" else table.name
    detectors = tuple(
        Detector(name, tuple(group), source=source) for name, group in zip(names, groups, strict=True)
    )
    return Scores(studies, detectors, tuple(_values(table, group.values()) for group in groups))


def _score_columns(table: Table, ontology: Ontology) -> list[dict[str, str]]:
    """For each detector, each finding's column. Raw scores come before adjusted ones, so none is adjusted twice."""
    raw: dict[int, dict[str, str]] = {}
    plain, adjusted = [], set()
    for column in table.frame.columns:
        written = _WRITTEN.fullmatch(column)
        finding = ontology.find(written["finding"]) if written else None
        if written and finding and written["raw"]:
            raw.setdefault(int(written["number"] or 0), {})[finding] = column
        elif finding:
            adjusted.add(finding)
        elif column.endswith(RAW):
            raise InputError(f"{table.name}: '{column}' is of an unknown finding; give its --vocabulary")
        elif name_key(column) != "triagecovers":
            plain.append(column)
    combined = finding_columns(table, ontology, plain) | raw.pop(0, {})
    twice = [finding for finding, column in combined.items() if finding in adjusted and column in plain]
    if twice and table.column("triage"):
        raise InputError(f"{table.name}: '{combined[twice[0]]}' is already adjusted; keep '{twice[0]}{RAW}'")
    members = [raw[number] for number in sorted(raw)]
    return members if len(members) > 1 and set().union(*members) >= set(combined) else [combined]


def _identity(table: Table) -> str:
    column = table.column("detector")
    names = table.text(column).drop_nulls().unique(maintain_order=True).to_list() if column else []
    if len(names) > 1:
        raise InputError(
            f"{table.name}: holds scores of several detectors ({listed(names)}); give each its own table"
        )
    return str(names[0]) if len(names) else ""


def _values(table: Table, columns: Collection[str]) -> Floats:
    values = pl.DataFrame([table.numbers(column) for column in columns]).to_numpy(order="c")
    if (outside := (values < 0) | (values > 1)).any():
        for column, wrong in zip(columns, outside.T, strict=True):
            table.refuse(
                pl.Series(wrong), column, "is outside 0..1; give probabilities, not logits or percentages"
            )
    return values


def _joined(ours: Scores, theirs: Scores) -> Scores:
    """Every study of either. What `ours` leaves unsaid about a study comes from `theirs`."""
    if twice := {d.name for d in ours.detectors if d.name} & {d.name for d in theirs.detectors}:
        raise InputError(
            f"{theirs.name}: the detector {listed(twice)} is given twice; several tables are several detectors"
        )
    there = match_rows(ours.studies["id"], theirs.studies["id"])
    check_join(ours.studies, theirs.studies, there, ours.name, theirs.name)
    extra = np.setdiff1d(np.arange(len(theirs)), there)
    if lone := len(extra) + int((there < 0).sum()):
        notice(f"{lone:,} studies are in only one of {ours.name} and {theirs.name}")
    here, there = np.append(np.arange(len(ours)), np.full(len(extra), -1)), np.append(there, extra)
    sides = [(ours, here), (theirs, there)]
    frames = [side.studies[pl.Series(rows).replace(-1, None)] for side, rows in sides]
    names = dict.fromkeys(frames[0].columns + frames[1].columns)
    studies = pl.select(
        pl.coalesce(f[name] for f in frames if name in f.columns).alias(name) for name in names
    )
    values = [np.where(rows[:, None] < 0, np.nan, part[rows]) for side, rows in sides for part in side.values]
    return Scores(studies, ours.detectors + theirs.detectors, tuple(values))


def check_join(
    ours: pl.DataFrame, theirs: pl.DataFrame, rows: Indices, our_name: str, their_name: str
) -> None:
    """Refuse a join by id that matches nothing, or that gives one study to two patients."""
    if (rows < 0).all():
        raise InputError(
            f"no id in {our_name} (like {listed(ours['id'].head(2))}) matches one in {their_name} "
            f"(like {listed(theirs['id'].head(2))})"
        )
    if "patient" in ours.columns and "patient" in theirs.columns:
        mine, other = ours["patient"], theirs["patient"].gather(pl.Series(rows).replace(-1, None))
        # A spreadsheet turns patient 007 into 7.
        differs = mine.str.strip_chars_start("0") != other.str.strip_chars_start("0")
        if differs.any():
            row = differs.arg_true()[0]
            raise InputError(
                f"study {ours['id'][row]} is of patient {mine[row]} in {our_name}, but of {other[row]} in "
                f"{their_name} ({differs.sum():,} such studies); the ids may match by accident"
            )
