"""Detectors and their reasoner, loaded once."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from hilum.api.detectors import load_scanner, specs
from hilum.api.reasoners import choose_reasoner, review_history
from hilum.api.scans import scan_table
from hilum.api.sources import load_history
from hilum.core.files import StrPath
from hilum.core.studies import STUDY_SCHEMA, match_rows, study_columns
from hilum.core.tables import TableSource, read_table
from hilum.ontology import Ontology, ontology_for
from hilum.perception.detector import Floats
from hilum.perception.images import Source
from hilum.perception.overlay import overlay, preview
from hilum.perception.plugins import Spec
from hilum.perception.radiograph import Header, Radiograph
from hilum.perception.screening import LateralError, is_lateral
from hilum.reasoning.adjusted import Adjusted
from hilum.reasoning.explanation import Explanation
from hilum.reasoning.history import History
from hilum.reasoning.reasoner import Reasoner
from hilum.reasoning.scores import Detector, Scores


@dataclass(frozen=True, repr=False)
class ImageReading:
    """One image's result. If it was not read, `explanation.error` says why and `pixels` is None.

    `pixels` (at most 1,024 a side) and each of `heatmaps` have one shape, and run from 0 to 1.
    `adjusted.explain(0, without=keys)` reasons again with some evidence switched off.
    """

    explanation: Explanation
    adjusted: Adjusted
    pixels: Floats | None
    heatmaps: Mapping[str, Floats]
    radiograph: Radiograph | None = None  #: at full size, with its header

    def overlay(self, finding: str) -> bytes:
        """A PNG of the image under that finding's heat map."""
        assert self.pixels is not None
        return overlay(self.pixels, self.heatmaps[finding], caption(self.explanation, finding))


class Reader:
    """Keeps nothing of what it reads, and may be called from several threads at once.

    Without `reasoner`, the bundled detector gets the bundled one, and any other its raw scores.
    With `guard` off, pictures that are no frontal chest X-ray are scored too.
    """

    def __init__(
        self,
        detector: Spec | Sequence[Spec] | None = None,
        reasoner: StrPath | Reasoner | None = None,
        *,
        vocabulary: Sequence[StrPath] | Ontology = (),
        guard: bool = True,
    ) -> None:
        self.specs, self.ontology = specs(detector), ontology_for(vocabulary)
        self.scanner = load_scanner(self.specs, self.ontology, guard=guard)
        for scorer in self.scanner.scorers:
            scorer.mention_unknown()
        self.detectors = tuple(Detector(s.identity, s.findings, s.thresholds) for s in self.scanner.scorers)
        self.reasoner = choose_reasoner(self.detectors, reasoner, self.ontology)

    def with_reasoner(self, reasoner: Reasoner) -> Self:
        """The same loaded detectors under another reasoner."""
        other = copy.copy(self)
        other.reasoner = reasoner
        return other

    def read_image(
        self,
        source: Source,
        *,
        history: TableSource | History | None = None,
        heatmaps: bool = True,
        **study: Any,
    ) -> ImageReading:
        """Reads a file or its bytes, with a heat map for every finding that can have one.

        `study` may give `id`, `patient`, `order`, `date`, `age`, `sex` and `view`, as a table's cells
        would. They take the place of the header's.
        """
        if unknown := study.keys() - set(STUDY_SCHEMA):
            raise TypeError(f"read_image() got unknown arguments: {', '.join(sorted(unknown))}")
        study["id"] = study.get("id") or ("image" if isinstance(source, bytes) else Path(source).name)
        known, earlier = study_columns(read_table([study])), load_history(history, self.ontology)
        scan = self.scanner.scan(source)
        scans = scan_table([scan], self.scanner).with_columns(known["id"])
        adjusted = self.reasoner.adjust(self.scores(self.with_studies(scans, known), earlier), earlier)
        if adjusted.errors[0] or not scan.radiograph:
            return ImageReading(adjusted.explain(0), adjusted, None, {})
        pixels = preview(scan.radiograph.pixels)
        findings = adjusted.findings if heatmaps else ()
        maps = self.scanner.heatmaps(scan.radiograph, findings, pixels.shape)
        return ImageReading(adjusted.explain(0), adjusted, pixels, maps, scan.radiograph)

    def with_studies(self, scans: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
        """The scans, with whatever `known` says of the same id in place of the header's word."""
        rows = pl.Series(match_rows(scans["id"], known["id"])).replace(-1, None)
        given = known.drop("id").select(pl.all().gather(rows))
        scans = scans.with_columns(c.fill_null(scans[c.name]) if c.name in scans else c for c in given)
        views = given["view"].drop_nulls().unique() if self.scanner.guard else ()
        lateral = pl.col("view").is_in([v for v in views if is_lateral(Header(rows=0, columns=0, view=v))])
        time = pl.coalesce(pl.col("order", "date").cast(pl.String))
        return scans.with_columns(
            pl.col("study").fill_null(pl.concat_str("patient", time, separator=" ")),
            lateral=pl.col("lateral") | lateral.fill_null(False),
            error=pl.col("error").fill_null(pl.when(lateral).then(pl.lit(str(LateralError())))),
        )

    def scores(self, scans: pl.DataFrame, history: History | None) -> Scores:
        """A `scan_table` with ids as the reasoner takes it. A notice says where `history` cannot serve it."""
        # A column that nothing fills would only be noise in the table.
        filled = [name for name in STUDY_SCHEMA if name in scans and scans[name].count()]
        studies = scans.select(*dict.fromkeys(["id", *filled]), "error")
        review_history(self.reasoner, history, studies.filter(pl.col("error").is_null()))
        failed = scans["error"].is_not_null().to_numpy()[:, None]
        values = tuple(
            np.where(failed, np.nan, scans[f"scores{n}"].to_numpy()) for n in range(len(self.detectors))
        )
        return Scores(studies, self.detectors, values)


def caption(explanation: Explanation, finding: str) -> str:
    return f"{finding} {explanation[finding].probability:.2f} | not for diagnosis"
