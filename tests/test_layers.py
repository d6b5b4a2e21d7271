import re
import subprocess
import sys
from pathlib import Path

import pytest

import hilum

BELOW = {"core": "", "ontology": "core", "reasoning": "core ontology kg"}
BELOW |= dict.fromkeys(("reports", "kg", "perception"), "core ontology")


@pytest.mark.parametrize("package", BELOW)
def test_a_package_imports_only_those_below_it(package):
    source = "\n".join(path.read_text() for path in (Path(hilum.__file__).parent / package).rglob("*.py"))
    assert set(re.findall(r"^\s*(?:from|import) hilum\.(\w+)", source, re.M)) <= {
        package,
        *BELOW[package].split(),
    }


@pytest.mark.parametrize(
    ("names", "unwanted"),
    [
        ("related query", "polars torch spacy"),
        ("learn label fit adjust explain read classify", "torch spacy sklearn numba matplotlib"),
    ],
)
def test_heavy_libraries_wait_until_they_are_needed(names, unwanted):
    code = f"import hilum.api.cli, sys; from hilum import {', '.join(names.split())}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(unwanted.split()) & set(loaded)


def test_every_export_exists():
    assert all(getattr(hilum, name) for name in hilum.__all__)
