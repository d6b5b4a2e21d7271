import pytest

from hilum import InputError
from hilum.ontology.labels import State, read_labels


def states(table):
    labels = read_labels(table, joinable=False)
    return {f: [State(s).name.lower() for s in labels.states[:, n]] for n, f in enumerate(labels.findings)}


@pytest.mark.parametrize(
    "cells",
    [
        ["present", "absent", "possible", ""],
        [1, 0, -1, None],
        [1.0, 0.0, -1.0, float("nan")],
        ["1,0", "0.0", "−1", "N/A"],
        [" Yes", "NO", "uncertain", None],
        ["TRUE", "False", "Possible.", "-"],
    ],
)
def test_spellings_of_a_label(cells):
    assert states({"EFFUSION": cells}) == {
        "pleural_effusion": ["present", "absent", "possible", "unmentioned"]
    }


def test_a_score_is_not_a_label():
    with pytest.raises(InputError, match=r"row 2, column 'Mass': '0\.7' is not a label"):
        states({"Mass": [1, 0.7]})


def test_nihs_list_covers_all_14_and_no_finding_is_not_normal():
    read = states({"Image Index": ["a", "b"], "Finding Labels": ["Mass|Pleural_Thickening", "No Finding"]})
    assert len(read) == 14
    assert (read["pleural_thickening"], read["hernia"]) == (["present", "absent"], ["absent", "absent"])
    assert "normal" not in states({"No Finding": [1], "Edema": [0]})


def test_nihs_own_layout_agrees_with_its_0_1_table(shared):
    listed = read_labels(shared / "data/nih/Data_Entry_first_300.csv")
    wide = read_labels(shared / "data/nih/labels.csv.gz")
    assert listed.studies.equals(wide.studies.head(300))
    assert (
        listed.positive[:, [listed.findings.index(f) for f in wide.findings]] == wide.positive[:300]
    ).all()


def test_contradictions_are_repaired_with_a_notice(caplog):
    read = states({"rib_fracture": [1, 0, -1], "fracture": [0, 0, None], "normal": [1, 1, 1]})
    assert read["fracture"] == ["present", "absent", "possible"]
    assert read["normal"] == ["absent", "present", "absent"]
    assert "parent was added in row 1, 3" in caplog.text
    assert "'normal' was removed" in caplog.text


def test_unknown_columns_and_failed_rows_are_named(caplog):
    assert states({"Mass": [1, None], "Pnumotorx": [0, 0], "error": [None, "unreadable"]}) == {
        "mass": ["present"]
    }
    assert "nearest: pneumothorax" in caplog.text
    assert "error: row 2" in caplog.text


def test_two_columns_for_one_finding():
    with pytest.raises(InputError, match="both mean pleural_effusion"):
        states({"Effusion": [1], "pleural_effusion": [0]})
