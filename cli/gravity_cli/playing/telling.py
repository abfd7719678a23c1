"""A game in the page's words, in which the players go by their colours."""

import re
from collections.abc import Sequence
from typing import Any

from gravity_cli.playing.session import HUMAN
from gravity_env.pictures.look import NAMES
from gravity_env.records.history import History

_PLAYER = re.compile(r"\b(?:player_|Player )([0-3])\b")
_PASS = re.compile(r"\bpasses\b")


def named(text: str, keep_width: bool = False) -> str:
    return _PLAYER.sub(lambda m: NAMES[int(m[1])].ljust(len(m[0]) * keep_width), text)


def story(history: History, names: Sequence[str], number: int) -> dict[str, Any]:
    """All that led to a frame, the frame of each line, and the lines that a person has not seen."""
    frames = history.frames[: number + 1]
    lines = [(at, named(line)) for at, frame in enumerate(frames) for line in frame.lines]
    first_new = number
    if HUMAN in names:  # back to a person's last decision, or to the end of the last set
        while first_new > 0:
            mover = frames[first_new - 1].state.current_player
            if mover is None or names[mover] == HUMAN:
                break
            first_new -= 1
    return {
        "log": [line for _, line in lines],
        "log_frames": [at for at, _ in lines],
        "first_new": first_new,
        "passes": [line for at, line in lines if at >= first_new and _PASS.search(line)],
    }


def result(history: History, number: int) -> dict[str, Any] | None:
    """How a set or the game ended in this frame, if one did."""
    frame, game = history.frames[number], history.game
    if frame.state.current_player is not None:
        return None
    is_last = number == len(history.frames) - 1
    what = ("match" if is_last else "set") if game.keeps_score else "game"
    reason = named(" ".join(line.rstrip(".") + "." for line in frame.lines[-2:]))
    return {"of": what, "winner": frame.state.winner, "reason": reason, "is_last": is_last}


def player_labels(names: Sequence[str], labels: Sequence[str], person: str) -> list[str]:
    """The players for a list. One person is called `person`, and several go by their colours."""
    is_alone = list(names).count(HUMAN) == 1
    return [
        label if name != HUMAN else person if is_alone else NAMES[seat]
        for seat, (name, label) in enumerate(zip(names, labels, strict=True))
    ]


def outcome(winner: int | None, finished: bool) -> str:
    """A game's result, for a list."""
    if winner is not None:
        return f"{NAMES[winner]} won"
    return "Stopped at its cap" if finished else "Unfinished"
