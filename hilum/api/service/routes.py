"""The API. A handler parses, hands one call to a worker, and returns the command line's JSON."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, HTTPException, Query, Request, Response

import hilum
from hilum.api.service import forms, images, queries, schemas, tables
from hilum.api.service.backend import Backend
from hilum.api.service.workers import Pool
from hilum.kg import Relation

Loaded = TypeVar("Loaded")

UPLOADS = ("/read", "/view", "/sr")
#: Tables up to this size take milliseconds.
SMALL_BYTES = 50_000
_LONGEST_NOTICE = 400


def api_routes(backend: Backend) -> APIRouter:
    problems: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": schemas.Problem, "description": "Refused, wrong, or past a limit."},
        503: {"model": schemas.Problem, "description": "Busy; try again."},
    }
    router = APIRouter(responses=problems, generate_unique_id_function=lambda route: route.name)
    for add in (_image_routes, _table_routes, _graph_routes):
        add(router, backend)

    @router.get("/health", response_model=schemas.Health, summary="What is loaded, and the limits")
    async def health() -> Response:
        limits = asdict(backend.limits) | {"rows": schemas.MAX_ROWS, "characters": schemas.MAX_CHARACTERS}
        corpora = [corpus.name for corpus in backend.graph.corpora]
        state = {"corpora": corpora, "waiting": backend.waiting, "limits": limits}
        return _json({"status": "ok", "version": hilum.__version__, **backend.loaded, **state})

    return router


def _image_routes(router: APIRouter, backend: Backend) -> None:
    post = partial(router.post, openapi_extra=forms.UPLOAD_SPEC)

    async def run(call: Callable[[images.Upload, Any], Any], request: Request) -> Response:
        upload = await forms.read_upload(request, backend.limits.body_bytes)
        return await _answer(backend.images, partial(call, upload), request)

    @post("/read", response_model=list[schemas.Explanation], summary="Read a chest X-ray")
    async def read(request: Request) -> Response:
        """As `hilum read --json`, for one image: a form, or the file alone as the body."""
        return await run(images.read, request)

    @post("/view", response_model=schemas.View, summary="Read it, with its pixels and heat maps")
    async def view(request: Request) -> Response:
        """For viewers. `/explain` turns its `scores` into findings, as often as the evidence changes."""
        return await run(images.view, request)

    files = _answering("application/dicom", "application/zip")

    @post("/sr", response_class=Response, responses=files, summary="Read it, as a DICOM Structured Report")
    async def structured_report(request: Request) -> Response:
        """TID 1500, unverified. For a PNG or JPEG, a ZIP of the report and the image that it refers to."""
        return await run(images.structured_report, request)

    @router.get("/demo", response_model=dict[str, Any], summary="The demo's inputs")
    async def demo(request: Request) -> Response:
        """The `image` in Base64, with the `study`, `history` and `rule` that `hilum demo` reads it with."""
        return await _answer(backend.images, images.demo, request)


def _table_routes(router: APIRouter, backend: Backend) -> None:
    async def run(call: Callable[..., bytes], body: schemas.Request, request: Request) -> Response:
        pool = backend.adjustments if call is tables.adjust else backend.small_tables
        small = len(await request.body()) <= SMALL_BYTES
        return await _answer(pool if small else backend.large_tables, partial(call, **_plain(body)), request)

    @router.post("/adjust", response_model=list[dict[str, Any]], summary="Adjust a detector's scores")
    async def adjust(body: schemas.Scores, request: Request) -> Response:
        """As `hilum adjust --json`, with the service's `--reasoner`."""
        return await run(tables.adjust, body, request)

    @router.post("/explain", response_model=schemas.Explanation, summary="Explain one study, step by step")
    async def explain(body: schemas.Question, request: Request) -> Response:
        """As `hilum explain --json`."""
        return await run(tables.explain, body, request)

    @router.post(
        "/label", response_model=list[schemas.LabelledReport | dict[str, str | None]], summary="Label reports"
    )
    async def label(body: schemas.ReportsToLabel, request: Request) -> Response:
        """As `hilum label --json`."""
        return await run(tables.label, body, request)

    @router.post("/classify", response_model=list[schemas.Prediction], summary="Classify reports")
    async def classify(body: schemas.Reports, request: Request) -> Response:
        """As `hilum classify predict --json`, with the service's `--classifier`."""
        if not backend.loaded["classifier"]:
            raise HTTPException(404, "no classifier is loaded; start the service with --classifier MODEL")
        return await run(tables.classify, body, request)


def _graph_routes(router: APIRouter, backend: Backend) -> None:
    graph, limit = backend.graph, backend.limits.answer_bytes

    @router.get("/related", response_model=list[Relation], summary="A finding's relations")
    async def related(
        finding: Annotated[
            str, Query(max_length=200, description="An id, name or term.", examples=["effusion"])
        ],
        corpus: Annotated[str | None, Query(max_length=200, description="Only this one.")] = None,
    ) -> Response:
        """As `hilum related --json`."""
        return _json([relation.to_dict() for relation in hilum.related(finding, graph, corpus=corpus)])

    @router.get(
        "/findings", response_model=list[dict[str, Any]], summary="Every finding, with codes and terms"
    )
    async def findings() -> Response:
        """As `hilum ontology list --json`."""
        return _json([finding.to_dict() for finding in graph.ontology.values()])

    @cache
    def pairs() -> str:
        return json.dumps(queries.corpora(graph))

    @router.get("/corpora", response_model=list[schemas.Corpus], summary="Each corpus's co-occurrence tables")
    async def corpora() -> Response:
        return Response(pairs(), media_type="application/json")

    @router.post("/query", response_model=list[dict[str, Any]], summary="SPARQL, as plain rows")
    async def query(body: schemas.Query, request: Request) -> Response:
        """As `hilum query --json`."""
        return await _answer(backend.queries, partial(queries.rows, body.sparql, limit), request)

    async def sparql(request: Request) -> Response:
        """The SPARQL 1.1 Protocol, read-only. `Accept` chooses the format: by default JSON results, or Turtle."""
        job = partial(queries.sparql, await forms.read_query(request), forms.accepted(request), limit)
        return await _answer(backend.queries, job, request)

    schema = {"type": "string", "examples": [schemas.EXAMPLE_QUERY]}
    in_address = {"parameters": [{"name": "query", "in": "query", "required": True, "schema": schema}]}
    for method, spec in (("GET", in_address), ("POST", forms.QUERY_SPEC)):
        router.add_api_route(
            "/sparql",
            sparql,
            methods=[method],
            name=f"sparql_by_{method.lower()}",
            summary="SPARQL, for standard clients",
            response_class=Response,
            responses=_answering(*queries.MEDIA_TYPES),
            openapi_extra=spec,
        )


async def _answer(
    pool: Pool[Loaded], job: Callable[[Loaded], bytes | tuple[bytes, str]], request: Request
) -> Response:
    """A job gives JSON, or else content with its media type."""
    done = await pool.run(job, request.is_disconnected)
    content, media_type = (done.result, "application/json") if isinstance(done.result, bytes) else done.result
    response = Response(content, media_type=media_type)
    if done.notices:
        response.headers["Hilum-Notices"] = _header(done.notices)
    return response


def _header(notices: tuple[str, ...]) -> str:
    """A JSON list in printable ASCII, short enough for any proxy."""
    shown = [text[:_LONGEST_NOTICE] for text in notices]
    while len(header := json.dumps(shown)) > 3000:
        shown.pop()
    return header


def _plain(body: schemas.Request) -> dict[str, Any]:
    return {name: value.model_dump() if isinstance(value, schemas.Rule) else value for name, value in body}


def _json(content: object) -> Response:
    return Response(json.dumps(content, allow_nan=False), media_type="application/json")


def _answering(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {} for media_type in media_types}}}
