"""The picture of Gravity Delta: a track that winds from the Black Hole to the Home Ship."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from gravity_env.games.gravity_delta.drawing import PULLS
from gravity_env.games.gravity_delta.layout import Layout, PlainPosition
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import (
    FIRST_PUSH,
    FIRST_SHOVE,
    GREEN_DICE,
    YELLOW_DICE,
)
from gravity_env.games.gravity_delta.track import BLACK_HOLE
from gravity_env.pictures import look
from gravity_env.pictures.look import FAINT, GOLD, INK, NAMES, NIGHT, PANEL, PLAYERS, RAISED, mix
from gravity_env.pictures.scene import (
    Box,
    Line,
    Point,
    Polygon,
    Scene,
    Text,
    circle,
    regular_polygon,
)


class _Tray(NamedTuple):
    """How the dice of one colour are shown."""

    sizes: tuple[int, ...]
    paint: str
    verb: str  # what the colour does to a move


class _DieShape(NamedTuple):
    """The regular polygon that stands for a die."""

    corners: int
    turn: int  # in degrees
    max_radius: int


TRAYS_HEIGHT = 128
TRAYS = {
    "green": _Tray(GREEN_DICE, "#4ade80", "adds"),
    "yellow": _Tray(YELLOW_DICE, "#fde047", "subtracts"),
}
DIE_SHAPES = {
    4: _DieShape(3, 0, 32),
    6: _DieShape(4, 45, 30),
    8: _DieShape(4, 0, 29),
    10: _DieShape(5, 0, 27),
    12: _DieShape(6, 0, 27),
}
VIOLET = "#8b5cf6"
CYAN = "#22a8c8"

_BEND_SEGMENTS = 20  # of the curve from one row of the track to the next
_ARC_SEGMENTS = 32  # of the arrow that shows a marker's last move


def draw(
    layout: Layout,
    position: PlainPosition,
    trail: Sequence[PlainPosition],
    pull: int,
    after_doubles: Mapping[int, PlainPosition],
) -> Scene:
    """The picture of a position, with the spots to click for each legal action.

    Args:
        trail: the positions before this one.
        pull: the mover's pull.
        after_doubles: the position after each legal shove or push, if one is due.
    """
    options = layout.options
    scene = _backdrop(layout).overlay()
    for player in range(options.players):
        _draw_card(scene, layout, position, player)
    status = _status(options, position, pull, layout.narrow)
    scene.add(Text((layout.width / 2, layout.top - 22), status, 14 if layout.narrow else 17, INK))

    is_drafting = _is_decision(position) and not position["doubles"]
    if is_drafting:
        _draw_pull(scene, layout, position, pull)
    for player in range(options.players):
        if trail and trail[-1]["spaces"][player] != position["spaces"][player]:
            start = layout.marker_centre(trail[-1], player)
            _draw_last_move(scene, layout, player, start, layout.marker_centre(position, player))
    for player in range(options.players):
        centre = layout.marker_centre(position, player)
        scene.add(*look.token(player, centre, layout.marker_radius, NAMES[player][0]))
    greens = _draw_dice(scene, layout, position, trail, "green")
    yellows = _draw_dice(scene, layout, position, trail, "yellow")

    if is_drafting:
        _offer_dice(scene, position, pull, greens, yellows)
    if after_doubles:
        _offer_doubles(scene, layout, position, after_doubles)
    return scene


def _offer_dice(
    scene: Scene,
    position: PlainPosition,
    pull: int,
    greens: dict[int, Box],
    yellows: dict[int, Box],
) -> None:
    """Add the spots and prompts of a draft, which is two clicks: on a die of each colour."""
    for green_die, green_spot in greens.items():
        for yellow_die, yellow_spot in yellows.items():
            scene.spots[4 * green_die + yellow_die] = [green_spot, yellow_spot]

    effect = f"You go green less yellow {PULLS[pull]}." if pull else "Your pull is cancelled."
    scene.prompt = f"Pick a green die and a yellow die. {effect}"
    for colour, spots, other in (("green", greens, "yellow"), ("yellow", yellows, "green")):
        sizes = TRAYS[colour].sizes
        for die, spot in spots.items():
            name = f"{colour.capitalize()} {position[colour][die]}"
            scene.labels[spot] = f"{name} (d{sizes[die]})"
            scene.prompts[spot] = f"{name}. Now pick a {other} die. {effect}"


def _offer_doubles(
    scene: Scene,
    layout: Layout,
    position: PlainPosition,
    after_doubles: Mapping[int, PlainPosition],
) -> None:
    """Add the spots and prompts of the shoves and pushes.

    Each is two clicks, in either order: on a player, and on the space where that player lands. For
    a push, the player is the mover.
    """
    mover = position["mover"]
    choices = defaultdict[Box, list[str]](list)  # what a second click can do, after each first
    for action, after in after_doubles.items():
        seats = 0 if action >= FIRST_PUSH else (action - FIRST_SHOVE) // 2 + 1
        player = (mover + seats) % layout.options.players
        space = after["spaces"][player]
        marker = circle(layout.marker_centre(position, player), 1.15 * layout.marker_radius, None)
        player_spot = layout.card(player) if layout.narrow else marker  # a finger needs more room
        space_spot = circle(layout.space_centre(space), layout.space_radius + 3, None)
        scene.spots[action] = [player_spot, space_spot]

        who = "yourself" if player == mover else NAMES[player]
        where = _space_name(layout, space)
        side_effect = _side_effect(layout, position, after, is_push=player == mover)
        scene.labels[player_spot] = NAMES[player]
        scene.labels[space_spot] = where[0].upper() + where[1:]
        lands = "you land" if player == mover else f"{NAMES[player]} lands"
        scene.prompts[player_spot] = f"Pick where {lands}"
        scene.prompts[space_spot] = f"Pick who lands on {where}"
        choices[player_spot].append(where + side_effect)
        choices[space_spot].append(who + side_effect)

    for spot, second_clicks in choices.items():
        scene.prompts[spot] += f": {' or '.join(second_clicks)}."
    scene.prompt = f"Doubles: pick a player to shove by {position['doubles']}"
    if FIRST_PUSH in after_doubles:
        scene.prompt += ", or yourself to go one way and push your riders the other"
    scene.prompt += "."


def _space_name(layout: Layout, space: int) -> str:
    ends = {BLACK_HOLE: "the Black Hole", layout.home_ship: "the Home Ship"}
    return ends.get(space, f"space {space}")


def _side_effect(layout: Layout, before: PlainPosition, after: PlainPosition, is_push: bool) -> str:
    """What else a shove or a push does, in brackets: who wins, or else where the riders land."""
    if after["winner"] is not None:
        return f" ({NAMES[after['winner']]} wins)"
    if not is_push:
        return ""
    mover = before["mover"]
    markers = list(zip(before["spaces"], before["heights"], strict=True))
    space, height = markers[mover]
    rider = markers.index((space, height + 1))
    return f" (your riders go to {_space_name(layout, after['spaces'][rider])})"


def _is_decision(position: PlainPosition) -> bool:
    """Whether a player is to act, rather than a throw being due or the game over."""
    return position["winner"] is None and bool(position["doubles"] or any(position["yellow"]))


def _status(options: Options, position: PlainPosition, pull: int, is_short: bool) -> str:
    """The line of text above the track."""
    if position["winner"] is not None:
        return f"{NAMES[position['winner']]} reaches the Home Ship and wins"
    if position["round"] == options.max_rounds:
        return f"Stopped after round {options.max_rounds:,}"

    start = f"Round {position['round'] + 1:,}: {NAMES[position['mover']]}"
    if position["doubles"]:
        return f"{start} has doubles of {position['doubles']}"
    if not _is_decision(position):
        return "A throw is due"
    if is_short:
        return f"{start} to move"
    return f"{start} is pulled {PULLS[pull]}" if pull else f"{start} has no pull"


def _draw_card(scene: Scene, layout: Layout, position: PlainPosition, player: int) -> None:
    """Draw a player's name and distance from the Home Ship. The mover or winner is outlined."""
    card = layout.card(player)
    colour = PLAYERS[player]
    x, y = card.centre
    left = x - card.width / 2
    indent, radius = (29, 10.5) if layout.narrow else (48, 13)

    outlined = position["mover"] if position["winner"] is None else position["winner"]
    to_home = layout.home_ship - position["spaces"][player]
    to_go = "left" if layout.narrow else "to go"
    note = f"{to_home} {to_go}" if to_home else "home"
    scene.add(
        card._replace(fill=PANEL, edge=colour if player == outlined else None),
        *look.token(player, (left + indent / 2 + 1, y), radius, NAMES[player][0]),
        Text((left + indent, y - 10), NAMES[player], 13 if layout.narrow else 16, colour, "start"),
        Text((left + indent, y + 12), note, 13, FAINT, "start"),
    )
    if player == position["starter"] and not layout.narrow:
        tab = (left + card.width - 40, y - card.height / 2)
        scene.add(Box(tab, 60, 18, 9, RAISED), Text(tab, "starts", 13, INK))


@lru_cache(maxsize=4)
def _backdrop(layout: Layout) -> Scene:
    """What is the same in every frame: the sky, the track and the empty trays."""
    scene = look.night_sky(layout.bottom + TRAYS_HEIGHT, layout.width)
    _draw_track(scene, layout)
    for colour, (sizes, paint, verb) in TRAYS.items():
        tray = layout.tray(colour)
        scene.add(tray._replace(fill=PANEL))
        title = f"{colour.capitalize()} {verb}"
        scene.add(Text((tray.centre[0], layout.bottom + 15), title, 13, paint))
        for die, size in enumerate(sizes[: layout.options.players]):
            x, y = layout.die(colour, die).centre
            scene.add(Text((x, y + 41), f"d{size}", 13, FAINT))
    return scene


def _draw_track(scene: Scene, layout: Layout) -> None:
    home_ship = layout.home_ship
    radius = layout.space_radius

    # The line under the spaces, which bends through half an ellipse from each row to the next.
    path = [layout.space_centre(BLACK_HOLE)]
    for row_start in range(layout.per_row, home_ship + 1, layout.per_row):
        x, y = layout.space_centre(row_start - 1)
        outward = layout.heading(row_start - 1) * 0.72 * layout.margin
        for segment in range(_BEND_SEGMENTS + 1):
            angle = math.pi * segment / _BEND_SEGMENTS
            down = layout.row_height * (1 - math.cos(angle)) / 2
            path.append((x + outward * math.sin(angle), y + down))
    scene.add(Line([*path, layout.space_centre(home_ship)], RAISED, 5))

    # The spaces. Small ones are numbered only at every fifth.
    for space in range(1, home_ship):
        centre = layout.space_centre(space)
        colour = mix(mix(RAISED, VIOLET, 0.3), mix(RAISED, CYAN, 0.5), space / home_ship)
        is_fifth = space % 5 == 0
        scene.add(circle(centre, radius, colour, FAINT if is_fifth else None, 1))
        if is_fifth or radius > 12:
            size = max(round(0.9 * radius), 13 if layout.narrow else 0)
            scene.add(Text(centre, str(space), size, INK if is_fifth else mix(FAINT, INK, 0.4)))

    # The two ends, with their names.
    _draw_black_hole(scene, layout.space_centre(BLACK_HOLE), 1.5 * radius)
    _draw_home_ship(scene, layout.space_centre(home_ship), 1.4 * radius)
    for space, outward, name in ((BLACK_HOLE, -22, "Black Hole"), (home_ship, 22, "Home Ship")):
        x, y = layout.space_centre(space)
        x = min(max(x + outward * layout.heading(space), 44), layout.width - 44)
        scene.add(Text((x, y + radius + 20), name, 13, FAINT))


def _draw_black_hole(scene: Scene, centre: Point, radius: float) -> None:
    for scale, glow in ((1, 0.25), (0.86, 0.55), (0.72, 1)):
        scene.add(circle(centre, scale * radius, mix(NIGHT, VIOLET, glow)))
    scene.add(circle(centre, 0.6 * radius, "#000000", GOLD, 1))


def _draw_home_ship(scene: Scene, centre: Point, radius: float) -> None:
    """Draw a flying saucer on a disc: its dome, its hull and three portholes."""
    x, y = centre
    scene.add(circle(centre, radius, mix(NIGHT, GOLD, 0.2), GOLD, 1))
    scene.add(circle((x, y - radius / 6), 0.42 * radius, "#9be7ff"))
    hull = [
        (x + 0.85 * radius * dx, y + radius * (0.15 + 0.28 * dy))
        for dx, dy in regular_polygon((0, 0), 1, 16)
    ]
    scene.add(Polygon(hull, INK))
    for porthole in (-1, 0, 1):
        scene.add(circle((x + porthole * radius / 2.4, y + radius / 6), radius / 12, RAISED))


def _draw_pull(scene: Scene, layout: Layout, position: PlainPosition, pull: int) -> None:
    """Draw an arrow under the mover's space, or a cross if its pull is cancelled."""
    space = position["spaces"][position["mover"]]
    colour = PLAYERS[position["mover"]]
    x, y = layout.space_centre(space)
    y = y + layout.space_radius + 10
    if space == BLACK_HOLE:  # its name is in the way
        x += 70 if layout.narrow else 44

    if pull:
        rightward = pull * layout.heading(space)
        scene.arrow([(x - 11 * rightward, y), (x + 6 * rightward, y)], colour)
    else:
        scene.add(
            Line([(x - 5, y - 5), (x + 5, y + 5)], colour),
            Line([(x - 5, y + 5), (x + 5, y - 5)], colour),
        )
    scene.add(Text((x, y + 13), "pull", 13, colour))


def _draw_last_move(scene: Scene, layout: Layout, player: int, start: Point, end: Point) -> None:
    """Draw an outline where a marker was, and an arc that stops short of where it is."""
    colour = mix(PLAYERS[player], NIGHT, 0.35)
    radius = layout.marker_radius
    rise = min(26, 12 + math.dist(start, end) / 8)

    arc = []
    for segment in range(_ARC_SEGMENTS + 1):
        t = segment / _ARC_SEGMENTS
        x = start[0] + t * (end[0] - start[0])
        y = start[1] + t * (end[1] - start[1]) - 4 * rise * t * (1 - t)
        if math.dist((x, y), start) > radius and math.dist((x, y), end) > radius + 6:
            arc.append((x, y))

    scene.add(look.emblem(player, start, 0.8 * radius, None, colour, 1.5))
    if len(arc) > 1:
        scene.arrow(arc, colour, 2)


def _draw_dice(
    scene: Scene,
    layout: Layout,
    position: PlainPosition,
    trail: Sequence[PlainPosition],
    colour: str,
) -> dict[int, Box]:
    """Draw one colour's dice, and return the spot of each unused one.

    A die that is taken is an outline, with its face if the trail shows it.
    """
    sizes = TRAYS[colour].sizes
    paint = TRAYS[colour].paint
    dim = mix(paint, PANEL, 0.65)
    earlier_faces = [past[colour] for past in trail if past["round"] == position["round"]]

    spots = {}
    for die, face in enumerate(position[colour]):
        area = layout.die(colour, die)
        shape = DIE_SHAPES[sizes[die]]
        x, y = area.centre
        if shape.corners == 3:  # a triangle would seem to sit too high
            y += 5
        radius = shape.max_radius * min(1, area.width / 62)
        outline = regular_polygon((x, y), radius, shape.corners, shape.turn)

        was_just_taken = earlier_faces and earlier_faces[-1][die]
        edge = PLAYERS[trail[-1]["mover"]] if was_just_taken else dim
        scene.add(Polygon(outline, paint) if face else Polygon(outline, None, edge))
        shown = face or max((faces[die] for faces in earlier_faces), default=0)
        if shown:
            size = 18 if layout.narrow else 22
            scene.add(Text((x, y), str(shown), size, NIGHT if face else dim))
        if face:
            spots[die] = area
    return spots
