"""A dataset and a reward, in the form that TRL's `GRPOTrainer` takes. Neither imports TRL."""

import json
import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from gravity_env.errors import GravityWarning, InputError, brief
from gravity_env.games import as_game
from gravity_env.games.game import Game
from gravity_env.games.mistakes import regrets_of
from gravity_env.games.stamp import GameStamp
from gravity_env.records.exams import in_an_exam, read_positions
from gravity_env.records.positions import Positions
from gravity_env.text.prompts import moves, prompt
from gravity_env.text.reading import parse

INVALID = -1.0  # no legal move earns less, since a regret is a difference of two chances
COLUMNS = ("game", "position", "regrets")  # what `reward` needs

Completion = str | Sequence[Mapping[str, Any]]


def dataset(
    source: Positions | str | Path,
    game: Game | str | None = None,
    *,
    list_moves: bool = False,
    chat: bool = False,
    trust: bool = False,
) -> list[dict[str, Any]]:
    """A row for each position, for `datasets.Dataset.from_list`.

    A row has the `prompt`, the legal `moves` and their `regrets`, and the `game` and the `position`
    as JSON. Unless the source is an exam, any position that an exam has too is left out.

    >>> row = dataset("exam", "miniature")[0]
    >>> best = row["moves"][row["regrets"].index(0)]
    >>> columns = {key: [row[key]] * 2 for key in ("game", "position", "regrets")}
    >>> reward([row["prompt"]] * 2, [f"Move: {best}", "I resign."], **columns)
    [0.0, -1.0]

    Args:
        source: `exam`, a file of positions, or what `fresh_positions` or `read_positions` gave.
        game: as for `read_positions`, and so is `trust`.
        list_moves: whether the prompts list the legal moves.
        chat: make each prompt a list of one message, so that TRL applies the model's template.
    """
    if not isinstance(source, Positions):
        positions = read_positions(source, game, trust)
    elif game is None or as_game(game, {}) == source.states.game:
        positions = source
    else:
        raise InputError(f"Those positions are for {source.states.game!r}, not for {game!r}.")
    if positions.provenance.exam is None:
        positions = _apart_from_the_exams(positions)

    stamp = GameStamp.of(positions.states.game).model_dump_json(exclude_defaults=True)
    rows = []
    for state, regrets in zip(positions.states, regrets_of(positions.values), strict=True):
        text = prompt(state, list_moves=list_moves)
        rows.append(
            {
                "prompt": [{"role": "user", "content": text}] if chat else text,
                "moves": list(moves(state).values()),
                "regrets": regrets[state.legal_actions()].tolist(),
                "game": stamp,
                "position": json.dumps(state.to_dict()),
            }
        )
    return rows


def reward(
    prompts: Sequence[Any], completions: Sequence[Completion], **columns: Any
) -> list[float]:
    """For each completion, the regret of its move as a negative number, or -1 if it has no move.

    So the best move earns 0, and one that gives away a chance of 5% to win earns -0.05.

    Args:
        prompts: not read, so they may be reworded.
        completions: each is text, or chat messages of which the assistant's last counts.
        columns: those of `dataset`, each as a list with an entry for each completion.
    """
    for name in COLUMNS:
        column = columns.get(name)
        if column is None or isinstance(column, str) or len(column) != len(completions):
            raise InputError(
                f"reward needs the column {name!r} of text.dataset, as a list with an entry for "
                f"each of the {len(completions)} completions, not {brief(column)}. In TRL, leave "
                "remove_unused_columns off."
            )
    rewards = []
    rows = zip(completions, *(columns[name] for name in COLUMNS), strict=True)
    for completion, stamp, position, regrets in rows:
        state = _game(stamp).state_from_dict(json.loads(position))
        action = parse(state, _text_of(completion))
        if action is None:
            rewards.append(INVALID)
        else:
            regret = float(regrets[state.legal_actions().index(action)])
            rewards.append(0.0 - regret)  # `-regret` would give the best move -0.0
    return rewards


def _apart_from_the_exams(positions: Positions) -> Positions:
    is_held_out = in_an_exam(positions.states)
    if is_held_out.any():
        warnings.warn(
            f"{is_held_out.sum():,} of the {len(positions):,} positions are in an exam too, so "
            "they are left out of the dataset.",
            GravityWarning,
            stacklevel=3,
        )
    return positions[np.flatnonzero(~is_held_out)]


@lru_cache(maxsize=64)
def _game(stamp: str) -> Game:
    """The game in a row's `game` column. A dataset may come from anywhere, so none is imported."""
    return GameStamp.parse(json.loads(stamp), "The column 'game'").load_game()


def _text_of(completion: Completion) -> str:
    if isinstance(completion, str):
        return completion
    messages: Any = completion
    if not (isinstance(messages, Sequence) and all(isinstance(one, Mapping) for one in messages)):
        raise InputError(f"A completion is text or a list of messages, not {brief(completion)}.")
    own = [message for message in messages if message.get("role", "assistant") == "assistant"]
    content = (own[-1].get("content") if own else None) or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("type") == "text")
