"""The ASGI application: the API, the page, and errors as JSON."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

import hilum
from hilum.api.service.backend import Backend
from hilum.api.service.guard import Access, Guard, busy
from hilum.api.service.routes import UPLOADS, api_routes
from hilum.api.service.workers import LoadingError
from hilum.core.errors import HilumError, UsageError, logger

PAGE = Path(__file__).with_name("page")
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_ABOUT = (
    "Chest X-ray findings, corrected by a knowledge graph and explained. Research software, not for diagnosis. "
    "A table is a list of objects, with the columns that the commands take. What a command would print as a "
    "notice comes as a JSON list in the header `Hilum-Notices`."
)


def create_app(backend: Backend, access: Access) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from the network; the page has a view for that.
    app = FastAPI(
        title="Hilum",
        version=hilum.__version__,
        description=_ABOUT,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HilumError: _refusal, LoadingError: _unloaded, RequestValidationError: _invalid},
    )
    app.include_router(api_routes(backend))

    # Every file has a route of its own, so no part of an address ever reaches the file system.
    files = {f"/page/{path.relative_to(PAGE).as_posix()}": path for path in PAGE.rglob("*")}
    files = {address: path for address, path in files.items() if path.suffix in _MEDIA_TYPES}
    files |= dict.fromkeys(("/", "/docs"), PAGE / "index.html")
    for address, path in files.items():
        app.add_route(address, _file(path), include_in_schema=False)
    app.add_middleware(Guard, access=access, limits=backend.limits, public=set(files), uploads=UPLOADS)
    if access.token:
        spec = app.openapi()
        spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        spec["security"] = [{"token": []}]
    return app


def _file(path: Path) -> Callable[[Request], Awaitable[Response]]:
    content = path.read_bytes()

    async def send(_: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES[path.suffix])

    return send


async def _refusal(_: Request, error: Any) -> Response:
    return _problem(400 if error.exit_status == UsageError.exit_status else 422, str(error))


async def _unloaded(_: Request, error: Any) -> Response:
    logger.error("%s", error)
    unavailable = busy("a worker could not load its models again, and the service's log says why")
    return JSONResponse({"detail": unavailable.detail}, unavailable.status_code, unavailable.headers)


async def _invalid(_: Request, error: Any) -> Response:
    """The place and the cause. FastAPI's own answer would repeat the whole input."""
    causes: dict[str, str] = {}
    for found in error.errors()[:20]:
        # After the name of a field come the types that it was tried as.
        place = [str(part)[:40] for part in found["loc"] if part != "body" and not _is_type(part)]
        if found["type"] == "json_invalid":
            found = found | {"msg": f"not JSON ({found['ctx']['error']})"}
        elif isinstance(found.get("input"), bytes):
            return _problem(415, "send the body as JSON, with `Content-Type: application/json`")
        causes.setdefault(".".join(place) or "the body", found["msg"].removeprefix("Value error, "))
    return _problem(422, "; ".join(f"{place}: {cause}" for place, cause in list(causes.items())[:3]))


def _is_type(part: object) -> bool:
    return isinstance(part, str) and (part in ("bool", "float") or part.startswith(("constrained-", "list[")))


def _problem(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
