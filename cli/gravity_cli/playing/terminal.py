"""Playing in the terminal."""

import time

from gravity_cli.common import printable
from gravity_cli.playing.sitting import Sitting, hint
from gravity_env import InputError
from gravity_env.files import reserved, writing

HELP = "Type a move's number, or: hint, undo, rules, save FILE, quit."


def play_in_terminal(sitting: Sitting, pace: float) -> None:
    """Play to the end, or until the person quits."""
    for seat, agent in enumerate(sitting.seats):
        print(printable(f"player_{seat} is {agent.name}"))
    told = 0
    while True:
        for frame in sitting.story.frames[told:]:
            print(*frame.lines, sep="\n")
        told = len(sitting.story.frames)
        if sitting.mover and not sitting.waits_for_person:
            time.sleep(pace)
            sitting.advance()
            continue
        print(f"\n{sitting.story.state}\n")
        if (sitting.mover is None and sitting.undo_frame is None) or not _ask(sitting):
            return


def _ask(sitting: Sitting) -> bool:
    """Take commands until one changes the game. Returns whether to go on."""
    moves = {str(number): move for number, move in enumerate(sitting.moves().items(), 1)}
    for number, (_, words) in moves.items():
        print(f"{number:>3}  {words}")
    print(HELP if moves else "The game is over. Type undo, save FILE or quit.")
    while True:
        try:
            word, _, rest = input("> ").strip().partition(" ")
        except EOFError:
            return False
        try:
            match word.lower():
                case "q" | "quit":
                    return False
                case number if number in moves:
                    sitting.play(moves[number][0])
                    return True
                case "u" | "undo":
                    sitting.undo()
                    return True
                case "h" | "hint":
                    source, chances = hint(sitting.story.state, [a.name for a in sitting.seats])
                    print(f"{source}:")
                    for number, (action, words) in moves.items():
                        print(f"{number:>3}  {chances[action]:6.1%}  {words}")
                case "r" | "rules":
                    print(*sitting.game.rules_in_brief(), sep="\n")
                case "s" | "save" if rest:
                    with reserved(rest.strip()) as path, writing(path) as file:
                        file.write(sitting.record())
                    print("Saved.")
                case _:
                    print(HELP)
        except (InputError, OSError) as error:
            print(error)
