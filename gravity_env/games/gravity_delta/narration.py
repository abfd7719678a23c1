"""Throws and actions of Gravity Delta in the rulebook's words."""

from gravity_env.engine.interface import NOBODY
from gravity_env.games.gravity_delta.drawing import PULLS
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import (
    FIRST_PUSH,
    FIRST_SHOVE,
    GREEN_DICE,
    YELLOW_DICE,
)
from gravity_env.games.gravity_delta.track import BLACK_HOLE, unpack
from gravity_env.games.state import State


def rules_in_brief(options: Options) -> list[str]:
    length = "a drawn number of spaces" if options.num_levels else f"{options.track_length} spaces"
    return [
        f"Be the first to reach the Home Ship, {length} from the Black Hole.",
        "Each round all dice are thrown. In turn, take one green and one yellow die, and move "
        "green less yellow toward your pull. A negative number goes against it.",
        "Your pull points at the nearest mass: the Home Ship, or a player outside the Black Hole. "
        "If two are equally near, the side with more masses pulls. If those are equal too, the "
        "pull is cancelled and you stay.",
        "Land on a player and you ride on it: its own moves carry you. Of a stack that arrives, "
        "the lowest wins.",
        "With equal dice you do not move. Shove another player that far either way, or push your "
        "riders one way and go the other yourself.",
        "Whoever is shoved or pushed to the Home Ship wins too.",
        "Each round is started by the next seat.",
    ]


def options_in_words(options: Options) -> dict[str, str]:
    """For each option, its value in words that follow "with"."""
    return {
        "players": f"{options.players} players",
        "track_length": f"a track of {options.track_length} spaces",
        "max_rounds": f"at most {options.max_rounds:,} rounds",
    }


def describe_throw(state: State, outcome: int) -> str:
    """One chance outcome in words. Dice get none until the last one completes the throw."""
    after = state.apply(outcome)
    if state.to_record()["mover"] == NOBODY:
        return f"player_{outcome} takes the starting marker."
    if after.is_chance:
        return ""
    position = after.to_dict()
    dice = (f"{colour} {' '.join(map(str, position[colour]))}" for colour in ("green", "yellow"))
    return f"Round {position['round'] + 1}: player_{position['starter']} throws {', '.join(dice)}."


def describe_action(state: State, action: int, pull: int) -> str:
    """An action in words, with every marker that it moves. `pull` is the mover's."""
    before = state.to_dict()
    after = state.apply(action)
    players = state.game.num_players
    mover = before["mover"]
    way = PULLS[-1 if action % 2 else 1]  # of a shove or a push

    if action >= FIRST_PUSH:
        phrase = f"pushes its riders by {before['doubles']} {way}"
    elif action >= FIRST_SHOVE:
        shoved = (mover + (action - FIRST_SHOVE) // 2 + 1) % players
        phrase = f"shoves player_{shoved} by {before['doubles']} {way}"
    else:
        green_die, yellow_die = divmod(action, 4)
        green = before["green"][green_die]
        yellow = before["yellow"][yellow_die]
        phrase = f"takes green {green} (d{GREEN_DICE[green_die]}) "
        phrase += f"and yellow {yellow} (d{YELLOW_DICE[yellow_die]})"
        if green == yellow:
            return f"  player_{mover} {phrase}: doubles."
        phrase += f", {green - yellow:+} with the pull {PULLS[pull]}"

    won = "" if after.winner is None else f"\nplayer_{after.winner} reaches the Home Ship and wins."
    moves = _describe_moves(before["spaces"], after) or "nobody moves"
    return f"  player_{mover} {phrase}: {moves}.{won}"


def _describe_moves(spaces_before: list[int], after: State) -> str:
    """Each marker that changed its space, from the back of the track and the bottom of a stack."""
    spaces, heights = unpack(int(after.to_record()["track"]), len(spaces_before))
    markers = list(zip(spaces, heights, strict=True))
    moves = []
    for player in sorted(range(len(markers)), key=lambda player: markers[player]):
        space, height = markers[player]
        if space != spaces_before[player]:
            place = "the Black Hole" if space == BLACK_HOLE else str(space)
            riding = f", riding player_{markers.index((space, height - 1))}" if height else ""
            moves.append(f"player_{player} goes from {spaces_before[player]} to {place}{riding}")
    return "; ".join(moves)
