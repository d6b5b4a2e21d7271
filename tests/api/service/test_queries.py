import socket

import pytest
from pyoxigraph import RdfFormat, parse
from SPARQLWrapper import GET, JSON, POST, POSTDIRECTLY, URLENCODED, XML, SPARQLWrapper

import hilum

STUDIES = 'SELECT ?studies WHERE { ?corpus g:name "NIH" ; g:studies ?studies }'
ENDLESS = "ASK { ?a ?b ?c FILTER EXISTS { ?d ?e ?f FILTER (SHA1(STR(?c)) = MD5(STR(?f))) } }"


def sparql(service, query, **options):
    return service.client.post("/sparql", data={"query": query}, **options)


@pytest.mark.parametrize(
    ("method", "encoding"), [(GET, URLENCODED), (POST, URLENCODED), (POST, POSTDIRECTLY)]
)
def test_a_standard_client_is_understood(service, method, encoding, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    client = SPARQLWrapper(f"{service.url}/sparql", returnFormat=JSON)
    client.setMethod(method)
    client.setRequestMethod(encoding)
    client.setQuery(STUDIES)
    (row,) = client.queryAndConvert()["results"]["bindings"]
    assert row["studies"]["datatype"].endswith("#integer")
    assert [{"studies": int(row["studies"]["value"])}] == hilum.query(STUDIES)
    client.setReturnFormat(XML)
    client.setQuery('ASK { ?finding skos:altLabel "neumotórax"@es }')
    assert client.queryAndConvert().getElementsByTagName("boolean")[0].firstChild.data == "true"


def test_accept_chooses_the_format(service):
    assert sparql(service, STUDIES).headers["Content-Type"] == "application/sparql-results+json"
    wanted = {"Accept": "application/json;q=0.5, text/tab-separated-values;q=0, text/csv;q=0.9"}
    assert sparql(service, STUDIES, headers=wanted).text.split() == ["studies", "112120"]
    triples = list(parse(sparql(service, "DESCRIBE h:pneumothorax").content, RdfFormat.TURTLE))
    assert triples
    assert all(triple.subject.value.endswith("#pneumothorax") for triple in triples)


def test_a_query_opens_nothing(service):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        own = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        for address in (own, (service.folder / "terms.csv").as_uri()):
            for fields in (
                {"query": f"SELECT * WHERE {{ SERVICE <{address}> {{ ?s ?p ?o }} }}"},
                {"query": f"SELECT * FROM <{address}> WHERE {{ ?s ?p ?o }}"},
                {"query": f"LOAD <{address}>"},
                {"update": f"LOAD <{address}>"},
                {"query": "ASK {}", "default-graph-uri": address},
                {"query": "ASK {}", "named-graph-uri": address},
            ):
                assert service.client.get("/sparql", params=fields).status_code == 400
                assert service.client.post("/sparql", data=fields).status_code == 400
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_an_update_is_refused(service):
    update = {"content": "CLEAR ALL", "headers": {"Content-Type": "application/sparql-update"}}
    assert service.client.post("/sparql", **update).status_code == 415
    assert "read-only" in sparql(service, "DELETE WHERE { ?s ?p ?o }").json()["detail"]


def test_an_endless_query_is_stopped_with_its_process(strict):
    before = set(strict.process.children())
    answer = sparql(strict, ENDLESS)
    assert (answer.status_code, answer.json()["detail"]) == (422, "the query was stopped at the limit of 3 s")
    assert sum(not process.is_running() for process in before) == 1
    assert all(sparql(strict, STUDIES).is_success for _ in range(2))


def test_a_greedy_query_is_stopped(strict):
    doubling = " ".join(f"BIND(CONCAT(?v{n}, ?v{n}) AS ?v{n + 1})" for n in range(27))
    answer = sparql(strict, f'ASK {{ BIND("12345678" AS ?v0) {doubling} FILTER(STRLEN(?v27) = 0) }}')
    assert answer.status_code == 422
    assert "60 MB of memory" in answer.json()["detail"]
    assert all(sparql(strict, STUDIES).is_success for _ in range(2))


def test_a_huge_answer_is_refused(strict):
    answer = sparql(strict, "SELECT * WHERE { ?a ?b ?c . ?d ?e ?f }")
    assert answer.status_code == 422
    assert answer.json()["detail"] == "the answer is over the limit of 1 MB; add a LIMIT"


def test_a_query_that_overflows_the_engines_stack_costs_only_itself(strict):
    assert sparql(strict, f"ASK {{ {'<<' * 9_000} }}").is_client_error
    assert sparql(strict, STUDIES).is_success
