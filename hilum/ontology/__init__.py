"""The findings: their names, is-a, anatomy, codes and terms, read from OWL."""

from hilum.ontology.findings import NORMAL, Finding, Ontology
from hilum.ontology.owl import NAMESPACE, Vocabulary, load_ontology, ontology_for

__all__ = ["NAMESPACE", "NORMAL", "Finding", "Ontology", "Vocabulary", "load_ontology", "ontology_for"]
