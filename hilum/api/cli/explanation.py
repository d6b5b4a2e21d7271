"""Printing an explanation for people."""

import shutil
import textwrap
from typing import TYPE_CHECKING

from hilum.api.cli.terminal import say

if TYPE_CHECKING:
    from hilum.reasoning.explanation import Explanation, FindingExplanation

#: In brief, a step that moves less than this is left out, by scale.
_SLIGHT = {"log-odds": 0.1, "score": 0.005}


def print_explanation(explanation: "Explanation", finding: str | None = None, brief: bool = False) -> None:
    """Every step of every finding, or of one. `brief` keeps the main steps of the calls, made or withdrawn."""
    covers = f" ({', '.join(explanation.covers)})" if explanation.covers else ""
    say(f"{explanation.id}  triage: {explanation.triage}{covers}")
    if explanation.error:
        _wrapped("  error: ", explanation.error)
    if explanation.without:
        _wrapped("  switched off: ", ", ".join(explanation.without))
    ranked = explanation.ranked
    shown = [
        f for f in ranked if finding in (None, f.finding) and (f.called or f.detector_called or not brief)
    ]
    for explained in shown:
        _print_finding(explained, brief)
    if brief and ranked and not shown:
        say(f"  none of the {len(ranked)} assessed findings is called")


def _print_finding(finding: "FindingExplanation", brief: bool) -> None:
    call = ("CALLED" + ", critical" * finding.critical) if finding.called else "not called"
    say(
        f"  {finding.name}: {call}  {finding.probability:.3f} "
        f"(detector {finding.detector_score:.3f}, threshold {finding.threshold:.3f})"
    )
    if not brief:
        _wrapped(
            f"    {finding.start:+8.3f}  ",
            f"the detector's score{', in log-odds' * (finding.scale != 'score')}",
        )
    for step in finding.steps:
        slight = step.switchable or step.key in ("calibration", "remainder")
        if not brief or (step.applied and not (slight and abs(step.delta) < _SLIGHT[finding.scale])):
            _wrapped(f"    {step.delta:+8.3f}  " if step.delta else " " * 14, step.reason)
    if not brief:
        say(f"  = {finding.end:+8.3f}")
    for counterfactual in finding.counterfactuals:
        if not brief or counterfactual.key != "score":
            _wrapped(" " * 14, counterfactual.reason)


def _wrapped(lead: str, text: str) -> None:
    """Lines are broken only on a terminal, so that a sentence can be searched for in a file."""
    width = max(shutil.get_terminal_size((10_000, 0)).columns - 1, 60)
    say(textwrap.fill(text, width, initial_indent=lead, subsequent_indent=" " * len(lead)))
