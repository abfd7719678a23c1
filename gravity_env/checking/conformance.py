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

SAMPLED = 30  # of a game's states get the checks that take longer


class Checked(NamedTuple):
    """What `check_game` went through."""

    games: int
    moves: int  # actions and chance outcomes
    parts: list[str]  # the names of those that were checked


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
    games, max_moves = whole_number("games", games, 1), whole_number("max_moves", max_moves, 1)
    if isinstance(game, type) and issubclass(game, Game):
        with _checking(game, "class"):
            check_class(game)
            game = build(game, {})
    game = as_game(game, {})
    kind, parts = type(game), ["class", "rules", "dice"]
    with _checking(kind, "class"):
        check_class(kind)
        check_instance(game)
    states, moves, dice = [], 0, rule_checks.Dice()
    with _checking(kind, "rules"):
        for _ in range(games):
            played = rule_checks.play(game, rng, max_moves, dice)
            between = rng.permutation(len(played))[:SAMPLED]
            states += [played[0], *(played[place] for place in between), played[-1]]
            moves += len(played) - 1
        states = list(dict.fromkeys(states))
        rule_checks.require(
            any(state.legal_actions() for state in states), "no player ever had a decision"
        )
    with _checking(kind, "dice"):
        dice.check(states, rng)
    for part, check in part_checks.checks_for(game).items():
        with _checking(kind, part):
            check(game, states)
        parts.append(part)
    return Checked(games, moves, parts)


@contextmanager
def _checking(kind: type[Game], part: str) -> Iterator[None]:
    try:
        with _routines_may_not_raise(), users_code("it raised"):
            yield
    except InputError as error:
        raise InputError(f"{kind.__name__} fails the check of its {part}: {error}") from error


@contextmanager
def _routines_may_not_raise() -> Iterator[None]:
    """An exception cannot leave a routine: Python only reports it, and the routine returns 0."""
    raised: list[str] = []

    def note(report: "sys.UnraisableHookArgs") -> None:
        if "numba" not in repr(report.object):
            usual(report)
        elif not raised:
            raised.append(repr(report.exc_value))

    usual, sys.unraisablehook = sys.unraisablehook, note
    try:
        yield
    finally:
        sys.unraisablehook = usual
        if raised:  # whatever else failed then is its consequence
            raise InputError(f"a routine raised {raised[0]}, which compiled code cannot pass on.")
