"""The review of one seat's play: its chance move by move, and where it lost most."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from gravity_cli.playing.judges import judge_for
from gravity_cli.playing.session import in_words
from gravity_cli.playing.telling import named
from gravity_env.pictures.look import NAMES
from gravity_env.records.history import History

MOST_MISTAKES = 5
LEAST_LOSS = 0.005


def review(history: History, names: Sequence[str], seat: int) -> dict[str, Any]:
    judge, frames = judge_for(history.game, names, seat), history.frames
    decisions: list[dict[str, Any]] = []
    for number, (frame, _) in enumerate(pairwise(frames)):  # the last has no move yet
        if frame.state.current_player == seat:
            chances, played = judge.chances(frame.state), history.actions[frame.actions]
            best = max(chances, key=chances.__getitem__)
            decisions.append(
                {
                    "frame": number,
                    "played": {"action": played, "chance": chances[played]},
                    "best": {"action": best, "chance": chances[best]},
                    "loss": chances[best] - chances[played],
                }
            )
    worst = sorted(decisions, key=lambda one: -one["loss"])[:MOST_MISTAKES]
    return {
        "seat": seat,
        "exact": judge.exact,
        "source": judge.claim(NAMES[seat]),
        "decisions": decisions,
        "mistakes": [_worded(history, one) for one in worst if one["loss"] >= LEAST_LOSS],
        "endings": [
            {"frame": number, "won": frame.state.winner == seat}
            for number, frame in enumerate(frames)
            if frame.state.is_terminal
        ],
    }


def _worded(history: History, decision: dict[str, Any]) -> dict[str, Any]:
    words = in_words(history.frames[decision["frame"]].state)
    return decision | {
        key: decision[key] | {"words": named(words[decision[key]["action"]])}
        for key in ("played", "best")
    }
