"""What the wrappers around an SB3 environment do to its observations and its rewards."""

import copy
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import FlattenObservation, NormalizeObservation, NormalizeReward
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
)

from gravity_env import Game, InputError
from gravity_env.envs.single import GravityEnv
from gravity_training import preprocessing
from gravity_training.preprocessing import Preprocessing
from gravity_training.value_units import NORMALISER, ValueUnits

_LIBRARIES = ("gymnasium", "stable_baselines3", "sb3_contrib", "gravity_env", "gravity_training")
_NO_CLIP = float(np.finfo(np.float32).max)

Wrapper = Any
"""A `VecEnvWrapper`, or a `gymnasium.Wrapper` inside a `DummyVecEnv`."""


def innermost(env: VecEnv) -> object:
    """What is inside all of `env`'s wrappers. Under SuperSuit's, that is no `VecEnv`."""
    while isinstance(env, VecEnvWrapper):
        env = env.venv
    return env


def wrappers_of(env: VecEnv | gymnasium.Env[Any, Any] | None) -> list[Wrapper]:
    """The wrappers, innermost first. The first game of a `DummyVecEnv` stands for all of them."""
    if isinstance(env, VecEnvWrapper):
        return [*wrappers_of(env.venv), env]
    if isinstance(env, DummyVecEnv):
        return wrappers_of(env.envs[0])
    if isinstance(env, gymnasium.Wrapper):
        return [*wrappers_of(env.env), env]
    return []


def task_of(env: VecEnv) -> tuple[Game, str] | None:
    """The game and the observation inside `env`'s wrappers, if it is ours and can be asked."""
    games = innermost(env)
    if not isinstance(games, VecEnv) or (isinstance(games, SubprocVecEnv) and games.closed):
        return None
    if not games.has_attr("observation_name"):
        return None
    (game,) = games.get_attr("game", 0)
    (observation,) = games.get_attr("observation_name", 0)
    return game, observation


def preprocessing_of(env: VecEnv | None) -> Preprocessing:
    """What the normalisers and the frame stacks around `env` now do to an observation."""
    steps = preprocessing.NO_PREPROCESSING
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, VecNormalize):
            steps = after_normaliser(steps, wrapper)
        elif isinstance(wrapper, NormalizeObservation):
            statistics = wrapper.obs_rms
            steps = steps.then_normalize(statistics.mean, statistics.var, _NO_CLIP, wrapper.epsilon)
        elif isinstance(wrapper, VecFrameStack):
            stack: Any = wrapper.stacked_obs
            steps = steps.then_stack(stack.n_stack, stack.repeat_axis)
    return steps


def after_normaliser(steps: Preprocessing, normaliser: VecNormalize) -> Preprocessing:
    """`steps`, followed by what a `VecNormalize` does to observations, if anything."""
    if not normaliser.norm_obs:
        return steps
    statistics: Any = normaliser.obs_rms
    clip, epsilon = normaliser.clip_obs, normaliser.epsilon
    return steps.then_normalize(statistics.mean, statistics.var, clip, epsilon)


def start_normalisers(env: VecEnv | None, steps: Preprocessing, count: int) -> None:
    """Give `env`'s normalisers the statistics in `steps`, as if from `count` observations."""
    normalisers = [
        wrapper
        for wrapper in wrappers_of(env)
        if isinstance(wrapper, VecNormalize) and wrapper.norm_obs
    ]
    numbers = [number for number, step in enumerate(steps.steps) if step.kind == "normalize"]
    for normaliser, number in zip(normalisers, numbers, strict=True):
        statistics: Any = normaliser.obs_rms
        statistics.mean[:], statistics.var[:] = steps.statistics(number)
        statistics.count += count


def value_units_of(env: VecEnv | None, game: Game, shaping: ValueUnits) -> ValueUnits:
    """The units of the values that are learnt from `env`, whose games have that `shaping`."""
    units = shaping
    if env is not None and isinstance(innermost(env), SubprocVecEnv):
        units = units.with_unknown("the wrappers inside SubprocVecEnv")
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, VecNormalize):
            units = units_after_normaliser(units, wrapper, game)
        elif isinstance(wrapper, NormalizeReward):
            units = units.scaled(1 / math.sqrt(wrapper.return_rms.var + wrapper.epsilon))
        elif _may_change_rewards(wrapper):
            units = units.with_unknown(type(wrapper).__name__)
    return units


def units_after_normaliser(units: ValueUnits, normaliser: VecNormalize, game: Game) -> ValueUnits:
    """`units`, followed by what a `VecNormalize` does to rewards, if anything."""
    if not normaliser.norm_reward:
        return units
    factor = 1 / math.sqrt(normaliser.ret_rms.var + normaliser.epsilon)
    reward_for_a_win = units.reward_scale * factor
    if reward_for_a_win <= normaliser.clip_reward:
        return units.scaled(factor)
    if game.num_players == 2 and not units.potential_weight:
        # Every reward is a win, an equally large loss or 0, so the clip only changes the scale.
        return units.scaled(normaliser.clip_reward / units.reward_scale)
    return units.with_unknown(NORMALISER)


def _may_change_rewards(wrapper: Wrapper) -> bool:
    if isinstance(wrapper, gymnasium.RewardWrapper):
        return True
    if isinstance(wrapper, gymnasium.ObservationWrapper | gymnasium.ActionWrapper):
        return False
    return _is_users(wrapper)


def check_observations(env: VecEnv, game: Game, observation: str, name: str) -> None:
    """Refuse a model whose wrappers change observations in a way that its agent cannot repeat."""
    for wrapper in wrappers_of(env):
        if _changes_observations(wrapper, game, observation):
            raise _refusal(name, type(wrapper).__name__)
    games = innermost(env)
    if isinstance(games, SubprocVecEnv):
        is_wrapped = games.env_is_wrapped(gymnasium.ObservationWrapper, 0)[0]
        if is_wrapped and not games.env_is_wrapped(FlattenObservation, 0)[0]:
            raise _refusal(name, "an ObservationWrapper inside SubprocVecEnv")


def _refusal(name: str, wrapper: str) -> InputError:
    return InputError(
        f"{name} was trained under {wrapper}, which changes the observations in a way that its "
        "agent cannot repeat. It can repeat VecNormalize, VecFrameStack, and Gymnasium's "
        "NormalizeObservation in this process. Make the change in a function of your own, and "
        "give the environment observation='module:attribute'. If it is only noise, which the "
        "agent should play without, give the wrapper's class `training_only = True`."
    )


def _changes_observations(wrapper: Wrapper, game: Game, observation: str) -> bool:
    """Whether `wrapper` changes observations, and `preprocessing_of` leaves that out."""
    is_repeated = isinstance(wrapper, VecNormalize | VecFrameStack | NormalizeObservation)
    is_only_reshaping = isinstance(wrapper, FlattenObservation)
    if is_repeated or is_only_reshaping or getattr(type(wrapper), "training_only", False):
        return False
    if isinstance(wrapper, gymnasium.ObservationWrapper):
        return True
    if _is_users(wrapper):
        return not _passes_observations_on(wrapper, game, observation)
    return type(wrapper).__name__.endswith("Observation")  # as Gymnasium names all of that kind


def _passes_observations_on(wrapper: Wrapper, game: Game, observation: str) -> bool:
    """Whether a copy of a user's wrapper shows new games as they are, for a reset and a step.

    The wrapper itself and its games are left alone, since the model may still be training.
    """
    count = wrapper.num_envs if isinstance(wrapper, VecEnvWrapper) else 1
    games = [GravityEnv(game, observation=observation) for _ in range(count)]

    def is_as_in_the_games(shown: Any) -> bool:
        expected = [env.game_state().observe(observation=observation) for env in games]
        return np.array_equal(np.ravel(shown), np.ravel(expected))

    try:
        trial: VecEnv
        if isinstance(wrapper, VecEnvWrapper):
            trial = _copy_around(wrapper, _vectorised(games))
        else:
            trial = _vectorised([copy.deepcopy(wrapper, {id(wrapper.env): games[0]})])
        if not is_as_in_the_games(trial.reset()):
            return False
        legal_actions = np.array([env.action_masks().argmax() for env in games])
        shown, _rewards, _dones, _infos = trial.step(legal_actions)
        return is_as_in_the_games(shown)
    except Exception as error:
        raise InputError(
            f"Could not find out whether the wrapper {type(wrapper).__name__} changes the "
            f"observations, since a copy of it failed: {error!r}. If the agent should play "
            "without it, give the wrapper's class `training_only = True`."
        ) from error


def _vectorised(games: list[Any]) -> DummyVecEnv:
    env = DummyVecEnv([lambda game=game: game for game in games])  # type: ignore[misc]
    env.seed(0)
    return env


def _copy_around(wrapper: VecEnvWrapper, inside: VecEnv) -> VecEnvWrapper:
    """A deep copy of `wrapper` around other games. Its `__getattr__` defeats a plain `deepcopy`."""
    trial = object.__new__(type(wrapper))
    stand_ins = {
        id(wrapper): trial,
        id(wrapper.venv): inside,
        id(wrapper.class_attributes): wrapper.class_attributes,
    }
    vars(trial).update(copy.deepcopy(vars(wrapper), stand_ins))
    return trial


def _is_users(wrapper: Wrapper) -> bool:
    return type(wrapper).__module__.partition(".")[0] not in _LIBRARIES
