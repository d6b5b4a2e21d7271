"""Checking and exporting the ontology, with any extensions."""

from pathlib import Path

from pyoxigraph import serialize

from hilum.core.errors import UsageError
from hilum.core.files import StrPath, replacing
from hilum.ontology import load_ontology
from hilum.ontology.consistency import Consistency, check_consistency
from hilum.ontology.owl import FORMATS, PREFIXES


def check_ontology(*extensions: StrPath) -> Consistency:
    """Run an OWL reasoner over the ontology. Needs the extra `owl`, and Java."""
    return check_consistency(load_ontology(*extensions))


def export_ontology(output: StrPath, *extensions: StrPath) -> None:
    """Write findings, terms and extensions as one file for an ontology editor: Turtle or RDF/XML, by its ending."""
    form = FORMATS.get(Path(output).suffix.lower())
    if form is None:
        raise UsageError(f"{output}: the name must end in one of {', '.join(FORMATS)}")
    triples = load_ontology(*extensions).triples
    with replacing(output) as temporary:
        serialize(triples, temporary, form, prefixes=PREFIXES)
