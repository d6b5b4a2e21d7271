import polars as pl
import pytest

import hilum
from hilum.reports.classifier.examples import read_examples


def examples(values, **options):
    return read_examples({"text": ["Lungs are clear."] * len(values), "y": values}, "y", **options)


@pytest.mark.parametrize(
    ("values", "classes", "positive"),
    [
        ([0, 1, 0, 1], ("0", "1"), "1"),
        ([0.0, 1.0, 0.0, 1.0], ("0", "1"), "1"),
        (["0,0", "1,00", "0", "1.0E+00"], ("0", "1"), "1"),
        ([False, True, False, True], ("false", "true"), "true"),
        (["No", "Yes ", "No", "Yes", "0", "TRUE"], ("No", "Yes"), "Yes"),
        (["no", "sí", "no", "sí", "NO", "si"], ("no", "sí"), "sí"),
        (["-", "+", "-", "+"], ("-", "+"), "+"),
        (["-1", "1", "-1", "1"], ("-1", "1"), "1"),
        (["Abnormal", "normal", "Abnormal", "normal", "abnormal", "NORMAL"], ("Abnormal", "normal"), None),
        (["mild", "none", "mild", "none"], ("mild", "none"), None),
    ],
)
def test_spellings_of_two_classes(values, classes, positive):
    read = examples(values)
    assert (read.task.classes, read.task.positive) == (classes, positive)
    assert read.labels.tolist() == [0, 1] * (len(values) // 2)


def test_uncertain_is_not_merged_with_no():
    assert examples([1, 0, -1] * 2).task.classes == ("-1", "0", "1")


def test_a_slip_among_yes_and_no_is_not_a_third_class():
    with pytest.raises(hilum.InputError, match=r"row 5, column 'y': 'yes\?' is neither yes nor no"):
        examples(["yes", "no", "yes", "no", "yes?"])
    assert examples(["yes", "no", "maybe"] * 5).task.classes == ("maybe", "no", "yes")
    assert examples([0, 1, 2] * 2).task.classes == ("0", "1", "2")


def test_a_named_class_is_told_from_the_rest():
    read = examples(["SARS", "COVID-19", "ARDS", "covid-19"], positive="covid-19")
    assert (read.task.classes, read.labels.tolist()) == (("not COVID-19", "COVID-19"), [0, 1, 0, 1])
    assert examples([0, 1, 0, 1], positive="no").task.classes == ("1", "0")
    with pytest.raises(hilum.UsageError, match="no class 'flu' among a, b"):
        examples(["a", "b", "a", "b"], positive="flu")


def test_rows_without_text_or_class_are_left_out_and_named(caplog):
    table = {
        "text": ["Clear.", " ", "Mass.", "Clear.", "Mass.", "Mass."],
        "y": ["0", "1", "1", "0", "N/A", "1"],
    }
    assert read_examples(table, "y").texts.to_list() == ["Clear.", "Mass.", "Clear.", "Mass."]
    assert "the text is empty: row 2" in caplog.text
    assert "'y' is empty: row 5" in caplog.text


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"text": ["Clear."] * 4, "y": [1] * 4}, "only one class, '1'"),
        ({"text": ["Clear."] * 3, "y": [1, 1, 0]}, r"too few reports \(1 of '0', 2 of '1'\)"),
        ({"text": [""] * 4, "y": [1, 0] * 2}, "the text is empty in every row"),
        ({"text": ["Clear."] * 4, "y": [None] * 4}, "'y' is empty in every row"),
        ({"text": ["Clear."] * 202, "y": list(range(101)) * 2}, "101 different values"),
        ({"body": ["Clear."] * 4, "y": [1, 0] * 2}, "name it with --column"),
        ({"text": ["Clear."] * 4, "z": [1, 0] * 2}, "no column 'y' among text, z"),
        (pl.DataFrame(schema={"text": pl.String, "y": pl.String}), "no row has both"),
    ],
)
def test_unusable_tables(table, message):
    with pytest.raises(hilum.HilumError, match=message):
        read_examples(table, "y")


def test_the_target_is_never_text(reports):
    table = reports.select("id", findings="text", Impression="site")
    model = hilum.train_classifier(table, "impression")
    assert model.task.columns == ("findings",)
    assert not {"pleura", "lungs", "none"} & set(model.words)
    with pytest.raises(hilum.UsageError, match="is the target"):
        hilum.train_classifier(table, "impression", columns=["findings", "IMPRESSION"])
    with pytest.raises(hilum.InputError, match="but the target"):
        hilum.train_classifier(table.drop("findings"), "impression")

    other = table.select("id", text="findings", impression=pl.lit("Large pneumothorax."))
    assert hilum.classify(other, model).equals(hilum.classify(table.drop("Impression"), model))


def test_notes_are_read_only_where_there_is_no_report():
    table = {"Clinical notes": ["Fever."] * 4, "y": [0, 1, 0, 1]}
    assert read_examples(table, "y").task.columns == ("Clinical notes",)
    assert read_examples(table | {"text": ["Clear."] * 4}, "y").task.columns == ("text",)
