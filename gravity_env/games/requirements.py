"""The checks that a game must pass before any of it runs, since compiled code would crash."""

import inspect
import math
import re
from functools import lru_cache
from typing import Any

import numpy as np
from numba import int64

from gravity_env.engine.compiler import FLOATS, Routine
from gravity_env.engine.interface import (
    ANY_RULES,
    ANY_STATE,
    BOT,
    HEADER,
    MAX_PLAYERS,
    NOBODY,
    STATE_BYTES,
)
from gravity_env.engine.sparse_network import INPUTS
from gravity_env.errors import InputError, did_you_mean, one_of, whole_number
from gravity_env.games.afterstates import Afterstates
from gravity_env.games.game import BotKind, Game
from gravity_env.games.landings import BAGS, Landings
from gravity_env.games.observations import FunctionObservation, Observation, check_labels
from gravity_env.games.rules import own_fields
from gravity_env.games.wording import Wording
from gravity_env.schema import Schema

MAX_ACTIONS = 63  # the legal ones are a bit set in an int64
MAX_REDEALS = 10_000  # after this many games in a row with no decision, none is expected
_TYPES = {"int64": int64, "FLOATS": FLOATS, "BOT": BOT, "INPUTS": INPUTS, "BAGS": BAGS}


def check_class(kind: type[Game]) -> None:
    """Refuse a class that lacks a part, or has one that compiled code could not use."""
    needed = ("name", "state_dtype", "apply_routine", "draw_routine")
    missing = [part for part in needed if getattr(kind, part, None) is None]
    missing += sorted(kind.__abstractmethods__)
    if missing:
        raise InputError(f"it lacks {', '.join(missing)}.")
    if not re.fullmatch(r"(?!.*_v\d+$)[a-z][a-z0-9_]*", str(kind.name)):
        raise InputError(f"its name must be like my_game, with no version; not {kind.name!r}.")
    whole_number("version", kind.version, 0)

    if not _is_schema(kind.Options):
        raise InputError("Options must be a subclass of gravity_env.authoring.Schema.")
    for option, field in kind.Options.model_fields.items():
        if field.is_required():
            raise InputError(f"its option {option!r} needs a default.")

    if not starts_with(kind.rules_dtype, ANY_RULES):
        raise InputError("rules_dtype must start with the common fields: use rules_record(...).")
    state = kind.state_dtype
    if not starts_with(state, np.dtype(HEADER)):
        raise InputError("state_dtype must start with the common fields: use state_record(...).")
    if state.itemsize > STATE_BYTES:
        raise InputError(f"its state has {state.itemsize:,} bytes, and the most is {STATE_BYTES}.")

    for part in ("apply", "draw", "throw", "estimate"):
        if (given := getattr(kind, f"{part}_routine")) is not None:
            last_argument = "FLOATS" if part == "estimate" else "int64"
            _check_routine(kind, f"{part}_routine", given, last_argument)
    if not isinstance(kind.wording, Wording):
        raise InputError("wording must be an instance of Wording, or of a subclass.")
    for name, bot in kind.bots.items():
        _check_bot(kind, name, bot)


def check_instance(game: Game) -> None:
    """Refuse a game for a fault in the parts that may depend on its options."""
    whole_number("num_players", getattr(game, "num_players", None), 2, MAX_PLAYERS)
    whole_number("num_actions", getattr(game, "num_actions", None), 1, MAX_ACTIONS)
    if type(game).build_rules is Game.build_rules:
        _check_rules_are_filled(game)

    if "board" not in getattr(game, "observations", ()):
        raise InputError("observations must hold one called 'board'.")
    for name, observation in game.observations.items():
        _check_observation(game, name, observation)

    if game.afterstates is not None:
        _check_afterstates(game)
    if game.landings is not None:
        _check_landings(game)


@lru_cache(maxsize=64)
def check_has_decisions(game: Game) -> None:
    """Refuse a game that the dice alone decide, before anything waits for a player's turn."""
    openings = game.initial_states(MAX_REDEALS).sample_chance(0)
    if (openings.current_player == NOBODY).all():
        raise InputError(
            f"In {MAX_REDEALS:,} games of {game!r}, no player ever had a decision: the dice alone "
            "ended each. Choose options under which somebody gets to act."
        )


def starts_with(record: object, header: np.dtype[Any]) -> bool:
    """Whether `record` is a dtype with the fields of `header`, in the same places."""
    fields = getattr(record, "fields", None) or {}
    return all(fields.get(name) == place for name, place in (header.fields or {}).items())


def _check_rules_are_filled(game: Game) -> None:
    """The default `build_rules` must have an option that fits for each field of the rules."""
    options = list(game.Options.model_fields)
    for field in own_fields(game.rules_dtype):
        if field not in options:
            raise InputError(
                f"no option fills the field {field!r} of rules_dtype."
                f"{did_you_mean(field, options)} "
                "Add an option of that name, or fill the field in your own build_rules."
            )
    game.build_rules()


def _check_bot(kind: type[Game], name: str, bot: object) -> None:
    part = f"the bot {name!r}"
    max_parameters = BOT["parameters"].shape[0]
    if name in ("random", "mcts"):
        raise InputError(f"every game has {part} already. Choose another name.")
    if not (isinstance(bot, BotKind) and _is_schema(bot.parameters)):
        raise InputError(f"{part} must be a BotKind(routine), or a BotKind(routine, a Schema).")
    _check_routine(kind, part, bot.routine, "BOT", "int64")
    if len(bot.parameters.model_fields) > max_parameters:
        raise InputError(f"{part} has more than {max_parameters} parameters.")


def _check_observation(game: Game, name: str, observation: object) -> None:
    part = f"the observation {name!r}"
    if not isinstance(observation, Observation):
        raise InputError(f"{part} must be an Observation(routine, size).")
    if not isinstance(observation, FunctionObservation):
        _check_routine(type(game), part, observation.routine, "int64", "FLOATS")

    whole_number(f"the size of {part}", observation.size, 1)
    if observation.row and observation.num_actions != game.num_actions:
        raise InputError(f"{part} has rows, so it needs num_actions={game.num_actions}.")

    plane = observation.plane
    area = math.prod(whole_number(f"a side of {part}", side, 1) for side in plane)
    if plane and (observation.row or observation.size % area):
        raise InputError(f"{part} must be whole planes of {plane}, with no action rows.")
    check_labels(part, observation.labels, observation.board_size // area)


def _check_afterstates(game: Game) -> None:
    afterstates = game.afterstates
    if not isinstance(afterstates, Afterstates):
        raise InputError("afterstates must be an Afterstates, or None.")
    _check_routine(type(game), "afterstates.play", afterstates.play, "int64")
    _check_routine(type(game), "afterstates.encode", afterstates.encode, "INPUTS")
    check_labels("afterstates", afterstates.labels, afterstates.size)
    if "greedy" not in game.bots:
        raise InputError("the search over afterstates needs a bot called 'greedy' too.")


def _check_landings(game: Game) -> None:
    landings = game.landings
    if not isinstance(landings, Landings):
        raise InputError("landings must be a Landings, or None.")
    rest = ("int64", "BAGS", "BAGS")
    _check_routine(type(game), "landings.read", landings.read, *rest, second="FLOATS")
    whole_number("landings.board_inputs", landings.board_inputs, 1)
    whole_number("landings.landing_inputs", landings.landing_inputs, 1)
    one_of("landings.observation", landings.observation, game.observations)


def _check_routine(
    kind: type[Game], part: str, given: object, *rest: str, second: str = "STATE"
) -> None:
    """Refuse `given` unless it is a routine with the arguments (RULES, `second`, *`rest`).

    A routine is called by its address, so nothing else would notice a wrong signature. `second` and
    `rest` are the names of types, as the error messages show them.
    """
    wanted = f"{part} must be a function under @routine(RULES, {second}, {', '.join(rest)})"
    if not isinstance(given, Routine):
        raise InputError(f"{wanted}.")

    types = given.arguments
    if len(types) != 2 + len(rest) or not all(map(_is_same, types[2:], map(_TYPES.get, rest))):
        raise InputError(f"{wanted}, but {given.place} is declared otherwise.")
    count = len(inspect.signature(given.function).parameters)
    if count != len(types):
        raise InputError(f"{wanted}, but {given.place} takes {count} arguments.")

    rules_type, second_type = types[:2]
    if not starts_with(rules_type, ANY_RULES):
        raise InputError(f"{wanted}, but the RULES of {given.place} are no rules_record(...).")
    if not any(_is_same(rules_type, own) for own in (kind.apply_routine.arguments[0], ANY_RULES)):
        raise InputError(f"{wanted}, but {given.place} has other RULES than apply_routine.")

    if second != "STATE":
        if not _is_same(second_type, _TYPES[second]):
            raise InputError(f"{wanted}, but {given.place} is declared otherwise.")
    elif not any(_is_same(second_type, own) for own in (kind.state_dtype, ANY_STATE)):
        raise InputError(f"{wanted}, but the STATE of {given.place} is not state_dtype.")


def _is_same(given: object, wanted: object) -> bool:
    return type(given) is type(wanted) and given == wanted


def _is_schema(given: object) -> bool:
    return inspect.isclass(given) and issubclass(given, Schema)
