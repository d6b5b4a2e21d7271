"""Reading the requests that are not JSON: an uploaded image, and the SPARQL protocol's."""

import sys
from typing import Any
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.formparsers import MultiPartException, MultiPartParser

from hilum.api.service.images import Upload
from hilum.api.service.schemas import EXAMPLE_QUERY, Study

_MULTIPART, _FORM, _QUERY = (
    "multipart/form-data",
    "application/x-www-form-urlencoded",
    "application/sparql-query",
)
_IMAGES = ("application/dicom", "image/png", "image/jpeg", "application/octet-stream")
_FILE = {"type": "string", "format": "binary"}


def _body(schemas: dict[str, Any]) -> dict[str, Any]:
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": True, "content": content}}


def _object(required: str, properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "required": [required], "properties": properties}


_FIELDS = {
    name: {"type": "string", "description": field.description or ""}
    for name, field in Study.model_fields.items()
}
_IMAGE = {"image": _FILE | {"description": "DICOM, PNG or JPEG."}}
_TEXT = {"type": "string", "examples": [EXAMPLE_QUERY]}
UPLOAD_SPEC = _body({_MULTIPART: _object("image", _IMAGE | _FIELDS)} | dict.fromkeys(_IMAGES, _FILE))
QUERY_SPEC = _body({_FORM: _object("query", {"query": _TEXT}), _QUERY: {"type": "string"}})


class _InMemory(MultiPartParser):
    spool_max_size = sys.maxsize  # past this, a file would be moved to the disk


async def read_upload(request: Request, field_bytes: int) -> Upload:
    """A form with the file `image`, or else the image alone as the body."""
    if _media_type(request) != _MULTIPART:
        return Upload(await request.body(), {}, None, None)
    parser = _InMemory(
        request.headers, request.stream(), max_files=1, max_fields=20, max_part_size=field_bytes
    )
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise HTTPException(400, f"the form cannot be read: {error.message}") from None
    try:
        image = form.get("image")
        if image is None or isinstance(image, str):
            raise HTTPException(422, "the form needs a file in the field `image`")
        given = {name: value for name, value in form.items() if name != "image" and value}
        study = Study.model_validate({"id": image.filename} | given).model_dump(exclude_none=True)
        history, rule = study.pop("history", None), study.pop("rule", None)
        return Upload(await image.read(), study, history, rule)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    finally:
        await form.close()


async def read_query(request: Request) -> str:
    """The query of a GET or of either kind of POST, as in the SPARQL 1.1 Protocol."""
    fields = request.query_params.multi_items()
    if request.method == "POST":
        if _media_type(request) not in (_FORM, _QUERY):
            raise HTTPException(415, f"send a query as {_QUERY} or {_FORM}; the graph is read-only")
        try:
            body = (await request.body()).decode("utf-8-sig")
            fields += (
                [("query", body)] if _media_type(request) == _QUERY else parse_qsl(body, max_num_fields=20)
            )
        except ValueError:
            raise HTTPException(400, "the body is not a query in UTF-8") from None
    if any(name.endswith("graph-uri") and value for name, value in fields):
        raise HTTPException(
            400, "default-graph-uri and named-graph-uri are refused: a query reads only the graph"
        )
    queries = [value for name, value in fields if name == "query"]
    if len(queries) != 1:
        raise HTTPException(400, "give one `query`; the graph is read-only")
    return queries[0]


def accepted(request: Request) -> list[str]:
    """The media types in Accept, the most wanted first."""
    wanted = {}
    for entry in request.headers.get("accept", "").lower().replace(" ", "").split(","):
        # A weight has one digit before its point, so as text they sort like numbers.
        wanted[entry.partition(";")[0]] = (
            entry.partition(";q=")[2].rstrip("0").rstrip(".") if ";q=" in entry else "1"
        )
    return sorted((name for name in wanted if wanted[name].strip("0")), key=wanted.__getitem__, reverse=True)


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()
