"""A game's events and results as text for the page, which names the players by colour."""

import re
from collections.abc import Sequence
from typing import Any

from gravity_cli.playing.session import HUMAN
from gravity_env.pictures.look import NAMES
from gravity_env.records.history import History

_PLAYER = re.compile(r"\b(?:player_|Player )([0-3])\b")
_PASS = re.compile(r"\bpasses\b")


def with_colour_names(text: str, keep_width: bool = False) -> str:
    """Replace each `player_0` or `Player 0` in `text` with the name of that seat's colour.

    With `keep_width`, names are padded to the width of what they replace, so columns stay aligned.
    """

    def colour_name(match: re.Match[str]) -> str:
        name = NAMES[int(match[1])]
        return name.ljust(len(match[0])) if keep_width else name

    return _PLAYER.sub(colour_name, text)


def story(history: History, names: Sequence[str], number: int) -> dict[str, Any]:
    """The game's log up to frame `number`, for the page.

    `log` has the lines, and `log_frames` the frame of each. `first_new` is the first frame that a
    person has not seen, and `passes` has the lines since then in which a player passes.
    """
    frames = history.frames[: number + 1]
    lines = [
        (index, with_colour_names(line))
        for index, frame in enumerate(frames)
        for line in frame.lines
    ]

    first_new = number
    if HUMAN in names:  # back to a person's last decision, or to the end of the last set
        while first_new > 0:
            mover = frames[first_new - 1].state.current_player
            if mover is None or names[mover] == HUMAN:
                break
            first_new -= 1

    return {
        "log": [line for _, line in lines],
        "log_frames": [index for index, _ in lines],
        "first_new": first_new,
        "passes": [line for index, line in lines if index >= first_new and _PASS.search(line)],
    }


def result(history: History, number: int) -> dict[str, Any] | None:
    """How a set or the game ended in frame `number`, or None if play goes on there."""
    frame = history.frames[number]
    if frame.state.current_player is not None:
        return None

    is_last = number == len(history.frames) - 1
    if not history.game.keeps_score:
        ended = "game"
    elif is_last:
        ended = "match"
    else:
        ended = "set"
    reason = with_colour_names(" ".join(line.rstrip(".") + "." for line in frame.lines[-2:]))
    return {"of": ended, "winner": frame.state.winner, "reason": reason, "is_last": is_last}


def player_labels(names: Sequence[str], labels: Sequence[str], person: str) -> list[str]:
    """What to call each player in a list of games.

    An agent keeps its label. A lone person is called `person`, and several are named by colour.
    """
    has_one_person = list(names).count(HUMAN) == 1
    players = []
    for seat, (name, label) in enumerate(zip(names, labels, strict=True)):
        if name != HUMAN:
            players.append(label)
        elif has_one_person:
            players.append(person)
        else:
            players.append(NAMES[seat])
    return players


def outcome(winner: int | None, finished: bool) -> str:
    """A game's result in a few words, for a list of games."""
    if winner is not None:
        return f"{NAMES[winner]} won"
    return "Stopped at its cap" if finished else "Unfinished"
