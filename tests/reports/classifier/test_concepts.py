import pytest

import hilum
from hilum.reports.classifier.concepts import ConceptReader
from hilum.reports.classifier.settings import Settings

#: The paper's Table 2.
DISORDERS = [
    ("407671000", "bilateral pneumonia", "neumonía bilateral"),
    ("63531000122103", "ground-glass opacities", "opacidades en vidrio deslustrado"),
    ("396286008", "bilateral bronchopneumonia", "bronconeumonía bilateral"),
    ("68409003", "organized pneumonia", "neumonía organizada"),
    ("63521000122101", "patchy infiltrate", "infiltrado parcheado"),
    ("95436008", "lung consolidation", "consolidación pulmonar"),
    ("101401000119103", "pulmonary granuloma", "granuloma pulmonar"),
    ("59282003", "pulmonary thromboembolism", "tromboembolismo pulmonar"),
    ("59282003", "pulmonary embolism", "embolia pulmonar"),
    ("63541000122106", "interstitial pneumonia", "neumonía intersticial"),
]


def read(text, **settings):
    reader = ConceptReader(hilum.load_labeller(), Settings(**settings))
    return {tuple(c): n for c, n in zip(reader.concepts, reader.read([text])[0], strict=True) if n}


@pytest.mark.parametrize(("code", "english", "spanish"), DISORDERS)
def test_the_papers_disorders_are_read_in_both_languages(code, english, spanish):
    (finding,) = (f.id for f in hilum.load_ontology().values() if f.snomed == code)
    for text in (f"There is {english}.", f"Se observa {spanish}."):
        assert (finding, "affirmed") in read(text)
    for text in (f"There is no {english}.", f"No se observa {spanish}."):
        assert (finding, "denied") in read(text)
        assert (finding, "mentioned") in read(text, method="paper")


def test_concepts_carry_their_assertion_and_ancestors():
    found = read("Consolidation. Possible pneumothorax. No fracture.")
    assert {
        ("opacity", "affirmed"),
        ("any finding: lungs", "affirmed"),
        ("fracture", "denied"),
    } <= found.keys()
    assert ("pneumothorax", "suspected") in found
    assert ("pneumothorax", "affirmed") not in found


def test_the_papers_concepts_are_counted_without_either():
    text = "Consolidation in the left base. No consolidation on the right."
    assert read(text, method="paper", concepts="counts") == {("consolidation", "mentioned"): 2}
    assert read(text, method="paper") == {("consolidation", "mentioned"): 1}
    assert read(text, method="text") == {}
