"""What a service loads, and how much a request may ask of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from hilum.core.files import StrPath

MB = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Models:
    """As the commands' options of the same names. Only whoever starts the service names a file."""

    detectors: Sequence[str] = ()
    reasoner: StrPath | None = None
    graph: StrPath | None = None
    vocabulary: Sequence[StrPath] = ()
    classifier: StrPath | None = None
    guard: bool = True


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Past these a request gets a 4xx answer, or 503 where the service is merely busy."""

    upload_bytes: int = 200 * MB  #: a request with an image
    body_bytes: int = 10 * MB  #: any other request
    held_bytes: int = 2000 * MB  #: all requests that are being received or wait their turn
    silent_seconds: float = 30  #: a pause in sending a request
    queue: int = 64  #: requests that wait for one kind of worker
    wait_seconds: float = 120  #: in that queue
    work_seconds: float = 120  #: an image, or a table of scores or reports
    work_bytes: int = 4000 * MB  #: memory that it may take
    query_seconds: float = 10
    query_bytes: int = 500 * MB  #: memory that a query may take
    answer_bytes: int = 50 * MB  #: a query's answer
