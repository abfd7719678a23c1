"""`check_game`: random games that test whether a game keeps the engine's contract."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gravity_env.checking import part_checks, rule_checks
from gravity_env.errors import InputError, whole_number
from gravity_env.games import as_game
from gravity_env.games.game import Game
from gravity_env.games.registration import build
from gravity_env.games.requirements import check_class, check_instance
from gravity_env.registry import users_code

SAMPLED_STATES = 30  # how many states of each game get the checks that take longer


class Checked(NamedTuple):
    """What `check_game` went through."""

    games: int
    moves: int  # actions and chance outcomes
    parts: list[str]  # the names of the parts that were checked


def check_game(
    game: Game | type[Game] | str | Path, games: int = 20, seed: int = 0, max_moves: int = 200_000
) -> Checked:
    """Play random games, and raise `InputError` at the first thing that is broken.

    It checks the rules' invariants, the dice against their stated chances, positions,
    observations, bots, words, pickling, the batch, and each optional part that the game has. The
    message names the part and shows the state.

    >>> "dice" in check_game("miniature", games=2).parts
    True

    Args:
        game: a game, its class, or anything that `load_game` takes.
        games: how many to play.
        seed: fixes the throws and the moves.
        max_moves: a game with more actions and chance outcomes than this counts as endless.
    """
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    games = whole_number("games", games, 1)
    max_moves = whole_number("max_moves", max_moves, 1)
    if isinstance(game, type) and issubclass(game, Game):
        with _checking(game, "class"):
            check_class(game)
            game = build(game, {})
    game = as_game(game, {})
    game_class = type(game)
    with _checking(game_class, "class"):
        check_class(game_class)
        check_instance(game)

    states = []
    moves = 0
    dice = rule_checks.DiceChecker()
    with _checking(game_class, "rules"):
        for _ in range(games):
            played = rule_checks.play(game, rng, max_moves, dice)
            sampled = rng.permutation(len(played))[:SAMPLED_STATES]
            states += [played[0], *(played[index] for index in sampled), played[-1]]
            moves += len(played) - 1
        states = list(dict.fromkeys(states))  # without duplicates
        rule_checks.require(
            any(state.legal_actions() for state in states), "no player ever had a decision"
        )

    with _checking(game_class, "dice"):
        dice.check(states, rng)

    parts = ["class", "rules", "dice"]
    for part, check in part_checks.checks_for(game).items():
        with _checking(game_class, part):
            check(game, states)
        parts.append(part)
    return Checked(games, moves, parts)


@contextmanager
def _checking(game_class: type[Game], part: str) -> Iterator[None]:
    """Turn any failure in the block into an `InputError` that names the game and the part."""
    try:
        with _routines_may_not_raise(), users_code("it raised"):
            yield
    except InputError as error:
        raise InputError(f"{game_class.__name__} fails the check of its {part}: {error}") from error


@contextmanager
def _routines_may_not_raise() -> Iterator[None]:
    """Raise `InputError` if a compiled routine raised during the block.

    An exception cannot leave a routine: Python only reports it as unraisable, and the routine
    returns 0.
    """
    raised: list[str] = []

    def note(report: "sys.UnraisableHookArgs") -> None:
        if "numba" not in repr(report.object):
            previous_hook(report)
        elif not raised:
            raised.append(repr(report.exc_value))

    previous_hook = sys.unraisablehook
    sys.unraisablehook = note
    try:
        yield
    finally:
        sys.unraisablehook = previous_hook
        if raised:  # whatever else failed then is its consequence
            raise InputError(f"a routine raised {raised[0]}, which compiled code cannot pass on.")
