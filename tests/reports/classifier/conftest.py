import random
from pathlib import Path

import polars as pl
import pytest

import hilum

DISEASES = {
    "pleura": ["pleural effusion", "pneumothorax"],
    "lungs": ["consolidation", "pneumonia"],
}
ASIDES = [
    "The heart is normal in size",
    "The trachea is midline",
    "The bones are intact",
    "The mediastinum is unremarkable",
    "The hila are normal",
    "The aorta is normal",
    "The diaphragm is normal",
]


def written(count, seed=0):
    """Reports that all name the same diseases, so that only the assertion tells their classes apart."""
    draw, rows = random.Random(seed), []
    for number in range(count):
        site = ("pleura", "lungs", "none", "none")[number % 4]
        said = [
            f"There is {'' if site == place else 'no '}{draw.choice(names)}"
            for place, names in DISEASES.items()
        ]
        sentences = [*said, *draw.sample(ASIDES, 3), "There is no fracture"]
        draw.shuffle(sentences)
        text = ". ".join(sentences) + "."
        rows.append({"id": f"{number:03}", "text": text, "ill": int(site != "none"), "site": site})
    return pl.DataFrame(rows)


@pytest.fixture(scope="session")
def reports():
    return written(80)


@pytest.fixture(scope="session")
def unseen():
    return written(24, seed=1)


@pytest.fixture(scope="session")
def model(reports):
    return hilum.train_classifier(reports, "ill")


@pytest.fixture(scope="session")
def spanish():
    """Model-written CT reports. They show that the path works, and say nothing of accuracy."""
    return pl.read_csv(Path(__file__).with_name("model-written-es.csv"))
