"""An evaluation as one self-contained web page, with ROC, precision-recall and calibration plots."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np
from matplotlib.figure import Figure

from hilum.core.arrays import Flags, Floats
from hilum.core.files import StrPath, replacing
from hilum.core.metrics import Ranking
from hilum.reasoning.evaluation import CONTROL, EVIDENCE, HISTORY_ALONE, WITH_HISTORY, Evaluation

COLOURS = {
    CONTROL: "#333333",
    "rule: both": "#e69f00",
    EVIDENCE: "#0072b2",
    WITH_HISTORY: "#d55e00",
    HISTORY_ALONE: "#009e73",
}
_POINTS = 200
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Hilum evaluation</title><style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 66em; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
img { width: 100% }
</style>
"""
_NOTES = (
    "Thresholds alone and history alone are the controls; the second sees no image. The paper's F1 is the harmonic "
    "mean of macro precision and macro recall. A first-time finding is one that the patient's history lacks. A dot "
    "marks each method's calls. Calibration groups the studies by probability. Research software, not a medical device."
)


def write_report(evaluation: Evaluation, path: StrPath) -> None:
    parts = [f"<h1>Hilum evaluation</h1><p>{escape(evaluation.caption)}</p>"]
    parts += [_table(header, rows) for header, rows in evaluation.text_tables()] + [
        f"<p>{escape(_NOTES)}</p>"
    ]
    for column, (finding, name) in enumerate(zip(evaluation.findings, evaluation.names, strict=True)):
        rows = evaluation.by_finding.filter(finding=finding)
        parts.append(f"<h2>{escape(name)} <small>({rows['positives'][0]:,} positive)</small></h2>")
        alt = escape(f"ROC, precision-recall and calibration plots for {name}")
        parts.append(f'<img alt="{alt}" src="data:image/png;base64,{_plots(evaluation, column)}">')
        rows = rows.drop("finding", "positives")
        cells = [
            [method, *("" if v is None else f"{v:.3f}" for v in values)]
            for method, *values in rows.iter_rows()
        ]
        parts.append(_table([header.replace("_", " ") for header in rows.columns], cells))
    with replacing(path) as temporary:
        temporary.write_text(_HEAD + "\n".join(parts) + "</html>\n", "utf-8")


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "<table>" + line("th", header) + "".join(line("td", row) for row in rows) + "</table>"


def _plots(evaluation: Evaluation, column: int) -> str:
    figure = Figure(figsize=(11, 3.5))
    figure.subplots_adjust(0.05, 0.14, 0.99, 0.91, wspace=0.22)
    roc, precise, calibration = figure.subplots(1, 3)
    truth = evaluation.truth[:, column]
    for method, colour in COLOURS.items():
        if (found := evaluation.predictions.get(method)) is None:
            continue
        probabilities, called = found.probabilities[:, column], found.called[:, column]
        hits, false = Ranking.of(truth, probabilities).counts()
        marks = np.unique(np.append(np.searchsorted(hits, np.linspace(0, hits[-1], _POINTS)), len(hits) - 1))
        # The last point is that of the calls.
        hits, false = (
            np.append(hits[marks], (truth & called).sum()),
            np.append(false[marks], (~truth & called).sum()),
        )
        recall, alarms = hits / hits[-2], false / max(false[-2], 1)
        for axes, x, y in ((roc, alarms, recall), (precise, recall, hits / np.maximum(hits + false, 1))):
            axes.plot(x[:-1], y[:-1], color=colour, linewidth=1.2, label=method)
            axes.plot(x[-1], y[-1], "o", color=colour, markersize=4)
        calibration.plot(*_reliability(truth, probabilities), ".-", color=colour, linewidth=1.2)
    roc.set(title="ROC", xlabel="1 - specificity", ylabel="sensitivity", xlim=(0, 1), ylim=(0, 1))
    precise.set(title="Precision-recall", xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1))
    calibration.set(title="Calibration", xlabel="probability", ylabel="share positive")
    for axes in (roc, calibration):
        axes.axline((0, 0), slope=1, color="#bbbbbb", linewidth=0.8, zorder=0)
    roc.legend(loc="lower right", fontsize=8, frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return base64.b64encode(picture.getvalue()).decode()


def _reliability(truth: Flags, probabilities: Floats) -> tuple[list[float], list[float]]:
    """Mean probability and frequency in ten groups that each expect equally many positives."""
    order = np.argsort(probabilities)[: np.count_nonzero(~np.isnan(probabilities))]
    expected = np.cumsum(probabilities[order])
    groups = [
        g for g in np.split(order, np.searchsorted(expected, expected[-1] * np.arange(1, 10) / 10)) if len(g)
    ]
    return [float(probabilities[g].mean()) for g in groups], [float(truth[g].mean()) for g in groups]
