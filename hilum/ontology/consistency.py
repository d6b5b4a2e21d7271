"""Checking the ontology with an OWL reasoner: HermiT, through Owlready2, which needs Java."""

import io
import shutil
from dataclasses import dataclass

from pyoxigraph import RdfFormat, serialize

from hilum.core.errors import HilumError, UsageError, require
from hilum.ontology.findings import Ontology
from hilum.ontology.owl import NAMESPACE, OWL, local_name


@dataclass(frozen=True)
class Consistency:
    findings: int
    #: the ontology contradicts itself, whatever the study
    contradictory: bool
    #: classes that no study could show, such as a kind of `normal` that is also a disease
    unsatisfiable: tuple[str, ...]

    @property
    def consistent(self) -> bool:
        return not (self.contradictory or self.unsatisfiable)


def check_consistency(ontology: Ontology) -> Consistency:
    owlready2 = require("owlready2", "owl")
    if not shutil.which(owlready2.JAVA_EXE):
        raise UsageError(
            "Java was not found, so nothing was checked: the OWL reasoner needs `java` on the PATH"
        )
    # Owlready2 would download whatever an extension imports.
    triples = (triple for triple in ontology.triples if triple.predicate.value != f"{OWL}imports")
    text = serialize(triples, format=RdfFormat.N_TRIPLES) or b""
    world = owlready2.World()
    try:
        world.get_ontology(NAMESPACE).load(fileobj=io.BytesIO(text), format="ntriples", only_local=True)
        owlready2.sync_reasoner_hermit(world, debug=0)
        unsatisfiable = {local_name(found.iri) for found in world.inconsistent_classes()} - {"Nothing"}
    except owlready2.OwlReadyInconsistentOntologyError:
        return Consistency(len(ontology), True, ())
    except owlready2.OwlReadyError as error:
        raise HilumError(f"the OWL reasoner failed, so nothing was checked: {str(error)[:400]}") from error
    finally:
        world.close()
    return Consistency(len(ontology), False, tuple(sorted(unsatisfiable)))
