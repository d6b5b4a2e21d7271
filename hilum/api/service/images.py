"""The calls that take an image. They run in worker processes, each with a loaded `Reader`."""

import base64
import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np

import hilum
from hilum.api.service.settings import Models
from hilum.core.errors import InputError, notice
from hilum.reasoning.rule import Rule

if TYPE_CHECKING:
    from hilum.api.reader import ImageReading, Reader
    from hilum.perception.detector import Floats
    from hilum.reasoning.reasoner import Reasoner

IMAGE_SIDE, HEAT_SIDE = 2048, 96


@dataclass(frozen=True, repr=False)
class Upload:
    """An image's bytes, and what the request says about it."""

    image: bytes
    study: Mapping[str, str]
    history: Sequence[Mapping[str, Any]] | None
    rule: Mapping[str, float] | None


def load(models: Models) -> "Reader":
    """A reasoner that was fitted for a detector elsewhere is left to `adjust` and `explain`."""
    reasoner = hilum.load_reasoner(models.reasoner) if models.reasoner else None
    if models.detectors or not reasoner:
        return hilum.Reader(
            list(models.detectors), reasoner, vocabulary=models.vocabulary, guard=models.guard
        )
    reader = hilum.Reader(vocabulary=models.vocabulary, guard=models.guard)
    if reasoner.ensemble.identity == reader.detectors[0].name:
        return reader.with_reasoner(reasoner)
    notice(f"{models.reasoner} is not for the bundled detector, so it adjusts scores but reads no image")
    return reader


def describe(reader: "Reader") -> tuple[str, "Reasoner"]:
    """The detectors' identity, as a table of their scores states it, and their reasoner."""
    from hilum.reasoning.scores import JOINER

    places = reader.reasoner.check(reader.detectors)
    return JOINER.join(reader.detectors[place].name for place in dict.fromkeys(places)), reader.reasoner


def demo(_: "Reader") -> bytes:
    """What `hilum demo` reads, as the inputs of a request."""
    from hilum.api.demo import ABOUT, EARLIER_DATE, EARLIER_REPORT, RULE, STUDY

    image = files("hilum.api").joinpath("demo.png").read_bytes()
    earlier = {"id": "earlier", "patient": STUDY["patient"], "date": EARLIER_DATE, "text": EARLIER_REPORT}
    inputs = {"study": STUDY, "history": [earlier], "rule": asdict(RULE)}
    return json.dumps({"about": ABOUT, "image": base64.b64encode(image).decode(), **inputs}).encode()


def read(upload: Upload, reader: "Reader") -> bytes:
    return json.dumps([_reading(upload, reader).explanation.to_dict()], allow_nan=False).encode()


def view(upload: Upload, reader: "Reader") -> bytes:
    """The pixels and heat maps, and the scores as a row that `explain` takes."""
    reading = _reading(upload, reader, heatmaps=True)
    assert reading.radiograph
    header = reading.radiograph.header
    seen = {
        "scores": json.loads(reading.adjusted.table().write_json())[0],
        "description": header.description,
        "rows": reading.radiograph.pixels.shape[0],
        "columns": reading.radiograph.pixels.shape[1],
        "image": _raster(reading.radiograph.pixels, IMAGE_SIDE),
        "heatmaps": {finding: _raster(heat, HEAT_SIDE) for finding, heat in reading.heatmaps.items()},
    }
    return json.dumps(seen, allow_nan=False).encode()


def structured_report(upload: Upload, reader: "Reader") -> tuple[bytes, str]:
    """The report with its media type: a ZIP where the image has to go with it."""
    written = hilum.structured_report(upload.image, _reading(upload, reader).explanation, reader.ontology)
    if not written.image:
        return written.report, "application/dicom"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("report.sr.dcm", written.report)
        archive.writestr("image.dcm", written.image)
    return content.getvalue(), "application/zip"


def _reading(upload: Upload, reader: "Reader", *, heatmaps: bool = False) -> "ImageReading":
    if upload.rule:
        reader = reader.with_reasoner(reader.reasoner.with_rule(Rule(**upload.rule)))
    reading = reader.read_image(
        upload.image, history=upload.history or None, heatmaps=heatmaps, **upload.study
    )
    if reading.explanation.error:
        raise InputError(reading.explanation.error)
    return reading


def _raster(pixels: "Floats", side: int) -> dict[str, Any]:
    """Sixteen bits a sample, since a narrow window on eight shows bands."""
    from hilum.perception.preparation import resize, within

    if max(pixels.shape) > side:
        pixels = resize(pixels, within(pixels.shape, side))
    samples = np.rint(pixels.clip(0, 1) * 65535).astype("<u2").tobytes()
    return {
        "rows": pixels.shape[0],
        "columns": pixels.shape[1],
        "samples": base64.b64encode(samples).decode(),
    }
