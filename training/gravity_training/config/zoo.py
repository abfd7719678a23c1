"""The dialect of the RL Baselines3 Zoo. `dialects` applies these steps, in its order."""

import re
from typing import Any

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_training.config import sb3_arguments
from gravity_training.config.algorithms import Algorithm

NORMALIZE = "stable_baselines3.common.vec_env:VecNormalize"
FRAME_STACK = "stable_baselines3.common.vec_env:VecFrameStack"

ALGORITHMS = {
    "ars": "sb3_contrib:ARS",
    "ppo_lstm": "sb3_contrib:RecurrentPPO",
    "qrdqn": "sb3_contrib:QRDQN",
    "trpo": "sb3_contrib:TRPO",
}
"""The Zoo's names for algorithms with discrete actions. Its `a2c`, `dqn` and `ppo` are ours."""

_LINEAR = re.compile(r"lin_((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)")
_PLACES = {
    "n_timesteps": "total_timesteps",
    "n_envs": "num_envs",
    "env_kwargs": "options",
    "callback": "callbacks",
    "vec_env_wrapper": "wrappers",
    "policy": "network.kind",
}
WRAPPER_KEYS = ("env_wrapper", "normalize", "frame_stack")  # `with_wrappers` reads these
KEYS = (*_PLACES, *WRAPPER_KEYS)
_PLACES_IN_DQN = {
    "train_freq": "hyperparameters.n_steps",
    "exploration_initial_eps": "hyperparameters.exploration.start",
    "exploration_final_eps": "hyperparameters.exploration.end",
    "exploration_fraction": "hyperparameters.exploration.until",
}


def is_entry(data: dict[str, Any]) -> bool:
    """Whether a config is a whole entry of the Zoo, which counts on SB3's defaults."""
    return "policy" in data or "n_timesteps" in data


def place_of(key: str, algorithm: Algorithm) -> str | None:
    """Where a key of the Zoo's belongs in a config, with dots for sections."""
    places = _PLACES | _PLACES_IN_DQN if _is_our_dqn(algorithm) else _PLACES
    return places.get(key)


def _is_our_dqn(algorithm: Algorithm) -> bool:
    return bool(algorithm.model) and "exploration" in algorithm.hyperparameters.model_fields


def without_n_step_returns(entry: dict[str, Any], algorithm: Algorithm) -> dict[str, Any]:
    """To SB3's DQN `n_steps` is the length of a return, and to ours it is the `train_freq`."""
    if not _is_our_dqn(algorithm):
        return entry
    if entry.get("n_steps", 1) != 1:
        raise InputError("For n-step returns, use the algorithm stable_baselines3:DQN.")
    return {key: value for key, value in entry.items() if key != "n_steps"}


def with_sb3_defaults(entry: dict[str, Any], algorithm: Algorithm) -> dict[str, Any]:
    """An entry with one game at a time, and with SB3's default wherever we have one of our own."""
    section = entry.get("hyperparameters", {})
    if not (algorithm.model and isinstance(section, dict)):
        return entry
    missing = set(algorithm.hyperparameters.model_fields) - entry.keys() - section.keys()
    if _is_our_dqn(algorithm):
        theirs = {key for key, place in _PLACES_IN_DQN.items() if place.split(".")[1] in missing}
        missing = (missing - {"n_steps"}) | theirs
    arguments = sb3_arguments.parameters_of(sb3_arguments.library_class(algorithm.model_class()))
    usual = {key: argument.default for key, argument in arguments.items() if key in missing}
    if "num_envs" not in entry:
        usual["n_envs"] = 1
    return usual | entry


def with_recurrent_policy(entry: dict[str, Any], algorithm: Algorithm) -> dict[str, Any]:
    """The Zoo's default entry for `ppo_lstm` says `MlpPolicy`, and means `MlpLstmPolicy`."""
    if not (algorithm.model and isinstance(entry.get("policy"), str)):
        return entry
    known = algorithm.model_class().policy_aliases
    recurrent = entry["policy"].replace("Policy", "LstmPolicy")
    if entry["policy"] not in known and recurrent in known:
        return entry | {"policy": recurrent}
    return entry


def with_linear_schedules(data: dict[str, Any], algorithm: Algorithm) -> dict[str, Any]:
    """`lin_0.001` is a line from 0.001 to 0. A generator gets its parameters as they are."""
    settings = data.get("hyperparameters")
    if algorithm.generator or not isinstance(settings, dict):
        return data
    return data | {"hyperparameters": {key: _as_line(value) for key, value in settings.items()}}


def _as_line(value: Any) -> Any:
    linear = isinstance(value, str) and _LINEAR.fullmatch(value)
    return {"start": float(linear[1]), "end": 0.0} if linear else value


def with_wrappers(data: dict[str, Any], algorithm: Algorithm) -> dict[str, Any]:
    """`normalize` and `frame_stack` become the outermost wrappers, in that order."""
    data = dict(data)
    if data.pop("env_wrapper", None):
        raise InputError(
            "env_wrapper wraps one game at a time, and ours run in one batch. Name a VecEnv "
            "wrapper under `wrappers`, or your own `observation`."
        )
    added: list[Any] = []
    normalize = data.pop("normalize", None)
    if isinstance(normalize, dict):
        keywords = normalize if "gamma" in normalize else _discount(data, algorithm) | normalize
        added.append({NORMALIZE: keywords} if keywords else NORMALIZE)
    elif normalize is not None and normalize is not False:
        raise InputError(
            f"normalize must be true, false, or VecNormalize's keywords, not {brief(normalize)}."
        )
    if (frames := data.pop("frame_stack", None)) is not None:
        added.append({FRAME_STACK: {"n_stack": frames}})
    if added:
        data["wrappers"] = [*data.get("wrappers", ()), *added]
    return data


def _discount(data: dict[str, Any], algorithm: Algorithm) -> dict[str, float]:
    """The algorithm's `gamma`, if it has one, as a keyword of the wrapper that scales rewards."""
    given = data.get("hyperparameters")
    if isinstance(given, dict) and "gamma" in given:
        gamma = given["gamma"]
    elif (gamma := algorithm.default_of("gamma")) is None:
        return {}
    try:
        return {"gamma": float(gamma)}
    except (TypeError, ValueError):
        raise InputError(
            f"normalize uses the algorithm's gamma, which must then be a number, not "
            f"{brief(gamma)}. Or give it its own, as in normalize: {{gamma: 0.99}}."
        ) from None
