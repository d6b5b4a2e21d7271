"""A simulated clinic: findings that go together and persist, and a noisy detector that sees each one alone."""

from functools import cache

import numpy as np
import polars as pl

import hilum
from hilum.core.calibration import sigmoid

LEAVES = ("pleural_effusion", "atelectasis", "pneumothorax", "hydropneumothorax", "nodule", "support_device")
FINDINGS = (*LEAVES, "opacity", "normal")


def clinic(patients=300, visits=4, seed=0, *, together=True, persistent=True, signal=1.3):
    """Scores and truth, each with id, patient and order."""
    random = np.random.default_rng(seed)
    shape = (patients, visits, len(LEAVES))
    latent = random.normal(size=shape)
    if persistent:
        latent = 0.6 * latent + 0.8 * random.normal(size=(patients, 1, len(LEAVES)))
    if together:
        latent[..., 1] = 0.9 * latent[..., 0] + 0.44 * latent[..., 1]
    truth = dict(
        zip(LEAVES, (latent > [0.9, 0.9, 1.3, 1.9, 1.2, 1.0]).reshape(-1, len(LEAVES)).T, strict=True)
    )
    truth["pneumothorax"] |= truth["hydropneumothorax"]
    truth["pleural_effusion"] |= truth["hydropneumothorax"]
    truth["opacity"] = truth["atelectasis"] | (random.random(patients * visits) < 0.1)
    truth["normal"] = ~np.any([truth[f] for f in truth if f != "support_device"], axis=0)
    studies = {
        "id": [f"s{seed}-{n}" for n in range(patients * visits)],
        "patient": [f"p{seed}-{n // visits}" for n in range(patients * visits)],
        "order": np.tile(np.arange(visits), patients),
    }
    scores = {f: sigmoid(signal * truth[f] + random.normal(-1.5, 1, len(truth[f]))) for f in FINDINGS}
    return pl.DataFrame(studies | scores), pl.DataFrame(studies | {f: truth[f].astype(int) for f in FINDINGS})


@cache
def graph():
    return hilum.learn(clinic(3000, seed=100)[1], corpus="clinic")


@cache
def fitted(method):
    """A reasoner of each kind, all on the same studies. The rule's is harsh, to strain the constraints."""
    scores, truth = clinic(500)
    if method == "rule on evidence":
        return fitted("evidence").with_rule(hilum.Rule(0.5, 0.3, 0.2, 0.2))
    rule = hilum.Rule(0.6, 0.5, 0.15, 0.3) if method == "rule" else None
    history = truth if method == "evidence" else None
    return hilum.fit(
        scores, truth, graph=graph(), history=history, method=method, rule=rule, clear_normals=0.9
    )


METHODS = ("threshold", "rule", "evidence", "rule on evidence")


def arbitrary(seed, rows=40):
    """Scores and labels of a few patients that follow no pattern, with some scores of exactly 0 and 1."""
    random = np.random.default_rng(seed)
    studies = {
        "id": [f"x{n}" for n in range(rows)],
        "patient": random.integers(0, 8, rows).astype(str),
        "order": random.integers(0, 8, rows),
    }
    scores = {f: (random.random(rows) ** 2 * 1.1 - 0.03).clip(0, 1) for f in FINDINGS}
    labels = {f: (random.random(rows) < 0.15).astype(int) for f in FINDINGS}
    return pl.DataFrame(studies | scores), pl.DataFrame(studies | labels)


def calls(table, findings=FINDINGS):
    return table.select(f"{finding}.called" for finding in findings).to_numpy() == 1
