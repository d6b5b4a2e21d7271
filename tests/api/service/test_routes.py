import base64
import io
import json
import re
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pydicom
import pytest

import hilum
from tests.perception.pictures import dicom

SCORES = [
    {"id": "a", "patient": "p", "order": 2, "Effusion": 0.7, "atelectasis": 0.2},
    {"id": "b", "patient": "q", "order": 1, "Effusion": 0.1, "atelectasis": None},
]
HISTORY = [{"id": "h", "patient": "p", "order": 1, "text": "Basal atelectasis. Scimitar sign."}]
REPORT = "  No pneumothorax. Scimitar sign. Possible small left effusion."


@pytest.fixture(scope="module")
def printed(cli, service):
    """A command's JSON, under the service's options."""

    def run(*arguments, vocabulary=True):
        options = ("--vocabulary", service.folder / "terms.csv") * vocabulary
        return json.loads(cli(*arguments, *options, "--json").stdout)

    return run


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    pl.DataFrame(SCORES).write_csv(folder / "scores.csv")
    pl.DataFrame(HISTORY).write_csv(folder / "history.csv")
    return folder / "scores.csv", "--history", folder / "history.csv"


def as_dicom(picture, **attributes):
    return dicom((hilum.load_radiograph(picture).pixels * 4095).astype(np.uint16), **attributes)


def test_read_gives_the_commands_json(service, printed, picture, tmp_path):
    (tmp_path / "chest.png").write_bytes(picture)
    expected = printed("read", tmp_path / "chest.png")
    assert service.client.post("/read", files={"image": ("chest.png", picture)}).json() == expected
    assert service.client.post("/read", content=picture).json() == [expected[0] | {"id": "image"}]


def test_the_demos_inputs_give_the_demos_result_by_either_way(service, printed):
    demo = service.client.get("/demo").json()
    evidence = {"history": demo["history"], "rule": demo["rule"]}
    form = demo["study"] | {name: json.dumps(value) for name, value in evidence.items()}
    image = {"image": base64.b64decode(demo["image"])}
    expected = printed("demo", vocabulary=False)
    assert service.client.post("/read", files=image, data=form).json() == expected
    scores = service.client.post("/view", files=image, data=demo["study"]).json()["scores"]
    assert [service.client.post("/explain", json={"scores": [scores], **evidence}).json()] == expected


def test_view_has_the_pixels_and_a_heat_map_for_each_finding(service, picture):
    seen = service.client.post("/view", content=picture).json()
    image = seen["image"]
    samples = np.frombuffer(base64.b64decode(image["samples"]), "<u2").reshape(
        image["rows"], image["columns"]
    )
    np.testing.assert_allclose(samples / 65535, hilum.load_radiograph(picture).pixels, atol=1e-4)
    assert {f"{finding}.called" for finding in seen["heatmaps"]} == {
        n for n in seen["scores"] if ".called" in n
    }


def test_adjust_and_explain_give_the_commands_json(service, printed, tables):
    body = {"scores": SCORES, "history": HISTORY}
    answer = service.client.post("/adjust", json=body)
    assert answer.json() == printed("adjust", *tables)
    assert "no reasoner is fitted" in json.loads(answer.headers["Hilum-Notices"])[0]
    question = {"id": "a", "finding": "atelectasis", "without": ["age"]}
    expected = printed("explain", *tables, "--id", "a", "--finding", "atelectasis", "--without", "age")
    assert service.client.post("/explain", json=body | question).json() == expected


def test_a_large_table_gives_each_row_what_it_gets_alone(service):
    rows = [{"id": n, "effusion": n / 5000} for n in range(5000)]
    table = service.client.post("/adjust", json={"scores": rows}).json()
    assert len(table) == 5000
    assert table[321:322] == service.client.post("/adjust", json={"scores": rows[321:322]}).json()


def test_label_and_classify_give_the_commands_json(service, printed):
    labelled = service.client.post("/label", json={"text": REPORT}).json()
    assert labelled == printed("label", "--text", REPORT)
    assert labelled[0]["labels"]["scimitar_vein"] == "present"
    (row,) = service.client.post("/label", json={"reports": [{"id": "r7", "text": REPORT}]}).json()
    assert (row["id"], row["labels"]) == ("r7", labelled[0]["labels"])
    model = service.folder / "classifier.json"
    expected = printed("classify", "predict", "--model", model, "--text", REPORT, vocabulary=False)
    assert service.client.post("/classify", json={"text": REPORT}).json() == expected


@pytest.mark.parametrize("details", [True, False])
def test_a_refused_report_does_not_cost_the_others_their_labels(service, details):
    german = "Kein Erguss und keine Stauung. Das Herz ist nicht vergrößert, die Lunge ist frei."
    refused, labelled = service.client.post(
        "/label", json={"text": [german, REPORT], "details": details}
    ).json()
    assert "neither English nor Spanish" in refused["error"]
    assert not refused.get("labels", refused).get("normal")
    assert (labelled["error"], labelled.get("labels", labelled)["scimitar_vein"]) == (None, "present")
    assert service.client.post("/label", json={"text": german, "details": details}).status_code == 422


def test_without_details_label_and_classify_give_the_table(service):
    body = {"text": [REPORT, "Clear lungs."], "details": False}
    for route, same in (("/label", "id"), ("/classify", "probability")):
        brief, full = (
            service.client.post(route, json=body | more).json() for more in ({}, {"details": True})
        )
        assert [row[same] for row in brief] == [row[same] for row in full]
        assert not {"mentions", "drivers"} & brief[0].keys()
    assert service.client.post("/label", json=body).json()[0]["scimitar_vein"] == "present"


def test_the_graph_calls_give_the_commands_json(service, printed):
    get, query = service.client.get, "SELECT ?name WHERE { ?corpus g:name ?name } ORDER BY ?name"
    expected = printed("related", "Cardiomegaly", "--corpus", "NIH", vocabulary=False)
    assert get("/related", params={"finding": "Cardiomegaly", "corpus": "NIH"}).json() == expected
    assert get("/findings").json() == printed("ontology", "list")
    assert service.client.post("/query", json={"sparql": query}).json() == printed(
        "query", query, vocabulary=False
    )
    nih = get("/corpora").json()[0]
    for pair in (relation for relation in expected if relation["relation"] == "co-occurs"):
        a, b = map(nih["findings"].index, (pair["subject"], pair["finding"]))
        assert all(nih[name][a][b] == pair[name] for name in ("count", "probability", "lift", "weight"))
        assert nih["count"][a][a] is None


def test_a_structured_report_refers_to_its_image(service, picture, tmp_path):
    image = as_dicom(picture, PatientID="17")
    answer = service.client.post("/sr", content=image)
    assert answer.headers["Content-Type"] == "application/dicom"
    assert pydicom.dcmread(io.BytesIO(image)).SOPInstanceUID.encode() in answer.content
    assert pydicom.dcmread(io.BytesIO(answer.content)).VerificationFlag == "UNVERIFIED"
    archive = zipfile.ZipFile(io.BytesIO(service.client.post("/sr", content=picture).content))
    assert pydicom.dcmread(archive.open("image.dcm")).SOPInstanceUID.encode() in archive.read("report.sr.dcm")
    if not shutil.which("dsrdump"):
        pytest.skip("the last check needs DCMTK's dsrdump")
    (tmp_path / "report.dcm").write_bytes(answer.content)
    assert "Probability" in subprocess.check_output(["dsrdump", tmp_path / "report.dcm"], text=True)


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/adjust", {"scores": "scores.csv"}, 422, "scores: Input should be a valid list"),
        ("/adjust", {"scores": ["scores.csv"]}, 422, "scores.0: Input should be a valid dictionary"),
        ("/adjust", {"scores": SCORES, "history": "terms.csv"}, 422, "history: Input should be a valid list"),
        ("/adjust", {"scores": SCORES, "reasoner": "classifier.json"}, 422, "reasoner: Extra inputs"),
        ("/label", {"reports": ["terms.csv"]}, 422, "reports.0: Input should be a valid dictionary"),
        ("/label", {}, 422, "either `text` or `reports`"),
        ("/adjust", {"scores": [{"id": "a", "effusion": 7}]}, 422, "outside 0..1"),
        ("/adjust", {"scores": [{"id": "a", "effusion": [1]}]}, 422, "scores.0.effusion: "),
        ("/adjust", {"scores": [{"id": n} for n in range(10_001)]}, 422, "at most 10000"),
        ("/adjust", {"scores": [{str(n): 1} for n in range(1_001)]}, 422, "limit of 1,000 columns"),
        ("/label", {"text": "a" * 1_000_001}, 422, "at most 1000000 characters"),
        ("/label", {"text": "\ud800"}, 422, "text: "),
        ("/explain", {"scores": SCORES}, 400, "say which by its id"),
        ("/explain", {"scores": SCORES[:1], "without": ["luck"]}, 400, "no evidence has the key"),
    ],
)
def test_a_wrong_body_is_refused_with_its_cause(service, path, body, status, cause):
    answer = service.client.post(path, content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert answer.status_code == status
    assert cause in answer.json()["detail"]
    assert len(answer.content) < 500


def test_a_body_that_is_not_json_is_named_as_such(service):
    assert "Content-Type" in service.client.post("/label", data={"text": "x"}).json()["detail"]
    for content in ("{", "[" * 100_000):
        answer = service.client.post("/label", content=content, headers={"Content-Type": "application/json"})
        assert answer.status_code in (400, 422)


def test_a_wrong_upload_is_refused_with_its_cause(service, picture):
    post = service.client.post
    for answer, cause in (
        (post("/read", content=str(service.folder / "terms.csv")), "not a DICOM, PNG or JPEG"),
        (post("/read", content=picture[:5000]), "damaged or truncated"),
        (post("/read", content=dicom([[0]], Rows=9000, Columns=9000)), "pixels is above the limit"),
        (post("/sr", content=as_dicom(picture, Modality="CT")), "not a frontal chest X-ray"),
        (post("/read", files={"file": picture}), "in the field `image`"),
        (post("/read", files=[("image", picture)] * 2), "Too many files"),
        (post("/read", files={"image": picture}, data={"history": '"terms.csv"'}), "history: "),
        (post("/read", files={"image": picture}, data={"detector": "os:abort"}), "detector: Extra inputs"),
    ):
        assert answer.is_client_error
        assert cause in answer.json()["detail"]


def test_clients_at_once_get_their_own_answers(service):
    def ask(n):
        if n % 2:
            (row,) = service.client.post("/adjust", json={"scores": [{"id": n, "mass": n / 100}]}).json()
            return row["id"] == str(n) and row["mass.detector"] == n / 100
        (row,) = service.client.post("/label", json={"text": f"A {n + 1} mm nodule."}).json()
        return row["mentions"][0]["size"] == f"{n + 1} mm"

    with ThreadPoolExecutor(16) as threads:
        assert all(threads.map(ask, range(64)))


def test_the_manuals_requests_run(service, picture, tmp_path):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    (tmp_path / "chest.dcm").write_bytes(as_dicom(picture))
    manual = (Path(__file__).parents[3] / "docs/service.md").read_text()
    (commands,) = re.findall(r"```sh\n(curl .*?)```", manual, re.DOTALL)
    commands = commands.replace("http://127.0.0.1:8000", service.url).replace(
        "curl ", "curl -fsS --noproxy '*' "
    )
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, check=True, capture_output=True)
