"""Throws and legs of Gaining Gravity in the rulebook's words."""

from typing import Any

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import NOBODY, WON
from gravity_env.games.gaining_gravity.options import Options
from gravity_env.games.presentation import within_set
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
WAYS = {"knock": "by a knock", "home": "with all prey home", "tilt": "by tipping the board"}


def rules_in_brief(options: Options) -> list[str]:
    ways = "forward, back, sideways" if options.sideways else "forward, back"
    who = "any of your pieces" if options.split_dice and len(options.pieces) > 1 else "one piece"
    carry = "Carry it to line 0 or your own half, and it" if options.carry else "It"
    knock = (
        "A knock wins the set: land on an opposing piece that is lighter than yours. A piece "
        f"weighs {options.piece_weight}, plus the prey that it carries. You may not land on one "
        "that is as heavy or heavier."
    )
    return [
        "Your pieces are the large hollow ones. Your prey has the same shape and colour, lies "
        "across the middle line, and shows its weight.",
        f"Each die is one leg for {who}: exactly that far, {ways} or diagonally, over anything in "
        "the way. You choose the order, and may not land on your rival's prey.",
        "You must use both dice if you can. A die that has no leg is lost, and if neither has one, "
        "you pass.",
        f"Land on your prey to take it. {carry} goes to your blue squares. Bringing all of it "
        "home wins the set.",
        *[knock] * options.carry,
        "The board is a see-saw. The moment is the sum of every weight times its line, so things "
        f"far out count most. If a turn ends with a moment past {options.limit} either way, the "
        "board tilts, and the owner of the heavy half wins the set, whoever moved.",
        *[f"The first to win {options.sets_to_win} sets wins."] * (options.sets_to_win > 1),
    ]


def options_in_words(options: Options) -> dict[str, str]:
    """For each option, its value in words that follow "with"."""
    sets = options.sets_to_win
    return {
        "layout": f"{len(options.prey)} prey each on a board {options.width} squares wide",
        "piece_weight": f"pieces that weigh {options.piece_weight}",
        "counterweight": f"a counterweight of {options.counterweight}",
        "sideways": "sideways legs" if options.sideways else "no sideways legs",
        "split_dice": "any piece for each die" if options.split_dice else "one piece for both dice",
        "carry": "prey that is carried" if options.carry else "prey that goes straight home",
        "sets_to_win": "single sets" if sets == 1 else f"{sets} sets to win",
        "max_turns": f"at most {options.max_turns:,} turns in a set",
    }


def describe_throw(state: State, outcome: int) -> str:
    (one, other), before, after = divmod(outcome, 10), state.to_record(), state.apply(outcome)
    if before["mover"] == NOBODY:
        starter = f"player_{int(other > one)}"
        words = f"player_0 throws {one} and player_1 throws {other}, so {starter} starts"
    else:
        words = f"player_{before['mover']} throws {one} and {other}"
    return words + (", but has no leg to make and passes." if after.current_player is None else ".")


def describe_leg(state: State, action: int) -> str:
    game, before, (piece, leg) = state.game, state.to_dict(), divmod(action, 16)
    fields = within_set(state, action).to_record()
    after, mover = game.write_position(fields), before["mover"]
    landed, which = after["pieces"][mover][piece], f"piece {piece} by " * (game.num_actions > 16)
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
    aftermath = _aftermath(after, fields, all(before["dice"]), game.keeps_score)
    return f"  player_{mover} {told}.{aftermath}"


def _aftermath(
    after: dict[str, Any], fields: Record, was_first_leg: bool, keeps_score: bool
) -> str:
    if (winner := after["winner"]) is not None:
        result = f"\nplayer_{winner} wins the set {WAYS[after['reason']]}."
        if not keeps_score:
            return result
        score = [sets + (player == winner) for player, sets in enumerate(after["sets"])]
        # In the order of the players' cards in the picture.
        return f"{result} Sets: player_1 has {score[1]}, and player_0 has {score[0]}."
    if any(after["dice"]):
        return ""
    lost = " The other die has no leg." if was_first_leg else ""
    return f"{lost} The moment is {fields['moment']:+}."
