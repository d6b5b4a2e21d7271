import errno
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pytest
from pydicom import Dataset, FileMetaDataset, uid

import hilum
from hilum.api import scans
from hilum.perception.overlay import peak
from tests.perception import toy
from tests.perception.pictures import dataset, dicom, picture, saved
from tests.perception.toy import Halves, lit

ROOT = Path(__file__).parents[2]
TOY = ["--detector", f"{toy.__file__}:Halves", "--no-guard"]
CHEST = cv2.imread(str(ROOT / "hilum/api/demo.png"), cv2.IMREAD_GRAYSCALE)
EFFUSION = "pleural_effusion"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def read(paths, **options):
    return hilum.read(paths, **{"detector": Halves(), "guard": False} | options)


@pytest.fixture
def images(tmp_path):
    return write(tmp_path / "in", {"a.png": picture(lit(0.25, 0.75)), "deep/1.2.3": dicom(lit(0.75, 0.25))})


@pytest.fixture(scope="module")
def reader():
    return hilum.Reader()


def test_table_and_json(cli, images, tmp_path):
    result = cli("read", images, *TOY, "--json", "-o", tmp_path / "out.csv")
    table = pl.read_csv(tmp_path / "out.csv")
    assert result.exit_code == 0
    assert "hilum fit" in result.stderr
    assert table.select(
        "id", f"{EFFUSION}.detector", f"{EFFUSION}.called", "mass", "detector", "triage"
    ).rows() == [
        ("a.png", 0.75, 1, 0.25, "halves-1", "review"),
        ("deep/1.2.3", 0.25, 0, 0.75, "halves-1", "review"),
    ]
    studies = json.loads(result.stdout)
    assert [study["id"] for study in studies] == ["a.png", "deep/1.2.3"]
    for found in studies[0]["findings"]:
        assert found["start"] + sum(step["delta"] for step in found["steps"]) == pytest.approx(found["end"])


def test_printed_for_people(cli, images):
    assert "pleural effusion" in cli("read", images / "a.png", *TOY).stdout.lower()


def test_bad_files_are_listed_and_the_rest_is_read(cli, images, tmp_path):
    write(images, {"cut.png": picture(CHEST)[:900], "notes.txt": b"hello", "none.dcm": b""})
    (tmp_path / "empty").mkdir()
    result = cli(
        "read", images, tmp_path / "empty", tmp_path / "absent.png", *TOY, "-o", tmp_path / "out.csv"
    )
    causes = {"cut.png": "truncated", "notes.txt": "not a DICOM", "none.dcm": "empty"}
    causes |= {"empty": "holds no file", "absent.png": "no such file"}
    table = pl.read_csv(tmp_path / "out.csv")
    assert result.exit_code == 1
    for name, cause in causes.items():
        assert re.search(f"error: {name}: .*{cause}", result.stderr)
        row = table.row(by_predicate=pl.col("id") == name, named=True)
        assert (row["mass"], row["mass.called"], row["triage"]) == (None, None, "review")
    assert table["mass"].count() == 2


def test_one_image_that_breaks_the_detector_costs_only_itself(images):
    def predict(batch):
        assert batch[:, 0, 0, 8].max() == 0
        return Halves().predict(batch)

    assert list(read(images, detector=Halves(predict=predict)).failed) == ["deep/1.2.3"]


def test_a_name_that_is_not_unicode(images):
    write(images, {os.fsdecode(b"caf\xe9.png"): picture(lit(0.5, 0.5))})
    assert read(images).table()["mass"].count() == 3


def test_own_outputs_among_the_images_are_not_read(images):
    for _ in range(2):
        readings = read(images, output=images / "out.csv", heatmaps=images / "maps")
    assert (len(readings), readings.failed) == (2, {})


def test_several_detectors(images):
    other = Halves(identity="other", findings=("Mass", "Nodule"))
    study = read(images, detector=[Halves(), other])[0]
    assert study["mass"].detectors == {"halves-1": 0.25, "other": 0.75}
    assert study["mass"].detector_score == pytest.approx(0.5)
    assert study["nodule"].detector_score == pytest.approx(0.25)


def test_own_thresholds(images):
    assert read(images, detector=Halves(thresholds={"Mass": 0.2}))[0]["mass"].called


def test_a_reasoner_for_another_detector_is_refused_before_any_work(images, reader):
    with pytest.raises(hilum.HilumError, match="halves-1"):
        read(images, reasoner=reader.reasoner)


def test_lateral_views_and_reports(tmp_path, caplog):
    report = Dataset()
    report.file_meta, report.SOPClassUID, report.SOPInstanceUID = (
        FileMetaDataset(),
        uid.BasicTextSRStorage,
        "1.2",
    )
    report.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    views = {"frontal": ("1.1", "PA"), "beside": ("1.1", "LL"), "alone": ("1.2", "LL")}
    files = {
        name: dicom(CHEST, StudyInstanceUID=study, ViewPosition=view) for name, (study, view) in views.items()
    }
    readings = read(write(tmp_path, files | {"report": saved(report)}), guard=True)
    assert readings.table()["id"].to_list() == ["alone", "frontal"]
    assert readings.failed == {"alone": "not a frontal chest X-ray: it is a lateral view"}
    assert re.search("skipped lateral.*beside", caplog.text)


def test_lateral_views_by_a_table(tmp_path):
    rows = [("a", "1", 0, "PA"), ("b", "1", 0, "Lateral"), ("c", "1", 1, "LL"), ("d", "2", 0, None)]
    studies = pl.DataFrame(rows, ["id", "patient", "order", "view"], orient="row")
    table = read(write(tmp_path, dict.fromkeys("abcd", picture(CHEST))), studies=studies, guard=True).table()
    assert table.select("id", pl.col("mass").is_null()).rows() == [("a", False), ("c", True), ("d", False)]


def test_the_guard_stands_before_every_detector(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8)
    files = {"chest": picture(CHEST), "noise": picture(noise), "blank": picture(noise * 0)}
    assert set(read(write(tmp_path, files), guard=True).failed) == {"noise", "blank"}


def test_header_and_table_of_studies(tmp_path):
    header = {"PatientID": "007", "StudyDate": "20200503", "PatientAge": "061Y", "PatientSex": "F"}
    folder = write(tmp_path, {"a.dcm": dicom(lit(0, 1), **header), "b.png": picture(lit(0, 1))})
    table = read(folder, studies=[{"id": "b", "patient": "9", "sex": "male"}, {"id": "a", "age": 62}]).table()
    assert table.select("patient", "age", "sex").rows() == [("007", 62, "F"), ("9", None, "M")]


@pytest.mark.parametrize("cells", [{EFFUSION: "present"}, {"text": "Large left pleural effusion."}])
def test_only_earlier_studies_count(tmp_path, cells):
    dates = {"before": "20200401", "same day": "20200503", "later": "20200510"}
    write(tmp_path, {name: dicom(CHEST, PatientID="007", StudyDate=date) for name, date in dates.items()})
    history = [{"id": "report", "patient": "007", "date": "2020-05-03", **cells}]
    moved = [
        study.id
        for study in hilum.read(tmp_path, history=history)
        if any(step.source == "history" and step.applied for step in study[EFFUSION].steps)
    ]
    assert moved == ["later"]


def test_the_same_picture_in_every_encoding(reader):
    deep = CHEST.astype(np.uint16) * 16
    compressed = dataset(deep)
    compressed.compress(uid.JPEGLSLossless)
    files = [picture(CHEST), picture(deep), picture(np.dstack([CHEST] * 3)), dicom(deep), saved(compressed)]
    files += [dicom(4095 - deep, PhotometricInterpretation="MONOCHROME1")]
    files += [dicom(deep, WindowCenter=4096, WindowWidth=8192)]
    results = [reader.read_image(file, heatmaps=False).adjusted for file in files]
    for result in results[1:]:
        assert np.array_equal(result.probabilities, results[0].probabilities)


def test_results_depend_on_neither_batch_nor_thread(reader, tmp_path):
    files = {f"{shift}.png": picture(CHEST[shift:]) for shift in range(6)}
    together = hilum.read(write(tmp_path, files))
    with ThreadPoolExecutor(6) as pool:
        alone = list(pool.map(lambda name: reader.read_image(files[name], id=name), files))
    assert [study.to_dict() for study in together] == [each.explanation.to_dict() for each in alone]
    assert alone[0].heatmaps[EFFUSION].shape == alone[0].pixels.shape


def test_a_history_that_fits_no_study_gets_a_notice(reader, caplog):
    history = [{"id": "r", "patient": "7", "order": 0, EFFUSION: "present"}]
    reader.read_image(picture(CHEST), history=history, heatmaps=False)
    assert "no history is used" in caplog.text


def test_bytes_that_are_no_image(reader):
    reading = reader.read_image(b"hello")
    assert (reading.pixels, reading.explanation.error) == (None, "not a DICOM, PNG or JPEG image")


def test_an_overlay_for_each_call(images, tmp_path):
    read(images, heatmaps=tmp_path / "maps")
    written = sorted(
        path.relative_to(tmp_path / "maps").as_posix() for path in tmp_path.glob("maps/**/*.png")
    )
    assert written == [f"a.png.{EFFUSION}.png", "deep/1.2.3.mass.png"]


def test_heat_lies_on_the_spot():
    spot = np.zeros((200, 400), np.uint8)
    spot[150:162, 100:125] = 255
    reading = hilum.Reader(Halves(), guard=False).read_image(picture(spot))
    assert peak(reading.heatmaps["mass"]) == pytest.approx((0.28, 0.78), abs=0.02)
    assert reading.overlay("mass").startswith(b"\x89PNG")


def test_overlays_of_clashing_names_stay_in_their_folder(tmp_path):
    write(tmp_path, {f"{name}/a.png": picture(lit(1, 0)) for name in "xy"})
    read([tmp_path / "x", tmp_path / "x/../y"], heatmaps=tmp_path / "maps")
    assert len(list(tmp_path.glob("maps/**/*.mass.png"))) == len(list(tmp_path.glob("**/*.mass.png"))) == 2


class Counting(Halves):
    seen = 0

    def predict(self, batch):
        self.seen += len(batch)
        return super().predict(batch)


@pytest.fixture
def archive(tmp_path):
    return write(tmp_path / "in", {f"{n:03}.png": picture(lit(n / 150, 0.5)) for n in range(150)})


def test_resumes_after_a_kill(archive, tmp_path):
    dying = (
        "import os, signal\ndef predict(batch):\n"
        "    if batch[:, 0, :8].mean() > 0.9: os.kill(os.getpid(), signal.SIGKILL)\n"
        "    return Halves().predict(batch)\ndying = Halves(predict=predict)\n"
    )
    (tmp_path / "dying.py").write_text(Path(toy.__file__).read_text() + dying)
    output = tmp_path / "out.csv"
    command = ["read", archive, "--detector", f"{tmp_path}/dying.py:dying", "--no-guard", "-o", output]
    assert subprocess.run([sys.executable, "-m", "hilum", *command], capture_output=True).returncode == -9
    assert not output.exists()
    write(archive, {"000.png": picture(lit(0.5, 0.25))})
    again = Counting()
    table = read(archive, detector=again, output=output).table()
    assert again.seen == 150 - scans.BATCH  # the batch with the changed file, and the unfinished one
    assert table.equals(read(archive).table())
    assert {path.name for path in tmp_path.iterdir()} - {"__pycache__"} == {"in", "dying.py", "out.csv"}


def test_resumes_after_a_full_disk_but_not_for_another_detector(archive, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    output, same, other = tmp_path / "out.csv", Counting(), Counting(identity="other")
    with monkeypatch.context() as patch:
        patch.setattr(pl.DataFrame, "write_csv", full)
        for detector in (Halves(), other):
            with pytest.raises(hilum.InputError, match="No space left"):
                read(archive, detector=detector, output=output)
    assert not output.exists()
    read(archive, detector=same, output=output)
    assert (same.seen, other.seen, len(pl.read_csv(output))) == (0, 150, 150)


def test_real_dicom_files(shared):
    readings = hilum.read(shared / "data/dicom")
    assert set(readings.failed) == {"tibia-jpeg-lossless.dcm", "tibia-jpeg-ls.dcm"}
    assert readings.table()[EFFUSION].count() == 2


def test_demo(cli):
    (study,) = json.loads(cli("demo", "--json").stdout)
    steps = [
        step for found in study["findings"] if found["called"] for step in found["steps"] if step["delta"] > 0
    ]
    assert {"boost", "history"} <= {step["source"] for step in steps}, "run scripts/make_demo.py"
    printed = " ".join(cli("demo").stdout.split())
    assert "not a patient's image" in printed
    assert all(step["reason"] in printed for step in steps if step["source"] != "calibration")


def test_the_page_on_plugging_in(cli, tmp_path, monkeypatch):
    import torch
    import torchvision

    page = (ROOT / "docs/detectors.md").read_text()
    code, commands = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "sh"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    torch.manual_seed(0)
    torch.save(torchvision.models.resnet18(num_classes=3).state_dict(), "weights.pt")
    files = {f"images/{n}.png": picture(CHEST[n % 6 :, n // 6 :]) for n in range(24)}
    write(tmp_path, files | {"chest.py": code.encode(), "new.dcm": dicom(CHEST)})
    rows = [(f"{n}.png", n, n % 2, n // 2 % 2, n // 4 % 2) for n in range(24)]
    pl.DataFrame(rows, ["id", "patient", "Effusion", "Atelectasis", "Cardiomegaly"], orient="row").write_csv(
        "labels.csv"
    )
    for command in commands.splitlines():
        result = cli(*shlex.split(command)[1:])
        assert result.exit_code == 0, result.stderr + result.stdout
    assert "new.dcm" in result.stdout
    assert "hilum fit" not in result.stderr


def test_the_page_on_reading(cli, tmp_path, monkeypatch):
    page = (ROOT / "docs/reading.md").read_text()
    code, commands = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "sh"))
    image = dicom(CHEST, PatientID="7", StudyDate="20200503")
    history = b"id,patient,date,text\nr,7,2020-01-31,Right pleural effusion.\n"
    monkeypatch.chdir(write(tmp_path, {"chest.dcm": image, "archive/a": image, "reports.csv": history}))
    assert [cli(*shlex.split(line, comments=True)[1:]).exit_code for line in commands.splitlines()] == [0] * 4
    exec(code, {})
    for name in ("findings.parquet", f"maps/a.{EFFUSION}.png", "reports/a.sr.dcm", "chest.sr.dcm"):
        assert Path(name).stat().st_size


def test_results_do_not_depend_on_their_part(images, tmp_path, monkeypatch):
    write(images, {"bad.png": b"text"})
    whole = read(images, output=tmp_path / "whole.parquet")
    table, studies = whole.table(), [study.to_dict() for study in whole]
    monkeypatch.setattr("hilum.api.reading.PART", 1)
    parted = read(images, output=tmp_path / "parted.parquet")
    assert parted.table().equals(table)
    assert pl.read_parquet(tmp_path / "parted.parquet").equals(table)
    assert [study.to_dict() for study in parted] == studies
    assert parted[-1].to_dict() == studies[-1]


def test_what_a_detector_prints_stays_out_of_the_json(cli, images, tmp_path):
    (tmp_path / "loud.py").write_text(
        "from tests.perception.toy import Halves\nprint('loading')\n"
        "loud = Halves(predict=lambda batch: print('scoring') or Halves().predict(batch))\n"
    )
    spec = f"{tmp_path}/loud.py:loud"
    assert len(json.loads(cli("read", images, "--detector", spec, "--no-guard", "--json").stdout)) == 2
    assert json.loads(cli("detectors", "check", spec, "--json").stdout)
