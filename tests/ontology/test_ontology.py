import csv
import gzip
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hilum
from hilum import InputError, UsageError, load_ontology

ONTOLOGY = load_ontology()
HEAD = """@prefix h: <https://w3id.org/hilum/ontology#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix site: <https://example.org/site#> .
"""
needs_java = pytest.mark.skipif(not shutil.which("java"), reason="the OWL reasoner needs Java")


def extension(tmp_path, text, name="site.ttl"):
    (tmp_path / name).write_text(HEAD + text if name.endswith(".ttl") else text)
    return tmp_path / name


def test_the_fixed_findings(shared):
    with (shared / "findings.csv").open() as file:
        for row in csv.DictReader(file):
            finding = ONTOLOGY[row["id"]]
            assert set(finding.parents) == set(filter(None, row["parents"].split("|")))
            assert (finding.critical, finding.core) == (row["critical"] == "1", row["core"] == "1")
            assert (finding.name, finding.nih_label or "") == (row["name"], row["nih_label"])


def test_radlex_ids_exist(shared):
    with gzip.open(shared / "data/codes/radlex-2017.csv.gz", "rt") as file:
        known = {row[1] for row in csv.reader(file)}
    assert {finding.radlex for finding in ONTOLOGY.values() if finding.radlex} <= known


@given(st.sampled_from(list(ONTOLOGY.values())), st.sampled_from([str.upper, str.title, " {} ".format]))
def test_names_resolve_in_any_spelling(finding, spell):
    for name in filter(None, (finding.id, finding.name, finding.nih_label, finding.chexpert_label)):
        assert ONTOLOGY.resolve(spell(name.replace("_", "-"))) == finding.id


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(UsageError, match="nearest: pneumothorax"):
        ONTOLOGY.resolve("pnumotorx")


def test_normal_excludes_disease_but_not_a_well_placed_device():
    excluded = ONTOLOGY.excludes("normal")
    assert {"rib_fracture", "non_diagnostic", "misplaced_device"} <= excluded
    assert not {"pacemaker", "support_device", "normal"} & excluded
    assert all("normal" in ONTOLOGY.excludes(finding) for finding in excluded)


def test_a_users_finding_is_abnormal_and_inherits(tmp_path):
    table = "Finding;Term;Parent\nScimitar vein;scimitar sign;\nloop recorder;LR|linq;support device\nEdema;wet lung;\n"
    extended = load_ontology(extension(tmp_path, table, "site.csv"))
    assert "normal" in extended.excludes("scimitar_vein")
    assert not extended.excludes("loop_recorder")
    assert [extended.find(name) for name in ("linq", "wet lung")] == ["loop_recorder", "pulmonary_edema"]
    assert "scimitar_vein" not in load_ontology()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("h:opacity rdfs:subClassOf h:consolidation .", "circle"),
        ("site:x rdfs:subClassOf h:opasity .", "'opasity', is not a finding"),
        ("site:nodule a owl:Class .", "both have the id"),
        ("site:x a", "not valid Turtle"),
    ],
)
def test_a_bad_extension_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"site.ttl.*{message}"):
        load_ontology(extension(tmp_path, text))


def test_an_export_reads_back_the_same(tmp_path):
    hilum.export_ontology(tmp_path / "all.owl")
    assert dict(load_ontology(tmp_path / "all.owl")) == dict(ONTOLOGY)


@needs_java
def test_the_reasoner_accepts_a_sound_extension_without_following_imports(cli, tmp_path):
    text = f"site: a owl:Ontology ; owl:imports <{(tmp_path / 'gone.owl').as_uri()}> . site:x rdfs:subClassOf h:mass ."
    result = cli("ontology", "check", extension(tmp_path, text))
    assert (result.exit_code, "is consistent" in result.stdout) == (0, True)


@needs_java
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site:x a owl:Class ; rdfs:subClassOf h:normal, h:mass .", "no study could show x"),
        ("site:study a owl:NamedIndividual, h:normal, h:mass .", "contradict"),
    ],
)
def test_the_reasoner_finds_contradictions(cli, tmp_path, text, message):
    result = cli("ontology", "check", extension(tmp_path, text))
    assert result.exit_code == 1
    assert "inconsistent" in result.stderr
    assert message in result.stderr


def test_missing_java_is_another_message(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = cli("ontology", "check")
    assert (result.exit_code, "Java was not found" in result.stderr) == (2, True)
    assert "inconsistent" not in result.stderr
