"""The XML reports of Open-I, the Indiana University chest X-ray collection."""

import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from hilum.core.errors import InputError
from hilum.core.files import reading
from hilum.reports.sections import FIELD_END

ARCHIVE_ENDINGS = (".tgz", ".tar", ".tar.gz")
LARGEST_XML = 10_000_000  #: bytes


def parse_report(file: IO[bytes], name: str) -> tuple[str, str]:
    """A report's id, such as CXR1000, and its findings and impression."""
    content = file.read(LARGEST_XML + 1)
    if len(content) > LARGEST_XML:
        raise InputError(f"{name}: over the limit of {LARGEST_XML // 10**6} MB for an XML report")
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{name}: not valid XML ({error})") from error
    uid = root.find("uId")
    if uid is None or not uid.get("id"):
        raise InputError(f"{name}: not an Open-I report, since it has no uId")
    parts = (part for part in root.iter("AbstractText") if part.get("Label") in ("FINDINGS", "IMPRESSION"))
    return uid.attrib["id"], FIELD_END.join(part.text for part in parts if part.text)


def archived_files(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """The XML files of an archive by name, read without unpacking it."""
    with reading(path):
        try:
            with tarfile.open(path) as archive:
                for member in archive:
                    name = Path(member.name).name
                    wanted = member.isfile() and name.lower().endswith(".xml") and not name.startswith(".")
                    if wanted and (file := archive.extractfile(member)):
                        yield member.name, file
        except (tarfile.TarError, zlib.error) as error:
            raise InputError(f"{path}: not a readable tar archive") from error
