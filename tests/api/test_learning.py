import json

import hilum

LABELS = "id,patient,order,Effusion,Mass\nsecret1,mrn77,0,1,1\nsecret2,mrn77,1,1,0\n"


def summaries(result):
    return [tuple(corpus.values()) for corpus in json.loads(result.stdout)]


def count(graph, a, b):
    return {r.corpus: r.count for r in hilum.related(a, graph) if (r.relation, r.finding) == ("co-occurs", b)}


def test_corpora_stay_apart_and_hold_no_patient_data(cli, tmp_path):
    (tmp_path / "ward.csv").write_text(LABELS)
    (tmp_path / "secret3.txt").write_text("Mr Secret has a small effusion and a lung mass.")
    result = cli("learn", tmp_path / "ward.csv", tmp_path / "secret3.txt", "-o", tmp_path / "g.ttl", "--json")
    assert summaries(result) == [("ward", 2, 2, 1), ("reports", 1, len(hilum.load_ontology()), 0)]
    assert count(tmp_path / "g.ttl", "effusion", "mass") == {"ward": 1, "reports": 1}
    stored = (tmp_path / "g.ttl").read_text().lower()
    assert "ward.csv: a label table" in stored
    assert not any(word in stored for word in ("secret", "mrn77", str(tmp_path).lower()))


def test_reports_give_the_graph_of_their_labels():
    texts = ["Effusion and atelectasis.", "Healed rib fracture. Effusion.", "Possible pneumonia."]
    reports = {"text": texts, "patient": ["a", "a", "b"], "date": ["2024-01-02", "2024-01-20", None]}
    assert hilum.related("effusion", hilum.learn(reports)) == hilum.related(
        "effusion", hilum.learn(hilum.label(reports))
    )


def test_one_corpus_follows_a_patient_across_tables():
    shards = [hilum.label({"text": ["Effusion."], "patient": ["a"], "order": [n]}) for n in range(2)]
    assert [c.summary()["follow_ups"] for c in hilum.learn(shards).corpora] == [0, 0]
    assert [c.summary()["follow_ups"] for c in hilum.learn(shards, corpus="all").corpora] == [1]


def test_graphs_merge(cli, tmp_path):
    (tmp_path / "ward.csv").write_text(LABELS)
    for site in "ab":
        hilum.learn(tmp_path / "ward.csv", tmp_path / f"{site}.ttl", corpus=site)
    sites = [tmp_path / "a.ttl", tmp_path / "b.ttl", tmp_path / "a.ttl"]
    assert count(hilum.learn(sites), "mass", "pleural_effusion") == {"a": 1, "b": 1}
    assert count(hilum.learn(sites, corpus="both"), "mass", "pleural_effusion") == {"both": 2}


def test_a_bad_input_is_listed_and_the_rest_is_written(cli, tmp_path):
    (tmp_path / "ward.csv").write_text(LABELS)
    (tmp_path / "bad.csv").write_text(LABELS.replace("1,0\n", "1,maybe\n"))
    result = cli("learn", tmp_path / "bad.csv", tmp_path / "ward.csv", "-o", tmp_path / "g.ttl")
    assert (result.exit_code, "bad.csv, row 3, column 'Mass'" in result.stderr) == (1, True)
    assert count(tmp_path / "g.ttl", "mass", "pleural_effusion") == {"ward": 1}
    assert cli("learn", tmp_path / "bad.csv", "-o", tmp_path / "none.ttl").exit_code == 1
    assert not (tmp_path / "none.ttl").exists()
