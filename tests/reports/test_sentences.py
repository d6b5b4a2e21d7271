"""Hard sentences, model-written and model-labelled. `a|b` allows either state, and nothing means unmentioned."""

import csv
from pathlib import Path

import pytest

import hilum

LINES = Path(__file__).with_name("sentences.tsv").read_text(encoding="utf-8").splitlines()[1:]
CASES = [line.split("\t") for line in LINES]


def wrong(text, expected):
    labels = hilum.annotate(text).labels
    wanted = dict(pair.split("=") for pair in expected.split())
    assert wanted.keys() <= set(hilum.load_ontology())
    return {f: labels.get(f) for f, states in wanted.items() if labels.get(f, "") not in states.split("|")}


def unescaped(text):
    return text.replace(r"\n", "\n").replace(r"\r", "\r").replace(r"\t", "\t")


@pytest.mark.parametrize("kind", dict.fromkeys(kind for kind, _, _ in CASES))
def test_hard_sentences(kind):
    faults = {text: wrong(unescaped(text), expected) for k, text, expected in CASES if k == kind}
    assert {text: fault for text, fault in faults.items() if fault} == {}


@pytest.mark.parametrize("retype", [str.upper, str.lower, lambda text: text.replace(" ", "  ")])
def test_case_and_spacing_do_not_matter_within_a_line(retype):
    lines = [
        (text, expected)
        for _, text, expected in CASES
        if "\\" not in text and ":" not in text and "?" not in text
    ]
    assert [text for text, expected in lines if wrong(retype(text), expected)] == []


def test_shared_cases(shared):
    with (shared / "cases/reports.csv").open(encoding="utf-8", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file) if wrong(row["text"], row["expect"])] == []
