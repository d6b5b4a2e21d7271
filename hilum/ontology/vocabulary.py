"""A site's vocabulary table (finding, term, and optionally language, parent and critical) as OWL."""

import re
import unicodedata

from pyoxigraph import Literal, NamedNode, Triple

from hilum.core.errors import InputError, listed, notice
from hilum.core.files import StrPath
from hilum.core.tables import read_table
from hilum.ontology.findings import Ontology
from hilum.ontology.owl import NAMESPACE, OWL, RDF, RDFS, SKOS

COLUMNS = {
    "finding": ("finding", "finding id", "id"),
    "term": ("term", "terms", "phrase", "synonym"),
    "language": ("language", "lang"),
    "parent": ("parent", "parents"),
    "critical": ("critical",),
}
LANGUAGES = {"en": "en", "english": "en", "es": "es", "spanish": "es", "español": "es"}
FLAGS = dict.fromkeys(("1", "yes", "true"), True) | dict.fromkeys(("0", "no", "false"), False)


def vocabulary_triples(path: StrPath, ontology: Ontology) -> list[Triple]:
    """A finding that `ontology` lacks is declared, and is its own first term. `|` separates terms or parents."""
    table = read_table(path, [name for names in COLUMNS.values() for name in names])
    columns = {name: column for name, names in COLUMNS.items() if (column := table.column(*names))}
    if "finding" not in columns or len(columns) == 1 < table.frame.width:
        raise InputError(
            f"{path}: needs the columns 'finding' and 'term'; it has {listed(table.frame.columns)}"
        )
    cells = {name: table.text(column) for name, column in columns.items()}
    if "language" in columns:
        cells["language"] = table.choices(columns["language"], LANGUAGES, "is not en or es")
    if "critical" in columns:
        cells["critical"] = table.choices(columns["critical"], FLAGS, "is not yes or no")
    ids = [ontology.find(name or "") or _new_id(name or "") for name in cells["finding"]]
    new = dict.fromkeys(finding for finding in ids if finding not in ontology)

    def node(finding: str) -> NamedNode:
        return NamedNode(ontology[finding].iri if finding in ontology else NAMESPACE + finding)

    triples = []
    for index, finding in enumerate(ids):
        row = {name: column[index] for name, column in cells.items()}
        if not finding:
            raise table.error(index, columns["finding"], "no finding is named")
        terms = _split(row.get("term"))
        said: list[tuple[str, Literal | NamedNode]] = [
            (f"{SKOS}altLabel", Literal(term, language=row.get("language"))) for term in terms
        ]
        for name in _split(row.get("parent")):
            parent = ontology.find(name) or _new_id(name)
            if parent not in ontology and parent not in new:
                nearest = ", ".join(ontology.nearest(name)) or "none"
                raise table.error(index, columns["parent"], f"unknown finding '{name}'; nearest: {nearest}")
            said.append((f"{RDFS}subClassOf", node(parent)))
        if row.get("critical"):
            said.append((f"{NAMESPACE}critical", Literal(True)))
        if finding in new:
            name = row["finding"].replace("_", " ")
            said += [(f"{RDF}type", NamedNode(f"{OWL}Class")), (f"{RDFS}label", Literal(name))]
            said.append((f"{SKOS}altLabel", Literal(name)))
        triples += [Triple(node(finding), NamedNode(predicate), value) for predicate, value in said]
    if new:
        notice(f"{path}: new findings: {listed(new, 10)}")
    return triples


def _split(cell: str | None) -> list[str]:
    return [part.strip() for part in (cell or "").split("|") if part.strip()]


def _new_id(name: str) -> str:
    letters = "".join(c for c in unicodedata.normalize("NFKD", name).lower() if not unicodedata.combining(c))
    return "_".join(re.findall(r"[^\W_]+", letters))
