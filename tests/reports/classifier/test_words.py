import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from hilum.reports.classifier.examples import read_examples
from hilum.reports.classifier.settings import Settings
from hilum.reports.classifier.training import Bag, Words
from hilum.reports.classifier.words import blank, folded, terms

texts = st.lists(st.sampled_from(["Lung", "lung", "neumonía", "NEUMONIA", "left", "a", "12", ".", "\n"]))


@given(st.lists(texts.map(" ".join), min_size=4, max_size=8), st.integers(1, 3), st.booleans())
def test_tf_idf_is_scikit_learns(reports, ngrams, idf):
    reports = [f"clear {report}" for report in reports]
    examples = read_examples({"text": reports, "y": [n % 2 for n in range(len(reports))]}, "y")
    bag, settings = Bag.of(examples, ngrams), Settings("text", ngrams, idf, fewest_reports=1)
    ours = Words.of(bag, examples, np.arange(len(reports)), settings).values
    theirs = TfidfVectorizer(
        strip_accents="unicode", token_pattern=r"[^\W\d_]{2,}", ngram_range=(1, ngrams), use_idf=idf
    )
    np.testing.assert_allclose(ours.toarray(), theirs.fit_transform(reports).toarray())
    assert bag.terms.to_list() == theirs.get_feature_names_out().tolist()


def test_a_run_of_words_stays_within_its_report():
    found = terms(pl.Series(["left lung", "", "right"]), 3)
    assert found.rows() == [(0, "left"), (0, "lung"), (2, "right"), (0, "left lung")]


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        " \n",
        "...",
        "12",
        "N/A",
        "None.",
        "XXXX XXXX.",
        "FINDINGS:\nIMPRESSION: ",
        "Conclusión:",
        "<p>&nbsp;</p>",
    ],
)
def test_blank_texts(text):
    assert blank(folded(pl.Series([text], dtype=pl.String))).all()


@pytest.mark.parametrize(
    "text", ["Normal", "Findings: none. Impression: clear", "nasal", "XXXX mass", "肺炎"]
)
def test_short_texts_are_not_blank(text):
    assert not blank(folded(pl.Series([text]))).any()
