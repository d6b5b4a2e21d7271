import gzip

import numpy as np
import polars as pl
import pytest

import hilum
from hilum.reports.classifier import networks
from hilum.reports.classifier.examples import read_examples
from hilum.reports.classifier.training import Bag
from hilum.reports.classifier.vectors import read_vectors

VECTORS = "4 2\n</s> 0 0 \nNeumonía 1 -0.5 \nneumonia 9 9 \nclear 0.25 1e-1 \n"


@pytest.fixture
def marked(reports):
    """Short texts whose class one word gives away."""
    word = pl.when(ill=1).then(pl.lit("neumonía ")).otherwise(pl.lit("clear "))
    return reports.with_columns(text=word + pl.col("text").str.head(30))


@pytest.mark.parametrize("model", networks.DESIGNS)
def test_each_network_learns_and_repeats_itself(marked, model):
    examples = read_examples(marked, "ill")
    bag = Bag.of(examples, 1)
    trainer = networks.Trainer(examples, bag.terms, None)
    arguments = model, bag.counts, np.zeros((80, 0)), np.arange(48)
    scores = trainer.scores(*arguments, np.arange(48, 80))
    assert np.array_equal(scores[:, 0] > 0, examples.labels[48:])
    np.testing.assert_allclose(trainer.scores(*arguments, np.array([79])), scores[-1:], atol=1e-4)


def test_table_5_with_a_users_vectors(marked, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(networks, "EPOCHS", 1)
    (tmp_path / "es.vec").write_text(VECTORS, encoding="utf-8")
    systems = hilum.evaluate_classifier(marked, "site", folds=2, vectors=tmp_path / "es.vec").systems
    assert systems.filter(words="fastText")["model"].to_list() == [
        "CNN",
        "CNN",
        "LSTM",
        "LSTM",
        "BiLSTM",
        "BiLSTM",
    ]
    assert systems.filter(model="dense")["concepts"].to_list() == ["none", "binary + MI"]
    assert "only 2 of the reports'" in caplog.text


@pytest.mark.parametrize("content", [VECTORS, VECTORS[4:], "\ufeff" + VECTORS.replace("\n", "\r\n")])
def test_vectors_are_read(tmp_path, content):
    (tmp_path / "es.vec.gz").write_bytes(gzip.compress(content.encode()))
    vectors = read_vectors(tmp_path / "es.vec.gz", {"neumonia", "clear", "other"})
    assert vectors.keys() == {"neumonia", "clear"}
    assert vectors["neumonia"].tolist() == [1, -0.5]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("es.bin", b"", "give the .vec file"),
        ("es.vec", b"2 2\nother 1 2\nclear 1\n", "line 3: not a word and its vector"),
        ("es.vec", b"1 2\nclear 1 nan\n", "line 2"),
        ("es.vec", b"", "no vector for any word"),
        ("es.vec", b"\xff\xfe", "not UTF-8"),
        ("es.vec.gz", b"plain", "gzip"),
    ],
)
def test_bad_vector_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(hilum.InputError, match=message):
        read_vectors(tmp_path / name, {"clear"})
