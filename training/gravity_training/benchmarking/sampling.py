"""Choosing a study's next trial: by Optuna's TPE sampler, but never one that was tried."""

import json
import math
import random
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial

from gravity_training.config.sections import Span

RANDOM_TRIALS = 6  # before TPE takes over


def distribution(span: Span) -> BaseDistribution:
    """A setting's span as Optuna has it. Choices are JSON, since it stores no lists or mappings."""
    if span.choices:
        return CategoricalDistribution([json.dumps(choice) for choice in span.choices])
    low, high = span.extremes()
    if isinstance(low, int) and isinstance(high, int):
        return IntDistribution(low, high, log=span.log)
    return FloatDistribution(low, high, log=span.log)


def untried_params(
    space: Mapping[str, BaseDistribution], trials: Sequence[FrozenTrial], seed: int
) -> dict[str, Any] | None:
    """Parameters that none of `trials` has, or None if those cover the whole space.

    They are TPE's choice if that is new, and otherwise a random one of the rest.
    """
    tried = {frozenset(trial.params.items()) for trial in trials if len(trial.params) == len(space)}
    if len(tried) >= math.prod(map(_size, space.values())):
        return None
    # TPE is asked in a copy of the study, so that a choice which is turned down leaves no trial.
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    copy = optuna.create_study(direction="maximize", sampler=sampler)
    copy.add_trials(trial for trial in trials if trial.state.is_finished())
    params = copy.ask(dict(space)).params
    rng = random.Random(seed)
    while frozenset(params.items()) in tried:
        params = {key: _draw(one, rng) for key, one in space.items()}
    return params


def _size(values: BaseDistribution) -> float:
    if isinstance(values, CategoricalDistribution):
        return len(set(values.choices))
    if isinstance(values, IntDistribution):
        return values.high - values.low + 1
    return math.inf


def _draw(values: BaseDistribution, rng: random.Random) -> Any:
    """A uniform draw, which reaches the last untried value sooner than a logarithmic one."""
    if isinstance(values, CategoricalDistribution):
        return rng.choice(values.choices)
    if isinstance(values, IntDistribution):
        return rng.randint(values.low, values.high)
    assert isinstance(values, FloatDistribution)
    return rng.uniform(values.low, values.high)
