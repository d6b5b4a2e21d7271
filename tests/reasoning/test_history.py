import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hilum
from hilum.core.studies import study_columns
from hilum.core.tables import read_table
from hilum.reasoning.persistence import TERMS, history_terms


def earlier_labels(history, finding="nodule", **study):
    """The finding's labels in the studies that count as earlier, oldest first."""
    past = hilum.load_history(history).past(study_columns(read_table([{"id": "now", **study}])), (finding,))
    return past.timelines.labels[past.earlier(0), 0].astype(int).tolist()


def rows(column, *times):
    return [{"id": f"e{n}", "patient": "a", column: time, "nodule": n % 2} for n, time in enumerate(times)]


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 30), st.booleans()), min_size=1),
    st.integers(0, 31),
)
def test_terms_come_from_the_patients_strictly_earlier_studies(table, now):
    history = hilum.load_history(
        [{"patient": p, "order": order, "nodule": int(had)} for p, order, had in table]
    )
    past = history.past(study_columns(read_table([{"id": "now", "patient": "a", "order": now}])), ("nodule",))
    times = sorted({order for patient, order, _ in table if patient == "a" and order < now}, reverse=True)
    labels = np.array([("a", time, True) in table for time in times])
    terms = dict(zip(TERMS, history_terms(past, 0)[2].ravel(), strict=False))
    assert bool(terms) == labels.any()
    if terms:
        assert terms["in_last_study"] == labels[0]
        assert terms["share_of_studies"] == pytest.approx(labels.mean())
        assert terms["log_studies_since"] == pytest.approx(np.log(labels.argmax() + 1))
        fading = np.average(labels[:16], weights=0.8 ** np.arange(len(labels[:16])))
        assert terms["share_fading_slowly"] == pytest.approx(fading)


@pytest.mark.parametrize(
    ("times", "now", "expected"),
    [
        (["2024-05-01", "2024-05-03"], "2024-05-03 14:00", [0]),
        (["2024-05-01 08:00", "2024-05-03"], "2024-05-03 14:00", [0]),
        (["2024-05-01 08:00", "2024-05-03 09:00"], "2024-05-03", [0]),
        (["2024-05-01 08:00", "2024-05-03 09:00"], "2024-05-03 14:00", [0, 1]),
        (["2024-05-01", None], "2024-05-03", [0]),
        (["2024-05-02", "2024-05-01"], "2024-05-03", [1, 0]),
    ],
)
def test_rows_of_the_same_day_count_only_if_both_have_a_time(times, now, expected):
    assert earlier_labels(rows("date", *times), patient="a", date=now) == expected


def test_order_settles_the_same_day_and_dates_overrule_it_otherwise():
    history = [
        {"patient": "a", "date": "2024-05-03", "order": 1, "nodule": 1},
        {"patient": "a", "date": "2024-05-03", "order": 3, "nodule": 0},
        {"patient": "a", "date": "2024-06-01", "order": 0, "nodule": 0},
    ]
    assert earlier_labels(history, patient="a", date="2024-05-03", order=2) == [1]


def test_a_study_takes_its_patient_and_time_from_its_own_row():
    assert earlier_labels(rows("order", 0, 1, 2, 3), id="e2.png") == [0, 1]


def test_the_own_report_never_counts_even_if_it_is_dated_earlier():
    assert earlier_labels(
        rows("date", "2024-05-01", "2024-05-02"), id="e1", patient="a", date="2024-05-03"
    ) == [0]


def test_a_date_cannot_be_ordered_against_an_order(caplog):
    history, study = rows("order", 0, 1), {"id": "now", "patient": "a", "date": "2024-05-03"}
    assert earlier_labels(history, **study) == []
    hilum.adjust([study | {"nodule": 0.1}], history=history)
    assert "cannot be ordered" in caplog.text


def test_an_id_of_another_patient_is_not_the_studys_own_row(caplog):
    study = {"id": "e1", "patient": "b", "order": 5}
    assert earlier_labels(rows("order", 0, 1), **study) == []
    hilum.adjust([study | {"nodule": 0.1}], history=rows("order", 0, 1))
    assert "same id for another patient" in caplog.text and "none of its patients" in caplog.text


def test_a_patient_has_had_the_parents_of_a_finding():
    assert earlier_labels(rows("order", 0, 1), "mass_or_nodule", patient="a", order=2) == [0, 1]


def test_history_as_report_text():
    texts = ["No pleural effusion.", "New small left pleural effusion.", "Possible pleural effusion."]
    history = [{"patient": "a", "order": n, "text": text} for n, text in enumerate(texts)]
    assert earlier_labels(history, "pleural_effusion", patient="a", order=9) == [0, 1, 0]


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        ([{"id": 1, "order": 1, "nodule": 1}], "needs `patient`"),
        ([{"id": 1, "patient": 1, "nodule": 1}], "needs `order` or `date`"),
        (rows("order", 0) * 2, "duplicate id e0"),
    ],
)
def test_a_history_that_cannot_be_used_is_refused(history, cause):
    with pytest.raises(hilum.InputError, match=cause):
        hilum.load_history(history)
