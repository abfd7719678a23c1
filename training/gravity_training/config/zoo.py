"""An entry of the RL Baselines3 Zoo, with `game` added, turned into our form."""

import re
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_training.config import sb3_arguments
from gravity_training.config.algorithms import Algorithm

_WRAPPERS = "stable_baselines3.common.vec_env"
_RENAMED = {
    "n_timesteps": "total_timesteps",
    "n_envs": "num_envs",
    "env_kwargs": "options",
    "callback": "callbacks",
    "vec_env_wrapper": "wrappers",
}
_EXPLORATION = {
    "exploration_initial_eps": "start",
    "exploration_final_eps": "end",
    "exploration_fraction": "until",
}
KEYS = (*_RENAMED, "policy", "normalize", "frame_stack", "env_wrapper")


def from_zoo(entry: dict[str, Any], algorithm: Algorithm, ours: Collection[str]) -> dict[str, Any]:
    """`entry` with the Zoo's keys renamed, and its flat hyperparameters in their section.

    `ours` are the keys of a config. Any other key that means nothing here stays where it is.
    """
    config = {key: value for key, value in entry.items() if key in ours}
    rest = {k: sb3_arguments.as_data(k, v) for k, v in entry.items() if k not in ours}
    if not rest:
        return config
    if "env_wrapper" in rest:
        raise InputError(
            "env_wrapper wraps one game at a time, and ours run in one batch. Name a VecEnv "
            "wrapper under `wrappers`, or your own `observation`."
        )
    is_whole_entry = "policy" in rest or "n_timesteps" in rest
    for theirs, key in _RENAMED.items():
        if theirs in rest:
            value = rest.pop(theirs)
            _put(config, key, _by_module(value) if key.endswith(("backs", "pers")) else value)
    if "policy" in rest:
        config["network"] = section(config, "network")
        _put(config["network"], "kind", rest.pop("policy"))
    normalize, frames = rest.pop("normalize", None), rest.pop("frame_stack", None)
    known = algorithm.keys() or ()
    if flat := {key: rest.pop(key) for key in list(rest) if key in known}:
        config["hyperparameters"] = section(config, "hyperparameters")
    if is_whole_entry and algorithm.model:
        config = {"num_envs": 1} | config
        settings = config["hyperparameters"] = section(config, "hyperparameters")
        flat = _in_our_words(_sb3_defaults(algorithm, settings) | flat, algorithm)
    for key, value in flat.items():
        _put(config["hyperparameters"], key, value)
    return config | _wrappers(config, normalize, frames) | rest


def _sb3_defaults(algorithm: Algorithm, given: Collection[str]) -> dict[str, Any]:
    """What an entry leaves out is SB3's default, where ours would be another."""
    declared = algorithm.hyperparameters.model_fields
    keys = {*declared, *(("use_rms_prop", "normalize_advantage") if declared else ())}
    if "exploration" in declared:
        keys = {*keys, "train_freq", *(() if "exploration" in given else _EXPLORATION)}
        keys -= {"n_steps", *(["train_freq"] if "n_steps" in given else [])}
    parameters = sb3_arguments.parameters_of(algorithm.model_class())
    return {k: one.default for k, one in parameters.items() if k in keys and k not in given}


def _in_our_words(flat: dict[str, Any], algorithm: Algorithm) -> dict[str, Any]:
    """Our `dqn` calls `train_freq` `n_steps`, and has one schedule for its exploration."""
    if "exploration" not in algorithm.hyperparameters.model_fields:
        return flat
    if flat.pop("n_steps", 1) != 1:
        raise InputError("For n-step returns, use the algorithm stable_baselines3:DQN.")
    if exploration := {end: flat.pop(key) for key, end in _EXPLORATION.items() if key in flat}:
        flat["exploration"] = exploration
    return {"n_steps" if key == "train_freq" else key: value for key, value in flat.items()}


def _wrappers(config: dict[str, Any], normalize: Any, frames: Any) -> dict[str, Any]:
    """In the Zoo's order. Rewards are normalised with the algorithm's own discount."""
    if not isinstance(normalize, dict | bool | None):
        raise InputError("normalize must be true, false, or VecNormalize's keywords as a mapping.")
    added: list[Any] = []
    if normalize:
        keywords = {k: v for k, v in section(config, "hyperparameters").items() if k == "gamma"}
        keywords |= normalize if isinstance(normalize, dict) else {}
        added.append({f"{_WRAPPERS}:VecNormalize": keywords})
    if frames is not None:
        added.append({f"{_WRAPPERS}:VecFrameStack": {"n_stack": frames}})
    before = config.get("wrappers", [])
    return (
        {"wrappers": [*(before if isinstance(before, list) else [before]), *added]} if added else {}
    )


def _by_module(parts: Any) -> Any:
    """The Zoo writes `module.Class`."""
    if isinstance(parts, list):
        return list(map(_by_module, parts))
    if isinstance(parts, dict):
        return {_by_module(name): keywords for name, keywords in parts.items()}
    return re.sub(r"^([\w.]+)\.(\w+)$", r"\1:\2", parts) if isinstance(parts, str) else parts


def section(config: dict[str, Any], key: str) -> dict[str, Any]:
    """A copy of it, or an empty one."""
    if not isinstance(found := config.get(key) or {}, dict | BaseModel):
        raise InputError(f"{key} must be a mapping of keys to values, not {brief(found)}.")
    return dict(found)


def _put(holder: dict[str, Any], key: str, value: Any) -> None:
    if holder.setdefault(key, value) != value:
        raise InputError(
            f"{key} is given twice, as {holder[key]} and, the RL Zoo's way, as {value}. Keep one."
        )
