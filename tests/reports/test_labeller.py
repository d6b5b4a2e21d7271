import pickle
import textwrap
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilum
from hilum.ontology.labels import State
from hilum.reports import labeller as module
from hilum.reports.wording import TOKEN, tokens

LABELLER = hilum.load_labeller()
ONTOLOGY = LABELLER.ontology
WORDS = [
    *[
        "no",
        "not",
        "without",
        "or",
        "and",
        "nor",
        "with",
        "but",
        "which",
        "the",
        "of",
        "in",
        "at",
        "is",
        "there",
    ],
    *[
        "likely",
        "possible",
        "resolved",
        "removed",
        "non",
        "versus",
        "if",
        "recommend",
        "to suggest",
        "stable",
    ],
    *[
        "effusion",
        "pneumothorax",
        "nodules",
        "fracture",
        "ett",
        "tip",
        "carina",
        "3 cm",
        "heart",
        "lungs",
        "rib",
    ],
    *[
        "clear",
        "normal",
        "enlarged",
        "calcified",
        "left",
        "small",
        "old",
        "change",
        "scimitar",
        "sin",
        "derrame",
    ],
    *["findings:", "history:", "impression:", "comparison:", "\n\n", "(-)", "<br>", *",;:.()?/-\n…é"],
]
soup = st.lists(st.sampled_from(WORDS), max_size=25).map(" ".join)
texts = soup | st.text(max_size=80)


def labels(text):
    return LABELLER.annotate(text).labels


@settings(max_examples=400)
@given(texts)
def test_the_fast_path_and_the_mentions_agree_and_obey_the_ontology(text):
    report = LABELLER.speaking("en").annotate(text)
    (states,) = LABELLER.speaking("en").states([text])
    assert {
        f: State(s).name.lower() for f, s in zip(LABELLER.findings, states, strict=True) if s
    } == report.labels
    state = dict(zip(LABELLER.findings, states, strict=True))
    for finding in report.labels:
        if state[finding] > State.ABSENT:
            assert all(state[ancestor] >= state[finding] for ancestor in ONTOLOGY.ancestors(finding))
    if state["normal"] == State.PRESENT:
        assert max(state[finding] for finding in ONTOLOGY.excludes("normal")) <= State.ABSENT
    named = {mention.finding for mention in report.mentions if mention.finding}
    assert report.labels.keys() - {"normal"} <= named.union(*map(ONTOLOGY.ancestors, named))
    for mention in report.mentions:
        for span in filter(None, (mention.span, mention.cue, mention.sentence)):
            assert text[span.start : span.end] == span.text
            assert mention.sentence.start <= span.start < span.end <= mention.sentence.end


@settings(max_examples=200)
@given(texts.filter(len), st.data())
def test_any_span_can_be_judged(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    state, cue = LABELLER.speaking("es").assertion(text, start, data.draw(st.integers(start + 1, len(text))))
    assert state in (None, "present", "probable", "possible", "absent")
    assert cue is None or text[cue.start : cue.end] == cue.text


@given(st.lists(soup, max_size=6))
def test_a_report_is_labelled_alike_in_any_batch(reports):
    assert LABELLER.states(reports).tolist() == [LABELLER.states([text])[0].tolist() for text in reports]


@given(
    st.from_regex(r"[bcdfghj]{3}[aeiou]{2}[xz]{2}", fullmatch=True),
    st.sampled_from(
        ["{}.", "There is a {}.", "Stable {}.", "No effusion, but {}.", "Possible {} of the lung."]
    ),
)
def test_an_unknown_word_is_never_normal(word, sentence):
    report = LABELLER.annotate(f"The lungs are clear. Normal heart size. {sentence.format(word)}")
    assert "normal" not in report.labels
    assert word in report.unread[0].text


@pytest.mark.parametrize("language", ["en", "es"])
def test_every_finding_has_terms_and_every_term_is_found_and_denied(language):
    labeller, denial = LABELLER.speaking(language), {"en": "No", "es": "Sin"}[language]
    for finding in ONTOLOGY.keys() - {"normal"}:
        terms = [*ONTOLOGY.terms(finding, language), *[ONTOLOGY[finding].name] * (language == "en")]
        assert terms, finding
        for term in (term for term in terms if " or " not in term):
            assert labeller.annotate(term).labels.get(finding) == "present", term
            assert labeller.annotate(f"{denial} {term}").labels.get(finding) == "absent", term


@given(st.integers(20, 100))
def test_wrapping_changes_nothing(width):
    text = (
        "There is no evidence of focal consolidation, pleural effusion or pneumothorax. The heart is mildly enlarged "
        "and the aorta is tortuous. A small nodule in the left upper lobe cannot be excluded."
    )
    assert labels(textwrap.fill(text, width)) == labels(text)
    assert labels(textwrap.fill(text.upper(), width).replace("\n", "\r\n")) == labels(text)


def test_decomposed_accents_and_ligatures_keep_their_spans():
    text = unicodedata.normalize("NFD", "Sin neumotórax. Condensación.")
    assert [unicodedata.normalize("NFC", m.span.text) for m in LABELLER.annotate(text).mentions] == [
        "neumotórax",
        "Condensación",
    ]
    assert labels("Small eﬀusion.")["pleural_effusion"] == "present"


@pytest.mark.parametrize("line_end", ["\r", "\r\n", r"\n", r"\r\n", "<br/>", "\\.br\\", "_x000D_\n"])
def test_line_breaks_as_exports_spell_them(line_end):
    text = f"Cardiomegaly{line_end}No\xa0pneumothorax{line_end}Effusion"
    assert labels(text) == labels("Cardiomegaly. No pneumothorax. Effusion.")
    assert LABELLER.states([text]).tolist() == LABELLER.states(["Cardiomegaly. No ptx. Effusion."]).tolist()


def test_a_mention_has_its_details():
    (mention,) = LABELLER.annotate(
        "Clear on the left. Possible large 4.5 x 3 cm mass in the right upper lobe."
    ).mentions
    assert (mention.finding, mention.state, mention.cue.text) == ("mass", "possible", "Possible")
    assert (mention.side, mention.location, mention.size, mention.severity) == (
        "right",
        "upper lobe",
        "4.5 x 3 cm",
        "large",
    )
    assert mention.sentence.start == 19


@pytest.mark.parametrize(
    ("text", "sides"),
    [
        ("Small left effusion and right atelectasis.", ["left", "right"]),
        ("Left and right effusions.", ["bilateral"]),
        ("Derrame pleural izquierdo con condensación en LSD.", ["left", "right"]),
    ],
)
def test_each_finding_has_its_own_side(text, sides):
    assert [mention.side for mention in LABELLER.annotate(text).mentions] == sides


@pytest.mark.parametrize(
    ("text", "span", "state", "cue"),
    [
        ("She denies fever, chills or chest pain.", "chills", "absent", "denies"),
        ("No fever but a dry cough.", "dry cough", "present", None),
        ("Appendicitis cannot be excluded.", "Appendicitis", "possible", "cannot be excluded"),
        ("Return if the rash spreads.", "rash", None, "if"),
        ("HISTORY: gout. FINDINGS: normal.", "gout", None, None),
        ("Paciente sin fiebre ni disnea.", "disnea", "absent", "ni"),
    ],
)
def test_assertion_of_a_span_outside_the_vocabulary(text, span, state, cue):
    found = LABELLER.assertion(text, text.index(span), text.index(span) + len(span))
    assert (found.state, found.cue and found.cue.text) == (state, cue)


def test_a_span_outside_the_text_is_refused():
    with pytest.raises(hilum.UsageError, match="not within"):
        LABELLER.assertion("No effusion.", 3, 40)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Cardiomegalia.", "es"),
        ("Cardiomegaly.", "en"),
        ("No derrame.", "es"),
        ("No edema.", "en"),
        ("", "en"),
    ],
)
def test_language_is_detected(text, language):
    assert LABELLER.annotate(text).language == language


@pytest.mark.parametrize(
    "text", ["Pas de pneumothorax.", "Kein Pneumothorax, kein Erguss.", "Sem derrame pleural."]
)
def test_another_language_is_refused_rather_than_misread(text):
    refused = {}
    assert not LABELLER.states(["Clear lungs.", text], refused)[1].any()
    assert list(refused) == [1]
    with pytest.raises(hilum.InputError, match="neither English nor Spanish"):
        LABELLER.annotate(text)


def test_a_report_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(module, "LONGEST_REPORT", 10)
    with pytest.raises(hilum.InputError, match="over the limit"):
        LABELLER.annotate("The lungs are clear.")


def test_an_endless_sentence_keeps_each_denial_with_its_finding():
    report = LABELLER.annotate("there is no pleural effusion " * 2000 + "but a nodule")
    assert (report.labels["pleural_effusion"], report.labels["nodule"]) == ("absent", "present")
    assert max(len(mention.sentence.text) for mention in report.mentions) <= 1000


@pytest.mark.parametrize(
    ("word", "finding"), [("pneumothroax", "pneumothorax"), ("consolidaton", "consolidation")]
)
def test_a_slip_is_mended(word, finding):
    assert labels(f"Left {word}.")[finding] == "present"


@pytest.mark.parametrize("word", ["injection", "rejection", "occluded", "introduced"])
def test_a_similar_word_is_not_a_slip(word):
    assert labels(f"There is {word}.") == {}


def test_a_vocabulary_adds_findings_and_terms(tmp_path):
    table = tmp_path / "terms.csv"
    table.write_text(
        "finding,term,parent\nscimitar,scimitar vein,\npleural_effusion,wet base,\nsubpulmonic,,effusion\n"
    )
    labeller = hilum.load_labeller(table)
    assert labeller.annotate("Clear lungs. Scimitar veins.").labels == {
        "normal": "absent",
        "scimitar": "present",
    }
    assert labeller.annotate("No wet bases.").labels == {"pleural_effusion": "absent"}
    assert labeller.annotate("Probable subpulmonic.").labels["pleural_effusion"] == "probable"
    assert labeller.identity != LABELLER.identity
    copy = pickle.loads(pickle.dumps(labeller))
    assert (copy.identity, copy.annotate("Wet base.")) == (labeller.identity, labeller.annotate("Wet base."))


def test_an_owl_extension_adds_word_senses(tmp_path):
    (tmp_path / "more.ttl").write_text(
        """@prefix h: <https://w3id.org/hilum/ontology#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
        h:wide_trachea a owl:Class .
        h:sign-dilation h:sense [ h:at h:site-trachea ; h:means h:wide_trachea ] ; h:wording "(very)? baggy"@en ."""
    )
    report = hilum.annotate("The trachea is very baggy.", vocabulary=tmp_path / "more.ttl")
    assert report.labels["wide_trachea"] == "present"


def test_threads_share_a_labeller():
    labeller = hilum.Labeller()
    reports = [f"No pneumothorax. {n} mm nodule. Derrame {n}." for n in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(labeller.annotate, reports)) == [LABELLER.annotate(text) for text in reports]


@given(st.text("abcXYZ ,.é3-"))
def test_the_quick_way_to_a_sentences_words_gives_the_same_ones(sentence):
    assert tokens(sentence) == TOKEN.findall(sentence)


@given(st.integers(30, 80), st.sampled_from(["CTR 0.{}", "CTR is {}%", "CTR {}/100", "ICT de 0,{}"]))
def test_a_cardiothoracic_ratio_over_a_half_is_an_enlarged_heart(percent, form):
    labels = LABELLER.annotate(form.format(percent)).labels
    assert labels["enlarged_cardiac_silhouette"] == ("present" if percent > 50 else "absent")


def test_a_form_gives_a_finding_only_the_side_that_has_it():
    (mention,) = LABELLER.annotate("Effusion: Right: none. Left: small.").mentions
    assert (mention.state, mention.side, mention.severity) == ("present", "left", "small")


def test_headings_with_combining_accents_are_found():
    text = unicodedata.normalize(
        "NFD", "Información clínica: neumonía. Hallazgos: pulmones sin alteraciones."
    )
    assert LABELLER.annotate(text).labels == {"normal": "present"}
