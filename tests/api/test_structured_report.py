import io
import shutil
import subprocess

import highdicom
import pydicom
import pytest

import hilum
from tests.perception.pictures import dataset, picture, saved
from tests.perception.toy import Halves, lit

SOURCE = dataset(lit(0.25, 0.75), SpecificCharacterSet="ISO_IR 100", PatientName="Muñoz", PatientID="007")


def report_of(data):
    study = hilum.Reader(Halves(), guard=False).read_image(data).explanation
    return hilum.structured_report(data, study)


def test_content():
    written = report_of(saved(SOURCE))
    report = highdicom.sr.srread(io.BytesIO(written.report))
    assert written.image is None
    assert (report.VerificationFlag, report.ContentTemplateSequence[0].TemplateIdentifier) == (
        "UNVERIFIED",
        "1500",
    )
    assert (report.PatientName, report.PatientID) == ("Muñoz", "007")
    assert report.StudyInstanceUID == SOURCE.StudyInstanceUID
    assert b"halves-1" in written.report
    effusion, mass = report.content.get_image_measurement_groups()
    assert effusion.finding_type.value == hilum.load_ontology()["pleural_effusion"].snomed
    assert mass.finding_type is None
    for group, probability, verdict in ((effusion, 0.75, "Detected"), (mass, 0.25, "Not detected")):
        assert group.get_measurements()[0].value == probability
        assert group.get_qualitative_evaluations()[-1].value.meaning == verdict
        assert group.source_images[0].referenced_sop_instance_uid == SOURCE.SOPInstanceUID


def test_a_png_comes_with_an_image_to_refer_to():
    written = report_of(picture(lit(0.25, 0.75)))
    assert pydicom.dcmread(io.BytesIO(written.image)).SOPInstanceUID.encode() in written.report
    assert (255 * hilum.load_radiograph(written.image).pixels == lit(0.25, 0.75)).all()


def test_no_report_for_what_was_not_read():
    with pytest.raises(hilum.InputError, match="not read"):
        report_of(b"hello")


def dumped(path):
    if not shutil.which("dsrdump"):
        pytest.skip("needs DCMTK's dsrdump (Debian: apt install dcmtk)")
    result = subprocess.run(["dsrdump", "+Pt", path], capture_output=True, text=True, check=True)
    # DCMTK says of every UTF-8 file that it cannot check that character set.
    assert [line for line in result.stderr.splitlines() if "VR checker does not support" not in line] == []
    return result.stdout


@pytest.mark.parametrize("data", [saved(SOURCE), picture(lit(0, 1))], ids=["DICOM", "PNG"])
def test_dcmtk_accepts_it(tmp_path, data):
    (tmp_path / "image").write_bytes(data)
    hilum.read(tmp_path / "image", detector=Halves(), guard=False, sr=tmp_path / "sr")
    assert "TID 1500" in dumped(tmp_path / "sr/image.sr.dcm")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_dcmtk_accepts_reports_of_real_files(shared, tmp_path):
    paths = sorted(shared.glob("data/dicom/chest-*"))
    assert not hilum.read(paths, detector=Halves(), guard=False, sr=tmp_path).failed
    assert all("UNVERIFIED" in dumped(tmp_path / f"{path.name}.sr.dcm") for path in paths)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_impossible_dates_are_left_empty():
    source = dataset(lit(0, 1), PatientBirthDate="00000000", StudyTime="999999", StudyDate="2020.05.03")
    report = pydicom.dcmread(io.BytesIO(report_of(saved(source)).report))
    assert (report.PatientBirthDate, report.StudyTime, report.StudyDate) == ("", "", "20200503")
