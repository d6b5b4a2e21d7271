import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, save

import hilum
from hilum.perception.plugins import anchored, load_detector
from hilum.perception.pyramid.detector import BUNDLED
from hilum.perception.scoring import Scorer
from tests.perception import toy
from tests.perception.toy import Halves

SOURCE = Path(toy.__file__).read_text() + "\ninstance = Halves()\nmake = lambda: Halves()\n"
BATCH = np.random.default_rng(0).random((3, 1, 224, 224), np.float32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "site_model.py").write_text(SOURCE)
    yield tmp_path
    sys.modules.pop("site_model", None)


@pytest.mark.parametrize("where", ["site_model", "site_model.py"])
@pytest.mark.parametrize("name", ["Halves", "instance", "make"])
def test_module_and_file(folder, where, name):
    assert load_detector(f"{where}:{name}").identity == "halves-1"


def test_a_file_is_found_from_another_folder(folder, monkeypatch):
    spec = anchored("site_model.py:Halves")
    monkeypatch.chdir(folder.parent)
    assert load_detector(spec).identity == "halves-1"


def test_entry_point(folder, cli):
    (folder / "site-1.dist-info").mkdir()
    (folder / "site-1.dist-info/METADATA").write_text("Name: site\nVersion: 1\n")
    (folder / "site-1.dist-info/entry_points.txt").write_text("[hilum.detectors]\nours = site_model:Halves\n")
    sys.path.append(str(folder))
    assert load_detector("ours").identity == "halves-1"
    assert {"ours", "pyramid"} <= {entry["name"] for entry in json.loads(cli("detectors", "--json").stdout)}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("pyramd", r"registered name \(.*pyramid"),
        ("absent.py:model", "no such file"),
        ("absent:model", "No module named 'absent'"),
        ("site_model.py:absent", "has no attribute 'absent'"),
        ("site_model.py:np", "has no findings, input, predict"),
        ("absent.onnx", "no such file"),
        ("torchxrayvision:absent", "it has densenet121-res224-all"),
    ],
)
def test_a_wrong_spec_names_the_cause(folder, spec, message):
    with pytest.raises(hilum.HilumError, match=message):
        load_detector(spec)


@pytest.fixture
def onnx_file(tmp_path):
    nodes = [
        helper.make_node("GlobalAveragePool", ["image"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["mean"]),
        helper.make_node("Concat", ["mean", "mean"], ["scores"], axis=1),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 1, 224, 224])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, 2])
    graph = helper.make_graph(nodes, "mean", [image], [scores])
    save(
        helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)]),
        tmp_path / "m.onnx",
    )
    return tmp_path / "m.onnx"


def test_onnx_as_documented(onnx_file):
    page = (Path(__file__).parents[2] / "docs/detectors.md").read_text()
    onnx_file.with_suffix(".json").write_text(re.search(r"```json\n(.*?)```", page, re.S)[1])
    scorer = Scorer(load_detector(onnx_file), hilum.load_ontology())
    assert scorer.predict(BATCH)[:, 0] == pytest.approx(
        1 / (1 + np.exp(-BATCH.mean(axis=(1, 2, 3)))), abs=1e-5
    )
    assert scorer.thresholds == {"pleural_effusion": 0.3}
    assert not any(check.problem for check in hilum.check_detector(onnx_file))


@pytest.mark.parametrize(
    ("description", "message"),
    [
        (None, r"m\.json is missing"),
        ("{", "not JSON"),
        ('{"findings": ["mass"]}', "must have findings, input and output"),
        ('{"findings": ["mass"], "input": {"side": 9}, "output": "logits"}', "side"),
    ],
)
def test_onnx_descriptions_that_are_wrong(onnx_file, description, message):
    if description:
        onnx_file.with_suffix(".json").write_text(description)
    with pytest.raises(hilum.InputError, match=message):
        load_detector(onnx_file)


def test_onnx_runtime_starts_no_telemetry(tmp_path):
    code = "import hilum.perception.adapters.onnx_file, os; assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    environment = os.environ | dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME"), str(tmp_path))
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []


def noisy(batch):
    return np.random.default_rng().random((len(batch), 2))


@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ({"predict": lambda batch: 9 * Halves().predict(batch)}, "apply a sigmoid"),
        ({"predict": lambda batch: Halves().predict(batch)[:, :1]}, "shape"),
        ({"predict": lambda batch: Halves().predict(batch) * np.nan}, "NaN"),
        ({"predict": lambda batch: 1 / 0}, "ZeroDivisionError"),
        ({"predict": noisy}, "dropout"),
        ({"predict": lambda batch: Halves().predict(batch) / len(batch)}, "training mode"),
        ({"predict": lambda batch: np.full((len(batch), 2), 0.5)}, "the same scores"),
        ({"findings": ["effusion", "atelectasys"]}, "nearest: atelectasis"),
        ({"findings": ["effusion", "Pleural effusion"]}, "more than one output for pleural_effusion"),
        ({"thresholds": {"Mass": 40}}, "thresholds"),
        ({"locate": lambda batch: batch}, "maps"),
        ({"input": 224}, "hilum.Input"),
    ],
)
def test_the_contract_finds_faults(members, problem):
    assert any(problem in (check.problem or "") for check in hilum.check_detector(Halves(**members)))


def test_the_check_command(folder, cli):
    assert cli("detectors", "check", "site_model.py:Halves").exit_code == 0
    (folder / "bad.py").write_text(SOURCE + "instance.findings = ['mass']")
    result = cli("detectors", "check", "bad.py:instance")
    assert (result.exit_code, result.stdout.count("FAIL")) == (1, 1)


def test_a_model_folder_is_a_detector_that_keeps_the_contract(tmp_path):
    folder = shutil.copytree(BUNDLED, tmp_path / "model")
    assert [check for check in hilum.check_detector(folder) if check.problem] == []


@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ({"findings": {"effusion", "mass"}}, "in the order of its outputs"),
        ({"findings": ["effusion", None]}, "list of names"),
        ({"findings": lambda: ["effusion", "mass"]}, "list of names"),
        ({"thresholds": [0.3, 0.4]}, "numbers by the findings' names"),
        ({"thresholds": {"mass": "high"}}, "numbers by the findings' names"),
        ({"predict": lambda _: sys.exit(0)}, "SystemExit"),
    ],
)
def test_slips_are_named(members, problem):
    assert problem in hilum.check_detector(Halves(**members))[-1].problem


def test_thresholds_in_any_spelling_and_an_identity_that_survives_a_table():
    scorer = Scorer(Halves(identity="a + b\n", thresholds={"effusion": 0.3}), hilum.load_ontology())
    assert (scorer.identity, scorer.thresholds) == ("a+b", {"pleural_effusion": 0.3})
