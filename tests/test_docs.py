"""The manual's examples and links. Pages that need images or a service are run beside their own tests."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hilum

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def write_site_tables():
    random = np.random.default_rng(0)
    having = (random.random((100, 2)) < 0.3).repeat(3, axis=0) ^ (random.random((300, 2)) < 0.1)
    texts = [f"{'Small' if a else 'No'} effusion. {'Basal' if b else 'No'} atelectasis." for a, b in having]
    dates = [f"2024-05-{10 + n % 3}" for n in range(300)]
    reports = {"id": range(300), "patient": np.arange(300) // 3, "date": dates, "text": texts}
    pl.DataFrame(reports).write_csv("reports.csv")
    scores = 0.3 * having + 0.7 * random.random(having.shape)
    pl.DataFrame(scores, ["Effusion", "Atelectasis"], orient="row").with_row_index("id").write_csv(
        "scores.csv"
    )


@pytest.mark.parametrize(
    "page", ["README.md", "docs/api.md", "docs/graph.md", "docs/labelling.md", "docs/site.md"]
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    write_site_tables()
    Path("chest.png").write_bytes((Path(hilum.__file__).parent / "api/demo.png").read_bytes())
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.S)
    examples = [
        (kind, code) for kind, code in blocks if "pip install" not in code and "hilum serve" not in code
    ]
    assert examples
    for kind, code in examples:
        if kind == "python":
            exec(code, {})
        else:
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_names_exist(page):
    text = page.read_text()
    assert text.startswith("# ")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], target
    for name in re.findall(r"`hilum\.(\w+)[`(]", text):
        assert hasattr(hilum, name)
