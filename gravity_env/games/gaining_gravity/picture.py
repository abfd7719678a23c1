"""The picture of Gaining Gravity: the board from above, and the see-saw from the side.

Positions are plain data, as position.py writes them. Lengths are in pixels.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from gravity_env.games.gaining_gravity.layout import ALL_LINES, CELL, Upright, Wide
from gravity_env.games.gaining_gravity.narration import HOW_WON
from gravity_env.games.gaining_gravity.options import FIRST_BLUE_LINE, LAST_LINE, ROWS, Options
from gravity_env.games.gaining_gravity.records import ACTIONS_PER_PIECE, DIRECTIONS
from gravity_env.pictures import look
from gravity_env.pictures.look import FAINT, GOLD, INK, NAMES, NIGHT, PANEL, PLAYERS, RAISED, mix
from gravity_env.pictures.scene import Box, Line, Point, Polygon, Scene, Text, circle

Position = dict[str, Any]
Piece = dict[str, Any]

BLUE = "#2a56c6"
ALARM = "#ff5d6c"
TALLEST_PILE = 46  # of the weights on the see-saw
TILTED_SLOPE = 0.06  # of the see-saw

# For each face, its pips as (across, down) from the centre. Each stands for its opposite too.
PIPS = {
    1: [(0, 0)],
    2: [(1, -1)],
    3: [(0, 0), (1, -1)],
    4: [(1, -1), (1, 1)],
    5: [(0, 0), (1, -1), (1, 1)],
    6: [(1, -1), (1, 0), (1, 1)],
}


class _Weight(NamedTuple):
    """A prey or a piece, as it weighs on the board."""

    player: int
    line: int
    column: int
    weight: int


def draw(
    layout: Wide,
    position: Position,
    trail: Sequence[Position],
    moment: int,
    landings: Mapping[int, Piece],
) -> Scene:
    """The picture of a position, with the spots to click for its legal actions.

    `trail` has the positions before this one, and `landings` the moved piece after each action.
    """
    options = layout.options
    scene = _backdrop(layout).overlay()
    trail = _latest_turn(position, trail)
    for player in (0, 1):
        _draw_card(scene, layout, position, player)
    _draw_dice(scene, layout, position, trail)
    _draw_legs(scene, layout, [*trail, position])

    weights = _uncarried_prey(options, position)
    for player, line, column, weight in weights:
        scene.add(*look.token(player, layout.centre(line, column), 12, str(weight)))
    mover_last = (1, 0) if position["mover"] == 0 else (0, 1)  # a knocking piece lies on top
    for player in mover_last:
        for number, piece in enumerate(position["pieces"][player]):
            _draw_piece(scene, layout, player, number, piece)
            weight = options.piece_weight + sum(piece["carrying"])
            weights.append(_Weight(player, piece["line"], piece["column"], weight))

    if not isinstance(layout, Upright):
        scene.add(Text((scene.width / 2, 98), _status(options, position), 17, INK))
        _draw_see_saw(scene, options, weights, moment, layout.bottom + 100)
    _draw_gauge(scene, options, moment, layout.gauge_y)
    if landings:
        _add_spots(scene, layout, position, landings)
    return scene


def _add_spots(
    scene: Scene, layout: Wide, position: Position, landings: Mapping[int, Piece]
) -> None:
    """Add the squares to click for each action, and the prompt that explains them."""
    own_pieces = position["pieces"][position["mover"]]
    must_pick_piece = len({action // ACTIONS_PER_PIECE for action in landings}) > 1
    for action, landed in landings.items():
        piece = own_pieces[action // ACTIONS_PER_PIECE]
        places = [piece, landed] if must_pick_piece else [landed]
        scene.spots[action] = []
        for place in places:
            square = layout.square(place["line"], place["column"])
            spot = Box(square.centre, square.width - 2, square.height - 2, 8)
            scene.spots[action].append(spot)
            scene.labels[spot] = f"Line {place['line']}, column {place['column']}"

    dice = [action % ACTIONS_PER_PIECE // DIRECTIONS for action in landings]
    faces = dict.fromkeys(str(position["dice"][die]) for die in dice)  # each once, in order
    pick = "a piece, then a lit square" if must_pick_piece else "a lit square"
    leg = "First" if all(position["dice"]) else "Second"
    scene.prompt = f"{leg} leg: pick {pick}, {' or '.join(faces)} away."


def _centre_of(layout: Wide, piece: Piece) -> Point:
    return layout.centre(piece["line"], piece["column"])


def _latest_turn(position: Position, trail: Sequence[Position]) -> Sequence[Position]:
    """The positions from which the latest turn's legs were made; none if a new set has begun."""
    if not trail:
        return []
    previous = trail[-1]
    if previous["sets"] != position["sets"] and position["winner"] is None:
        return []
    return trail[-1:] if previous["moved_piece"] is None else trail[-2:]


def _uncarried_prey(options: Options, position: Position) -> list[_Weight]:
    """The prey that lie on the board or on the blue squares."""
    prey = []
    for player, sign in enumerate((1, -1)):
        for line, column, weight in position["prey"][player]:
            prey.append(_Weight(player, line, column, weight))
        for place, weight in enumerate(position["banked"][player]):
            row, column = divmod(place, options.width)
            prey.append(_Weight(player, sign * (FIRST_BLUE_LINE + row), column, weight))
    return prey


def _sets_won(options: Options, position: Position, player: int) -> int:
    """A player's sets, with one that is shown as won. The rules count that only afterward."""
    sets = position["sets"][player]
    if position["winner"] == player:
        sets += 1
    return min(options.sets_to_win, sets)


def _status(options: Options, position: Position) -> str:
    winner = position["winner"]
    if winner is not None:
        wins_match = options.sets_to_win > 1 and position["sets"][winner] == options.sets_to_win
        prize = "match" if wins_match else "set"
        return f"{NAMES[winner]} wins the {prize} {HOW_WON[position['reason']]}"
    if position["turn"] == options.max_turns:
        return f"Stopped after {options.max_turns:,} turns"
    dice = " and ".join(str(die) for die in position["dice"] if die)
    return f"{NAMES[position['mover']]} to move {dice}" if dice else "A throw is due"


def _draw_card(scene: Scene, layout: Wide, position: Position, player: int) -> None:
    """Draw a player's name, its prey at home and its sets. The mover's or winner's card is lit."""
    options = layout.options
    colour = PLAYERS[player]
    is_small = isinstance(layout, Upright)
    margin = 6 if is_small else 30
    indent = 36 if is_small else 58
    y = 31 if is_small else 46
    left = margin if player else scene.width - margin - layout.card_width
    right = left + layout.card_width

    lit_player = position["mover"] if position["winner"] is None else position["winner"]
    edge = colour if player == lit_player else None
    out_of = "/" if is_small else " of "
    home = f"{len(position['banked'][player])}{out_of}{len(options.prey)} home"
    emblem_radius = 10 if is_small else 13
    scene.add(
        Box(((left + right) / 2, y), layout.card_width, layout.die_size + 14, 12, PANEL, edge),
        look.emblem(player, (left + indent / 2 + 1, y + 1), emblem_radius, None, colour, 4),
        Text((left + indent, y - 10), NAMES[player], 14 if is_small else 16, colour, "start"),
        Text((left + indent, y + 12), home, 13, FAINT, "start"),
    )

    # A dot for each set that is needed, filled in once it is won.
    step = min(11, 33 / options.sets_to_win) if is_small else min(17, 96 / options.sets_to_win)
    for number in range(options.sets_to_win):
        centre = (right - 0.3 * indent - step * (options.sets_to_win - 1 - number), y - 10)
        if number < _sets_won(options, position, player):
            scene.add(circle(centre, step / 3, colour, colour, 1))
        else:
            scene.add(circle(centre, step / 3, None, FAINT, 1))
    if not is_small:
        scene.add(Text((right - 11, y + 12), "sets", 13, FAINT, "end"))


def _draw_dice(scene: Scene, layout: Wide, position: Position, trail: Sequence[Position]) -> None:
    """Draw the two dice. A used die is dimmed, and shows the face that it had in `trail`."""
    size = layout.die_size
    y = 31 if isinstance(layout, Upright) else 46
    same_turn = [past for past in trail if past["turn"] == position["turn"]]
    thrown = same_turn[0]["dice"] if same_turn else (0, 0)
    for die, face in enumerate(position["dice"]):
        x = scene.width / 2 + 1.25 * size * (die - 0.5)
        scene.add(Box((x, y), size, size, 9, INK if face else PANEL))
        pip_colour = NIGHT if face else mix(PANEL, INK, 0.25)
        for across, down in PIPS.get(face or thrown[die], ()):
            for offset in (size / 4, -size / 4):
                pip = (x + offset * across, y + offset * down)
                scene.add(circle(pip, size / 11, pip_colour))


@lru_cache(maxsize=4)
def _backdrop(layout: Wide) -> Scene:
    """The sky and the empty board, which are the same in every position."""
    scene = look.night_sky(layout.bottom + layout.room_below, layout.width)
    board = layout.board
    scene.add(Box(board.centre, board.width + 12, board.height + 12, 10, PANEL))
    for line in ALL_LINES:
        colour = _line_colour(line)
        for column in range(layout.options.width):
            shade = mix(colour, PANEL, 0.22 * ((line + column) % 2))  # as on a chessboard
            square = layout.square(line, column)
            scene.add(Box(square.centre, square.width - 3, square.height - 3, 0, shade))
        scene.add(Text(layout.line_label(line), f"{line:+}" if line else "0", 13, FAINT))
    for column in range(layout.options.width):
        scene.add(Text(layout.column_label(column), str(column), 13, FAINT))
    return scene


def _line_colour(line: int) -> str:
    if abs(line) > ROWS:
        return BLUE
    if line == 0:
        return mix(RAISED, INK, 0.2)
    owner = 1 if line < 0 else 0
    return mix(RAISED, PLAYERS[owner], 0.07)


def _draw_legs(scene: Scene, layout: Wide, positions: Sequence[Position]) -> None:
    """Draw an arrow for each leg that was made from one of these positions to the next."""
    for before, after in pairwise(positions):
        for player in (0, 1):
            for old, new in zip(before["pieces"][player], after["pieces"][player], strict=True):
                if _centre_of(layout, old) != _centre_of(layout, new):
                    _draw_arrow(scene, player, _centre_of(layout, old), _centre_of(layout, new))


def _draw_arrow(scene: Scene, player: int, start: Point, end: Point) -> None:
    (start_x, start_y), (end_x, end_y) = start, end
    share = 1 - 24 / math.dist(start, end)  # the arrow stops short of the piece
    tip = (start_x + share * (end_x - start_x), start_y + share * (end_y - start_y))
    colour = mix(PLAYERS[player], RAISED, 0.25)
    scene.add(circle(start, 5, colour))
    scene.arrow([start, tip], colour)


def _draw_piece(scene: Scene, layout: Wide, player: int, number: int, piece: Piece) -> None:
    # Player 1's triangle is a little smaller and lower than player 0's circle.
    x, y = _centre_of(layout, piece)
    scene.add(look.emblem(player, (x, y + player), 16 - 1.5 * player, NIGHT, PLAYERS[player], 4.5))
    if len(layout.options.pieces) > 1:
        scene.add(Text((x, y + 4 * player), str(number), 13, INK))
    else:
        scene.add(circle((x, y + 4 * player), 3.5, INK))

    load = sum(piece["carrying"])
    if load:
        width = 15 + 7 * len(str(load))
        badge = (x + 21 - width / 2, y - 14)
        scene.add(Box(badge, width, 15, 7, GOLD, NIGHT, 1), Text(badge, f"+{load}", 13, NIGHT))


def _draw_see_saw(
    scene: Scene, options: Options, weights: list[_Weight], moment: int, y: float
) -> None:
    """Draw the board from the side. It is level if the counterweight can slide out far enough."""
    middle = scene.width / 2
    slope = math.copysign(TILTED_SLOPE, moment) if abs(moment) > options.limit else 0.0

    def on_beam(line: float, up: float) -> Point:
        """The point that is `up` pixels above a line of the beam."""
        return middle + CELL * line + slope * up, y + slope * CELL * line - up

    def slab(line: float, reach: float, low: float, high: float, colour: str) -> Polygon:
        """A rectangle along the beam, which reaches `reach` lines to either side of `line`."""
        corners = [(-reach, low), (reach, low), (reach, high), (-reach, high)]
        return Polygon([on_beam(line + across, up) for across, up in corners], colour)

    # On each line, a pile with a slab for each player's weight there.
    totals: Counter[tuple[int, int]] = Counter()
    for player, line, _, weight in weights:
        totals[line, player] += weight
    heaviest_line = max(totals[line, 0] + totals[line, 1] for line in ALL_LINES)
    unit = min(5, TALLEST_PILE / heaviest_line)
    piles: Counter[int] = Counter()
    for (line, player), weight in sorted(totals.items()):
        below = piles[line]
        piles[line] += weight
        scene.add(slab(line, 0.3, 5 + unit * below, 4.5 + unit * piles[line], PLAYERS[player]))

    # The pivot, the beam and its blue ends.
    scene.add(Polygon([(middle, y), (middle + 32, y + 54), (middle - 32, y + 54)], RAISED))
    scene.add(slab(0, 7.5, -4, 4, mix(INK, RAISED, 0.3)))
    for sign in (1, -1):
        scene.add(slab(sign * 6.5, 1, -4, 4, mix(BLUE, INK, 0.15)))

    # The counterweight.
    levelling_line = -moment / options.counterweight
    x, top = on_beam(max(-LAST_LINE, min(LAST_LINE, levelling_line)), 0)
    body = [(x - 11, top + 17), (x + 11, top + 17), (x + 17, top + 42), (x - 17, top + 42)]
    scene.add(Line([(x, top), (x, top + 18)], GOLD), circle((x, top), 4, GOLD, NIGHT, 1))
    scene.add(Polygon(body, GOLD), Text((x, top + 30), str(options.counterweight), 15, NIGHT))


def _draw_gauge(scene: Scene, options: Options, moment: int, y: float) -> None:
    """Draw a bar that shows the moment between its two limits, with a caption."""
    middle = scene.width / 2
    share = max(-1, min(1, moment / options.limit))
    reach = min(LAST_LINE * CELL, middle - 30)
    leader = 1 if moment < 0 else 0
    scene.add(Box((middle, y), 2 * reach, 10, 5, PANEL))
    if moment:
        scene.add(Box((middle + reach * share / 2, y), reach * abs(share), 10, 0, PLAYERS[leader]))
    for sign in (-1, 0, 1):
        x = middle + sign * reach
        scene.add(Line([(x, y - 8), (x, y + 8)], ALARM if sign else FAINT, 3))

    lacking = options.limit + 1 - abs(moment)
    if moment == 0:
        caption = f"Balanced: it tips past {options.limit}"
    elif lacking > 0:
        caption = f"Moment {moment:+}: {lacking} more tips it for {NAMES[leader]}"
    else:
        caption = f"Moment {moment:+}: past the limit"
    scene.add(Text((middle, y + 22), caption, 14, ALARM if abs(share) > 0.8 else FAINT))
