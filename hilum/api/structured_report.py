"""A study's findings as a DICOM Structured Report (TID 1500, Measurement Report)."""

import hashlib
import io
import re
from dataclasses import dataclass

import highdicom
import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.uid import generate_uid
from pydicom.valuerep import DA, TM

from hilum import __version__
from hilum.core.errors import InputError
from hilum.ontology import Finding, Ontology, load_ontology
from hilum.perception.dicom import read_dataset
from hilum.perception.images import Source, image_bytes, image_format, load_radiograph
from hilum.reasoning.explanation import Explanation, FindingExplanation

Code = sr.CodedConcept

_OWN_SCHEME = "99HILUM"
_RADIOGRAPHY = Code("43468-8", "LN", "XR unspecified body region")
_PROBABILITY = Code("122157", "DCM", "Probability")
_THRESHOLD = Code("122411", "DCM", "Threshold Value")
_DETECTOR_SCORE = Code("detector_score", _OWN_SCHEME, "Detector score before reasoning")
_NO_UNITS = Code("1", "UCUM", "no units")
_VERDICTS = {True: Code("260373001", "SCT", "Detected"), False: Code("260415000", "SCT", "Not detected")}
_CAUTION = "Research software. Not a medical device, and not for diagnosis."

_REFERENCE = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
_CONTEXT = (
    *("PatientID", "PatientBirthDate", "PatientSex", "IssuerOfPatientID"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
_MOMENTS = {"Date": (DA, r"\D"), "Time": (TM, ":")}
_NAMES = ("PatientName", "ReferringPhysicianName")


@dataclass(frozen=True)
class StructuredReport:
    """Two DICOM files' bytes.

    `image` is None where the report refers to the source itself. A PNG or JPEG has no identity in
    DICOM, so there `image` is the picture as a Secondary Capture, and the report refers to that.
    """

    report: bytes
    image: bytes | None


def structured_report(
    source: Source, study: Explanation, ontology: Ontology | None = None
) -> StructuredReport:
    """An unverified, preliminary report of `study`, which was read from `source`."""
    if study.error or not study.findings:
        raise InputError("there is no report for a study that was not read")
    data, ontology = image_bytes(source), ontology or load_ontology()
    try:
        return _write(data, study, ontology)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"its header cannot go into a report ({error})") from error


def _write(data: bytes, study: Explanation, ontology: Ontology) -> StructuredReport:
    source = read_dataset(data) if image_format(data) == "DICOM" else Dataset()
    referable = all(source.get(keyword) for keyword in _REFERENCE)
    source = source if referable else _capture(data)
    evidence = _evidence(source)
    detector = study.detector or "unnamed"
    algorithm = sr.AlgorithmIdentification("Hilum", __version__, [f"Detector: {detector}", _CAUTION])
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=_stable_uid("device", detector), name="Hilum", model_name=detector
    )
    observer = sr.ObserverContext(Code("121007", "DCM", "Device"), device)
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=observer),
        _RADIOGRAPHY,
        [_group(found, ontology[found.finding], algorithm, evidence) for found in study.ranked],
    )
    report = sr.ComprehensiveSR(
        evidence=[evidence],
        content=content,
        series_instance_uid=highdicom.UID(),
        series_number=9000,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="Hilum",
        is_complete=True,
        is_final=False,
        is_verified=False,
        specific_character_set="ISO_IR 192",
        series_description="Hilum findings (research, not for diagnosis)",
    )
    # Set afterwards, since highdicom takes a name of one word for a mistake, and quotes it in a warning.
    for keyword in _NAMES:
        setattr(report, keyword, str(source.get(keyword) or ""))
    scheme = highdicom.coding_schemes.CodingSchemeIdentificationItem(_OWN_SCHEME, name="Hilum ontology")
    report.CodingSchemeIdentificationSequence = [scheme]
    return StructuredReport(_encode(report), None if referable else _encode(source))


def _group(
    found: FindingExplanation, finding: Finding, algorithm: sr.AlgorithmIdentification, image: Dataset
) -> sr.MeasurementsAndQualitativeEvaluations:
    codes = ((finding.snomed, "SCT"), (finding.radlex, "RADLEX"), (finding.id, _OWN_SCHEME))
    code = next(Code(value, scheme, finding.name[:64]) for value, scheme in codes if value)
    numbers = (
        (_PROBABILITY, found.probability),
        (_THRESHOLD, found.threshold),
        (_DETECTOR_SCORE, found.detector_score),
    )
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(highdicom.UID(), finding.id),
        # Viewers show a group's Finding as present, so only a called finding gets one.
        finding_type=code if found.called else None,
        algorithm_id=algorithm,
        measurements=[sr.Measurement(name, round(value, 6), _NO_UNITS) for name, value in numbers],
        qualitative_evaluations=[sr.QualitativeEvaluation(code, _VERDICTS[bool(found.called)])],
        source_images=[sr.SourceImageForMeasurementGroup(image.SOPClassUID, image.SOPInstanceUID)],
    )


def _evidence(source: Dataset) -> Dataset:
    """What a report takes from its image, with dates and times in today's form, or else empty."""
    evidence = Dataset()
    evidence.PatientName = None
    for keyword in (*_REFERENCE, *_CONTEXT):
        value = str(source.get(keyword) or "").strip()
        if moment := _MOMENTS.get(keyword[-4:]):
            kind, separators = moment
            try:
                kind(value := re.sub(separators, "", value))
            except ValueError:  # Anonymisers write 00000000.
                value = ""
        setattr(evidence, keyword, value)
    if evidence.PatientSex not in ("M", "F", "O"):
        evidence.PatientSex = ""
    return evidence


def _capture(data: bytes) -> Dataset:
    digest = hashlib.sha256(data).hexdigest()
    return highdicom.sc.SCImage(
        np.rint(load_radiograph(data).pixels * 65535).astype(np.uint16),
        photometric_interpretation="MONOCHROME2",
        bits_allocated=16,
        coordinate_system="PATIENT",
        study_instance_uid=_stable_uid("study", digest),
        series_instance_uid=_stable_uid("series", digest),
        series_number=1,
        sop_instance_uid=_stable_uid("image", digest),
        instance_number=1,
        manufacturer="Hilum",
        # Archives merge all files with an empty patient id into one patient.
        patient_id=f"HILUM-{digest[:16]}",
        patient_orientation=("L", "F"),
    )


def _stable_uid(*parts: str) -> str:
    return generate_uid(entropy_srcs=["hilum", *parts])


def _encode(dataset: Dataset) -> bytes:
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()
