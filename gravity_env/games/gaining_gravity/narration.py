"""Throws and legs of Gaining Gravity in the rulebook's words."""

from typing import Any

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import NOBODY, WON, run_routine
from gravity_env.games.state import State

DIRECTIONS = (
    "forward",
    "forward-right",
    "right",
    "back-right",
    "back",
    "back-left",
    "left",
    "forward-left",
)
ENDINGS = {
    "knock": "knocks the opposing piece",
    "home": "has all prey home",
    "tilt": "leaves a moment that the counterweight cannot level",
}


def describe_throw(state: State, outcome: int) -> str:
    (one, other), before, after = divmod(outcome, 10), _fields(state), state.apply(outcome)
    if before["mover"] == NOBODY:
        starter = f"player_{int(other > one)}"
        words = f"player_0 throws {one} and player_1 throws {other}, so {starter} starts"
    else:
        words = f"player_{before['mover']} throws {one} and {other}"
    return words + (", but has no leg to make and passes." if after.current_player is None else ".")


def describe_leg(state: State, action: int) -> str:
    state.apply(action)  # refuses an illegal action
    game, before, (piece, leg) = state.game, state.to_dict(), divmod(action, 16)
    states = state.to_array()  # played within the set, since `apply` would clear a won one away
    run_routine(game.afterstates.play.address, game.rules, states, int(action))
    fields = game.fields(states)
    after, mover = game.write_position(fields), before["mover"]
    landed, which = after["pieces"][mover][piece], f"piece {piece} " * (game.num_actions > 16)
    deeds = [
        f"moves {which}{before['dice'][leg // 8]} {DIRECTIONS[leg % 8]} "
        f"to line {landed['line']}, column {landed['column']}",
        *(
            f"takes prey of weight {p[2]}"
            for p in before["prey"][mover]
            if p not in after["prey"][mover]
        ),
    ]
    if banked := after["banked"][mover][len(before["banked"][mover]) :]:
        deeds.append(f"puts {' + '.join(map(str, banked))} on the blue squares")
    if fields["phase"] == WON:
        deeds.append(ENDINGS[after["reason"]])
    told = deeds[0] if len(deeds) == 1 else f"{', '.join(deeds[:-1])}, and {deeds[-1]}"
    return f"  player_{mover} {told}.{_aftermath(after, fields, all(before['dice']))}"


def _aftermath(after: dict[str, Any], fields: Record, was_first_leg: bool) -> str:
    if (winner := after["winner"]) is not None:
        score = [sets + (player == winner) for player, sets in enumerate(after["sets"])]
        return f"\nplayer_{winner} wins the set by {after['reason']}: {score[0]}-{score[1]}."
    if any(after["dice"]):
        return ""
    lost = " The other die has no leg." if was_first_leg else ""
    return f"{lost} The moment is {fields['moment']:+}."


def _fields(state: State) -> Record:
    return state.game.fields(state.to_array())
