import socket

import numpy as np
import polars as pl
import pytest

import hilum
from tests.api.service.running import has_ended, running, wait_until


@pytest.mark.parametrize("host", ["0.0.0.0", ""])
def test_it_binds_nothing_beyond_loopback_without_a_token(cli, host, monkeypatch):
    monkeypatch.delenv("HILUM_TOKEN", raising=False)
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("it was bound"))
    result = cli("serve", "--host", host)
    assert result.exit_code == 2
    assert "needs a token" in result.stderr


def test_wrong_options_are_refused_before_serving(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen on 127.0.0.1" in cli("serve", "--port", taken.getsockname()[1]).stderr
    assert "16 or more" in cli("serve", "--token", "secret").stderr
    assert "not a host's name" in cli("serve", "--allow-host", "*").stderr
    result = cli("serve", "--port", 0, "--reasoner", "missing.json")
    assert result.exit_code == 1
    assert result.stderr.startswith("error: missing.json")


def test_a_remote_detectors_reasoner_and_a_graph_are_served_and_the_service_leaves_nothing(tmp_path, picture):
    random = np.random.default_rng(0)
    truth = pl.DataFrame({"id": range(300), "mass": random.integers(2, size=300), "nodule": [0, 1] * 150})
    scores = truth.with_columns(
        pl.col("mass", "nodule") * 0.3 + random.uniform(0, 0.5, 300), detector=pl.lit("far-1")
    )
    reasoner = hilum.fit(scores, truth, method="threshold", output=tmp_path / "far.json")
    truth.write_csv(tmp_path / "ward.csv")
    hilum.learn([tmp_path / "ward.csv"]).save(tmp_path / "ward.ttl")
    rows = scores.head(3).to_dicts()
    options = ("--reasoner", "far.json", "--graph", "ward.ttl")
    with running(tmp_path, "-m", "hilum", "serve", "--port", 0, *options) as service:
        post = service.client.post
        (tmp_path / "far.json").unlink()  # the process for large tables starts only now
        assert post("/adjust", json={"scores": [rows[0] | {"id": n} for n in range(2000)]}).is_success
        assert post("/adjust", json={"scores": rows}).json() == hilum.adjust(rows, reasoner).to_dicts()
        assert (
            "fitted for the detector far-1"
            in post("/adjust", json={"scores": [rows[0] | {"detector": "x"}]}).text
        )
        assert post("/read", content=picture).json()[0]["detector"].startswith("pyramid")
        assert post("/query", json={"sparql": "SELECT ?n { ?c g:name ?n }"}).json() == [{"n": "ward"}]
        assert "--classifier" in post("/classify", json={"text": "Clear."}).json()["detail"]
        children = service.process.children(recursive=True)
    wait_until(lambda: all(map(has_ended, children)), 30)
    assert "adjusts scores but reads no image" in service.log
    assert "Traceback" not in service.log
