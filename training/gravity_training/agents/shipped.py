"""The checkpoints that ship. A file's stem is its agent's name, which several games may share."""

from functools import cache
from importlib import resources
from pathlib import Path

from gravity_env import Game, InputError
from gravity_training.checkpoint import Checkpoint


@cache
def _paths() -> list[Path]:
    return sorted(Path(str(resources.files("gravity_checkpoints"))).glob("*/*.safetensors"))


def shipped_names() -> list[str]:
    """The names of the shipped agents, each once. No file is opened."""
    return list(dict.fromkeys(path.stem for path in _paths()))


@cache
def shipped_checkpoints() -> dict[Path, Checkpoint]:
    """Each shipped file, described."""
    return {path: Checkpoint.describe(path) for path in _paths()}


def nearest_shipped(name: str, game: Game) -> Path | None:
    """Of the files with this name that can play `game`, the one whose rules are nearest."""
    distances = {
        path: _distance(checkpoint, game)
        for path, checkpoint in shipped_checkpoints().items()
        if path.stem == name and not checkpoint.mismatch(game)
    }
    return min(distances, key=distances.__getitem__, default=None)


def load_shipped(name: str, game: Game) -> Checkpoint:
    """The checkpoint that a shipped name stands for in `game`."""
    path = nearest_shipped(name, game)
    if path is None:
        games = [one.game for path, one in shipped_checkpoints().items() if path.stem == name]
        raise InputError(
            f"No shipped {name!r} plays {game!r}. There is one for each of: "
            f"{', '.join(map(repr, games))}."
        )
    return Checkpoint.load(path)


def _distance(checkpoint: Checkpoint, game: Game) -> float:
    """How far `game` is from the rules of training: numbers by their difference, all else by 1."""
    now = game.options_dict()
    return sum(
        abs(then - now[option]) if isinstance(then, int) else 1
        for option, then in checkpoint.changed_options(game).items()
    )
