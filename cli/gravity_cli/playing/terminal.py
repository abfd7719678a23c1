"""Playing in the terminal."""

import time

from gravity_cli.common import printable
from gravity_cli.playing.evaluators import evaluator_for_mover
from gravity_cli.playing.session import Session
from gravity_env import InputError
from gravity_env.storage.files import reserved, writing

HELP = "Type a move's number, or: hint, undo, rules, save FILE, quit."


def play_in_terminal(session: Session, pace: float) -> None:
    """Play to the end, or until the person quits. An agent waits `pace` seconds to move."""
    for seat, agent in enumerate(session.seats):
        print(printable(f"player_{seat} is {agent.name}"))

    frames_printed = 0
    while True:
        for frame in session.history.frames[frames_printed:]:
            print(*frame.lines, sep="\n")
        frames_printed = len(session.history.frames)

        if session.mover and not session.waits_for_person:
            time.sleep(pace)
            session.advance()
            continue

        print(f"\n{session.history.state}\n")
        # A finished game still takes commands if the person has a move to undo.
        if session.mover is None and session.undo_frame is None:
            return
        if not _ask(session):
            return


def _ask(session: Session) -> bool:
    """Take commands until one changes the game, and return True. Return False to quit."""
    # Each move's action and description, by the number that the person types.
    moves = {str(number): move for number, move in enumerate(session.moves().items(), 1)}
    for number, (_, words) in moves.items():
        print(f"{number:>3}  {words}")
    print(HELP if moves else "The game is over. Type undo, save FILE or quit.")

    while True:
        try:
            command, _, argument = input("> ").strip().partition(" ")
        except EOFError:
            return False
        try:
            match command.lower():
                case "q" | "quit":
                    return False
                case number if number in moves:
                    action, _ = moves[number]
                    session.play(action)
                    return True
                case "u" | "undo":
                    session.undo()
                    return True
                case "h" | "hint":
                    state = session.history.state
                    evaluator = evaluator_for_mover(state, [agent.name for agent in session.seats])
                    print(evaluator.caption(f"player_{state.current_player}"))
                    chances = evaluator.chances(state)
                    for number, (action, words) in moves.items():
                        print(f"{number:>3}  {chances[action]:6.1%}  {words}")
                case "r" | "rules":
                    print(*session.game.rules_in_brief(), sep="\n")
                case "s" | "save" if argument:
                    with reserved(argument.strip()) as path, writing(path) as file:
                        file.write(session.record())
                    print("Saved.")
                case _:
                    print(HELP)
        except (InputError, OSError) as error:
            print(error)
