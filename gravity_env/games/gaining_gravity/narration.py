"""The rules, options, throws and legs of Gaining Gravity, told in the rulebook's words."""

from typing import Any

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import NOBODY, WON
from gravity_env.games.gaining_gravity.options import Options
from gravity_env.games.gaining_gravity.records import ACTIONS_PER_PIECE, DIRECTIONS
from gravity_env.games.presentation import apply_within_set
from gravity_env.games.state import State

DIRECTION_NAMES = (
    "forward",
    "forward-right",
    "right",
    "back-right",
    "back",
    "back-left",
    "left",
    "forward-left",
)

# By the way to win: what the last leg did, and how the set was won.
_LEG_ENDINGS = {
    "knock": "knocks the opposing piece",
    "home": "has all prey home",
    "tilt": "leaves a moment that the counterweight cannot level",
}
HOW_WON = {"knock": "by a knock", "home": "with all prey home", "tilt": "by tipping the board"}


def rules_in_brief(options: Options) -> list[str]:
    """The rules under these options, as a few short paragraphs."""
    directions = "forward, back, sideways" if options.sideways else "forward, back"
    who = "any of your pieces" if options.split_dice and len(options.pieces) > 1 else "one piece"
    carry = "Carry it to line 0 or your own half, and it" if options.carry else "It"
    paragraphs = [
        "Your pieces are the large hollow ones. Your prey has the same shape and colour, lies "
        "across the middle line, and shows its weight.",
        f"Each die is one leg for {who}: exactly that far, {directions} or diagonally, over "
        "anything in the way. You choose the order, and may not land on your rival's prey.",
        "You must use both dice if you can. A die that has no leg is lost, and if neither has one, "
        "you pass.",
        f"Land on your prey to take it. {carry} goes to your blue squares. Bringing all of it "
        "home wins the set.",
    ]
    if options.carry:
        paragraphs.append(
            "A knock wins the set: land on an opposing piece that is lighter than yours. A piece "
            f"weighs {options.piece_weight}, plus the prey that it carries. You may not land on "
            "one that is as heavy or heavier."
        )
    paragraphs.append(
        "The board is a see-saw. The moment is the sum of every weight times its line, so things "
        f"far out count most. If a turn ends with a moment past {options.limit} either way, the "
        "board tilts, and the owner of the heavy half wins the set, whoever moved."
    )
    if options.sets_to_win > 1:
        paragraphs.append(f"The first to win {options.sets_to_win} sets wins.")
    return paragraphs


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
    """A sentence on a throw at the chance node `state`."""
    one, other = divmod(outcome, 10)
    mover = state.to_record()["mover"]
    passes = state.apply(outcome).current_player is None
    if mover == NOBODY:
        starter = "player_1" if other > one else "player_0"
        words = f"player_0 throws {one} and player_1 throws {other}, so {starter} starts"
    else:
        words = f"player_{mover} throws {one} and {other}"
    return words + (", but has no leg to make and passes." if passes else ".")


def describe_leg(state: State, action: int) -> str:
    """A sentence on all that a leg does, and then how the turn or the set ended, if it did."""
    game = state.game
    before = state.to_dict()
    piece, choice = divmod(action, ACTIONS_PER_PIECE)
    die, direction = divmod(choice, DIRECTIONS)
    record_after = apply_within_set(state, action).to_record()
    after = game.write_position(record_after)
    mover = before["mover"]

    landed = after["pieces"][mover][piece]
    which_piece = f"piece {piece} by " if game.num_actions > ACTIONS_PER_PIECE else ""
    clauses = [
        f"moves {which_piece}{before['dice'][die]} {DIRECTION_NAMES[direction]} "
        f"to line {landed['line']}, column {landed['column']}"
    ]
    for line, column, weight in before["prey"][mover]:
        if [line, column, weight] not in after["prey"][mover]:
            clauses.append(f"takes prey of weight {weight}")
    newly_banked = after["banked"][mover][len(before["banked"][mover]) :]
    if newly_banked:
        clauses.append(f"puts {' + '.join(map(str, newly_banked))} on the blue squares")
    if record_after["phase"] == WON:
        clauses.append(_LEG_ENDINGS[after["reason"]])

    sentence = clauses[0] if len(clauses) == 1 else f"{', '.join(clauses[:-1])}, and {clauses[-1]}"
    was_first_leg = all(before["dice"])
    ending = _ending(after, record_after, was_first_leg, game.keeps_score)
    return f"  player_{mover} {sentence}.{ending}"


def _ending(after: dict[str, Any], record: Record, was_first_leg: bool, keeps_score: bool) -> str:
    """What follows a leg's sentence: the set's winner, or the moment if only the turn is over."""
    winner = after["winner"]
    if winner is not None:
        result = f"\nplayer_{winner} wins the set {HOW_WON[after['reason']]}."
        if not keeps_score:
            return result
        score = list(after["sets"])
        score[winner] += 1
        # In the order of the players' cards in the picture.
        return f"{result} Sets: player_1 has {score[1]}, and player_0 has {score[0]}."

    if any(after["dice"]):
        return ""
    lost_die = " The other die has no leg." if was_first_leg else ""
    return f"{lost_die} The moment is {record['moment']:+}."
