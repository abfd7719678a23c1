"""The defaults of a config that depend on its version, its algorithm, its game or its observation.

Those that depend on nothing are in the schema. A config keeps its meaning for good, so a better
default comes with a new `version`.
"""

from collections.abc import Mapping
from typing import Any

from gravity_env import Game, InputError, load_game
from gravity_training.config.algorithms import Algorithm
from gravity_training.config.schedules import Schedule, is_line
from gravity_training.config.sections import with_keywords
from gravity_training.networks import NETWORKS, is_policy_name
from gravity_training.networks.architecture import LAYERED

ALGORITHM = "maskable_ppo"
OBSERVATION = "features"
_WIDTHS = {
    "cnn": {"trunk": [32, 32, 32], "head": [64]},
    "landing": {"trunk": [64], "head": [64, 32]},
}


def laid_over(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two sets of settings, key by key and at any depth. Those of `over` win.

    `opponents`, and a schedule with both its ends, are single values: they replace what is under.
    """
    result = dict(under)
    for key, value in over.items():
        are_sections = isinstance(value, dict) and isinstance(result.get(key), dict)
        if are_sections and key != "opponents" and not is_line(value):
            value = laid_over(result[key], value)
        result[key] = value
    return result


def for_algorithm(data: dict[str, Any], algorithm: Algorithm) -> dict[str, Any]:
    """`data` with its algorithm's defaults, of which those of a later version come first."""
    version = data.get("version")
    for since in sorted(algorithm.since_version, reverse=True):
        if isinstance(version, int | float) and version >= since:
            data = laid_over(algorithm.since_version[since], data)
    data = laid_over(algorithm.defaults, data)

    # A schedule that is given in part, as by `learning_rate.start=1e-3`, keeps its usual rest.
    given = data.get("hyperparameters")
    lines = {
        key: field.default.as_line()
        for key, field in algorithm.hyperparameters.model_fields.items()
        if isinstance(field.default, Schedule) and isinstance(given, dict) and key in given
    }
    return laid_over({"hyperparameters": lines}, data) if lines else data


def game_of(data: Mapping[str, Any]) -> Game | None:
    """The game that a config names, or `None` if `game` or `options` is not even of its type."""
    name, options = data.get("game"), data.get("options", {})
    if not (isinstance(name, str) and isinstance(options, dict)):
        return None
    return load_game(name, **{str(key): value for key, value in options.items()})


def for_game(data: dict[str, Any], game: Game) -> dict[str, Any]:
    """`data` with other defaults, if its game has no `features` or no `greedy`."""
    usual: dict[str, Any] = {}
    if OBSERVATION not in game.observations:
        usual["observation"] = "board"
    if game.usual_bot != "greedy":
        usual["opponents"] = {game.usual_bot: 1}
        usual["evaluation"] = {"against": game.usual_bot}
    return laid_over(usual, data)


def for_network(data: dict[str, Any], algorithm: Algorithm, game: Game) -> dict[str, Any]:
    """`data` with the usual kind and widths for what its `network` leaves out."""
    network, observation = data.get("network", {}), data.get("observation", OBSERVATION)
    if not (isinstance(network, dict) and isinstance(observation, str)):
        return data
    try:
        has_rows = bool(game.observation(observation).row)
    except InputError as error:
        raise InputError(f"observation: {error}") from error.__cause__

    wrappers = [str(name) for name, _ in with_keywords(data.get("wrappers", ()))]
    if any(name.endswith("FrameStack") for name in wrappers):
        has_rows = False
    if observation == "planes":
        has_landings = game.landings is not None and game.landings.observation == observation
        usual_kind = "landing" if has_landings and not wrappers else "cnn"
    else:
        usual_kind = "shared_head" if has_rows else "mlp"
    kind = network.get("kind", algorithm.network or usual_kind)

    if kind in LAYERED:
        trunk = [64] if has_rows and kind != "afterstate" else [64, 64]
        network = _WIDTHS.get(kind, {"trunk": trunk}) | network
    elif isinstance(kind, str) and not is_policy_name(kind):
        try:
            kind = NETWORKS.portable(kind)
        except InputError as error:
            raise InputError(f"network: {error}") from error.__cause__
    return data | {"network": network | {"kind": kind}}
