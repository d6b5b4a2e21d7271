"""Opens DICOM, PNG and JPEG by their content, whatever their name."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ImageFile as pillow
from PIL import ImageOps, JpegImagePlugin, PngImagePlugin

from hilum.core.errors import HilumError, InputError
from hilum.perception.radiograph import MAX_BYTES, Header, ImageFile, Radiograph, spread, to_grey

Source = str | os.PathLike[str] | bytes

_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
# Without a preamble, a DICOM file starts with the file meta group or the identifying group.
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
#: Some writers put the preamble before such a file, and nothing else of the file meta.
BLANK_PREAMBLE = tuple(bytes(128) + group for group in _FIRST_GROUPS)
_PNG_BIT_DEPTH = 24


def load_radiograph(source: Source) -> Radiograph:
    """Decodes a file, or its bytes. Any fault of the file is an `InputError` that gives the cause."""
    return open_image(source).decode()


def open_image(source: Source) -> ImageFile:
    """Reads a file's header, and leaves its pixels to be decoded when they are asked for."""
    data = image_bytes(source)
    kind = image_format(data)
    with _blaming_the_file(kind):
        if kind == "DICOM":
            from hilum.perception.dicom import open_dicom

            opened = open_dicom(data)
        else:
            opened = _open_picture(data, kind)
    return ImageFile(opened.header, _blaming_the_file(kind)(opened.decode))


def image_bytes(source: Source) -> bytes:
    """The file's content; a file that is too large or no image is refused unread."""
    if isinstance(source, bytes):
        return source
    try:
        with Path(source).open("rb") as file:
            image_format(file.read(132))
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise InputError(f"the file is above the limit of {MAX_BYTES:,} bytes")
        return Path(source).read_bytes()
    except OSError as error:
        raise InputError(f"cannot open the file: {error.strerror}") from error


def image_format(data: bytes) -> str:
    """DICOM, PNG or JPEG, by the first 132 bytes."""
    if data[128:132] == b"DICM" or data.startswith(_FIRST_GROUPS + BLANK_PREAMBLE):
        return "DICOM"
    if data.startswith((_PNG, _JPEG)):
        return "PNG" if data.startswith(_PNG) else "JPEG"
    raise InputError("not a DICOM, PNG or JPEG image" if data else "the file is empty")


@contextlib.contextmanager
def _blaming_the_file(kind: str) -> Iterator[None]:
    try:
        yield
    except HilumError:
        raise
    except Exception as error:  # Decoders answer damaged files with exceptions of every type.
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"the {kind} file is damaged or truncated ({cause})") from error


def require_whole_jpeg(grey: NDArray[Any], bits: int = 8) -> None:
    """Where a stream's end marker comes early, libjpeg raises nothing and fills the rest with middle grey."""
    middle = 2 ** (bits - 1)
    if np.isin(grey[-16:], (middle, -middle)).all() and (grey[0] != grey[-1]).any():
        raise InputError("the JPEG data is truncated: the picture's lower part is missing")


def _open_picture(data: bytes, kind: str) -> ImageFile:
    # Not Image.open, whose own pixel limit would come before ours.
    reader = PngImagePlugin.PngImageFile if kind == "PNG" else JpegImagePlugin.JpegImageFile
    picture = reader(io.BytesIO(data))
    header = Header(rows=picture.height, columns=picture.width)
    if kind == "PNG":
        # Decoding skips the checksums, and makes a picture of the zeros that an unfinished copy ends in.
        reader(io.BytesIO(data)).verify()
    deep = kind == "PNG" and data[_PNG_BIT_DEPTH] == 16
    return ImageFile(header, lambda: _decode_picture(picture, header, data if deep else None))


def _decode_picture(picture: pillow.ImageFile, header: Header, deep: bytes | None) -> Radiograph:
    if (frames := getattr(picture, "n_frames", 1)) > 1:
        raise InputError(f"the file has {frames} frames; only single-frame images are read")
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode in ("L", "I;16", "RGB") and not (deep and picture.mode == "RGB"):
        samples = np.asarray(picture)
    elif deep:
        # Pillow keeps only the top 8 bits of 16-bit colour, which leaves 4 bits of 12-bit data.
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB
        samples = np.asarray(cv2.imdecode(np.frombuffer(deep, np.uint8), flags))
    else:
        samples = np.asarray(picture.convert("RGBA"))[..., :3]
    grey, colour = to_grey(samples)
    if picture.format == "JPEG":
        require_whole_jpeg(grey)
    span = (0.0, 1.0) if deep else (int(grey.min()) / 255, int(grey.max()) / 255)
    return Radiograph(spread(grey), span, header, colour)
