import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import hilum
from hilum import InputError, UsageError, load_graph

STORED = Path(__file__).parents[1] / "formats/graph-1.ttl"


def pairs(finding, graph=None, corpus=None):
    return {r.finding: r for r in hilum.related(finding, graph, corpus=corpus) if r.relation == "co-occurs"}


def test_the_bundled_graph_is_nihs_counts(shared):
    counted = hilum.learn(shared / "data/nih/labels.csv.gz", corpus="NIH")
    assert hilum.related("Effusion", counted) == hilum.related("Effusion", corpus="NIH")


def test_related_as_json(cli):
    relations = json.loads(cli("related", "Effusion", "--corpus", "NIH", "--json").stdout)
    assert {"is-a", "excludes", "persists", "co-occurs"} <= {r["relation"] for r in relations}
    assert all(0 <= r["weight"] <= 1 and r["count"] >= 0 for r in relations if r["relation"] == "co-occurs")


def test_wrong_use_exits_with_2(cli):
    result = cli("related", "pnumotorx")
    assert (result.exit_code, "pneumothorax" in result.stderr) == (2, True)


def test_sparql_gives_the_same_numbers():
    rows = hilum.query(
        """SELECT ?count ?weight WHERE { ?pair g:corpus/g:name "NIH" ; g:finding/h:nihLabel "Effusion" ;
           g:other h:atelectasis ; g:count ?count ; g:weight ?weight }"""
    )
    pair = pairs("effusion", corpus="NIH")["atelectasis"]
    assert rows == [{"count": pair.count, "weight": pytest.approx(pair.weight)}]
    assert hilum.query("ASK { h:rib_fracture rdfs:subClassOf h:fracture }") == [{"answer": True}]
    assert hilum.query("CONSTRUCT WHERE { h:mass rdfs:subClassOf ?o }")[0]["object"] == "h:mass_or_nodule"


@pytest.fixture
def listener():
    """A server of the test's own, and the requests that reach it."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return False

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/", requests
        server.shutdown()


@pytest.mark.parametrize(
    "text",
    [
        "SELECT * { SERVICE <URL> { ?s ?p ?o } }",
        "ASK { FILTER EXISTS { sErViCe SILENT <URL> { ?s ?p ?o } } }",
        "PREFIX : <URL> SELECT * { SERVICE:x { ?s ?p ?o } }",
        "SELECT * { \\u0053ERVICE <URL> { ?s ?p ?o } }",
        "SELECT * FROM <URL> { ?s ?p ?o }",
        "LOAD <URL>",
        "DELETE WHERE { ?s ?p ?o }",
    ],
)
def test_a_query_opens_and_changes_nothing(listener, text):
    url, requests = listener
    with pytest.raises(UsageError, match=r"refused|read-only"):
        hilum.query(text.replace("URL", url))
    assert not requests


def test_the_refused_keywords_are_fine_as_words():
    assert hilum.query('SELECT ?from { BIND("service" AS ?from) } # from here') == [{"from": "service"}]


@pytest.mark.parametrize(
    "text",
    ["SELECT", "ASK " + "{" * 500 + "}" * 500, "ASK {} " + " " * 20_000, "ASK{FILTER(" + "1+" * 9900 + "1)}"],
    ids=["syntax", "nesting", "length", "chain"],
)
def test_bad_queries_get_a_message(text):
    with pytest.raises(UsageError, match="the query"):
        hilum.query(text)


def test_a_graph_answers_alike_before_and_after_it_is_stored(tmp_path):
    (tmp_path / "more.csv").write_text("finding,term,parent\nward_shadow,ward haze,opacity\n")
    rows = {"ward_shadow": [1, 1, 0], "mass": [1, 0, 1]}
    learned = hilum.learn(rows, tmp_path / "g.ttl", vocabulary=tmp_path / "more.csv")
    text = "SELECT * { ?s ?p ?o FILTER(!isBlank(?s) && !isBlank(?o)) } ORDER BY ?s ?p STR(?o) LANG(?o)"
    assert hilum.query(text, learned) == hilum.query(text, tmp_path / "g.ttl")
    assert hilum.query("ASK { ?pair g:finding h:ward_shadow ; g:count 1 }", learned) == [{"answer": True}]


def test_networkx_view_and_strongest_path():
    rows = [(1, 1, 0)] * 8 + [(1, 0, 1)] + [(0, 1, 1)] * 8
    graph = hilum.learn([dict(zip(("hernia", "mass", "edema"), row, strict=True)) for row in rows])
    assert [step.finding for step in graph.strongest_path("hernia", "opacity")] == [
        "mass",
        "pulmonary_edema",
        "opacity",
    ]
    assert graph.strongest_path("hernia", "scoliosis") == []
    assert graph.to_networkx().edges["hernia", "mass", 0]["count"] == 8


def test_format_1_opens():
    graph = load_graph(STORED)
    assert [(corpus.name, corpus.studies) for corpus in graph.corpora] == [("ward", 4)]
    assert pairs("scimitar sign", graph)["mass"].count == 2
    assert graph.corpora[0].persistence.tolist() == [1, 0.5, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("formatVersion 1", "formatVersion 2"), "upgrade Hilum"),
        (lambda text: text[: text.rindex("\ng:")], "damaged"),
        (lambda text: text.replace("g:count 2", "g:count 9"), "damaged"),
        (lambda text: text[:-20], "not valid Turtle"),
        (lambda text: "", "not a Hilum graph"),
    ],
)
def test_a_bad_graph_is_named(tmp_path, change, message):
    (tmp_path / "g.ttl").write_text(change(STORED.read_text()))
    with pytest.raises(InputError, match=f"g.ttl.*{message}"):
        load_graph(tmp_path / "g.ttl")
