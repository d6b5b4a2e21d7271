from hypothesis import given
from hypothesis import strategies as st

from hilum.core.folds import patient_folds, patient_numbers


@given(st.lists(st.sampled_from("abcdefghij"), min_size=1))
def test_a_patient_has_one_fold_whatever_the_row_order(patients):
    folds = set(zip(patients, patient_folds(patients, 3), strict=True))
    assert len(folds) == len(set(patients))
    assert folds == set(zip(patients[::-1], patient_folds(patients[::-1], 3), strict=True))


def test_a_row_without_a_patient_is_its_own():
    assert patient_numbers(["b", None, "a", None, "b"]).tolist() == [1, 2, 0, 3, 1]
