from importlib.resources import files
from pathlib import Path

import pytest

import hilum
from tests.api.service.running import TOKEN, running

STRICT = """
import os, sys, hilum
limits = hilum.Limits(
    upload_bytes=6_000_000, body_bytes=500_000, held_bytes=8_000_000, silent_seconds=2, queue=2,
    query_seconds=3, query_bytes=60_000_000, answer_bytes=1_000_000,
)
hilum.serve(
    port=0, detector=sys.argv[1], guard=False, token=os.environ["HILUM_TOKEN"],
    allowed_hosts=["hilum.example"], limits=limits, ready=lambda address: print(address, flush=True),
)
"""


@pytest.fixture(scope="session")
def picture():
    return files("hilum.api").joinpath("demo.png").read_bytes()


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """`hilum serve` with the bundled models, a vocabulary and a classifier."""
    folder = tmp_path_factory.mktemp("service")
    (folder / "terms.csv").write_text("finding,term\nscimitar vein,scimitar sign\n")
    texts = ["Large right effusion.", "Small left effusion.", "Clear lungs.", "No effusion. Normal heart."]
    rows = [{"text": f"{text} View {n}.", "fluid": int("t eff" in text)} for n in range(5) for text in texts]
    hilum.train_classifier(rows, "fluid", folder / "classifier.json")
    options = ("--vocabulary", "terms.csv", "--classifier", "classifier.json")
    with running(folder, "-m", "hilum", "serve", "--port", 0, *options) as started:
        yield started


@pytest.fixture(scope="session")
def strict(tmp_path_factory):
    """A service with a token, tight limits and a detector that misbehaves."""
    detector = f"{Path(__file__).with_name('unruly.py')}:Unruly"
    with running(tmp_path_factory.mktemp("strict"), "-c", STRICT, detector, token=TOKEN) as started:
        yield started
