"""What an entry keeps of its baseline when it is given another algorithm.

A subclass of `maskable_ppo`'s model has that algorithm's defaults and networks by itself. Any other
class has its own, such as SB3's, which would change much more than the algorithm. So such an entry
names the baseline's algorithm as `defaults_from`.
"""

from collections.abc import Mapping
from typing import Any

from gravity_env.registry import is_reference
from gravity_training.config import defaults, dialects
from gravity_training.config.algorithms import Algorithm
from gravity_training.config.schema import Config


def source_of_defaults(settings: Mapping[str, Any], new_name: Any) -> dict[str, str]:
    """The key `defaults_from`, if an entry with these settings needs it for a new algorithm."""
    old, new = dialects.algorithm_of(settings), dialects.algorithm_of({"algorithm": new_name})
    if not is_reference(new_name) or old.generator or new.generator or new.learner == old.learner:
        return {}
    return {"defaults_from": settings.get("algorithm") or defaults.ALGORITHM}


def without_unknown_hyperparameters(settings: dict[str, Any], new_name: Any) -> dict[str, Any]:
    """An entry's settings without the hyperparameters that a new algorithm does not have."""
    old, new = dialects.algorithm_of(settings), dialects.algorithm_of({"algorithm": new_name})
    settings = dialects.respelled(settings)
    if not isinstance(settings.get("hyperparameters"), dict):
        return settings
    return settings | {"hyperparameters": _shared(settings["hyperparameters"], old, new)}


def with_defaults_of(name: str, config: dict[str, Any]) -> dict[str, Any]:
    """A config with the defaults of the algorithm `name`, for the keys that its own one has too."""
    old, new = dialects.algorithm_of({"algorithm": name}), dialects.algorithm_of(config)
    config = dialects.respelled(config)
    as_old = config | {"algorithm": name, "hyperparameters": {}}
    usual = Config.parse(as_old, f"with the defaults of {name}").resolved()
    inherited = {"num_envs": usual["num_envs"]}
    if usual["network"]["kind"] != "afterstate":  # which is for td alone
        inherited["network"] = usual["network"]
    if new.keys() is not None:
        inherited["hyperparameters"] = _shared(usual["hyperparameters"], old, new)
    return defaults.laid_over(inherited, config)


def _shared(hyperparameters: dict[str, Any], old: Algorithm, new: Algorithm) -> dict[str, Any]:
    """Those of the old algorithm's hyperparameters that mean the same to the new one."""
    known = new.keys()
    if known is None or new == old:
        return hyperparameters
    shared = {key: value for key, value in hyperparameters.items() if key in known}
    if _counts_steps_of_a_return(old) != _counts_steps_of_a_return(new):
        shared.pop("n_steps", None)
    return shared


def _counts_steps_of_a_return(algorithm: Algorithm) -> bool:
    """Whether `n_steps` is a return's length, as in SB3's off-policy classes, not a rollout's."""
    is_declared = "n_steps" in algorithm.hyperparameters.model_fields
    return not is_declared and "train_freq" in (algorithm.keys() or ())
