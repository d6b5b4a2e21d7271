"""From a detector's scores to findings: thresholds, the paper's rule, evidence, triage, explanations."""
