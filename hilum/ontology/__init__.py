"""The findings: their names, is-a, anatomy, codes and terms, read from OWL."""

from hilum.ontology.findings import NORMAL, Finding, Ontology
from hilum.ontology.owl import NAMESPACE, load_ontology

__all__ = ["NAMESPACE", "NORMAL", "Finding", "Ontology", "load_ontology"]
