import spacy

import hilum.reports.component  # noqa: F401


def test_the_component_labels_a_doc_and_judges_earlier_entities(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "SYMPTOM", "pattern": "fever"}])
    nlp.add_pipe("hilum")
    nlp.to_disk(tmp_path / "pipeline")
    doc = spacy.load(tmp_path / "pipeline")("No fever. Possible left effusion.")
    assert [(e.text, e._.assertion, e._.cue) for e in doc.ents] == [("fever", "absent", "No")]
    (span,) = doc.spans["hilum"]
    assert (span.text, span.label_, span._.assertion) == ("effusion", "pleural_effusion", "possible")
    assert span._.mention["side"] == "left"
    assert doc._.findings["pleural_effusion"] == "possible"
    assert doc.to_bytes()


def test_the_component_speaks_the_pipelines_language():
    nlp = spacy.blank("es")
    nlp.add_pipe("hilum")
    assert nlp("Sin edema.")._.findings == {"pulmonary_edema": "absent"}
