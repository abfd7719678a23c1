"""A config as it was typed, with what its algorithm, its game and its observation decide."""

from collections.abc import Collection, Mapping
from typing import Any

from gravity_env import Game, InputError, load_game
from gravity_env.registry import is_reference
from gravity_env.schema import canonical
from gravity_training.config import sb3_arguments, zoo
from gravity_training.config.algorithms import ALGORITHMS, Algorithm
from gravity_training.config.sections import LAYERED, Part, with_keywords
from gravity_training.networks import NETWORKS, is_policy_name

USUAL_ALGORITHM = "maskable_ppo"
_OLD_LEAGUE = {"size": 4, "snapshot_every": 200_000, "focus": 1.0}  # as 0.1 stored the default
_USUAL_WIDTHS = {
    "cnn": {"trunk": [32, 32, 32], "head": [64]},
    "landing": {"trunk": [64], "head": [64, 32]},
}


def written_out(given: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """`keys` are a config's. For our games and algorithms in version 1 it adds no key, since
    a suite's digests are of the keys that were given.
    """
    name = given.get("algorithm", USUAL_ALGORITHM)
    name = name if is_reference(name) else str(canonical(name))
    try:
        algorithm = ALGORITHMS[name]
    except InputError as error:
        raise InputError(f"algorithm: {error}") from None
    if "algorithm" in given:
        given = given | {"algorithm": ALGORITHMS.portable(name)}
    if not algorithm.keys() and "hyperparameters" not in given:  # a suite calls them `parameters`
        given = {"hyperparameters" if k == "parameters" else k: v for k, v in given.items()}
    given = zoo.from_zoo(given, algorithm, keys)
    if isinstance(given.get("network"), str):
        given["network"] = {"kind": given["network"]}
    if algorithm.model:
        given = _with_policy_kwargs(given, algorithm)
    if "league" in algorithm.ignores and given.get("league") == _OLD_LEAGUE:
        del given["league"]
    tuned = algorithm.tuned if given.get("version") == 2 else {}
    for defaults in (tuned, algorithm.defaults, game_defaults(given)):
        given = _over(defaults, given)
    return given


def game_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """A game of one's own may have no `greedy` and no `features`."""
    name, options = given.get("game"), given.get("options", {})
    if not (isinstance(name, str) and isinstance(options, dict)):
        return {}
    game = load_game(name, **{str(key): value for key, value in options.items()})
    defaults: dict[str, Any] = {} if "features" in game.observations else {"observation": "board"}
    if game.usual_bot != "greedy":
        defaults |= {"opponents": game.usual_bot, "evaluation": {"against": game.usual_bot}}
    return defaults


def network_for(
    given: dict[str, Any], game: Game, algorithm: str, observation: str, wrappers: Collection[Part]
) -> dict[str, Any]:
    """The section `network`, with the usual kind and widths for what it leaves out."""
    is_stacked = any(name.endswith("FrameStack") for name, _ in with_keywords(wrappers))
    has_rows = bool(game.observation(observation).row) and not is_stacked
    usual = "shared_head" if has_rows else "mlp"
    if observation == "planes":
        usual = "cnn" if wrappers or game.code else "landing"
    kind = given.get("kind", ALGORITHMS[algorithm].network or usual)
    if kind in LAYERED:
        trunk = [64] if has_rows and kind != "afterstate" else [64, 64]
        return _USUAL_WIDTHS.get(kind, {"trunk": trunk}) | given | {"kind": kind}
    is_network = isinstance(kind, str) and not is_policy_name(kind)
    return given | {"kind": NETWORKS.portable(kind) if is_network else kind}


def _over(defaults: Mapping[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """`given`, and the defaults for what it and its sections leave out."""
    sections = {
        key: dict(section) | given[key]
        for key, section in defaults.items()
        if isinstance(section, dict) and isinstance(given.get(key), dict)
    }
    return dict(defaults) | given | sections


def _with_policy_kwargs(given: dict[str, Any], algorithm: Algorithm) -> dict[str, Any]:
    """What SB3's `policy_kwargs` say of the network is the network's, and goes in a checkpoint."""
    if not isinstance(given.get("network", {}), dict):
        return given
    settings, network = zoo.section(given, "hyperparameters"), zoo.section(given, "network")
    if "policy_kwargs" in settings:
        settings["policy_kwargs"] = sb3_arguments.as_data(
            "policy_kwargs", settings["policy_kwargs"]
        )
        keywords = zoo.section(settings, "policy_kwargs")
        optimizer = {
            key: keywords.pop(key) for key in list(keywords) if key.startswith("optimizer_")
        }
        del settings["policy_kwargs"]
        given = given | {
            "hyperparameters": settings | ({"policy_kwargs": optimizer} if optimizer else {})
        }
        if keywords:
            parameters = keywords | zoo.section(network, "parameters")
            network = (
                {"kind": algorithm.network or "MlpPolicy"} | network | {"parameters": parameters}
            )
    if is_policy_name(network.get("kind", algorithm.network)):
        network = sb3_arguments.as_data("network", network)
    return given | {"network": network} if network else given
