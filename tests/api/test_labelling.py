import io
import json
import subprocess
import sys
import tarfile

import pandas as pd
import polars as pl
import pytest

import hilum
from hilum.api.labelling import report_labels
from hilum.ontology.labels import read_labels
from hilum.reports import sources
from hilum.reports.labeller import Labeller

REPORTS = pl.DataFrame(
    {
        "Report ID": ["007", "008", "009"],
        "Patient ID": ["a", "a", "b"],
        "Study Date": ["2020-01-02", "2020-03-04", None],
        "Findings": ["Small left effusion.\nRecommendation: CT.", "The lungs are clear.", None],
        "Impression": ["Cardiomegaly.", None, "Sin neumotórax."],
    }
)
XML = """<eCitation><uId id="CXR{}"/><Abstract><AbstractText Label="INDICATION">Pneumonia</AbstractText>
<AbstractText Label="FINDINGS">No effusion</AbstractText><AbstractText Label="IMPRESSION">Nodule</AbstractText>
</Abstract></eCitation>"""


def said(table):
    rows = table.iter_rows(named=True)
    return {row["id"]: {name: cell for name, cell in row.items() if cell and name != "id"} for row in rows}


def test_a_table_keeps_its_study_columns_and_not_its_text():
    table = hilum.label(REPORTS)
    assert table.columns == ["id", "patient", "date", *hilum.load_ontology(), "error"]
    labels = said(table)
    assert labels["007"]["enlarged_cardiac_silhouette"] == labels["007"]["pleural_effusion"] == "present"
    assert labels["008"] == {"patient": "a", "date": "2020-03-04", "normal": "present"}
    assert labels["009"] == {"patient": "b", "pneumothorax": "absent"}


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
def test_every_kind_of_table_gives_the_same_labels(tmp_path, ending):
    path = tmp_path / f"reports.{ending}"
    writers = {"xlsx": REPORTS.write_excel, "parquet": REPORTS.write_parquet, "jsonl": REPORTS.write_ndjson}
    writers.get(ending, lambda path: REPORTS.write_csv(path, separator="," if ending == "csv" else "\t"))(
        path
    )
    assert hilum.label(path).equals(hilum.label(REPORTS))
    assert sources.holds_reports(path)


def test_tables_in_memory():
    expected = hilum.label(text=["No edema.", "Edema."])
    assert hilum.label(pd.DataFrame({"report": ["No edema.", "Edema."]})).equals(expected)
    assert hilum.label([{"note": "No edema."}, {"note": "Edema."}], columns=["Note"]).equals(expected)


def test_a_column_of_report_numbers_is_not_text():
    assert hilum.label({"report": ["R17"], "findings": ["Clear lungs."]})["normal"].to_list() == ["present"]
    assert not sources.holds_reports({"report": ["R17"], "pneumonia": [1]})


def test_a_folder_of_mixed_files_with_bad_ones(tmp_path, cli):
    folder = tmp_path / "in"
    (folder / "ward").mkdir(parents=True)
    (folder / "ward/a.txt").write_bytes(b"\xef\xbb\xbfNo pneumothorax\r\nCardiomegaly\r\n")
    (folder / "1.xml").write_text(XML.format(1))
    (folder / "broken.xml").write_text("<eCitation>")
    (folder / "empty.txt").touch()
    (folder / "latin.txt").write_bytes("neumotórax".encode("latin-1"))
    (folder / "french.txt").write_text("Pas de pneumothorax.")
    (folder / "scores.csv").write_text("id,score\n1,0.5\n")
    (folder / "t.csv").write_text("text,age\nEdema,40\n")
    (folder / "scan.pdf").write_bytes(b"%PDF")
    for _ in range(2):  # the second run must not read the first one's output
        result = cli("label", folder, "-o", folder / "labels.csv")
    assert result.exit_code == 1
    labels = said(pl.read_csv(folder / "labels.csv", infer_schema=False))
    assert list(labels) == [
        "CXR1",
        "broken.xml",
        "empty",
        "french",
        "latin.txt",
        "scores.csv",
        "t.csv:1",
        "ward/a",
    ]
    assert labels["CXR1"]["nodule"] == labels["ward/a"]["enlarged_cardiac_silhouette"] == "present"
    assert "pneumonia" not in labels["CXR1"]
    assert labels["empty"] == {}
    assert labels["t.csv:1"]["age"] == "40"
    causes = {
        "broken.xml": "not valid XML",
        "latin.txt": "not UTF-8",
        "scores.csv": "--column",
        "french": "neither",
    }
    for name, cause in causes.items():
        assert list(labels[name]) == ["error"]
        assert cause in labels[name]["error"]
        assert labels[name]["error"] in result.stderr
    assert "scan.pdf" in result.stderr


def test_an_archive_goes_on_past_a_bad_member(tmp_path):
    with tarfile.open(tmp_path / "all.tgz", "w:gz") as archive:
        for name, content in [("r/1.xml", XML.format(1)), ("r/2.xml", "<html/>"), ("r/3.xml", XML.format(3))]:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content.encode()))
    table = hilum.label(tmp_path / "all.tgz")
    assert table["id"].to_list() == ["CXR1", "r/2.xml", "CXR3"]
    assert table["error"].is_not_null().to_list() == [False, True, False]
    (tmp_path / "cut.tgz").write_bytes((tmp_path / "all.tgz").read_bytes()[:60])
    with pytest.raises(hilum.InputError, match=r"cut\.tgz"):
        hilum.label(tmp_path / "cut.tgz")


def test_nothing_is_overwritten_by_a_run_that_read_nothing(tmp_path, cli):
    output = tmp_path / "labels.csv"
    output.write_text("text\nEdema\n")
    missing = cli("label", tmp_path / "absent.csv", "-o", output)
    assert (missing.exit_code, "no such file" in missing.stderr) == (1, True)
    assert cli("label", output, "-o", output).exit_code == 2
    assert cli("label").exit_code == 2
    assert output.read_text() == "text\nEdema\n"


def test_a_table_without_rows_gives_a_table_without_rows(tmp_path, cli):
    (tmp_path / "none.csv").write_text("id,text\n")
    result = cli("label", tmp_path / "none.csv", "--json", "-o", tmp_path / "labels.csv")
    assert (result.exit_code, json.loads(result.stdout)) == (0, [])
    assert pl.read_csv(tmp_path / "labels.csv").shape == (0, len(hilum.load_ontology()) + 2)


def test_the_command_prints_labels_or_mentions(cli):
    assert cli("label", "--text", "No edema.").stdout.split() == [
        "id",
        "finding",
        "state",
        "1",
        "pulmonary_edema",
        "absent",
    ]
    (report,) = json.loads(cli("label", "--text", "Sin derrame.", "--json").stdout)
    (mention,) = report["mentions"]
    assert (report["id"], report["language"], report["labels"]) == ("1", "es", {"pleural_effusion": "absent"})
    assert mention["span"] == {"start": 4, "end": 11, "text": "derrame"}
    assert (mention["cue"]["text"], mention["sentence"]["text"]) == ("Sin", "Sin derrame")


def test_chexpert_layout():
    texts = [
        "Probable edema. Possible pneumonia. No acute fracture. PICC in the SVC.",
        "Clear lungs. No atelectasis.",
    ]
    table = hilum.label(text=texts, format="chexpert").drop("id", "error")
    assert table.width == 14
    first, second = (
        {name: cell for name, cell in row.items() if cell is not None} for row in table.to_dicts()
    )
    assert first == {"Lung Opacity": 1, "Edema": 1, "Pneumonia": -1, "Fracture": 0, "Support Devices": 1}
    assert second == {"No Finding": 1, "Atelectasis": 0}


def test_labels_in_memory_equal_those_read_back(tmp_path):
    hilum.label_to(REPORTS, tmp_path / "labels.parquet")
    direct, stored = report_labels(REPORTS), read_labels(tmp_path / "labels.parquet")
    assert direct.studies.equals(stored.studies)
    assert (direct.findings, direct.states.tolist()) == (stored.findings, stored.states.tolist())


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BATCH", 10)
    sentences = [
        "No edema.",
        "Wet base.",
        "Derrame.",
        "Possible nodule.",
        "Clear lungs.",
        "Cardiomegaly.",
        "",
    ]
    pl.DataFrame({"id": range(80), "text": [sentences[n % 7] for n in range(80)]}).write_csv(
        tmp_path / "all.csv"
    )
    return tmp_path / "all.csv"


def test_processes_give_the_same_table_in_order(archive, tmp_path):
    (tmp_path / "terms.csv").write_text("finding,term\neffusion,wet base\n")
    alone, pooled = (hilum.label(archive, vocabulary=tmp_path / "terms.csv", workers=n) for n in (1, 2))
    assert pooled.equals(alone)
    assert pooled["pleural_effusion"][1] == "present"


def test_a_killed_run_resumes(archive, tmp_path, monkeypatch):
    output = tmp_path / "labels.csv"
    script = f"""
import os, hilum, hilum.reports.sources as sources
sources.BATCH = 10
def each(batch):
    if batch["id"][0] == "40":
        os.kill(os.getpid(), 9)
hilum.label_to({str(archive)!r}, {str(output)!r}, each=each, workers=1)"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode != 0
    assert not output.exists()

    read, states = [], Labeller.states
    monkeypatch.setattr(
        Labeller, "states", lambda self, texts, *more: read.extend(texts) or states(self, texts, *more)
    )
    assert hilum.label_to(archive, output, workers=1).reports == 80
    assert len(read) == 30
    hilum.label_to(archive, tmp_path / "whole.csv", workers=1)
    assert output.read_text() == (tmp_path / "whole.csv").read_text()
    assert not list(tmp_path.glob("*.resume"))


def test_suggestions_can_be_given_back_as_a_vocabulary(tmp_path, cli):
    texts = (
        ["Left meniscal sign. Effusion."] * 4
        + ["Hydrothoracic. Clear lungs."] * 3
        + ["No edema. If septic, call."] * 9
    )
    pl.DataFrame({"text": texts}).write_csv(tmp_path / "reports.csv")
    assert cli("suggest", tmp_path / "reports.csv", "-o", tmp_path / "terms.csv").exit_code == 0
    suggested = pl.read_csv(tmp_path / "terms.csv")
    assert suggested.select("term", "reports", "finding").rows() == [
        ("meniscal", 4, "pleural_effusion"),
        ("hydrothoracic", 3, "pleural_effusion"),
    ]
    assert (
        hilum.annotate("Meniscal sign.", vocabulary=tmp_path / "terms.csv").labels["pleural_effusion"]
        == "present"
    )
    assert hilum.suggest(tmp_path / "reports.csv", vocabulary=tmp_path / "terms.csv").is_empty()
