"""The picture of Gaining Gravity: the board from above, and the see-saw from the side."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from gravity_env.games.gaining_gravity.layout import CELL, LINES, Upright, Wide
from gravity_env.games.gaining_gravity.narration import WAYS
from gravity_env.games.gaining_gravity.options import ROWS, Options
from gravity_env.pictures import look
from gravity_env.pictures.look import FAINT, GOLD, INK, NAMES, NIGHT, PANEL, PLAYERS, RAISED, mix
from gravity_env.pictures.scene import Box, Line, Point, Polygon, Scene, Text, circle

Position = dict[str, Any]

BLUE, ALARM = "#2a56c6", "#ff5d6c"
TALLEST_PILE = 46
PIPS = {  # a face's pips, each with the one opposite it
    1: [(0, 0)],
    2: [(1, -1)],
    3: [(0, 0), (1, -1)],
    4: [(1, -1), (1, 1)],
    5: [(0, 0), (1, -1), (1, 1)],
    6: [(1, -1), (1, 0), (1, 1)],
}


def draw(
    layout: Wide,
    position: Position,
    trail: Sequence[Position],
    moment: int,
    landings: Mapping[int, Position],
) -> Scene:
    """`trail` has the positions before this one, and `landings` the piece after each action."""
    options, scene = layout.options, _backdrop(layout).overlay()
    trail = _latest_turn(position, trail)
    for player in (0, 1):
        _card(scene, layout, position, player)
    _dice(scene, layout, position, trail)
    _last_legs(scene, layout, [*trail, position])
    things = _things(options, position)
    for player, line, column, weight in things:
        scene.add(*look.token(player, layout.at(line, column), 12, str(weight)))
    for player in (1, 0) if position["mover"] == 0 else (0, 1):  # a knocking piece lies on top
        for number, piece in enumerate(position["pieces"][player]):
            _piece(scene, layout, player, number, piece)
            weight = options.piece_weight + sum(piece["carrying"])
            things.append((player, piece["line"], piece["column"], weight))
    if not isinstance(layout, Upright):
        scene.add(Text((scene.width / 2, 98), _status(options, position), 17, INK))
        _see_saw(scene, options, things, moment, layout.bottom + 100)
    _gauge(scene, options, moment, layout.gauge)
    if landings:
        _offer(scene, layout, position, landings)
    return scene


def _offer(
    scene: Scene, layout: Wide, position: Position, landings: Mapping[int, Position]
) -> None:
    own, several = position["pieces"][position["mover"]], len({a // 16 for a in landings}) > 1
    for action, landed in landings.items():
        places = [own[action // 16], landed] if several else [landed]
        squares = (layout.square(place["line"], place["column"]) for place in places)
        scene.spots[action] = [Box(s.centre, s.width - 2, s.height - 2, 8) for s in squares]
        for spot, place in zip(scene.spots[action], places, strict=True):
            scene.labels[spot] = f"Line {place['line']}, column {place['column']}"
    dice = list(dict.fromkeys(str(position["dice"][action % 16 // 8]) for action in landings))
    pick = "a piece, then a lit square" if several else "a lit square"
    leg = "First" if all(position["dice"]) else "Second"
    scene.prompt = f"{leg} leg: pick {pick}, {' or '.join(dice)} away."


def _place(layout: Wide, piece: Position) -> Point:
    return layout.at(piece["line"], piece["column"])


def _latest_turn(position: Position, trail: Sequence[Position]) -> Sequence[Position]:
    """The positions from which the latest turn's legs were made; none if a new set has begun."""
    if not trail or (trail[-1]["sets"] != position["sets"] and position["winner"] is None):
        return []
    return trail[-1:] if trail[-1]["moved_piece"] is None else trail[-2:]


def _things(options: Options, position: Position) -> list[tuple[int, int, int, int]]:
    """The owner, line, column and weight of each prey that is not being carried."""
    things = []
    for player, side in enumerate((1, -1)):
        things += [
            (player, line, column, weight) for line, column, weight in position["prey"][player]
        ]
        for place, weight in enumerate(position["banked"][player]):
            row, column = divmod(place, options.width)
            things.append((player, side * (ROWS + 1 + row), column, weight))
    return things


def _sets(options: Options, position: Position, player: int) -> int:
    """A set that is shown as won counts, though the rules count it only as they clear the board."""
    return min(options.sets_to_win, position["sets"][player] + (position["winner"] == player))


def _status(options: Options, position: Position) -> str:
    if (winner := position["winner"]) is not None:
        whole = position["sets"][winner] == options.sets_to_win > 1
        return f"{NAMES[winner]} wins the {'match' if whole else 'set'} {WAYS[position['reason']]}"
    if position["turn"] == options.max_turns:
        return f"Stopped after {options.max_turns:,} turns"
    dice = " and ".join(str(die) for die in position["dice"] if die)
    return f"{NAMES[position['mover']]} to move {dice}" if dice else "A throw is due"


def _card(scene: Scene, layout: Wide, position: Position, player: int) -> None:
    options, colour, is_small = layout.options, PLAYERS[player], isinstance(layout, Upright)
    margin, indent, y = (6, 36, 31) if is_small else (30, 58, 46)
    left = margin if player else scene.width - margin - layout.card
    right = left + layout.card
    active = player == (position["mover"] if position["winner"] is None else position["winner"])
    home = f"{len(position['banked'][player])}{'/' if is_small else ' of '}{len(options.prey)} home"
    edge = colour if active else None
    scene.add(
        Box(((left + right) / 2, y), layout.card, layout.die + 14, 12, PANEL, edge),
        look.emblem(
            player, (left + indent / 2 + 1, y + 1), 10 if is_small else 13, None, colour, 4
        ),
        Text((left + indent, y - 10), NAMES[player], 14 if is_small else 16, colour, "start"),
        Text((left + indent, y + 12), home, 13, FAINT, "start"),
    )
    step = min(11, 33 / options.sets_to_win) if is_small else min(17, 96 / options.sets_to_win)
    for number in range(options.sets_to_win):
        centre = (right - 0.3 * indent - step * (options.sets_to_win - 1 - number), y - 10)
        won = number < _sets(options, position, player)
        scene.add(circle(centre, step / 3, colour if won else None, colour if won else FAINT, 1))
    if not is_small:
        scene.add(Text((right - 11, y + 12), "sets", 13, FAINT, "end"))


def _dice(scene: Scene, layout: Wide, position: Position, trail: Sequence[Position]) -> None:
    size, y = layout.die, 31 if isinstance(layout, Upright) else 46
    for die, face in enumerate(position["dice"]):
        x = scene.width / 2 + 1.25 * size * (die - 0.5)
        scene.add(Box((x, y), size, size, 9, INK if face else PANEL))
        same_turn = [past for past in trail if past["turn"] == position["turn"]]
        shown = face or (same_turn[0]["dice"][die] if same_turn else 0)
        for across, down in PIPS.get(shown, ()):
            for reach in (size / 4, -size / 4):
                pip = (x + reach * across, y + reach * down)
                scene.add(circle(pip, size / 11, NIGHT if face else mix(PANEL, INK, 0.25)))


@lru_cache(maxsize=4)
def _backdrop(layout: Wide) -> Scene:
    scene, board = look.night_sky(layout.bottom + layout.below, layout.width), layout.board
    scene.add(Box(board.centre, board.width + 12, board.height + 12, 10, PANEL))
    for line in LINES:
        half = mix(RAISED, PLAYERS[line < 0], 0.07)
        colour = BLUE if abs(line) > ROWS else half if line else mix(RAISED, INK, 0.2)
        for column in range(layout.options.width):
            shade = mix(colour, PANEL, 0.22 * ((line + column) % 2))
            square = layout.square(line, column)
            scene.add(Box(square.centre, square.width - 3, square.height - 3, 0, shade))
        scene.add(Text(layout.line_label(line), f"{line:+}" if line else "0", 13, FAINT))
    for column in range(layout.options.width):
        scene.add(Text(layout.column_label(column), str(column), 13, FAINT))
    return scene


def _last_legs(scene: Scene, layout: Wide, positions: Sequence[Position]) -> None:
    for before, after in pairwise(positions):
        for player in (0, 1):
            for old, new in zip(before["pieces"][player], after["pieces"][player], strict=True):
                start, end = _place(layout, old), _place(layout, new)
                if length := math.dist(start, end):
                    share, colour = 1 - 24 / length, mix(PLAYERS[player], RAISED, 0.25)
                    tip = (
                        start[0] + share * (end[0] - start[0]),
                        start[1] + share * (end[1] - start[1]),
                    )
                    scene.add(circle(start, 5, colour))
                    scene.arrow([start, tip], colour)


def _piece(scene: Scene, layout: Wide, player: int, number: int, piece: Position) -> None:
    (x, y), load = _place(layout, piece), sum(piece["carrying"])
    scene.add(look.emblem(player, (x, y + player), 16 - 1.5 * player, NIGHT, PLAYERS[player], 4.5))
    if len(layout.options.pieces) > 1:
        scene.add(Text((x, y + 4 * player), str(number), 13, INK))
    else:
        scene.add(circle((x, y + 4 * player), 3.5, INK))
    if load:
        width = 15 + 7 * len(str(load))
        badge = (x + 21 - width / 2, y - 14)
        scene.add(Box(badge, width, 15, 7, GOLD, NIGHT, 1), Text(badge, f"+{load}", 13, NIGHT))


def _see_saw(
    scene: Scene, options: Options, things: list[tuple[int, int, int, int]], moment: int, y: float
) -> None:
    """It lies level for as long as the counterweight can slide out far enough."""
    middle = scene.width / 2
    slope = 0.06 * ((moment > options.limit) - (moment < -options.limit))

    def on_beam(line: float, up: float) -> Point:
        return middle + CELL * line + slope * up, y + slope * CELL * line - up

    def slab(line: float, reach: float, low: float, high: float, colour: str) -> Polygon:
        corners = [(-reach, low), (reach, low), (reach, high), (-reach, high)]
        return Polygon([on_beam(line + across, up) for across, up in corners], colour)

    weights, piles = Counter[tuple[int, int]](), Counter[int]()
    for player, line, _, weight in things:
        weights[line, player] += weight
    unit = min(5, TALLEST_PILE / max(weights[line, 0] + weights[line, 1] for line in LINES))
    for (line, player), weight in sorted(weights.items()):
        low, piles[line] = piles[line], piles[line] + weight
        scene.add(slab(line, 0.3, 5 + unit * low, 4.5 + unit * piles[line], PLAYERS[player]))
    scene.add(Polygon([(middle, y), (middle + 32, y + 54), (middle - 32, y + 54)], RAISED))
    scene.add(slab(0, 7.5, -4, 4, mix(INK, RAISED, 0.3)))
    scene.add(*(slab(side * 6.5, 1, -4, 4, mix(BLUE, INK, 0.15)) for side in (1, -1)))
    x, top = on_beam(max(-7, min(7, -moment / options.counterweight)), 0)
    body = [(x - 11, top + 17), (x + 11, top + 17), (x + 17, top + 42), (x - 17, top + 42)]
    scene.add(Line([(x, top), (x, top + 18)], GOLD), circle((x, top), 4, GOLD, NIGHT, 1))
    scene.add(Polygon(body, GOLD), Text((x, top + 30), str(options.counterweight), 15, NIGHT))


def _gauge(scene: Scene, options: Options, moment: int, y: float) -> None:
    middle, share = scene.width / 2, max(-1, min(1, moment / options.limit))
    reach = min(7 * CELL, middle - 30)
    scene.add(Box((middle, y), 2 * reach, 10, 5, PANEL))
    if moment:
        scene.add(
            Box((middle + reach * share / 2, y), reach * abs(share), 10, 0, PLAYERS[moment < 0])
        )
    for side in (-1, 0, 1):
        x = middle + side * reach
        scene.add(Line([(x, y - 8), (x, y + 8)], ALARM if side else FAINT, 3))
    spare = options.limit + 1 - abs(moment)
    words = f"{spare} more tips it for {NAMES[moment < 0]}" if spare > 0 else "past the limit"
    words = f"Moment {moment:+}: {words}" if moment else f"Balanced: it tips past {options.limit}"
    scene.add(Text((middle, y + 22), words, 14, ALARM if abs(share) > 0.8 else FAINT))
