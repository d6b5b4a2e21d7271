"""The labeller as a spaCy pipeline component: `nlp.add_pipe("hilum")`."""

from collections.abc import Sequence

from spacy.language import Language
from spacy.tokens import Doc, Span

from hilum.reports.labeller import Labeller, load_labeller
from hilum.reports.language import CUE_FILES


class Component:
    """Sets `doc._.findings` and `doc.spans["hilum"]`, and judges the entities that earlier components found.

    `span._.assertion` is a span's state, `span._.cue` the words that gave it, and `span._.mention` the details.
    """

    def __init__(self, labeller: Labeller) -> None:
        self.labeller = labeller
        Doc.set_extension("findings", default=None, force=True)
        for name in ("assertion", "cue", "mention"):
            Span.set_extension(name, default=None, force=True)

    def __call__(self, doc: Doc) -> Doc:
        text = doc.text
        judged = self.labeller.assertions(text, [(entity.start_char, entity.end_char) for entity in doc.ents])
        for entity, (state, cue) in zip(doc.ents, judged, strict=True):
            entity._.assertion, entity._.cue = state, cue and cue.text
        report = self.labeller.annotate(text)
        spans = []
        for mention in report.mentions:
            span = doc.char_span(
                mention.span.start, mention.span.end, mention.finding or "other", alignment_mode="expand"
            )
            if span is not None:
                span._.assertion, span._.cue = mention.state, mention.cue and mention.cue.text
                span._.mention = mention.to_dict()
                spans.append(span)
        doc.spans["hilum"] = spans
        doc._.findings = dict(report.labels)
        return doc


@Language.factory("hilum", default_config={"vocabulary": [], "language": None})
def make_component(nlp: Language, name: str, vocabulary: Sequence[str], language: str | None) -> Component:
    """The language is the pipeline's own if Hilum reads it, and is otherwise detected."""
    return Component(
        load_labeller(*vocabulary, language=language or (nlp.lang if nlp.lang in CUE_FILES else None))
    )
