"""An explanation as a waterfall chart."""

import textwrap
from itertools import accumulate
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hilum.core.calibration import logit
from hilum.core.errors import InputError, UsageError
from hilum.core.files import StrPath, replacing
from hilum.reasoning.explanation import Explanation, FindingExplanation

ENDINGS = (".png", ".svg", ".pdf")
MOST_PANELS = 8
_UP, _DOWN, _LEVEL = "#d55e00", "#0072b2", "#333333"


def draw_waterfall(explanation: Explanation, path: StrPath) -> None:
    """A panel for each call, made or withdrawn; if there is none, for the likeliest finding."""
    if Path(path).suffix.lower() not in ENDINGS:
        raise UsageError(f"{path}: a chart's name must end in one of {', '.join(ENDINGS)}")
    if not explanation.findings:
        raise InputError(f"{explanation.id}: there is nothing to draw: {explanation.error}")
    ranked = explanation.ranked
    shown = [f for f in ranked if f.called or f.detector_called][:MOST_PANELS] or ranked[:1]
    heights = [sum(bool(step.delta) for step in finding.steps) + 3.5 for finding in shown]
    figure = Figure(figsize=(11, 0.5 * sum(heights) + 0.4), layout="constrained")
    figure.suptitle(explanation.id, parse_math=False)
    for axes, finding in zip(
        figure.subplots(len(shown), squeeze=False, height_ratios=heights)[:, 0], shown, strict=True
    ):
        _panel(axes, finding)
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=130)


def _panel(axes: Axes, finding: FindingExplanation) -> None:
    steps = [step for step in finding.steps if step.delta]
    levels = list(accumulate((step.delta for step in steps), initial=finding.start))
    deltas, rows = [step.delta for step in steps], range(1, len(steps) + 1)
    bars = axes.barh(rows, deltas, 0.6, levels[:-1], color=[_UP if delta > 0 else _DOWN for delta in deltas])
    axes.bar_label(bars, [f"{delta:+.2f}" for delta in deltas], padding=4, fontsize=8)
    axes.vlines(levels, range(len(levels)), range(1, len(levels) + 1), color=_LEVEL, linewidth=0.7)
    axes.plot([finding.start, finding.end], [0, len(levels)], "o", color=_LEVEL)
    threshold = finding.threshold if finding.scale == "score" else float(logit(finding.threshold))
    axes.axvline(threshold, color=_LEVEL, linestyle="--", linewidth=1)
    reasons = [textwrap.fill(step.reason, 85, max_lines=3) for step in steps]
    labels = [f"detector: {finding.detector_score:.3f}", *reasons, f"result: {finding.probability:.3f}"]
    axes.set_yticks(range(len(labels)), labels, fontsize=8, parse_math=False)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    axes.set_xlabel(f"{finding.scale}; the dashed line is the threshold, {finding.threshold:.3f}", fontsize=9)
    axes.set_title(
        f"{finding.name}: {'called' if finding.called else 'not called'}", loc="left", parse_math=False
    )
    axes.spines[["top", "right"]].set_visible(False)
