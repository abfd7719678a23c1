"""Gaining Gravity in plain text, as player 0 sees it."""

from typing import Any

from gravity_env.games.gaining_gravity.options import FIRST_BLUE_LINE, LAST_LINE, ROWS, Options

MARKS = "OA"  # a circle and a triangle


def draw_text(options: Options, position: dict[str, Any], moment: int) -> str:
    """The board, the score and whose turn it is.

    A piece is a capital letter, and a prey is a small letter with its weight.
    """
    cells = {}
    loads = []
    for player in (1 - position["mover"], position["mover"]):  # a knocking piece is drawn last
        mark = MARKS[player]
        sign = 1 if player == 0 else -1
        for line, column, weight in position["prey"][player]:
            cells[line, column] = f"{mark.lower()}{weight}"
        for place, weight in enumerate(position["banked"][player]):
            row, column = divmod(place, options.width)
            cells[sign * (FIRST_BLUE_LINE + row), column] = f"{mark.lower()}{weight}"
        for number, piece in enumerate(position["pieces"][player]):
            name = f"{mark}{number}" if len(options.pieces) > 1 else mark
            cells[piece["line"], piece["column"]] = name
            if piece["carrying"]:
                loads.append(f"{name} carries {' + '.join(map(str, piece['carrying']))}")

    rows = ["   " + "".join(f"{column:>3}" for column in range(options.width))]
    for line in range(-LAST_LINE, LAST_LINE + 1):
        empty = _empty_square(line)
        squares = (cells.get((line, column), empty) for column in range(options.width))
        rows.append(f"{line:>3}" + "".join(f"{square:>3}" for square in squares))

    score = "sets {}-{}".format(*position["sets"])
    rows.append(f"moment {moment:+} (limit {options.limit}), {score}, turn {position['turn']}")
    return "\n".join([*rows, *sorted(loads), _status(position)])


def _empty_square(line: int) -> str:
    if abs(line) > ROWS:
        return "~"  # a blue square
    return "-" if line == 0 else "."


def _status(position: dict[str, Any]) -> str:
    winner, mover = position["winner"], position["mover"]
    dice = " and ".join(str(die) for die in position["dice"] if die)
    if winner is not None:
        return f"player_{winner} ({MARKS[winner]}) wins by {position['reason']}"
    return f"player_{mover} ({MARKS[mover]}) to play {dice}" if dice else "stopped at max_turns"
