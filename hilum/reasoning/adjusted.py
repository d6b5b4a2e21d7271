"""A reasoner's results for a set of studies: as arrays, as a table, and explained one by one."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from hilum.core.arrays import Flags, Floats
from hilum.core.errors import InputError, listed
from hilum.core.studies import STUDY_SCHEMA, match_rows
from hilum.reasoning.explainer import explain_study
from hilum.reasoning.explanation import Explanation
from hilum.reasoning.reasoner import Inputs, Outcome, Reasoner
from hilum.reasoning.scores import JOINER, RAW, Scores
from hilum.reasoning.triage import REVIEW

CALLED = ".called"


@dataclass(frozen=True, repr=False)
class Adjusted:
    """Arrays have a column for each of `findings`; a probability is NaN where the finding has no score."""

    reasoner: Reasoner
    scores: Scores
    each: Floats  #: by detector, study and finding
    inputs: Inputs
    outcome: Outcome

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"<Adjusted: {len(self):,} studies, {len(self.findings)} findings>"

    @property
    def findings(self) -> tuple[str, ...]:
        return self.reasoner.findings

    @property
    def probabilities(self) -> Floats:
        return self.outcome.probabilities

    @property
    def called(self) -> Flags:
        return self.outcome.called

    @cached_property
    def detector(self) -> str | None:
        """The identity of the detectors, in the reasoner's order, if they have one."""
        places = dict.fromkeys(self.reasoner.check(self.scores.detectors))
        names = [self.scores.detectors[place].name for place in places]
        return JOINER.join(names) if all(names) else self.reasoner.ensemble.identity or None

    @cached_property
    def errors(self) -> pl.Series:
        """Why a study was not assessed in full, or null."""
        errors = pl.repeat(None, len(self), dtype=pl.String, eager=True)
        missing = np.isnan(self.inputs.scores) & np.isin(self.findings, self.scores.findings)
        if missing.any():
            rows = np.flatnonzero(missing.any(axis=1))
            _, first, which = np.unique(
                np.packbits(missing[rows], axis=1), axis=0, return_index=True, return_inverse=True
            )
            causes = [
                f"no score for {listed(np.array(self.findings)[gaps])}" for gaps in missing[rows[first]]
            ]
            errors = errors.scatter(rows, pl.Series(causes).gather(which))
        return (
            self.scores.studies.get_column("error", default=errors)
            .cast(pl.String)
            .fill_null(errors)
            .alias("error")
        )

    def table(self) -> pl.DataFrame:
        """`id` and what else is known of the study; for each assessed finding `<id>`, `<id>.detector` and
        `<id>.called`; then `detector`, `triage`, `triage.covers` and `error`."""
        studies, triage = self.scores.studies, self.reasoner.triage
        columns = [studies[name] for name in STUDY_SCHEMA if name in studies.columns]
        for column, finding in enumerate(self.findings):
            if finding not in self.scores.findings:
                continue
            probabilities = _series(finding, self.probabilities[:, column])
            called = pl.Series(finding + CALLED, self.called[:, column].astype(np.int8))
            columns += [probabilities, _series(finding + RAW, self.inputs.scores[:, column])]
            columns += [called.set(probabilities.is_null(), None) if probabilities.has_nulls() else called]
            if len(self.each) > 1:
                members = np.flatnonzero(self.reasoner.ensemble.weights[:, column])
                columns += [_series(f"{finding}{RAW}.{n + 1}", self.each[n, :, column]) for n in members]
        cleared = pl.Series(self.outcome.cleared) & self.errors.is_null()
        verdict, covers = (triage.verdict, "|".join(triage.covers)) if triage else (None, None)
        return pl.DataFrame(columns).with_columns(
            pl.lit(self.detector, pl.String).alias("detector"),
            pl.when(cleared).then(pl.lit(verdict, pl.String)).otherwise(pl.lit(REVIEW)).alias("triage"),
            pl.when(cleared).then(pl.lit(covers, pl.String)).alias("triage.covers"),
            self.errors,
        )

    def explain(self, row: int, without: Iterable[str] = ()) -> Explanation:
        """One study step by step, leaving out the evidence whose steps have the keys in `without`."""
        study = self.scores.studies.row(row, named=True) | {
            "error": self.errors[row],
            "detector": self.detector,
        }
        return explain_study(self.reasoner, study, self.each[:, row], self.inputs[np.array([row])], without)


def find_study(scores: Scores, study_id: str) -> int:
    """The row of the study with this id, whatever image ending either has."""
    ids = scores.studies["id"]
    row = int(match_rows(pl.Series([study_id.strip()]).str.normalize("NFC"), ids)[0])
    if row < 0:
        raise InputError(
            f"{scores.name}: no study has the id '{study_id}'; its ids are like {listed(ids.head(3))}"
        )
    return row


def _series(name: str, values: Floats) -> pl.Series:
    return pl.Series(name, np.ascontiguousarray(values), nan_to_null=True)
