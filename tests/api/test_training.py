import json
import os
import signal
import socket
import subprocess
import sys
import time

import cv2
import numpy as np
import polars as pl
import pytest

import hilum
from hilum.perception.pyramid.detector import load_pyramid
from hilum.perception.pyramid.stored import load_model

COUNT = 24
QUICK = {"size": 224, "copies": 1, "epochs": 6, "batch_size": 8}
HILUM = [sys.executable, "-c", "from hilum.api.cli import main; main()"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Noisy pictures, every other one with a bright disc that the table calls a mass."""
    folder = tmp_path_factory.mktemp("training")
    (folder / "images").mkdir()
    random = np.random.default_rng(0)
    for n in range(COUNT):
        image = cv2.resize(random.integers(0, 120, (8, 8), np.uint8), (224, 224))
        if n % 2:
            cv2.circle(image, random.integers(70, 150, 2).tolist(), 40, 255, -1)
        cv2.imwrite(str(folder / f"images/{n}.png"), image)
    rows = np.arange(COUNT)
    table = pl.DataFrame({"id": rows, "patient": rows // 2, "Mass": rows % 2, "normal": 1 - rows % 2})
    table.with_columns(Hernia=0).write_csv(folder / "truth.csv")
    parts = np.where(rows < 16, "train", np.where(rows < 22, "validation", "test"))
    table.select("id", split=parts).write_csv(folder / "split.csv")
    return folder


def options(data, output, **settings):
    named = [f"--{name.replace('_', '-')}={value}" for name, value in (QUICK | settings).items()]
    given = data / "images", "--truth", data / "truth.csv", "--split", data / "split.csv", "-o", output
    return ["train", *map(str, given), *named]


def train(data, output, **settings):
    settings = {"split": data / "split.csv", "cache": data / "cache"} | QUICK | settings
    return hilum.train(data / "images", data / "truth.csv", output, **settings)


def read(data, folder, rows):
    detector = load_pyramid(folder)
    pictures = [hilum.load_radiograph(data / f"images/{n}.png").pixels for n in rows]
    return detector.predict(np.stack([hilum.prepare(pixels, detector.input) for pixels in pictures]))


def test_the_command_trains_a_detector_that_reads_as_it_was_validated(cli, data, tmp_path):
    result = cli(*options(data, tmp_path / "m", cache=data / "cache", scores=tmp_path / "s.csv"), "--json")
    assert result.exit_code == 0
    assert "not trained" in result.stderr and "epoch 1 of 6" in result.stderr
    summary = json.loads(result.stdout)
    assert [(f["finding"], f["train"], f["auc"]) for f in summary["findings"]] == [
        ("mass", 8, 1),
        ("normal", 8, 1),
    ]
    scores = pl.read_csv(tmp_path / "s.csv").sort("id")
    assert scores["id"].to_list() == list(range(16, 22))
    assert scores["detector"].unique().to_list() == [load_pyramid(tmp_path / "m").identity]
    assert read(data, tmp_path / "m", range(16, 22)) == pytest.approx(scores[:, 1:3].to_numpy(), abs=0.02)
    without, with_disc = read(data, tmp_path / "m", [22, 23])[:, 0]
    assert without < with_disc


def test_five_members_score_every_training_image_out_of_fold(data, tmp_path):
    result = train(data, tmp_path / "m", members=5, epochs=1, findings=["normal"])
    assert result.held_out.shape == (22, 3)
    assert list(load_model(tmp_path / "m").findings) == ["normal"]


def test_a_split_column_in_the_truth_keeps_test_patients_out(data, tmp_path):
    truth = pl.read_csv(data / "truth.csv").join(pl.read_csv(data / "split.csv"), on="id")
    hilum.train(data / "images", truth, tmp_path / "m", cache=data / "cache", **(QUICK | {"epochs": 1}))
    record = load_model(tmp_path / "m").training
    assert (record["training_images"], record["population_studies"]) == (16, 22)


def test_training_stops_when_validation_stops_improving(data, tmp_path):
    train(data, tmp_path / "m", epochs=50, patience=2)
    record = load_model(tmp_path / "m").training
    assert len(record["validation_auc"]) == record["best_epoch"] + 2


def test_a_tuned_stage_is_stored_and_read(data, tmp_path):
    result = train(
        data, tmp_path / "m", preset="paper", halve_vgg=True, trunk="last", epochs=1, learning_rate=1e-4
    )
    names = load_model(tmp_path / "m").weights
    assert "resnet50.layer3.0.conv1.weight" in names and "resnet50.layer2.0.conv1.weight" not in names
    scores = result.held_out.sort("id")[:, 1:3].to_numpy()
    assert read(data, tmp_path / "m", range(16, 22)) == pytest.approx(scores, abs=0.05)


def test_a_rehearsed_and_refined_model_is_stored_and_read(data, tmp_path):
    result = train(data, tmp_path / "m", rehearsals=1, refinements=1, members=5, epochs=2)
    model = load_model(tmp_path / "m")
    assert {"resnet50.layer3.0.conv1.weight", "heads.4.peaks"} <= model.weights.keys()
    assert len(model.training["validation_auc"]) == model.training["best_epoch"] == 3
    # The refined trunk has seen every training image, so no fold of them is held out.
    assert result.held_out["id"].sort().to_list() == [str(n) for n in range(16, 22)]
    scores = result.held_out.sort("id")[:, 1:3].to_numpy()
    assert read(data, tmp_path / "m", range(16, 22)) == pytest.approx(scores, abs=0.05)


@pytest.mark.parametrize("findings", [["mass"], []])
def test_the_layout_is_stored_and_read(data, tmp_path, findings):
    result = train(data, tmp_path / "m", layout=True, members=5, epochs=2, findings=findings)
    assert load_model(tmp_path / "m").weights["layout.weight"].any()
    # The layout has seen every training image, so no fold of them is held out.
    scores = result.held_out.sort("id")[:, 1:-1].to_numpy()
    assert read(data, tmp_path / "m", range(16, 22)) == pytest.approx(scores, abs=0.02)


def test_a_refit_learns_the_validation_images_and_keeps_their_unseen_scores(data, tmp_path):
    settings = {"layout": True, "epochs": 50, "patience": 2}
    plain = train(data, tmp_path / "plain", **settings)
    refitted = train(data, tmp_path / "refitted", refit=True, **settings)
    assert refitted.held_out.drop("detector").equals(plain.held_out.drop("detector"))
    before, after = load_model(plain.folder), load_model(refitted.folder)
    assert (after.findings, after.training["best_epoch"]) == (before.findings, before.training["best_epoch"])
    assert (before.training["training_images"], after.training["training_images"]) == (16, 22)
    for name in ("layout.weight", "heads.0.classifier.weight"):
        assert not np.array_equal(after.weights[name], before.weights[name])
    without, with_disc = read(data, refitted.folder, [22, 23])[:, 0]
    assert without < with_disc


def test_a_refit_does_not_reuse_features_that_lack_the_validation_copies(data, tmp_path):
    settings = {"copies": 2, "epochs": 1, "network": "resnet50"}
    train(data, tmp_path / "plain", cache=tmp_path / "used", **settings)
    after, fresh = (
        train(data, tmp_path / "m", refit=True, cache=tmp_path / name, **settings) for name in ("used", "new")
    )
    assert after.identity == fresh.identity
    copy = next((tmp_path / "new").glob("*/copy-1.bytes"))
    assert np.fromfile(copy, np.int8).reshape(22, -1).any(axis=1).all()


def test_a_subdued_model_reads_an_enhanced_picture_nearer_to_the_plain_one(data, tmp_path):
    plain = hilum.load_radiograph(data / "images/22.png").pixels
    grain = np.random.default_rng(0).normal(0, 0.03, plain.shape).astype(np.float32)
    moved = []
    for subdue in (False, True):
        detector = load_pyramid(train(data, tmp_path / f"{subdue}", subdue=subdue).folder)
        both = np.stack([hilum.prepare(np.clip(x, 0, 1), detector.input) for x in (plain, plain + grain)])
        moved.append(np.abs(np.diff(detector.locate(both), axis=0)).mean())
    assert moved[1] < moved[0]


def test_the_layout_learns_from_a_bounded_number_of_images(data, tmp_path, monkeypatch):
    monkeypatch.setattr("hilum.perception.training.layout._MOST_IMAGES", 6)
    result = train(data, tmp_path / "m", layout=True)
    assert result.held_out.height == 6 and result.findings["auc"].to_list() == [1, 1]


def test_rehearsal_refuses_pictures_without_lungs(data, tmp_path):
    (tmp_path / "images").mkdir()
    for n in range(COUNT):
        cv2.imwrite(str(tmp_path / f"images/{n}.png"), np.tile(np.arange(224, dtype=np.uint8), (224, 1)))
    with pytest.raises(hilum.InputError, match="lungs to paint in were found in only 0 of"):
        hilum.train(tmp_path / "images", data / "truth.csv", tmp_path / "m", rehearsals=1, **QUICK)


def test_refinement_needs_no_finding_that_can_be_painted(data, tmp_path):
    result = train(data, tmp_path / "m", findings=["normal"], refinements=1)
    assert result.findings["auc"].to_list() == [1]


def test_a_killed_run_resumes_to_the_same_model(data, tmp_path):
    long = {"epochs": 12, "patience": 12}
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    command = [*HILUM, *options(data, tmp_path / "m", **long)]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as run:
        while not list(tmp_path.glob(".m.resume/*/checkpoint-*")):
            assert run.poll() is None
            time.sleep(0.01)
        run.send_signal(signal.SIGKILL)
    assert not (tmp_path / "m").exists()
    resumed = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "resuming after epoch" in resumed.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    unbroken = options(data, tmp_path / "unbroken", **long)
    subprocess.run([*HILUM, *unbroken], env=environment, capture_output=True, check=True)
    assert load_model(tmp_path / "m").identity == load_model(tmp_path / "unbroken").identity
    assert load_model(tmp_path / "m").training == load_model(tmp_path / "unbroken").training


def test_two_processes_train_one_model(data, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}", "--no-python"]
    stages = {"rehearsals": 1, "refinements": 1}
    arguments = options(data, tmp_path / "m", batch_size=4, scores=tmp_path / "s.csv", **stages)
    command = [sys.executable, "-m", "torch.distributed.run", *launch, *HILUM, *arguments]
    environment = os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("Saved") == 1
    assert load_model(tmp_path / "m").training["processes"] == 2
    scores = pl.read_csv(tmp_path / "s.csv").sort("id")[:, 1:3].to_numpy()
    assert read(data, tmp_path / "m", range(16, 22)) == pytest.approx(scores, abs=0.05)
    assert scores[1::2, 0].min() > scores[::2, 0].max()


def test_an_unreadable_image_is_named_and_the_rest_are_trained_on(cli, data, tmp_path):
    (tmp_path / "images").mkdir()
    for n in range(COUNT):
        (tmp_path / f"images/{n}.png").write_bytes(
            (data / f"images/{n}.png").read_bytes()[: None if n else 99]
        )
    quick = "--network=resnet50", "--size=224", "--epochs=1", "--copies=1"
    result = cli("train", tmp_path / "images", "--truth", data / "truth.csv", "-o", tmp_path / "m", *quick)
    assert result.exit_code == 1
    assert "left out 0.png" in result.stderr
    record = load_model(tmp_path / "m").training
    assert record["training_images"] + record["validation_images"] == COUNT - 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 250}, "multiple of 32"),
        ({"epochs": 0}, "epochs must be at least 1"),
        ({"rehearsals": 1, "network": "resnet50"}, "only a pyramid rehearses"),
        ({"refinements": 1, "trunk": "all"}, "refinements follow a frozen trunk"),
        ({"rehearsals": 1, "components": (4, 4, 8)}, "at least 13 components"),
        ({"epoch": 3}, "unknown training setting: epoch"),
        ({"findings": ["effusion"]}, "no column for pleural_effusion"),
        ({"findings": ["hernia"]}, "no finding is both present and absent"),
        ({"split": {"id": ["0", "1"], "split": ["train", "test"]}}, "patient 0 is in more than one part"),
        ({"split": {"id": ["0"], "split": ["holdout"]}}, "'holdout' is not train, validation or test"),
        ({"split": {"id": ["0"], "part": ["train"]}}, "no column 'split'"),
    ],
)
def test_wrong_settings_are_refused_before_training(data, tmp_path, settings, message):
    with pytest.raises(hilum.HilumError, match=message):
        train(data, tmp_path / "m", **settings)
    assert not list(tmp_path.iterdir())


def test_a_folder_of_other_files_is_never_replaced(data):
    with pytest.raises(hilum.UsageError, match="something other than a model"):
        train(data, data / "images")
    assert len(list((data / "images").iterdir())) == COUNT


def test_ids_that_name_no_image_are_explained(data, tmp_path):
    with pytest.raises(hilum.InputError, match=r"no id \(a, b\) names an image"):
        hilum.train(data / "images", {"id": ["a", "b"], "mass": [0, 1]}, tmp_path / "m")
