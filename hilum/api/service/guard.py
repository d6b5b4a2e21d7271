"""What every request passes first: who may ask, from where, and how much."""

import asyncio
import hmac
import ipaddress
import re
import traceback
from collections.abc import Collection
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hilum.api.service.settings import MB, Limits
from hilum.core.errors import UsageError, logger

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
SHORTEST_TOKEN = 16

_AUTHORITY = re.compile(r"(\[[0-9a-f:.]+\]|[\w.-]+)(?::\d{1,5})?")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


@dataclass(frozen=True)
class Access:
    """`hosts` are the names that the service goes by, besides loopback's and its own address."""

    token: str | None = None
    hosts: Collection[str] = ()

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", self.token):
            raise UsageError(
                f"the token needs {SHORTEST_TOKEN} or more ASCII characters without spaces; "
                "`openssl rand -hex 24` makes one"
            )
        names = {host: _name(host) for host in self.hosts}
        if wrong := [host for host, name in names.items() if not name]:
            raise UsageError(f"'{wrong[0]}' is not a host's name; write it as in pacs.example.org")
        object.__setattr__(self, "hosts", frozenset(names.values()))

    def check_host(self, headers: Headers, own_address: str) -> None:
        """Refuses a name that someone else's DNS may have pointed here."""
        name = _name(headers.get("host", ""))
        known = name in LOOPBACK_NAMES or name in self.hosts or name.strip("[]") == own_address
        # An address involves no DNS, and behind a port mapping the service cannot know its own.
        if not (known or (self.token and _is_address(name))):
            raise HTTPException(403, "the service does not go by this Host; name it with --allow-host")

    def check_caller(self, headers: Headers) -> None:
        """Refuses other sites' pages, and callers without the token."""
        origin = headers.get("origin")
        authority = (origin or "").lower().partition("://")[2]
        ours = origin is None or authority == headers["host"].lower() or _name(authority) in self.hosts
        # Browsers send no Origin for an image or a link, but they do say where it stood.
        if not ours or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            raise HTTPException(403, "requests from other sites' pages are refused")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self.token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self.token.encode())
        ):
            detail = "this service needs its token, in the header `Authorization: Bearer TOKEN`"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


class Guard:
    """ASGI middleware. `public` paths hold no data and need no token; `uploads` take an image."""

    def __init__(
        self, app: ASGIApp, access: Access, limits: Limits, public: Collection[str], uploads: Collection[str]
    ) -> None:
        self.app, self.access, self.limits, self.public, self.uploads = app, access, limits, public, uploads
        self.held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        limit = self.limits.upload_bytes if scope["path"] in self.uploads else self.limits.body_bytes
        received, complete, answering = 0, False, False

        async def measured() -> Message:
            nonlocal received, complete
            try:
                async with asyncio.timeout(None if complete else self.limits.silent_seconds):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the request's body stopped arriving") from None
            size, complete = len(message.get("body", b"")), not message.get("more_body")
            received += size
            self.held += size
            _check_size(received, limit)
            if size and self.held > self.limits.held_bytes:
                raise busy("too many uploads are waiting")
            return message

        async def protected(message: Message) -> None:
            nonlocal answering
            if message["type"] == "http.response.start":
                answering = True
                message["headers"] = [*message["headers"], *Headers(_HEADERS).raw]
            await send(message)

        try:
            self.access.check_host(headers, (scope.get("server") or ("?",))[0])
            if scope["path"] not in self.public:
                self.access.check_caller(headers)
            _check_size(int(headers.get("content-length", 0)), limit)
            await self.app(scope, measured, protected)
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await answer(scope, receive, protected)
        except ClientDisconnect:
            pass
        except Exception as error:
            logger.error("%s", without_message(error))
            if not answering:
                detail = "a fault in Hilum; the service's log says where"
                await JSONResponse({"detail": detail}, 500)(scope, receive, protected)
        finally:
            self.held -= received


class WorkerFaultError(Exception):
    """An unforeseen exception in another process, already told `without_message`."""


def without_message(error: BaseException) -> str:
    """A traceback that is safe to log: an exception's message may quote what was uploaded."""
    if isinstance(error, WorkerFaultError):
        return str(error)
    return f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}"


def busy(cause: str) -> HTTPException:
    return HTTPException(503, f"{cause}; try again shortly", {"Retry-After": "2"})


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"the request is over the limit of {limit / MB:g} MB")


def _name(authority: str) -> str:
    """The host without its port, or nothing if it is malformed."""
    match = _AUTHORITY.fullmatch(authority.lower())
    return match[1] if match else ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True
