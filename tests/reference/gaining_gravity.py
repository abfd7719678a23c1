"""Gaining Gravity in plain Python, written without sight of the engine that it checks.

A node is a position dict. Nodes share the lists that they have in common, so nothing here changes
a list or a dict that it was given. The private keys are `_opening`, on the match's first throw, and
`_won`, the (player, reason) of a leg that has just decided the set.
"""

import json

DEFAULTS = {
    "layout": [
        ". . . P . . .",
        ". 2 . 2 . 2 .",
        "1 . 1 . 1 . 1",
        ". 1 . 1 . 1 .",
        ". . . . . . .",
    ],
    "piece_weight": 1,
    "counterweight": 7,
    "sideways": False,
    "split_dice": False,
    "carry": True,
    "sets_to_win": 3,
    "max_turns": 1000,
}

FACES = range(1, 7)
OPENINGS = [(10 * a + b, 1 / 30) for a in FACES for b in FACES if a != b]
THROWS = [(10 * a + b, (1 if a == b else 2) / 36) for a in FACES for b in FACES if a >= b]

# The sign of the lines on each player's half.
HALF = (1, -1)
# The change of (line, column) for player 0, clockwise from forward.
STEPS = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]
SIDEWAYS = (2, 6)


def initial(options):
    return {**_new_set(options, sets=[0, 0], starter=0), "_opening": True}


def kind(options, node):
    if node["winner"] is not None:
        return "won"
    if node["turn"] >= options["max_turns"]:
        return "truncated"
    return "decision" if any(node["dice"]) else "chance"


def chance_outcomes(options, node):
    return list(OPENINGS if node.get("_opening") else THROWS)


def throw(options, node, outcome):
    first, second = divmod(outcome, 10)
    if node.get("_opening"):
        node = {**node, "_opening": False, "mover": 0 if first > second else 1}
    node = {**node, "dice": [max(first, second), min(first, second)]}
    return node if _legs(options, node) else _end_turn(options, node)


def legal_actions(options, node):
    if kind(options, node) != "decision":
        return []
    return [action for action, _ in _moves(options, node)]


def apply(options, node, action):
    node = dict(_moves(options, node))[action]
    return _end_turn(options, node) if _turn_is_over(options, node) else node


def position(node):
    public = {key: value for key, value in node.items() if not key.startswith("_")}
    return json.loads(json.dumps(public))


def returns(options, node):
    if node["winner"] is None:
        return [0, 0]
    return [1 if player == node["winner"] else -1 for player in (0, 1)]


def best_actions(options, node, bot, depth=2):
    turns = {"greedy": 1, "lookahead": depth}[bot]
    values = {action: _leg_value(options, after, turns) for action, after in _moves(options, node)}
    best = max(values.values())
    return [action for action, value in values.items() if best - value <= 1e-9]


def _width(options):
    return len(options["layout"][0].replace(" ", ""))


def _new_set(options, sets, starter):
    pieces, prey = [[], []], [[], []]
    for line, row in zip(range(-5, 0), options["layout"], strict=True):
        for column, mark in enumerate(row.replace(" ", "")):
            mirrored = _width(options) - 1 - column
            if mark == "P":
                pieces[1].append({"line": line, "column": column, "carrying": []})
                pieces[0].append({"line": -line, "column": mirrored, "carrying": []})
            elif mark != ".":
                prey[0].append([line, column, int(mark)])
                prey[1].append([-line, mirrored, int(mark)])
    return {
        "pieces": pieces,
        "prey": [sorted(prey[0]), sorted(prey[1])],
        "banked": [[], []],
        "mover": starter,
        "dice": [0, 0],
        "moved_piece": None,
        "sets": sets,
        "turn": 0,
        "winner": None,
        "reason": None,
    }


def _with(items, index, item):
    return [*items[:index], item, *items[index + 1 :]]


def _weight(options, piece):
    return options["piece_weight"] + sum(piece["carrying"])


def _piece_at(node, player, line, column):
    for piece in node["pieces"][player]:
        if piece["line"] == line and piece["column"] == column:
            return piece
    return None


def _prey_at(node, player, line, column):
    for prey in node["prey"][player]:
        if prey[0] == line and prey[1] == column:
            return prey
    return None


def _target(node, number, die, direction):
    piece = node["pieces"][node["mover"]][number]
    reach = node["dice"][die] * HALF[node["mover"]]
    lines, columns = STEPS[direction]
    return piece["line"] + reach * lines, piece["column"] + reach * columns


def _may_land(options, node, number, line, column):
    mover, opponent = node["mover"], 1 - node["mover"]
    if abs(line) > 5 or not 0 <= column < _width(options):
        return False
    if _prey_at(node, opponent, line, column) or _piece_at(node, mover, line, column):
        return False
    victim = _piece_at(node, opponent, line, column)
    if victim is None:
        return True
    return _weight(options, node["pieces"][mover][number]) > _weight(options, victim)


def _legs(options, node):
    """Every (piece, die, direction) that can be played, whatever becomes of the other die."""
    numbers = range(len(node["pieces"][node["mover"]]))
    if node["moved_piece"] is not None and not options["split_dice"]:
        numbers = [node["moved_piece"]]
    dice = [die for die in (0, 1) if node["dice"][die]]
    if node["dice"][0] == node["dice"][1]:
        dice = dice[:1]
    directions = [each for each in range(8) if options["sideways"] or each not in SIDEWAYS]
    return [
        (number, die, direction)
        for number in numbers
        for die in dice
        for direction in directions
        if _may_land(options, node, number, *_target(node, number, die, direction))
    ]


def _land(options, node, number, die, direction):
    """The node straight after a leg, before anything that the end of a turn brings."""
    mover = node["mover"]
    line, column = _target(node, number, die, direction)
    carrying = node["pieces"][mover][number]["carrying"]
    lying, banked = node["prey"][mover], node["banked"][mover]
    knocks = _piece_at(node, 1 - mover, line, column) is not None

    if caught := _prey_at(node, mover, line, column):
        lying = [prey for prey in lying if prey != caught]
        carrying = [*carrying, caught[2]]
    if not knocks and (line * HALF[mover] >= 0 or not options["carry"]):
        carrying, banked = [], banked + carrying
    pieces = _with(
        node["pieces"][mover], number, {"line": line, "column": column, "carrying": carrying}
    )

    won = None
    if knocks:
        won = (mover, "knock")
    elif not lying and not any(piece["carrying"] for piece in pieces):
        won = (mover, "home")
    return {
        **node,
        "pieces": _with(node["pieces"], mover, pieces),
        "prey": _with(node["prey"], mover, lying),
        "banked": _with(node["banked"], mover, banked),
        "dice": _with(node["dice"], die, 0),
        "moved_piece": number,
        "_won": won,
    }


def _moves(options, node):
    """Each legal action, in order, with the node straight after its leg."""
    moves = [
        (16 * number + 8 * die + direction, _land(options, node, number, die, direction))
        for number, die, direction in _legs(options, node)
    ]
    if node["moved_piece"] is not None:
        return moves
    complete = [
        (action, after) for action, after in moves if after["_won"] or _legs(options, after)
    ]
    return complete or moves


def _turn_is_over(options, node):
    return bool(node["_won"]) or not any(node["dice"]) or not _legs(options, node)


def _moment(options, node):
    moment = 0
    for player in (0, 1):
        for piece in node["pieces"][player]:
            moment += _weight(options, piece) * piece["line"]
        for line, _, weight in node["prey"][player]:
            moment += weight * line
        for place, weight in enumerate(node["banked"][player]):
            moment += weight * HALF[player] * (6 if place < _width(options) else 7)
    return moment


def _set_result(options, node):
    """The (winner, reason) of the set as a turn ends, or None if play goes on."""
    if node.get("_won"):
        return node["_won"]
    moment = _moment(options, node)
    if abs(moment) > 7 * options["counterweight"]:
        return (0 if moment > 0 else 1, "tilt")
    return None


def _end_turn(options, node):
    result = _set_result(options, node)
    node = {**node, "dice": [0, 0], "moved_piece": None, "turn": node["turn"] + 1}
    if result is None:
        return {**node, "mover": 1 - node["mover"]}
    winner, reason = result
    sets = _with(node["sets"], winner, node["sets"][winner] + 1)
    if sets[winner] < options["sets_to_win"]:
        return _new_set(options, sets, starter=1 - winner)
    return {**node, "sets": sets, "winner": winner, "reason": reason}


def _work_left(node, player):
    lying = sum(weight + 1 for _, _, weight in node["prey"][player])
    carried = sum(weight + 1 for piece in node["pieces"][player] for weight in piece["carrying"])
    return lying + carried / 4


def _estimate(options, node):
    mover = node["mover"]
    lead = _work_left(node, 1 - mover) - _work_left(node, mover)
    x = 0.12 * (lead + 0.04 * _moment(options, node) * HALF[mover])
    return x / (1 + abs(x))


def _leg_value(options, node, turns):
    """The worth of a leg just played to its mover, with `turns` to search, this one included."""
    if not _turn_is_over(options, node):
        return _throw_value(options, node, turns)
    return _turn_value(options, node, turns)


def _throw_value(options, node, turns):
    values = [_leg_value(options, after, turns) for _, after in _moves(options, node)]
    return max(values) if values else _turn_value(options, node, turns)


def _turn_value(options, node, turns):
    if result := _set_result(options, node):
        return 1 if result[0] == node["mover"] else -1
    if turns == 1:
        return _estimate(options, node)
    reply = {**node, "mover": 1 - node["mover"], "moved_piece": None}
    return -sum(
        chance * _throw_value(options, {**reply, "dice": list(divmod(outcome, 10))}, turns - 1)
        for outcome, chance in THROWS
    )
