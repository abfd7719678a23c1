"""Every way to write a config, turned into the canonical form that the schema checks.

`canonical` lists the steps in their order. Each step makes a new dict from a dict and changes
nothing else. What a step does not recognise it leaves in place, for the schema to complain about.
"""

import re
from collections.abc import Mapping
from typing import Any

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_env.registry import is_reference
from gravity_env.schema import as_weights
from gravity_env.schema import canonical as canonical_name
from gravity_env.storage.documents import with_values
from gravity_training.config import defaults, sb3_arguments, zoo
from gravity_training.config.algorithms import ALGORITHMS, Algorithm
from gravity_training.networks import is_policy_name

Document = dict[str, Any]

KEYS = (
    *("version", "game", "options", "algorithm", "seed", "total_timesteps", "observation"),
    *("wrappers", "opponents", "curriculum", "league", "network", "hyperparameters"),
    *("reward_shaping", "callbacks", "evaluation", "start_from", "positions"),
    *("num_envs", "threads", "device", "tune"),
)
"""The keys of the canonical form."""

_LEAGUE_OF_RELEASE_0_1 = {"size": 4, "snapshot_every": 200_000, "focus": 1.0}


def canonical(data: Document) -> Document:
    """A config in any dialect, in the canonical form."""
    # Spelling comes first. Overrides are laid over its result, and it is applied again.
    data = respelled(data)
    algorithm = algorithm_of(data)

    # The other steps depend on values that an override may have changed.
    data = _without_former_default_league(data, algorithm)
    data = _with_policy_kwargs_in_network(data, algorithm)
    data = defaults.for_algorithm(data, algorithm)
    data = zoo.with_wrappers(data, algorithm)
    if game := defaults.game_of(data):
        data = defaults.for_game(data, game)
        data = defaults.for_network(data, algorithm, game)
    return data


def respelled(data: Document, is_zoo_entry: bool | None = None) -> Document:
    """A config, or a part of one, with each setting in its canonical place and spelling.

    It needs no `game`. It adds no defaults, other than SB3's to an entry of the RL Zoo, which is
    recognised by its keys unless `is_zoo_entry` says.
    """
    if is_zoo_entry is None:
        is_zoo_entry = zoo.is_entry(data)
    data = _without_empty_keys(data)
    data = _with_algorithm_name(data)
    algorithm = algorithm_of(data)
    if is_zoo_entry:
        data = zoo.without_n_step_returns(data, algorithm)
        data = zoo.with_sb3_defaults(data, algorithm)
        data = zoo.with_recurrent_policy(data, algorithm)
    data = _with_keys_in_their_sections(data, algorithm)
    data = _with_short_forms_written_out(data)
    data = _with_python_read_as_data(data, algorithm)
    return zoo.with_linear_schedules(data, algorithm)


def overridden(data: Document, values: Mapping[str, Any]) -> Document:
    """A config with `values` set. A key has dots for sections, and may be in any dialect."""
    if "algorithm" in values:  # it decides what the other keys mean
        data = data | {"algorithm": values["algorithm"]}
    is_zoo_entry = zoo.is_entry(data)
    data = respelled(data)
    algorithm = algorithm_of(data)
    if is_zoo_entry:
        values = zoo.without_n_step_returns(dict(values), algorithm)
    if "wrappers" in values:  # it replaces them all, also those that have keys of their own
        data = {key: value for key, value in data.items() if key not in zoo.WRAPPER_KEYS}
    for key, value in values.items():
        first, dot, rest = key.partition(".")
        data = with_values(data, {_place_of(first, algorithm) + dot + rest: value})
        data = respelled(data, is_zoo_entry=False)
    return data


def merged(under: Document, over: Document) -> Document:
    """The settings of `over` laid over those of `under`, key by key. Each may be in any dialect."""
    # The algorithm decides what the other keys of both mean.
    shared = {"algorithm": over.get("algorithm", under.get("algorithm"))}
    is_zoo_entry = zoo.is_entry(under) or zoo.is_entry(over)
    if is_zoo_entry:
        over = zoo.without_n_step_returns(over, algorithm_of(shared))
    result = defaults.laid_over(
        respelled(under | shared, is_zoo_entry), respelled(over | shared, is_zoo_entry=False)
    )
    # A key that `over` leaves empty goes back to its default.
    emptied = [key for key in (*KEYS, *zoo.KEYS) if over.get(key, "") is None]
    return {key: value for key, value in result.items() if key not in emptied}


def algorithm_of(data: Mapping[str, Any]) -> Algorithm:
    """The algorithm that a config names. This imports it, if it is the user's."""
    return ALGORITHMS[_algorithm_name(data.get("algorithm") or defaults.ALGORITHM)]


def _algorithm_name(written: Any) -> str:
    """The name by which any process finds an algorithm that was written as, say, `MaskablePPO`."""
    name = written if is_reference(written) else str(canonical_name(written))
    if name not in ALGORITHMS:
        name = zoo.ALGORITHMS.get(name, name)
    try:
        return ALGORITHMS.portable(name)
    except InputError as error:
        raise InputError(f"algorithm: {error}") from None


def _with_algorithm_name(data: Document) -> Document:
    if "algorithm" not in data:
        return data
    return data | {"algorithm": _algorithm_name(data["algorithm"])}


def _without_empty_keys(data: Document) -> Document:
    """A key with no value, or with Python's `None` as text, takes its default."""
    empty = [key for key in (*KEYS, *zoo.KEYS) if data.get(key) in (None, "None")]
    return {key: value for key, value in data.items() if key not in empty}


def _with_keys_in_their_sections(data: Document, algorithm: Algorithm) -> Document:
    """Hyperparameters at the top level, and the RL Zoo's keys, move to their canonical places."""
    places = {key: _place_of(key, algorithm) for key in data}
    result = {key: value for key, value in data.items() if places[key] == key}
    # Whole sections move before the keys that lie in them.
    for key in sorted(data, key=lambda key: str(places[key]).count(".")):
        if places[key] != key:
            result = _with_setting(result, places[key].split("."), data[key], written_as=key)
    return result


def _place_of(key: str, algorithm: Algorithm) -> str:
    """Where a top-level key belongs, with dots for sections. An unknown key stays where it is."""
    if key in KEYS or key in zoo.WRAPPER_KEYS:
        return key
    if place := zoo.place_of(key, algorithm):
        return place
    hyperparameters = algorithm.keys()
    if hyperparameters is None:  # it takes any, and a suite calls them `parameters`
        return "hyperparameters" if key == "parameters" else key
    return f"hyperparameters.{key}" if key in hyperparameters else key


def _with_setting(section: Document, path: list[str], value: Any, written_as: str) -> Document:
    key, *rest = path
    if rest:
        inner = section.get(key, {})
        if not isinstance(inner, dict):
            raise InputError(f"{key} must be a mapping of keys to values, not {brief(inner)}.")
        return section | {key: _with_setting(inner, rest, value, written_as)}
    if section.get(key, value) != value:
        raise InputError(
            f"{key} is given twice: as {brief(section[key])}, and under {written_as!r} as "
            f"{brief(value)}. Keep one."
        )
    return section | {key: value}


def _with_short_forms_written_out(data: Document) -> Document:
    """A name stands for a section with that name in it, and one item for a list of one."""
    data = dict(data)
    if data.get("version") in ("1", "2", "3"):
        data["version"] = int(data["version"])
    if isinstance(data.get("network"), str):
        data["network"] = {"kind": data["network"]}
    if isinstance(data.get("network"), dict) and "kind" in data["network"]:
        data["network"] = data["network"] | {"kind": _with_colon(data["network"]["kind"])}
    if is_reference(data.get("reward_shaping")):
        data["reward_shaping"] = {"potential": data["reward_shaping"]}
    if isinstance(data.get("positions"), str):
        data["positions"] = {"file": data["positions"]}
    if data.get("normalize") is True:
        data["normalize"] = {}
    for key in ("wrappers", "callbacks"):
        if key in data:
            data[key] = _as_parts(data[key])
    if isinstance(data.get("curriculum"), list | tuple):
        data["curriculum"] = [_with_weights(stage) for stage in data["curriculum"]]
    if isinstance(tune := data.get("tune"), dict) and isinstance(tune.get("space"), dict):
        space = {key: _as_span(span) for key, span in tune["space"].items()}
        data["tune"] = tune | {"space": space}
    return dict(_with_weights(data))


def _with_weights(holder: Any) -> Any:
    if isinstance(holder, dict) and "opponents" in holder:
        return holder | {"opponents": as_weights(holder["opponents"])}
    return holder


def _as_span(given: Any) -> Any:
    return {"choices": given} if isinstance(given, list) else given


def _as_parts(given: Any) -> list[Any]:
    """Wrappers or callbacks as a list, with one class in each item and no empty keywords."""
    parts: list[Any] = []
    for item in given if isinstance(given, list | tuple) else [given]:
        for name, keywords in item.items() if isinstance(item, dict) else [(item, None)]:
            name = _with_colon(name)
            parts.append(name if keywords in (None, {}) else {name: keywords})
    return parts


def _with_colon(name: Any) -> Any:
    """`module:Class` for `module.Class`, as the RL Zoo writes a class."""
    return re.sub(r"^([\w.]+)\.([^\W\d]\w*)$", r"\1:\2", name) if isinstance(name, str) else name


def _with_python_read_as_data(data: Document, algorithm: Algorithm) -> Document:
    """SB3's arguments may be Python in quotes, as in `policy_kwargs: "dict(net_arch=[64])"`."""
    data = dict(data)
    for key in ("options", "normalize"):
        if isinstance(data.get(key), str):
            data[key] = sb3_arguments.as_data(key, data[key])
    if algorithm.model and isinstance(data.get("hyperparameters"), dict):
        data["hyperparameters"] = sb3_arguments.as_data("hyperparameters", data["hyperparameters"])
    return data


def _without_former_default_league(data: Document, algorithm: Algorithm) -> Document:
    """Release 0.1 stored its default `league` even for an algorithm that takes none."""
    if "league" in algorithm.ignores and data.get("league") == _LEAGUE_OF_RELEASE_0_1:
        return {key: value for key, value in data.items() if key != "league"}
    return data


def _with_policy_kwargs_in_network(data: Document, algorithm: Algorithm) -> Document:
    """SB3's `policy_kwargs` become the network's `parameters`, so that a checkpoint holds them.

    Those of the optimizer are no part of the network, and stay.
    """
    settings, network = data.get("hyperparameters", {}), data.get("network", {})
    if not (algorithm.model and isinstance(settings, dict) and isinstance(network, dict)):
        return data
    if is_policy_name(network.get("kind", algorithm.network)) and network:
        data = data | {"network": sb3_arguments.as_data("network", network)}
    if "policy_kwargs" not in settings:
        return data

    keywords = settings["policy_kwargs"] or {}
    if not isinstance(keywords, dict):
        raise InputError(
            f"policy_kwargs must be a mapping of keys to values, not {brief(keywords)}."
        )
    optimizer = {key: one for key, one in keywords.items() if str(key).startswith("optimizer_")}
    parameters = {key: one for key, one in keywords.items() if key not in optimizer}

    settings = {key: value for key, value in settings.items() if key != "policy_kwargs"}
    if optimizer:
        settings["policy_kwargs"] = optimizer
    data = data | {"hyperparameters": settings}
    if parameters:
        network = {"kind": algorithm.network or "MlpPolicy"} | data.get("network", {})
        given = network.get("parameters") or {}
        network["parameters"] = parameters | given if isinstance(given, dict) else given
        data["network"] = network
    return data
