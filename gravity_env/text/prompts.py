"""A decision as a prompt, and its legal moves in the game's notation."""

from gravity_env.errors import InputError, brief
from gravity_env.games.state import State
from gravity_env.games.wording import Wording, can_be_told_apart

HOW_TO_ANSWER = (
    "Choose the move that gives you the best chance to win. "
    'End your reply with a line that has "Move:" and then your move.'
)


def prompt(state: State, *, list_moves: bool = False) -> str:
    """All that the player to act needs: the rules, how to write a move, and the position.

    It tells nothing of what a move leads to. The position comes last, so that the prompts of one
    game begin alike.

    Args:
        list_moves: list the legal moves too. Without it, the player works them out from the rules.
    """
    wording = _checked(state).game.wording
    rules = "\n".join(f"- {rule}" for rule in wording.rules(state))
    sections = [f"You are playing {state.game.title}.", f"Rules:\n{rules}"]
    if how_to_write := wording.how_to_write(state):
        sections.append(f"Notation:\n{how_to_write}")
    sections.append(f"Position:\n{wording.position(state)}")
    if list_moves or not how_to_write:
        sections.append(f"Legal moves:\n{_list_of_moves(state)}")
    return "\n\n".join([*sections, HOW_TO_ANSWER])


def moves(state: State) -> dict[int, str]:
    """The notation of each legal action. A throw and a finished game have none.

    >>> position = {"spaces": [3, 0, 5], "heights": [0, 0, 0], "starter": 1, "mover": 0}
    >>> position |= {"green": [0, 4, 0], "yellow": [0, 0, 2]}
    >>> moves(load_game("short").state_from_dict(position))
    {6: 'green d8 yellow d8'}
    """
    if not isinstance(state, State):
        raise InputError(f"Expected a State, such as env.game_state() gives, not {brief(state)}.")
    wording = state.game.wording
    notations = {action: wording.notation(state, action) for action in state.legal_actions()}
    if not can_be_told_apart(notations.values()):
        raise InputError(
            f"{type(wording).__name__}.notation must give each legal action words of its own, "
            f"which differ in more than case and emphasis. It gave {brief(notations)}."
        )
    return notations


def _checked(state: State) -> State:
    if not moves(state):
        why = "a throw is due: call sample_chance first" if state.is_chance else "the game is over"
        raise InputError(f"Only a decision has a prompt, and here {why}.")
    return state


def _list_of_moves(state: State) -> str:
    game = state.game
    has_notation = type(game.wording).notation is not Wording.notation
    lines = []
    for action, notation in moves(state).items():
        # A bare number says nothing, and only `describe` tells what it stands for.
        meaning = "" if has_notation else f" ({' '.join(game.describe(state, action).split())})"
        lines.append(f"- {notation}{meaning}")
    return "\n".join(lines)
