"""The exams: fixed files of positions that ship. `tools/make_exams.py` made them."""

from pathlib import Path
from typing import Any

from gravity_env.errors import InputError
from gravity_env.games import as_game, load_game
from gravity_env.games.game import Game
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
    name, options = RULES[exam]
    return load_game(name, **options)


def exam_file(game: Game) -> Path:
    """The file of the exam for these rules."""
    for exam in RULES:
        rules = rules_of_exam(exam)
        if type(rules) is type(game) and not differing_rules(rules, game):
            return FOLDER / f"{exam}.jsonl.gz"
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
    rules = None if game is None else as_game(game, {})
    if not is_exam(source):
        return read_file(source, rules, trust)
    if rules is None:
        raise InputError("Say which game's exam to read, as in read_positions('exam', 'short').")
    return read_file(exam_file(rules), rules)
