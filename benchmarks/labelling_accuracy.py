"""The labeller's accuracy on Open-I, the NegEx kit and NUBes, on the parts used for tuning and those held aside.

Usage: labelling_accuracy.py DATA

DATA holds openi/reports-dev.tgz, openi/mesh_map.csv (a finding's id and a pattern for its MeSH codes),
negation/negex-kit.tsv and negation/nubes.tgz.
"""

import csv
import re
import sys
import tarfile
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import hilum
from hilum.ontology.labels import State
from hilum.reports.sections import FIELD_END

COMMON = 10  #: positives in the whole archive that put a finding in the wide group
EVENTS = ("DISO", "PROC", "SUBS", "BODY", "OTHER")
HELD_SAMPLE = "SAMPLE-005"


def held_aside(name):
    return zlib.crc32(name.encode()) % 3 == 0


def figures(called, true):
    called, true = np.asarray(called), np.asarray(true)
    hits = (called & true).sum()
    return hits / called.sum(), hits / true.sum(), 2 * hits / (called.sum() + true.sum())


def openi(data):
    """For each group of findings: whether each report is held aside, what is called, what is true, and a control.

    The control calls whatever is mentioned, however it is denied or hedged.
    """
    labeller = hilum.load_labeller()
    ontology = labeller.ontology
    with (data / "openi/mesh_map.csv").open(encoding="utf-8") as file:
        patterns = {row["id"]: re.compile(row["pattern"], re.IGNORECASE) for row in csv.DictReader(file)}
    held, texts, truths = [], [], []
    with tarfile.open(data / "openi/reports-dev.tgz") as archive:
        for root in (ElementTree.parse(archive.extractfile(member)) for member in archive if member.isfile()):
            parts = [
                p.text
                for p in root.iter("AbstractText")
                if p.get("Label") in ("FINDINGS", "IMPRESSION") and p.text
            ]
            codes = [code.text.strip() for code in root.iter("major")]
            if parts and "No Indexing" not in codes:
                coded = {f for f, pattern in patterns.items() if any(map(pattern.search, codes))}
                coded = coded.union(*map(ontology.ancestors, coded))
                held.append(held_aside(root.find("uId").get("id")))
                texts.append(FIELD_END.join(parts))
                truths.append([finding in coded for finding in ontology])
    states, truths = labeller.states(texts), np.array(truths)
    scored = [n for n, finding in enumerate(ontology) if finding in patterns]
    normal = labeller.findings.index("normal")
    groups = {
        "nih14": [n for n in scored if ontology[labeller.findings[n]].nih_label],
        "wide": [n for n in scored if n != normal and truths[:, n].sum() >= COMMON],
        "normal": [normal],
    }
    for name, columns in groups.items():
        mentioned = (states[:, columns] > State.UNMENTIONED) | (name == "normal")
        yield (
            f"Open-I {name}",
            np.array(held),
            states[:, columns] >= State.PROBABLE,
            truths[:, columns],
            mentioned,
        )


def negex(data):
    """(held aside, sentence, start, end, negated); the span is None where the kit's concept is not in its sentence."""
    with (data / "negation/negex-kit.tsv").open(encoding="utf-8", newline="") as file:
        for report, concept, sentence, truth in list(csv.reader(file, delimiter="\t"))[1:]:
            pattern = r"\s+".join(map(re.escape, concept.split()))
            match = re.search(pattern.upper().replace(r"\S", r"\s"), sentence) or re.search(
                pattern, sentence, re.I
            )
            yield held_aside(report), sentence, match and match.span(), truth == "Negated"


def nubes(data):
    """As `negex`. An event is negated if it lies in the scope of a negation marker."""
    with tarfile.open(data / "negation/nubes.tgz") as archive:
        files = {m.name: archive.extractfile(m).read().decode() for m in archive if m.isfile()}
    for name in sorted(name for name in files if name.endswith(".ann")):
        text, spans, scopes = files[name.removesuffix("ann") + "txt"], {}, []
        rows = [line.split("\t") for line in files[name].splitlines()]
        for key, fields in ((row[0], row[1].replace(";", " ").split()) for row in rows if len(row) > 1):
            if key.startswith("T"):
                spans[key] = (fields[0], int(fields[1]), int(fields[-1]))
            elif fields[0] in ("Scope", "DiscScope"):
                scopes.append([argument.partition(":")[2] for argument in fields[1:]])
        negated = [spans[scope] for marker, scope in scopes if spans[marker][0].startswith("Neg")]
        for kind, start, end in spans.values():
            if kind in EVENTS:
                first = text.rfind("\n", 0, start) + 1
                line = text[first:end] + text[end:].partition("\n")[0]
                truth = any(low <= start and end <= high for _, low, high in negated)
                yield HELD_SAMPLE in name, line, (start - first, end - first), truth


def negation(name, examples, language):
    """The control calls every span negated whose sentence has one of the commonest negating words."""
    labeller = hilum.load_labeller(language=language)
    held, texts, spans, truths = zip(*examples, strict=True)
    called = [
        bool(span) and labeller.assertion(text, *span).state == "absent"
        for text, span in zip(texts, spans, strict=True)
    ]
    control = [bool(re.search(r"(?i)\b(no|not|without|denies|sin|ni)\b", text)) for text in texts]
    return name, np.array(held), np.array(called), np.array(truths), np.array(control)


def results(data):
    return [*openi(data), negation("NegEx kit", negex(data), "en"), negation("NUBes", nubes(data), "es")]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(f"{'':15}{'part':12}{'rows':>6}{'precision':>11}{'recall':>8}{'F1':>7}{'control F1':>12}")
    for name, held, called, true, control in results(Path(sys.argv[1])):
        for part, rows in (("tuning", ~held), ("held aside", held)):
            precision, recall, f1 = figures(called[rows], true[rows])
            floor = figures(control[rows], true[rows])[2]
            print(f"{name:15}{part:12}{rows.sum():6}{precision:11.3f}{recall:8.3f}{f1:7.3f}{floor:12.3f}")
