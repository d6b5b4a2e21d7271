"""DICOM files, with or without file meta."""

import datetime
import io
import re
import zlib
from typing import Any

import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, filereader, uid
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from hilum.core.errors import InputError
from hilum.perception.grayscale import display, number
from hilum.perception.images import BLANK_PREAMBLE, require_whole_jpeg
from hilum.perception.radiograph import MAX_BYTES, Header, ImageFile, NoImageError, Radiograph, to_grey

_YEARS = {"Y": 1.0, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}
_ESSENTIAL = ("Rows", "Columns", "BitsAllocated", "PhotometricInterpretation")
_DIRECTIONS = re.compile(r"[APRLHF]{1,3}")
# What a codec may allocate. JPEG 2000 needs most: about 10 bytes a sample.
_CODEC_BYTES, _BYTES_A_SAMPLE = 100_000_000, 24
_BLOCK = 4096
_FASTEST = dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls") | dict.fromkeys(
    uid.JPEG2000TransferSyntaxes, "pylibjpeg"
)


def read_dataset(data: bytes) -> Dataset:
    """The file's attributes, with a transfer syntax even where it has no file meta."""
    if data[128:132] != b"DICM" and data.startswith(BLANK_PREAMBLE):
        data = data[128:]
    _limit_inflation(data)
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    # Careless writers leave these out, and the pixel data's length shows if the plainest value is wrong.
    dataset.SamplesPerPixel = dataset.get("SamplesPerPixel") or 1
    dataset.BitsStored = dataset.get("BitsStored") or dataset.get("BitsAllocated")
    dataset.PhotometricInterpretation = _text(dataset, "PhotometricInterpretation").upper()
    return dataset


def _limit_inflation(data: bytes) -> None:
    """pydicom inflates a deflated file whole, before its size can be known."""
    file = io.BytesIO(data)
    filereader.read_preamble(file, force=True)
    meta = filereader.read_dataset(file, False, True, stop_when=lambda tag, _vr, _length: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(file.read(), MAX_BYTES + 1)
        if len(inflated) > MAX_BYTES:
            raise InputError(f"inflated, the file is above the limit of {MAX_BYTES:,} bytes")


def open_dicom(data: bytes) -> ImageFile:
    dataset = read_dataset(data)
    if not any(f"{kind}PixelData" in dataset for kind in ("", "Float", "DoubleFloat")):
        kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
        if kind and kind.type == "SOP Class" and "Image" not in kind.name:
            raise NoImageError(f"a DICOM file that holds no image ({kind.name})")
        raise InputError("the DICOM file has no pixel data; it may be truncated")
    for keyword in _ESSENTIAL:
        if dataset.get(keyword) in (None, ""):
            raise InputError(f"the DICOM header has no {keyword}, so its pixels cannot be interpreted")
    header = _header(dataset)
    return ImageFile(header, lambda: _decode(data, dataset, header))


def _decode(data: bytes, dataset: Dataset, header: Header) -> Radiograph:
    if (frames := number(dataset, "NumberOfFrames") or 1) > 1:
        raise InputError(f"the file has {frames:.0f} frames; only single-frame images are read")
    _require_decoder(dataset)
    if (syntax := dataset.file_meta.TransferSyntaxUID).is_compressed:
        from hilum.perception.isolation import isolated

        # A compressed stream states its own size, which the pixel limit has not seen.
        claimed = header.rows * header.columns * min(dataset.SamplesPerPixel, 3)
        samples = isolated(_decompress, data, _CODEC_BYTES + 4 * len(data) + _BYTES_A_SAMPLE * claimed)
    else:
        _require_whole_copy(data)
        # Unused bits are dropped by `display`, which can do it without a pass over the pixels.
        samples = pixel_array(dataset, correct_unused_bits=False, view_only=True)
    if samples.shape[:2] != (header.rows, header.columns) or samples.shape[2:] not in ((), (3,)):
        raise InputError("the file has several frames; only single-frame images are read")
    depths = {int(dataset.BitsStored), int(dataset.BitsAllocated)}
    if dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        samples = apply_color_lut(samples, dataset)[..., :3]
        dataset = Dataset()
    grey, colour = to_grey(samples)
    if syntax in uid.JPEGTransferSyntaxes:
        for bits in depths:  # Writers give the stream either.
            require_whole_jpeg(grey, bits)
    return Radiograph(*display(grey, dataset), header, colour)


def _require_whole_copy(data: bytes) -> None:
    """An unfinished copy has its full length, and zeros from a disk block on. A black margin starts anywhere."""
    # The last pixel that was copied may end in a zero byte of its own.
    if data.endswith(bytes(_BLOCK)) and -len(data.rstrip(b"\0")) % _BLOCK <= 1:
        raise InputError("the DICOM file is truncated: it ends in zeros, as an unfinished copy does")


def _decompress(data: bytes) -> NDArray[Any]:
    dataset = read_dataset(data)
    # pydicom would try GDCM first, which takes twice as long over these syntaxes.
    plugin = _FASTEST.get(dataset.file_meta.TransferSyntaxUID, "")
    try:
        return pixel_array(dataset, decoding_plugin=plugin, correct_unused_bits=False)
    except (RuntimeError, ValueError, MemoryError) as error:  # Their text is about the codec's internals.
        syntax, size = dataset.file_meta.TransferSyntaxUID.name, f"{dataset.Columns} x {dataset.Rows}"
        raise InputError(
            f"the DICOM file is damaged or truncated (cannot decode its {syntax} to the {size} pixels stated)"
        ) from error


def _require_decoder(dataset: Dataset) -> None:
    syntax = dataset.file_meta.TransferSyntaxUID
    problem = f"no decoder for the transfer syntax {syntax.name}"
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise InputError(
            f"{problem}: no package that pydicom can use reads it; convert the file first"
        ) from None
    if not decoder.is_available:
        raise InputError(f"{problem}: install one of {'; '.join(decoder.missing_dependencies)}")
    twelve_bit = syntax == uid.JPEGExtended12Bit and (number(dataset, "BitsStored") or 8) > 8
    if twelve_bit and "pylibjpeg" not in decoder.available_plugins:
        raise InputError(f"{problem} at 12 bits: install the package pylibjpeg-libjpeg (GPL)")


def _header(dataset: Dataset) -> Header:
    date = _date(dataset)
    return Header(
        rows=int(dataset.Rows),
        columns=int(dataset.Columns),
        modality=_text(dataset, "Modality").upper(),
        body_part=_text(dataset, "BodyPartExamined") or _code(dataset, "AnatomicRegionSequence"),
        view=_text(dataset, "ViewPosition") or _code(dataset, "ViewCodeSequence"),
        description=_text(dataset, "SeriesDescription"),
        orientation=_orientation(dataset),
        study=_text(dataset, "StudyInstanceUID"),
        patient=_text(dataset, "PatientID"),
        date=date,
        age=_age(dataset, date),
        sex=_text(dataset, "PatientSex"),
    )


def _text(dataset: Dataset, keyword: str) -> str:
    return str(dataset.get(keyword) or "").strip()


def _orientation(dataset: Dataset) -> tuple[str, ...]:
    """The directions of rows and columns. Anything else, such as a view written here, says nothing."""
    words = re.findall(r"[A-Z]+", _text(dataset, "PatientOrientation").upper())
    return tuple(words) if len(words) == 2 and all(map(_DIRECTIONS.fullmatch, words)) else ()


def _code(dataset: Dataset, keyword: str) -> str:
    items = dataset.get(keyword)
    return _text(items[0], "CodeMeaning") if items and isinstance(items, pydicom.Sequence) else ""


def _day(dataset: Dataset, keyword: str) -> datetime.datetime | None:
    try:
        # Files from before DICOM 3.0 write 1993.02.24.
        return datetime.datetime.fromisoformat(re.sub(r"\D", "", _text(dataset, keyword))[:8])
    except ValueError:
        return None


def _date(dataset: Dataset) -> datetime.datetime | None:
    days = (_day(dataset, f"{kind}Date") for kind in ("Study", "Series", "Acquisition", "Content"))
    return next(filter(None, days), None)


def _age(dataset: Dataset, date: datetime.datetime | None) -> float | None:
    if stated := re.fullmatch(r"(\d+) ?([YMWD]?)", _text(dataset, "PatientAge").upper()):
        return int(stated[1]) * _YEARS[stated[2] or "Y"]
    born = _day(dataset, "PatientBirthDate")
    return (date - born).days / 365.25 if date and born and born <= date else None
