"""Choosing the rule's four parameters, on the paper's grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from hilum.core.arrays import Flags, Floats
from hilum.core.metrics import harmonic_mean, precision_recall_f1
from hilum.reasoning.rule import Rule

BOOST_ABOVE = np.arange(40, 100) / 100
DISCOUNT_BELOW = np.arange(20) / 100
DELTAS = np.arange(1, 51) / 100

Measure = Literal["paper-f1", "macro-f1"]
Configuration = Literal["boost", "discount", "both"]
Search = Literal["grid", "optuna"]


@dataclass(frozen=True)
class RuleProblem:
    """Raw scores, their thresholds, the truth and the graph's weights. Only findings with a positive count."""

    scores: Floats
    thresholds: Floats
    truth: Flags
    weight: Floats

    @cached_property
    def called(self) -> Flags:
        return self.scores >= self.thresholds

    def value(self, rule: Rule, measure: Measure) -> float:
        """The measure of the bare rule, by one pass over the studies."""
        calls = rule.apply(self.scores, self.called, self.weight) >= self.thresholds
        precision, recall, f1 = (
            values[self.truth.any(axis=0)].mean() for values in precision_recall_f1(self.truth, calls)
        )
        return float(f1 if measure == "macro-f1" else harmonic_mean(precision, recall))


def search_grid(problem: RuleProblem, measure: Measure = "paper-f1") -> dict[Configuration, Rule]:
    """The exact best rule in each configuration. Of equal ones, that with the smallest deltas wins."""
    from hilum.reasoning.grid import surface  # Numba takes half a second to import

    values = surface(problem, measure)

    def best(part: Floats) -> tuple[float, float, float, float]:
        ties = np.flatnonzero(part >= part.max() - 1e-12)
        above, below, boost, discount = np.unravel_index(ties, part.shape)
        pick = np.argmin((boost + discount) * 100 + below - above)
        return (
            float(BOOST_ABOVE[above[pick]]),
            float(DISCOUNT_BELOW[below[pick]]),
            float(DELTAS[boost[pick]]),
            float(DELTAS[discount[pick]]),
        )

    boosting, discounting = best(values[:-1, :1, :, :1]), best(values[-1:, :, :1])
    return {
        "boost": Rule(boosting[0], 0.0, boosting[2], 0.0),
        "discount": Rule(1.0, discounting[1], 0.0, discounting[3]),
        "both": Rule(*best(values[:-1])),
    }


def search_optuna(
    problem: RuleProblem, measure: Measure, configuration: Configuration, *, trials: int = 200, seed: int = 0
) -> Rule:
    """The best rule that Optuna's seeded TPE sampler finds on the same grid."""
    import optuna

    def rule(trial: optuna.trial.BaseTrial) -> Rule:
        def pick(name: str, values: Floats) -> float:
            return float(values[trial.suggest_int(name, 0, len(values) - 1)])

        boosts, discounts = configuration != "discount", configuration != "boost"
        return Rule(
            pick("boost_above", BOOST_ABOVE) if boosts else 1.0,
            pick("discount_below", DISCOUNT_BELOW) if discounts else 0.0,
            pick("boost", DELTAS) if boosts else 0.0,
            pick("discount", DELTAS) if discounts else 0.0,
        )

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(lambda trial: problem.value(rule(trial), measure), n_trials=trials)
    finally:
        optuna.logging.set_verbosity(verbosity)
    return rule(study.best_trial)
