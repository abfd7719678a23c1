"""The review of one seat's play: its chance to win at each decision, and its worst mistakes."""

from collections.abc import Sequence
from typing import Any

from gravity_cli.playing.evaluators import evaluator_for
from gravity_cli.playing.session import describe_actions
from gravity_cli.playing.telling import with_colour_names
from gravity_env.pictures.look import NAMES
from gravity_env.records.history import History

MAX_MISTAKES = 5
MIN_MISTAKE = 0.005  # a smaller loss in the chance to win is not listed
MIN_DIFFERENCE = 0.001  # the page shows tenths of a percent


def best_actions(chances: dict[int, float]) -> list[int]:
    """The best action, and all that are too close to it for the page to show a difference."""
    ranked = sorted(chances, key=lambda action: -chances[action])
    best_chance = chances[ranked[0]]
    return [action for action in ranked if best_chance - chances[action] < MIN_DIFFERENCE]


def review(history: History, names: Sequence[str], seat: int) -> dict[str, Any]:
    """Compare each of a seat's decisions with the best action. `names` are the players, by seat.

    The result also lists the costliest decisions as `mistakes`, and each set's end as `endings`.
    """
    evaluator = evaluator_for(history.game, names, seat)
    decisions: list[dict[str, Any]] = []
    for number, frame in enumerate(history.frames[:-1]):  # the last has no move yet
        if frame.state.current_player != seat:
            continue
        chances = evaluator.chances(frame.state)
        played = history.actions[frame.actions]
        equally_good = best_actions(chances)
        best = played if played in equally_good else equally_good[0]
        decisions.append(
            {
                "frame": number,
                "played": {"action": played, "chance": chances[played]},
                "best": {"action": best, "chance": chances[best]},
                "loss": chances[best] - chances[played],
            }
        )

    worst = sorted(decisions, key=lambda decision: -decision["loss"])[:MAX_MISTAKES]
    mistakes = [decision for decision in worst if decision["loss"] >= MIN_MISTAKE]
    return {
        "seat": seat,
        "exact": evaluator.exact,
        "source": evaluator.caption(NAMES[seat]),
        "decisions": decisions,
        "mistakes": [_with_descriptions(history, decision) for decision in mistakes],
        "endings": [
            {"frame": number, "won": frame.state.winner == seat}
            for number, frame in enumerate(history.frames)
            if frame.state.is_terminal
        ],
    }


def _with_descriptions(history: History, decision: dict[str, Any]) -> dict[str, Any]:
    """A copy of `decision` in which the played move and the best one also have their `words`."""
    descriptions = describe_actions(history.frames[decision["frame"]].state)
    described = dict(decision)
    for key in ("played", "best"):
        move = decision[key]
        described[key] = move | {"words": with_colour_names(descriptions[move["action"]])}
    return described
