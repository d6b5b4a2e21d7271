"""`serve`: listening for requests."""

import ipaddress
import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import uvicorn

from hilum.api.service.application import create_app
from hilum.api.service.backend import start_backend
from hilum.api.service.guard import Access
from hilum.api.service.settings import Limits, Models
from hilum.core.errors import UsageError, notice
from hilum.core.files import StrPath


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    allowed_hosts: Sequence[str] = (),
    detector: str | Sequence[str] = (),
    reasoner: StrPath | None = None,
    graph: StrPath | None = None,
    vocabulary: Sequence[StrPath] = (),
    classifier: StrPath | None = None,
    guard: bool = True,
    workers: int = 1,
    limits: Limits | None = None,
    ready: Callable[[str], None] | None = None,
) -> None:
    """Serves the page and the API until interrupted. `ready` is given the address once the models are loaded.

    Beyond loopback it needs a `token`. `port` 0 takes any free one. Each of `workers` reads one image at a time.
    """
    detectors = (detector,) if isinstance(detector, str) else tuple(detector)
    models = Models(
        detectors=detectors,
        reasoner=reasoner,
        graph=graph,
        vocabulary=vocabulary,
        classifier=classifier,
        guard=guard,
    )
    named = f"[{host}]" if ":" in host else host
    access = Access(token, (*allowed_hosts, *([socket.gethostname(), named] if token and host else [])))
    with (
        _until_stopped(),
        _bound(host, port, token) as listener,
        start_backend(models, limits or Limits(), workers) as backend,
    ):
        # Access logs hold query strings, and the form parser quotes what it cannot read.
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
        config = uvicorn.Config(
            create_app(backend, access),
            access_log=False,
            log_level="critical",
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            http="h11",
            ws="none",
            timeout_graceful_shutdown=3,
        )
        listener.listen(config.backlog)
        if ready:
            address, port = listener.getsockname()[:2]
            ready(f"http://{'localhost' if ipaddress.ip_address(address).is_unspecified else named}:{port}")
        uvicorn.Server(config).run([listener])


@contextmanager
def _until_stopped() -> Iterator[None]:
    """Takes SIGTERM like Ctrl+C: uvicorn raises the signal again when it is done, before the workers are stopped."""
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():
            stack.callback(
                signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
            )
        yield


def _bound(host: str, port: int, token: str | None) -> socket.socket:
    """Judged by the address that the name stands for, before anything is bound."""
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, kind, protocol, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not ipaddress.ip_address(address[0]).is_loopback:
            if not token:
                raise UsageError(
                    f"other machines could reach {address[0]}, so it needs a token: set HILUM_TOKEN"
                )
            notice("this is plain HTTP: put a TLS proxy in front before images or the token cross a network")
        listener = socket.socket(family, kind, protocol)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
        except OSError:
            listener.close()
            raise
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise UsageError(f"cannot listen on {host}, port {port}: {cause}") from error
    return listener
