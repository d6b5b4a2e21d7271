import socket
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from hilum.api.service.guard import Access
from tests.api.service.running import TOKEN, wait_until
from tests.api.service.unruly import SECRET
from tests.perception.pictures import dicom


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:9000", "Origin": "http://[::1]:9000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "localhost.elsewhere.example"}, 403),
        ({"Host": "localhost:80@elsewhere.example"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_host_and_origin_are_checked(service, headers, status):
    assert service.client.get("/health", headers=headers).status_code == status
    assert service.client.post("/label", json={"text": "Clear."}, headers=headers).status_code == status


@given(st.text(st.characters(codec="latin-1"), min_size=1), st.sampled_from(["localhost", "127.0.0.1"]))
def test_a_name_that_only_ends_in_ours_is_refused(prefix, name):
    with pytest.raises(HTTPException):
        Access().check_host(Headers({"host": prefix + name}), "127.0.0.1")


def test_an_allowed_name_is_accepted(strict):
    for headers in ({"Host": "Hilum.example"}, {"Origin": "https://hilum.example"}, {"Host": "192.0.2.1:80"}):
        assert strict.client.get("/health", headers=headers).is_success
    assert strict.client.get("/health", headers={"Host": "elsewhere.example"}).status_code == 403


def test_every_call_needs_the_token(strict):
    spec = strict.client.get("/openapi.json").json()
    assert spec["security"] == [{"token": []}]
    with httpx.Client(base_url=strict.url, trust_env=False) as stranger:
        for path, methods in spec["paths"].items():
            for method in methods:
                assert stranger.request(method, path, params={"token": TOKEN}).status_code == 401
        for wrong in (f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer", "Bearer é"):
            assert stranger.get("/health", headers={"Authorization": wrong.encode()}).status_code == 401
        assert stranger.get("/").is_success


def test_only_the_pages_files_are_served(service):
    for path in ("/page/%2e%2e/guard.py", "/page/..%2fguard.py", "/page/", "/terms.csv", "/redoc"):
        assert service.client.get(path).status_code == 404
    for path in ("/", "/docs", "/health", "/missing"):
        headers = service.client.get(path).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
        assert (headers["Cache-Control"], headers["X-Content-Type-Options"]) == ("no-store", "nosniff")


@contextmanager
def begun(service, path, length, sent):
    """A request whose body is not yet all there."""
    with socket.create_connection(("127.0.0.1", httpx.URL(service.url).port), timeout=60) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {length}"
        connection.sendall(f"{head}\r\n\r\n".encode() + bytes(sent))
        yield connection


def test_a_large_body_is_refused_unread(strict):
    with begun(strict, "/read", 6_000_001, 0) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    answer = strict.client.post("/label", content=iter([b" " * 100_000] * 6))
    assert (answer.status_code, answer.json()["detail"]) == (413, "the request is over the limit of 0.5 MB")


def test_stalled_uploads_are_bounded_in_size_and_time(strict):
    with (
        begun(strict, "/read", 6_000_000, 5_000_000) as one,
        begun(strict, "/read", 6_000_000, 5_000_000) as other,
    ):
        assert {one.recv(12), other.recv(12)} == {b"HTTP/1.1 408", b"HTTP/1.1 503"}
    assert "not a DICOM" in strict.client.post("/read", content=b"x" * 5_000_000).json()["detail"]


def test_an_upload_is_neither_kept_nor_logged(strict):
    pixels = np.zeros((1500, 1500), np.uint16)
    pixels[:150] = 4095
    image = dicom(pixels, PatientName=SECRET, PatientID=SECRET)
    request = strict.client.build_request("POST", "/read", files={"image": (SECRET, image)})
    body, opened = request.read(), []

    def slowly():
        yield body[:-1000]
        wait_until(lambda: strict.client.get("/health").is_success)
        opened.extend(file.path for file in strict.process.open_files())
        opened.extend(
            path.readlink() for path in (strict.folder / f"/proc/{strict.process.pid}/fd").glob("*")
        )
        yield body[-1000:]

    answer = strict.client.post("/read", content=slowly(), headers=request.headers)
    assert answer.json()[0]["id"] == SECRET
    strict.client.get("/sparql", params={"query": f'ASK {{ ?s ?p "{SECRET}" '})
    strict.client.post("/read", content=SECRET, headers={"Content-Type": "multipart/form-data; boundary=x"})
    assert (
        SECRET
        in strict.client.post("/adjust", json={"scores": [{"id": 1, "mass": 0, SECRET: 0}]}).headers[
            "Hilum-Notices"
        ]
    )
    assert SECRET not in strict.client.post("/label", json={"text": {"name": SECRET}}).text
    assert not [path for path in opened if str(path).startswith(str(strict.folder / "tmp"))]
    assert not [path for path in (strict.folder / "tmp").rglob("*") if path.is_file() and path.stat().st_size]
    assert "Jane" not in strict.log
