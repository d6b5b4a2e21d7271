"""Comparing names as people spell them."""

import re
import unicodedata


def name_key(name: str) -> str:
    """The letters and digits of a name, without case or accents: "Patient ID" and "patient_id" agree."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", name).casefold())


#: The columns that describe a study, with their usual other names, best first.
STUDY_COLUMNS = {
    "id": (
        *("id", "image index", "image id", "image name", "image", "file name", "file", "path", "image path"),
        *("report id", "study id", "uid", "accession number", "accession", "study"),
    ),
    "patient": ("patient", "patient id", "subject id", "subject", "mrn", "patient number", "paciente"),
    "order": ("order", "follow-up #", "study order"),
    "date": ("date", "study date", "exam date", "date time", "study date time", "report date", "fecha"),
    "age": ("age", "patient age", "age (years)", "edad"),
    "sex": ("sex", "gender", "patient sex", "patient gender", "sexo"),
    "view": ("view", "view position", "AP/PA", "projection", "proyección"),
}
