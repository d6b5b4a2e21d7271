"""Time one labeller in this process. `labelling_speed.py` runs it, for the peers with their own Python.

Usage: labelling_peers.py hilum|negspacy|medspacy JOB.json
"""

import json
import sys
import time
from pathlib import Path


def hilum(terms):
    from hilum import load_labeller

    return load_labeller().states


def negspacy(terms):
    import negspacy.negation  # noqa: F401
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    ruler = nlp.add_pipe("entity_ruler", config={"phrase_matcher_attr": "LOWER"})
    ruler.add_patterns([{"label": finding, "pattern": term} for finding, term in terms])
    nlp.add_pipe("negex")
    return lambda texts: [{e.label_ for e in doc.ents if not e._.negex} for doc in nlp.pipe(texts)]


def medspacy(terms):
    import medspacy
    from medspacy.ner import TargetRule

    # spaCy's sentencizer is several times faster than medspaCy's default splitter.
    nlp = medspacy.load(medspacy_enable=["medspacy_target_matcher", "medspacy_context"])
    nlp.add_pipe("sentencizer", first=True)
    nlp.get_pipe("medspacy_target_matcher").add([TargetRule(term, finding) for finding, term in terms])
    return lambda texts: [{e.label_ for e in doc.ents if not e._.is_negated} for doc in nlp.pipe(texts)]


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))
    label = {"hilum": hilum, "negspacy": negspacy, "medspacy": medspacy}[sys.argv[1]](job["terms"])
    label(["No effusion.", "Sin derrame."])
    rates = []
    for texts in job["passes"]:
        start = time.process_time()
        label(texts)
        rates.append(len(texts) / (time.process_time() - start))
    print(json.dumps(rates))
