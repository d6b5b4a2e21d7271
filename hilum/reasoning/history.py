"""A patient's earlier studies: which rows of a history table come strictly before a given study."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hilum.core.arrays import Flags, Floats, Indices
from hilum.core.errors import InputError, listed, notice
from hilum.core.studies import STUDY_SCHEMA, join_key, orderable, positions
from hilum.ontology import Ontology
from hilum.ontology.labels import LabelTable

_DAY = 86_400e6
_END_OF_DAY = 1 - 1e-9


@dataclass(frozen=True, eq=False)
class Timelines:
    """Patients' studies end to end, each patient's in order of time."""

    labels: Flags
    first: Indices  #: for each row, where its patient's rows begin
    days: Floats  #: since 1970; NaN where undated
    order: Floats

    @cached_property
    def counts(self) -> NDArray[np.int32]:
        """How many of the patient's studies, up to and with this one, have the finding."""
        running = np.cumsum(self.labels, axis=0, dtype=np.int32)
        return np.asarray(running - (running - self.labels)[self.first])

    @cached_property
    def last_positive(self) -> NDArray[np.int32]:
        """The latest row up to this one that has the finding, valid where `counts` is not 0."""
        rows = np.arange(len(self.labels), dtype=np.int32)[:, None]
        return np.maximum.accumulate(self.labels * rows, axis=0)

    @cached_property
    def recent(self) -> NDArray[np.uint16]:
        """The patient's latest 16 labels as bits, this row's the lowest."""
        bits = self.labels.astype(np.uint16)
        for shift in (1, 2, 4, 8):
            bits[shift:] |= bits[:-shift] << shift
        own = np.minimum(np.arange(len(bits)) - self.first + 1, 16)
        return np.asarray(bits & (2**own - 1).astype(np.uint16)[:, None])


@dataclass(frozen=True, eq=False)
class Past:
    """For each study, the row of `timelines` that is its patient's latest earlier one, or -1."""

    timelines: Timelines
    latest: Indices
    days: Floats

    def __getitem__(self, rows: slice | Indices | Flags) -> "Past":
        return Past(self.timelines, self.latest[rows], self.days[rows])

    @cached_property
    def had(self) -> Flags:
        """Whether the patient has had each finding before."""
        return np.asarray((self.timelines.counts.take(self.latest, axis=0) > 0) & (self.latest >= 0)[:, None])

    def earlier(self, study: int) -> Indices:
        """The rows of `timelines` that come before this study."""
        latest = self.latest[study]
        return np.arange(self.timelines.first[latest] if latest >= 0 else 0, latest + 1)

    def variants(self, study: int, kept: Sequence[Indices]) -> "Past":
        """One study several times over, each with only the given rows of `timelines` before it."""
        sizes = np.array([len(rows) for rows in kept])
        ends, source = np.cumsum(sizes), self.timelines
        rows = np.concatenate([*kept, [0]])  # a spare row, so that there is always one to look up
        first = np.append(np.repeat(ends - sizes, sizes), ends[-1])
        timelines = Timelines(source.labels[rows], first, source.days[rows], source.order[rows])
        return Past(timelines, np.where(sizes > 0, ends - 1, -1), np.full(len(kept), self.days[study]))


@dataclass(frozen=True)
class _Axis:
    """History rows sorted by patient and one kind of time. Rows at the same time make one study."""

    times: Floats
    keys: Indices
    rows: Indices
    starts: Indices
    position: Indices  #: each history row's study, or past the end if it has no such time
    sizes: Indices  #: each patient's number of rows with such a time, and a last 0 for unknown patients

    @classmethod
    def of(cls, patient: Indices, time: Floats) -> "_Axis":
        rows = np.flatnonzero(~np.isnan(time) & (patient >= 0))
        times, rank = np.unique(time[rows], return_inverse=True)
        keys = patient[rows] * (len(times) + 1) + rank
        order = np.argsort(keys, kind="stable")
        fresh = np.diff(keys[order], prepend=-1) > 0
        position = np.full(len(time) + 1, len(time))
        position[rows[order]] = np.cumsum(fresh) - 1
        sizes = np.bincount(patient[rows], minlength=patient.max() + 2)
        return cls(times, keys[order][fresh], rows[order], np.flatnonzero(fresh), position, sizes)

    @cached_property
    def first(self) -> Indices:
        fresh = np.diff(self.keys // (len(self.times) + 1), prepend=-1) > 0
        return np.maximum.accumulate(fresh * np.arange(len(fresh)))

    def latest(self, patient: Indices, time: Floats, own: Indices) -> Indices:
        """The patient's last study before both `time` and the study's own row, or -1."""
        if not len(self.keys):
            return np.full(len(patient), -1)
        base = patient * (len(self.times) + 1)
        stop = np.searchsorted(self.keys, base + np.searchsorted(self.times, time))
        latest = np.minimum(stop, self.position[own]) - 1
        found = (latest >= 0) & (self.keys[latest] >= base) & (patient >= 0) & ~np.isnan(time)
        return np.where(found, latest, -1)


class History:
    """A label table indexed by patient and time. Dates order it where there are any, and `order` otherwise."""

    def __init__(self, labels: LabelTable, ontology: Ontology) -> None:
        self.name = labels.name
        studies = labels.studies
        _check(labels)
        self._labels = dict(zip(labels.findings, labels.positive.T, strict=True))
        for finding, having in list(self._labels.items()):
            for ancestor in ontology.ancestors(finding) if finding in ontology else ():
                self._labels[ancestor] = self._labels.get(ancestor, False) | having
        self._patients = studies["patient"].drop_nulls().unique(maintain_order=True)
        self._ids = join_key(studies["id"])
        self._patient = positions(studies["patient"], self._patients)
        self._days, self._order = _times(studies)
        self._orders = np.unique(self._order[~np.isnan(self._order)])
        self._timed = bool((self._days % 1 > 0).any())
        self._dated = _Axis.of(self._patient, self._moments(self._days, self._order, unknown=_END_OF_DAY))
        self._ordered = _Axis.of(self._patient, self._order)
        self._timelines: dict[tuple[str, ...], Timelines] = {}

    @property
    def findings(self) -> tuple[str, ...]:
        return tuple(self._labels)

    def past(self, studies: pl.DataFrame, findings: tuple[str, ...]) -> Past:
        """What came before each study. One that lacks a patient or a time takes them from its own row here."""
        patient, days, order, own = self._place(studies)
        by_date = self._dated.latest(patient, self._moments(days, order, unknown=0), own)
        by_order = self._ordered.latest(patient, order, own)
        latest = np.where(by_order < 0, -1, by_order + len(self._dated.keys))
        if findings not in self._timelines:
            self._timelines[findings] = self._timelines_of(findings)
        return Past(
            self._timelines[findings], np.where(self._by_date(patient, days, order), by_date, latest), days
        )

    def patients_of(self, studies: pl.DataFrame) -> pl.Series:
        """Each study's patient: the one that it names, or else that of its own row here."""
        patient = pl.Series(self._place(studies)[0]).replace(-1, None)
        return _column(studies, "patient").fill_null(self._patients.gather(patient))

    def review(self, studies: pl.DataFrame) -> None:
        """Give notice of studies that this history cannot serve, with the cause."""
        patient, days, order, own = self._place(studies)
        ids = studies["id"]
        if (clash := (positions(join_key(ids), self._ids) >= 0) & (own < 0)).any():
            notice(
                f"{self.name}: has the same id for another patient, so not matched: {listed(ids.filter(clash))}"
            )
        if len(ids) and (patient < 0).all():
            given = _column(studies, "patient").drop_nulls().unique(maintain_order=True)
            cause = (
                f"none of its patients ({listed(self._patients, 3)}) is among the studies' ({listed(given, 3)})"
                if len(given)
                else "the studies name no patient, and none of their ids is in it"
            )
            notice(f"{self.name}: no history is used, because {cause}")
        dated = ~np.isnan(days) & (self._dated.sizes[patient] > 0)
        ordered = ~np.isnan(order) & (self._ordered.sizes[patient] > 0)
        if (loose := (patient >= 0) & ~dated & ~ordered).any():
            notice(
                f"{self.name}: no history is used for {listed(ids.filter(loose))}, which cannot be ordered "
                "against it; give both a `date`, or both an `order`"
            )

    def _place(self, studies: pl.DataFrame) -> tuple[Indices, Floats, Floats, Indices]:
        """Each study's patient, date and order, and its own row here or -1."""
        named = _column(studies, "patient")
        patient, own = positions(named, self._patients), positions(join_key(studies["id"]), self._ids)
        patient = np.where(named.is_null().to_numpy() & (own >= 0), self._patient[own], patient)
        own = np.where(self._patient[own] == patient, own, -1)
        days, order = (
            np.where(np.isnan(given) & (own >= 0), ours[own], given)
            for given, ours in zip(_times(studies), (self._days, self._order), strict=True)
        )
        return patient, days, order, own

    def _by_date(self, patient: Indices, days: Floats, order: Floats) -> Flags:
        fuller = self._ordered.sizes[patient] > self._dated.sizes[patient]
        return np.asarray(~np.isnan(days) & (np.isnan(order) | ~fuller))

    def _moments(self, days: Floats, order: Floats, *, unknown: float) -> Floats:
        """Days, with the place within the day as the fraction: by the clock, or else by `order`.

        An `unknown` place is the day's end for a history row and its start for a study, so neither precedes.
        """
        if np.isnan(days).all():
            return days
        if self._timed:
            return np.where(days % 1 > 0, days, days + unknown)
        place = (np.searchsorted(self._orders, order) + 1) / (len(self._orders) + 2)
        return np.asarray(np.floor(days) + np.where(np.isnan(order), unknown, place))

    def _timelines_of(self, findings: tuple[str, ...]) -> Timelines:
        never = np.zeros(len(self._patient), dtype=bool)
        labels = np.column_stack([self._labels.get(finding, never) for finding in findings])
        rows = np.concatenate([self._dated.rows, self._ordered.rows])
        starts = np.concatenate([self._dated.starts, self._ordered.starts + len(self._dated.rows)])
        first = np.concatenate([self._dated.first, self._ordered.first + len(self._dated.keys)])
        merged = labels[rows] if len(starts) == len(rows) else np.logical_or.reduceat(labels[rows], starts)
        days, order = (np.fmin.reduceat(times[rows], starts) for times in (self._days, self._order))
        return Timelines(merged, first, days, order)


def _check(labels: LabelTable) -> None:
    studies = labels.studies
    usable = orderable(studies)
    if not usable.any():
        lacking = "`patient`" if studies["patient"].is_null().all() else "`order` or `date`"
        raise InputError(f"{labels.name}: a history needs {lacking}, and no row has one")
    if not usable.all():
        notice(
            f"{labels.name}: {(~usable).sum():,} rows are not used as history: no patient, or no order or date"
        )
    keys = join_key(studies["id"].drop_nulls())
    if keys.n_unique() < len(keys):
        raise InputError(f"{labels.name}: duplicate id {listed(keys.filter(~keys.is_first_distinct()))}")


def _column(studies: pl.DataFrame, name: str) -> pl.Series:
    dtype = STUDY_SCHEMA[name]
    return (
        studies[name].cast(dtype)
        if name in studies.columns
        else pl.Series(name, dtype=dtype).clear(len(studies))
    )


def _times(studies: pl.DataFrame) -> tuple[Floats, Floats]:
    days = _column(studies, "date").cast(pl.Int64).cast(pl.Float64).to_numpy() / _DAY
    return days, _column(studies, "order").to_numpy()
