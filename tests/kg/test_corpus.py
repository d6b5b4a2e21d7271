import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hilum import Graph, InputError, load_graph
from hilum.kg import pool
from hilum.kg.counting import count_corpus
from hilum.ontology.labels import read_labels

FIVE = ("hernia", "scoliosis", "pneumonia", "emphysema", "fibrosis")


def labels(rows, findings=FIVE, **columns):
    table = dict(zip(findings, np.array(rows, int).T.tolist(), strict=True))
    return read_labels(table | columns, joinable=False)


def test_table_4_of_the_reasoning_paper():
    documents = [{1, 3, 5}, {1, 3}, {1, 3, 4}, {1, 4, 5}, {1, 4}, {1, 3}, {3, 4}]
    corpus = count_corpus(labels([[n in document for n in range(1, 6)] for document in documents]), "paper")
    assert corpus.counts[0, 1:].tolist() == [0, 4, 3, 2]
    nan = np.nan
    expected = [[nan, 0, 1, 0.75, 0.5], [1, 0, nan, 0.5, 0.25], [1, 0, 2 / 3, nan, 1 / 3]]
    np.testing.assert_allclose(corpus.weight[[0, 2, 3]], expected)
    assert np.isnan(corpus.weight[1]).all()  # it never occurs, so its pairs are unknown


def test_probability_and_lift_use_all_rows():
    rows = [[1, 1]] * 20 + [[1, 0]] * 80 + [[0, 1]] * 20 + [[0, 0]] * 280
    corpus = count_corpus(labels(rows, FIVE[:2]), "c")
    assert (corpus.conditional[0, 1], corpus.lift[0, 1]) == pytest.approx((0.2, 2))
    low, high = corpus.lift_interval
    assert (low[0, 1], high[0, 1]) == pytest.approx(
        (1.334, 2.888), abs=0.001
    )  # Wilson for 20 of 100, over 0.1


def test_an_ancestor_is_no_pair_and_does_not_set_the_scale():
    rows = [[1, 1, 1, 0], [1, 1, 0, 0], [1, 1, 0, 0]]
    corpus = count_corpus(labels(rows, ("rib_fracture", "fracture", "hernia", "mass")), "c")
    np.testing.assert_array_equal(corpus.weight[0], [np.nan, np.nan, 1, 0])


@pytest.mark.parametrize(
    "time",
    [{"order": [10, 2, 2, 30, 1, None]}, {"date": [f"2024-01-{d:02}" for d in (10, 2, 2, 30, 1)] + [None]}],
)
def test_persistence_follows_each_patients_order(time):
    table = labels([[1], [0], [1], [0], [1], [1]], ["mass"], patient=list("aaaaba"), **time)
    corpus = count_corpus(table, "c")
    assert corpus.transitions[0].tolist() == [[0, 0], [1, 1]]
    assert corpus.persistence[0] == 0.5


@given(arrays(bool, st.tuples(st.integers(2, 30), st.just(5))), st.data())
def test_shards_merge_exactly_through_their_files(tmp_path_factory, rows, data):
    patients = data.draw(arrays(int, len(rows), elements=st.integers(0, 3)))
    patients[:2] = 0, 1
    path = tmp_path_factory.mktemp("g") / "g.ttl"

    def counted(keep, order):
        table = labels(
            rows[keep][:, order], [FIVE[n] for n in order], patient=patients[keep], order=np.flatnonzero(keep)
        )
        Graph((count_corpus(table, "c"),)).save(path)
        return load_graph(path).corpora[0]

    whole = counted(patients >= 0, range(5))
    merged = pool([counted(patients % 2 == 0, range(5)), counted(patients % 2 == 1, range(4, -1, -1))], "c")
    np.testing.assert_array_equal(whole.counts, rows.T.astype(int) @ rows)
    for name in ("studies", "counts", "transitions", "weight", "lift"):
        np.testing.assert_array_equal(getattr(merged, name), getattr(whole, name))


def test_corpora_with_other_findings_are_not_pooled():
    with pytest.raises(InputError, match="only one of them labels"):
        pool([count_corpus(labels([[1]], [finding]), finding) for finding in FIVE[:2]], "c")
