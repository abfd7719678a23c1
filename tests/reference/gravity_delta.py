"""Gravity Delta in plain Python, written without sight of the engine that it checks.

A node is a position dict, and nothing here changes a list or a dict that it was given. The starter
is None until it is drawn, and the private key `_thrown` counts the dice while a round's are thrown.
"""

import json

DEFAULTS = {"players": 4, "track_length": 30, "max_rounds": 1000}

SIDES = {"green": [6, 8, 10, 12], "yellow": [4, 6, 8, 10]}
FIRST_SHOVE, PUSH_FORWARD, PUSH_BACK = 16, 22, 23


def initial(options):
    players = options["players"]
    return {
        "spaces": [0] * players,
        "heights": [0] * players,
        "green": [0] * players,
        "yellow": [0] * players,
        "starter": None,
        "mover": None,
        "doubles": 0,
        "round": 0,
        "winner": None,
        "_thrown": 0,
    }


def kind(options, node):
    if node["winner"] is not None:
        return "won"
    if node["round"] >= options["max_rounds"]:
        return "truncated"
    return "decision" if node.get("_thrown") is None else "chance"


def chance_outcomes(options, node):
    if node["starter"] is None:
        outcomes = range(options["players"])
    else:
        colour, die = _next_die(options, node)
        outcomes = range(1, SIDES[colour][die] + 1)
    return [(outcome, 1 / len(outcomes)) for outcome in outcomes]


def throw(options, node, outcome):
    if node["starter"] is None:
        return {**node, "starter": outcome, "mover": outcome}
    colour, die = _next_die(options, node)
    thrown = node["_thrown"] + 1
    return {
        **node,
        colour: _with(node[colour], die, outcome),
        "_thrown": thrown if thrown < 2 * options["players"] else None,
    }


def legal_actions(options, node):
    if kind(options, node) != "decision":
        return []
    players, mover = options["players"], node["mover"]
    if not node["doubles"]:
        greens = [die for die in range(players) if node["green"][die]]
        yellows = [die for die in range(players) if node["yellow"][die]]
        return [4 * green + yellow for green in greens for yellow in yellows]
    actions = []
    for seats in range(1, players):
        actions.append(FIRST_SHOVE + 2 * (seats - 1))
        if node["spaces"][(mover + seats) % players] > 0:
            actions.append(FIRST_SHOVE + 2 * (seats - 1) + 1)
    if _riders(node, mover):
        actions += [PUSH_FORWARD, PUSH_BACK]
    return actions


def apply(options, node, action):
    if node["doubles"]:
        node = {**_use_doubles(options, node, action), "doubles": 0}
    else:
        node = _draft(options, node, action)
    if node["doubles"] or node["winner"] is not None:
        return node
    return _end_turn(options, node)


def position(node):
    public = {key: value for key, value in node.items() if not key.startswith("_")}
    return json.loads(json.dumps(public))


def returns(options, node):
    players = options["players"]
    if node["winner"] is None:
        return [0] * players
    return [1 if player == node["winner"] else -1 / (players - 1) for player in range(players)]


def best_actions(options, node, bot, depth=2):
    """`depth` is there only to match Gaining Gravity's signature."""
    to_round_end = {"greedy": False, "lookahead": True}[bot]
    return list(_best_choices(options, node, to_round_end))


def _with(items, index, item):
    return [*items[:index], item, *items[index + 1 :]]


def _next_die(options, node):
    colour, die = divmod(node["_thrown"], options["players"])
    return ("green", "yellow")[colour], die


def _stack(node, space):
    """The players on a space, from the bottom up."""
    players = [player for player, at in enumerate(node["spaces"]) if at == space]
    return sorted(players, key=lambda player: node["heights"][player])


def _riders(node, player):
    stack = _stack(node, node["spaces"][player])
    return [other for other in stack if node["heights"][other] > node["heights"][player]]


def _pull(options, node):
    """+1 toward the Home Ship, -1 toward the Black Hole, or 0."""
    here = node["spaces"][node["mover"]]
    masses = [options["track_length"], *(space for space in node["spaces"] if space > 0)]
    ahead = [space - here for space in masses if space > here]
    behind = [here - space for space in masses if space < here]
    if not behind:
        return 1
    if min(ahead) != min(behind):
        return 1 if min(ahead) < min(behind) else -1
    if len(ahead) != len(behind):
        return 1 if len(ahead) > len(behind) else -1
    return 0


def _move(options, node, group, distance):
    """Move markers that share a space, listed from the bottom up."""
    origin = node["spaces"][group[0]]
    target = min(max(origin + distance, 0), options["track_length"])
    if target == origin:
        return node
    stacks = {
        origin: [player for player in _stack(node, origin) if player not in group],
        target: _stack(node, target) + group,
    }
    spaces, heights = list(node["spaces"]), list(node["heights"])
    for space, stack in stacks.items():
        for height, player in enumerate(stack):
            spaces[player] = space
            heights[player] = height if space > 0 else 0
    winner = group[0] if target == options["track_length"] else node["winner"]
    return {**node, "spaces": spaces, "heights": heights, "winner": winner}


def _draft(options, node, action):
    green_die, yellow_die = divmod(action, 4)
    green, yellow = node["green"][green_die], node["yellow"][yellow_die]
    node = {
        **node,
        "green": _with(node["green"], green_die, 0),
        "yellow": _with(node["yellow"], yellow_die, 0),
    }
    if green == yellow:
        return {**node, "doubles": green}
    group = [node["mover"], *_riders(node, node["mover"])]
    return _move(options, node, group, (green - yellow) * _pull(options, node))


def _use_doubles(options, node, action):
    mover = node["mover"]
    # Even actions send the others toward the Home Ship.
    distance = node["doubles"] if action % 2 == 0 else -node["doubles"]
    if action in (PUSH_FORWARD, PUSH_BACK):
        node = _move(options, node, _riders(node, mover), distance)
        return _move(options, node, [mover], -distance)
    seats = (action - FIRST_SHOVE) // 2 + 1
    return _move(options, node, [(mover + seats) % options["players"]], distance)


def _end_turn(options, node):
    players = options["players"]
    if any(node["green"]):
        return {**node, "mover": (node["mover"] + 1) % players}
    starter = (node["starter"] + 1) % players
    return {**node, "starter": starter, "mover": starter, "round": node["round"] + 1, "_thrown": 0}


def _scores(node):
    spaces = node["spaces"]
    if node["winner"] is not None:
        return [1000 if player == node["winner"] else -1000 for player in range(len(spaces))]
    return [space - (sum(spaces) - space) / (len(spaces) - 1) for space in spaces]


def _outlook(options, node, to_round_end):
    """Every player's score where the search ends, just after a decision that led to `node`."""
    if kind(options, node) != "decision" or not (to_round_end or node["doubles"]):
        return _scores(node)
    tied = _best_choices(options, node, to_round_end).values()
    return [sum(scores) / len(tied) for scores in zip(*tied, strict=True)]


def _best_choices(options, node, to_round_end):
    """The mover's equally best actions, each with the scores that it leads to."""
    mover = node["mover"]
    choices = {
        action: _outlook(options, apply(options, node, action), to_round_end)
        for action in legal_actions(options, node)
    }
    best = max(scores[mover] for scores in choices.values())
    return {action: scores for action, scores in choices.items() if best - scores[mover] <= 1e-9}
