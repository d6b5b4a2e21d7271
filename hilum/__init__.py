"""Chest X-ray findings from any detector, corrected by a knowledge graph and explained.

    reports -> label -> learn -> graph ---+
                                          +-> fit -> reasoner -> adjust, explain
    images -> read -> detector scores ----+

Each command is one of the functions below. They are imported on first use, so `import hilum` is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hilum.api.classifying import classify as classify
    from hilum.api.classifying import classify_to as classify_to
    from hilum.api.classifying import evaluate_classifier as evaluate_classifier
    from hilum.api.classifying import train_classifier as train_classifier
    from hilum.api.demo import demo as demo
    from hilum.api.detectors import check_detector as check_detector
    from hilum.api.detectors import detectors as detectors
    from hilum.api.graph import query as query
    from hilum.api.graph import related as related
    from hilum.api.labelling import annotate as annotate
    from hilum.api.labelling import label as label
    from hilum.api.labelling import label_to as label_to
    from hilum.api.labelling import suggest as suggest
    from hilum.api.learning import learn as learn
    from hilum.api.ontology import check_ontology as check_ontology
    from hilum.api.ontology import export_ontology as export_ontology
    from hilum.api.reader import Reader as Reader
    from hilum.api.reading import read as read
    from hilum.api.reasoners import load_reasoner as load_reasoner
    from hilum.api.reasoning import adjust as adjust
    from hilum.api.reasoning import evaluate as evaluate
    from hilum.api.reasoning import explain as explain
    from hilum.api.reasoning import fit as fit
    from hilum.api.service.server import serve as serve
    from hilum.api.service.settings import Limits as Limits
    from hilum.api.sources import load_history as load_history
    from hilum.api.structured_report import structured_report as structured_report
    from hilum.api.training import split as split
    from hilum.api.training import train as train
    from hilum.core.errors import HilumError as HilumError
    from hilum.core.errors import InputError as InputError
    from hilum.core.errors import UsageError as UsageError
    from hilum.core.progress import showing_progress as showing_progress
    from hilum.kg import Graph as Graph
    from hilum.kg import load_graph as load_graph
    from hilum.ontology import Ontology as Ontology
    from hilum.ontology import load_ontology as load_ontology
    from hilum.perception.adapters.pytorch import TorchDetector as TorchDetector
    from hilum.perception.detector import Detector as Detector
    from hilum.perception.detector import Input as Input
    from hilum.perception.images import load_radiograph as load_radiograph
    from hilum.perception.preparation import prepare as prepare
    from hilum.reasoning.reasoner import Reasoner as Reasoner
    from hilum.reasoning.rule import Rule as Rule
    from hilum.reports.classifier.estimator import ReportClassifier as ReportClassifier
    from hilum.reports.classifier.model import Classifier as Classifier
    from hilum.reports.classifier.stored import load_classifier as load_classifier
    from hilum.reports.labeller import Labeller as Labeller
    from hilum.reports.labeller import load_labeller as load_labeller

_EXPORTS = {
    "hilum.api.demo": ("demo",),
    "hilum.api.detectors": ("check_detector", "detectors"),
    "hilum.api.reader": ("Reader",),
    "hilum.api.reading": ("read",),
    "hilum.api.reasoning": ("adjust", "evaluate", "explain", "fit"),
    "hilum.api.reasoners": ("load_reasoner",),
    "hilum.api.sources": ("load_history",),
    "hilum.reasoning.reasoner": ("Reasoner",),
    "hilum.reasoning.rule": ("Rule",),
    "hilum.api.service.server": ("serve",),
    "hilum.api.service.settings": ("Limits",),
    "hilum.api.structured_report": ("structured_report",),
    "hilum.perception.adapters.pytorch": ("TorchDetector",),
    "hilum.perception.detector": ("Detector", "Input"),
    "hilum.perception.images": ("load_radiograph",),
    "hilum.perception.preparation": ("prepare",),
    "hilum.api.labelling": ("annotate", "label", "label_to", "suggest"),
    "hilum.reports.labeller": ("Labeller", "load_labeller"),
    "hilum.api.classifying": ("classify", "classify_to", "evaluate_classifier", "train_classifier"),
    "hilum.reports.classifier.estimator": ("ReportClassifier",),
    "hilum.reports.classifier.model": ("Classifier",),
    "hilum.reports.classifier.stored": ("load_classifier",),
    "hilum.api.graph": ("query", "related"),
    "hilum.api.learning": ("learn",),
    "hilum.api.ontology": ("check_ontology", "export_ontology"),
    "hilum.api.training": ("split", "train"),
    "hilum.core.errors": ("HilumError", "InputError", "UsageError"),
    "hilum.core.progress": ("showing_progress",),
    "hilum.kg": ("Graph", "load_graph"),
    "hilum.ontology": ("Ontology", "load_ontology"),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

__version__ = "0.1.0"


def __dir__() -> list[str]:
    return sorted(_MODULES)


if not TYPE_CHECKING:
    __all__ = __dir__()

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'hilum' has no attribute '{name}'")
        return getattr(importlib.import_module(_MODULES[name]), name)
