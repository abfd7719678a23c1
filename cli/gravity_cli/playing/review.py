"""The review of one seat's play: its chance move by move, and where it lost most."""

from collections.abc import Sequence
from typing import Any

from gravity_cli.playing.evaluators import evaluator_for
from gravity_cli.playing.session import in_words
from gravity_cli.playing.telling import named
from gravity_env.pictures.look import NAMES
from gravity_env.records.history import History

MOST_MISTAKES = 5
LEAST_MISTAKE = 0.005
LEAST_DIFFERENCE = 0.001  # the page shows tenths of a percent


def best_actions(chances: dict[int, float]) -> list[int]:
    """The best action, and all that are too close to it for the page to show a difference."""
    ranked = sorted(chances, key=lambda action: -chances[action])
    return [action for action in ranked if chances[ranked[0]] - chances[action] < LEAST_DIFFERENCE]


def review(history: History, names: Sequence[str], seat: int) -> dict[str, Any]:
    """Each of a seat's decisions beside the best one, the costliest, and how each set ended."""
    evaluator = evaluator_for(history.game, names, seat)
    decisions: list[dict[str, Any]] = []
    for number, frame in enumerate(history.frames[:-1]):  # the last has no move yet
        if frame.state.current_player != seat:
            continue
        chances = evaluator.chances(frame.state)
        played = history.actions[frame.actions]
        as_good = best_actions(chances)
        best = played if played in as_good else as_good[0]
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
        "exact": evaluator.exact,
        "source": evaluator.caption(NAMES[seat]),
        "decisions": decisions,
        "mistakes": [_worded(history, one) for one in worst if one["loss"] >= LEAST_MISTAKE],
        "endings": [
            {"frame": number, "won": frame.state.winner == seat}
            for number, frame in enumerate(history.frames)
            if frame.state.is_terminal
        ],
    }


def _worded(history: History, decision: dict[str, Any]) -> dict[str, Any]:
    words = in_words(history.frames[decision["frame"]].state)
    return decision | {
        key: decision[key] | {"words": named(words[decision[key]["action"]])}
        for key in ("played", "best")
    }
