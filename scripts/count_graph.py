"""Rebuild the bundled graph: python scripts/count_graph.py DATA"""

import sys
from pathlib import Path

import hilum
from hilum.kg.graph import BUNDLED

CORPORA = {
    "NIH": (
        "nih/labels.csv.gz",
        "NIH Clinical Center, ChestX-ray14 (Wang et al., CVPR 2017); labels by NIH's text mining",
    ),
    "Open-I": (
        "openi/reports-dev.tgz",
        "Indiana University and the NLM, Open-I (Demner-Fushman et al., 2016); reports labelled by Hilum",
    ),
}

if __name__ == "__main__":
    data = Path(sys.argv[1])
    graphs = [
        hilum.learn(data / path, corpus=name, source=source) for name, (path, source) in CORPORA.items()
    ]
    for corpus in hilum.learn(graphs, BUNDLED).corpora:
        print(corpus.summary())
