import json
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from tests.api.service.unruly import BEHAVES
from tests.perception.pictures import picture
from tests.perception.toy import lit

OPTIONS = """
--checks not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance
--phases examples,fuzzing --max-examples 15 --seed 1 --generation-database none --request-timeout 120
"""


def test_fuzzing_finds_no_server_error_and_no_answer_outside_the_spec(service, tmp_path):
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{service.url}/openapi.json",
        *OPTIONS.split(),
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 15" in result.stdout


# Random objects seldom get past the check for an id and a finding, so these rows are nearly right.
ODD = (
    "",
    " ",
    "N/A",
    "2024-05-03",
    "9999-12-31",
    "0001-01-01",
    "03/05/24",
    "1e999",
    "inf",
    "-0",
    "F",
    "AP",
    "present",
)
CELLS = st.sampled_from(ODD) | st.text(max_size=8) | st.floats() | st.integers() | st.booleans() | st.none()
STUDY = ("id", "patient", "order", "date", "age", "sex", "view")
COLUMNS = st.sampled_from(
    [*STUDY, "text", "error", "detector", "mass", "Mass.detector", "mass.called", "normal", ""]
)


def rows(**sound):
    changes = st.lists(st.dictionaries(COLUMNS, CELLS, max_size=2), min_size=1, max_size=3)
    return changes.map(
        lambda each: [{"id": f"s{n}", "patient": "p"} | sound | odd for n, odd in enumerate(each)]
    )


HISTORY = st.none() | rows(id="h", order=1, text="A mass.") | rows(date="2024-01-01", mass=1)


@given(rows(order=2, mass=0.5, nodule=0.2), HISTORY, rows(text="Small effusion."), st.booleans())
def test_odd_cells_never_cause_a_server_error(service, scores, history, reports, bundled):
    named = {"detector": service.client.get("/health").json()["detector"]} if bundled else {}
    scored = {"scores": [row | named for row in scores], "history": history}
    bodies = {"/adjust": scored, "/explain": scored | {"id": "s0"}}
    bodies |= {"/label": {"reports": reports}, "/classify": {"reports": reports}}
    for path, body in bodies.items():
        answer = service.client.post(
            path, content=json.dumps(body), headers={"Content-Type": "application/json"}
        )
        assert answer.status_code < 500, service.log


@given(
    st.sampled_from(["/read", "/view", "/sr"]),
    st.dictionaries(st.sampled_from(STUDY), CELLS.map(str), max_size=3),
    HISTORY,
)
def test_odd_fields_beside_an_image_never_cause_a_server_error(strict, path, study, history):
    form = {"patient": "p", "order": "2", "history": history and json.dumps(history)} | study
    answer = strict.client.post(path, files={"image": picture(lit(BEHAVES, BEHAVES))}, data=form)
    assert answer.status_code < 500, strict.log
