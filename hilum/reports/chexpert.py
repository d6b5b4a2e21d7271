"""Labels in the layout of the CheXpert labeller."""

import numpy as np
from numpy.typing import NDArray

from hilum.ontology import NORMAL, Ontology
from hilum.ontology.labels import State

COLUMNS = (
    *("No Finding", "Enlarged Cardiomediastinum", "Cardiomegaly", "Lung Lesion", "Lung Opacity", "Edema"),
    *("Consolidation", "Pneumonia", "Atelectasis", "Pneumothorax", "Pleural Effusion", "Pleural Other"),
    *("Fracture", "Support Devices"),
)
#: A probable finding counts as positive, as it does everywhere in Hilum.
VALUES = {State.ABSENT: 0, State.POSSIBLE: -1, State.PROBABLE: 1, State.PRESENT: 1}


def chexpert_states(states: NDArray[np.int8], ontology: Ontology) -> NDArray[np.int8]:
    """The states of `COLUMNS`, from those of the ontology's findings.

    As in CheXpert, to deny a kind of a finding ("no acute fracture") denies its column, and No Finding is
    positive or blank. It is Hilum's `normal`, which is stricter than none of the other columns.
    """
    position = {finding: n for n, finding in enumerate(ontology)}
    named = {finding.chexpert_label: finding.id for finding in reversed(list(ontology.values()))}
    own = set(named.values())
    columns = []
    for finding in (named[column] for column in COLUMNS):
        apart = {
            f for other in ontology.descendants(finding) & own for f in (other, *ontology.descendants(other))
        }
        columns.append(
            states[:, [position[f] for f in {finding} | ontology.descendants(finding) - apart]].max(axis=1)
        )
        if finding == NORMAL:
            columns[-1][columns[-1] == State.ABSENT] = State.UNMENTIONED
    return np.column_stack(columns)
