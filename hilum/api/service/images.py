"""The calls that take an image. They run in worker processes, each with a loaded `Reader`."""

import base64
import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import hilum
from hilum.core.errors import InputError, notice
from hilum.reasoning.rule import Rule

if TYPE_CHECKING:
    from hilum.api.reader import ImageReading, Reader
    from hilum.perception.detector import Floats
    from hilum.reasoning.reasoner import Reasoner
    from hilum.reports.labeller import Labeller

IMAGE_SIDE, HEAT_SIDE = 2048, 96


@dataclass(frozen=True, repr=False)
class Upload:
    """An image's bytes, and what the request says about it."""

    image: bytes
    study: Mapping[str, str]
    history: Sequence[Mapping[str, Any]] | None
    rule: Mapping[str, float] | None


@dataclass(frozen=True)
class Tools:
    reader: "Reader"
    labeller: "Labeller"  #: for a history given as text


def load(detectors: Sequence[str], given: "Reasoner | None", labeller: "Labeller", guard: bool) -> Tools:
    """A reasoner that was fitted for a detector elsewhere is left to `adjust` and `explain`."""
    reader = hilum.Reader(detectors, given if detectors else None, vocabulary=labeller.ontology, guard=guard)
    if given and not detectors:
        if given.ensemble.identity == reader.detectors[0].name:
            reader = reader.with_reasoner(given)
        else:
            notice("the reasoner is not for the bundled detector, so it adjusts scores but reads no image")
    return Tools(reader, labeller)


def describe(tools: Tools) -> tuple[str, "Reasoner"]:
    """The detectors' identity, as a table of their scores states it, and their reasoner."""
    from hilum.reasoning.scores import JOINER

    detectors, reasoner = tools.reader.detectors, tools.reader.reasoner
    return JOINER.join(detectors[place].name for place in dict.fromkeys(reasoner.check(detectors))), reasoner


def demo(_: Tools) -> bytes:
    """What `hilum demo` reads, as the inputs of a request."""
    from hilum.api.demo import ABOUT, HISTORY, PICTURE, RULE, STUDY

    inputs = {"study": STUDY, "history": HISTORY, "rule": asdict(RULE)}
    return json.dumps(
        {"about": ABOUT, "image": base64.b64encode(PICTURE.read_bytes()).decode(), **inputs}
    ).encode()


def read(upload: Upload, tools: Tools) -> bytes:
    return json.dumps([_reading(upload, tools).explanation.to_dict()], allow_nan=False).encode()


def view(upload: Upload, tools: Tools) -> bytes:
    """The pixels and heat maps, and the scores as a row that `explain` takes."""
    reading = _reading(upload, tools, heatmaps=True)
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


def structured_report(upload: Upload, tools: Tools) -> tuple[bytes, str]:
    """The report with its media type: a ZIP where the image has to go with it."""
    written = hilum.structured_report(
        upload.image, _reading(upload, tools).explanation, tools.reader.ontology
    )
    if not written.image:
        return written.report, "application/dicom"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("report.sr.dcm", written.report)
        archive.writestr("image.dcm", written.image)
    return content.getvalue(), "application/zip"


def _reading(upload: Upload, tools: Tools, *, heatmaps: bool = False) -> "ImageReading":
    reader, history = tools.reader, hilum.load_history(upload.history, tools.labeller)
    if upload.rule:
        reader = reader.with_reasoner(reader.reasoner.with_rule(Rule(**upload.rule)))
    reading = reader.read_image(upload.image, history=history, heatmaps=heatmaps, **upload.study)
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
