"""The exams: fixed files of positions that ship with the package, made by tools/make_exams.py."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.errors import InputError
from gravity_env.games import as_game, load_game
from gravity_env.games.game import Game
from gravity_env.games.state import States
from gravity_env.records.positions import Positions, differing_rules, read_file

FOLDER = Path(__file__).parent / "exam_files"
NAMES = ("exam", "exam_v1")  # `exam` always means version 1

RULES: dict[str, tuple[str, dict[str, Any]]] = {
    "miniature_v1": ("miniature", {}),
    "short_v1": ("short", {}),
    "gravity_delta_3_v1": ("gravity_delta", {"players": 3}),
    "gaining_gravity_v1": ("gaining_gravity", {"sets_to_win": 1}),
}
"""Each exam's game or variant, and its options."""


def is_exam(source: object) -> bool:
    """Whether a name stands for an exam. A file of that name is written `./exam`."""
    return isinstance(source, str) and source in NAMES


def rules_of_exam(exam: str) -> Game:
    """The game that an exam is for."""
    name, options = RULES[exam]
    return load_game(name, **options)


def exams_for(game: Game) -> list[str]:
    """The exams whose positions a game can meet. A level may have the board of any of them."""
    same_game = [exam for exam in RULES if type(rules_of_exam(exam)) is type(game)]
    if game.levels:
        return same_game
    return [exam for exam in same_game if not differing_rules(rules_of_exam(exam), game)]


@cache
def exam_positions(exam: str) -> Positions:
    """The positions of an exam in `RULES`. They are cached and shared, so users never get them."""
    return read_file(FOLDER / f"{exam}.jsonl.gz")


def views(states: States) -> list[bytes]:
    """Each decision's *view*: the bytes of the board as the mover sees it.

    Two decisions with the same view count as the same. The seat, the clock and the score of a match
    are left out.
    """
    return [row.tobytes() for row in states.game.as_single_sets(states).observe("board")]


def in_an_exam(states: States) -> Array:
    """For each decision, whether an exam has one with the same view."""
    held_out = [_views_of_exam(exam) for exam in exams_for(states.game)]
    return np.array([any(view in exam for exam in held_out) for view in views(states)], bool)


@cache
def _views_of_exam(exam: str) -> frozenset[bytes]:
    return frozenset(views(exam_positions(exam).states))


def exam_file(game: Game) -> Path:
    """The file of the exam for these rules."""
    if not game.levels and (exams := exams_for(game)):
        return FOLDER / f"{exams[0]}.jsonl.gz"
    raise InputError(
        f"There is no exam for {game!r}. The exams are for miniature, short, gravity_delta with "
        "players=3, and gaining_gravity. For other rules, make a file of positions with "
        "`gravity grade AGENT --judge JUDGE --save-positions FILE`."
    )


def read_positions(
    source: str | Path, game: Game | str | None = None, trust: bool = False
) -> Positions:
    """Decisions with the value of every action: a game's exam, or those in a file.

    A fault in a file raises `ValueError` with its line number.

    >>> exam = read_positions("exam", "miniature")
    >>> exam.values.shape == exam.states.action_mask.shape
    True

    Args:
        source: `exam`, or a file as `gravity grade --save-positions` writes it.
        game: the rules that the positions must be for; by default, those of the file. Options that
            only limit an episode, such as `sets_to_win`, may differ. The states are this game's.
        trust: allow a file to import its game, if that is from outside and is not registered.
    """
    resolved_game = None if game is None else as_game(game, {})
    if not is_exam(source):
        return read_file(source, resolved_game, trust)
    if resolved_game is None:
        raise InputError("Say which game's exam to read, as in read_positions('exam', 'short').")
    return read_file(exam_file(resolved_game), resolved_game)
