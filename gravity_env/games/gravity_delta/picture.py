"""The picture of Gravity Delta: a track that winds from the Black Hole to the Home Ship."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from gravity_env.games.gravity_delta.drawing import PULLS
from gravity_env.games.gravity_delta.layout import Position, Track
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import (
    FIRST_PUSH,
    FIRST_SHOVE,
    GREEN_DICE,
    YELLOW_DICE,
)
from gravity_env.pictures import look
from gravity_env.pictures.look import FAINT, GOLD, INK, NAMES, NIGHT, PANEL, PLAYERS, RAISED, mix
from gravity_env.pictures.scene import Box, Line, Point, Polygon, Scene, Text, circle, regular

TRAY = 128  # the height of the dice's part
DICE = {"green": (GREEN_DICE, "#4ade80", "adds"), "yellow": (YELLOW_DICE, "#fde047", "subtracts")}
DIE_SHAPES = {4: (3, 0, 32), 6: (4, 45, 30), 8: (4, 0, 29), 10: (5, 0, 27), 12: (6, 0, 27)}
VIOLET = "#8b5cf6"


def draw(
    track: Track,
    position: Position,
    trail: Sequence[Position],
    pull: int,
    doubles: Mapping[int, Position],
) -> Scene:
    """`trail` has the positions before this one, and `doubles` that after each shove or push."""
    options, scene = track.options, _backdrop(track).overlay()
    for player in range(options.players):
        _card(scene, track, position, player)
    status, size = _status(options, position, pull, track.narrow), 14 if track.narrow else 17
    scene.add(Text((track.width / 2, track.top - 22), status, size, INK))
    drafting = _is_on(position) and not position["doubles"]
    if drafting:
        _pull(scene, track, position, pull)
    for player in range(options.players) if trail else ():
        if trail[-1]["spaces"][player] != position["spaces"][player]:
            _hop(scene, track, player, track.seat(trail[-1], player), track.seat(position, player))
    for player in range(options.players):
        scene.add(*look.token(player, track.seat(position, player), track.marker, NAMES[player][0]))
    green, yellow = (_pool(scene, track, position, trail, colour) for colour in DICE)
    if drafting:
        _offer_dice(scene, position, pull, green, yellow)
    if doubles:
        _offer_doubles(scene, track, position, doubles)
    return scene


def _offer_dice(
    scene: Scene, position: Position, pull: int, green: dict[int, Box], yellow: dict[int, Box]
) -> None:
    """A draft is two clicks, on a die of each colour."""
    scene.spots = {4 * g + y: [green[g], yellow[y]] for g in green for y in yellow}
    effect = f"You go green less yellow {PULLS[pull]}." if pull else "Your pull is cancelled."
    scene.prompt = f"Pick a green die and a yellow die. {effect}"
    for colour, spots, other in (("green", green, "yellow"), ("yellow", yellow, "green")):
        sizes = DICE[colour][0]
        for die, spot in spots.items():
            name = f"{colour.capitalize()} {position[colour][die]}"
            scene.labels[spot] = f"{name} (d{sizes[die]})"
            scene.prompts[spot] = f"{name}. Now pick a {other} die. {effect}"


def _offer_doubles(
    scene: Scene, track: Track, position: Position, doubles: Mapping[int, Position]
) -> None:
    """A shove or a push is two clicks, in either order: a player, and the space where it lands."""
    mover = position["mover"]
    choices = defaultdict[Box, list[str]](list)  # what a second click can do, after each first
    for action, after in doubles.items():
        seats = 0 if action >= FIRST_PUSH else (action - FIRST_SHOVE) // 2 + 1
        player = (mover + seats) % track.options.players
        space = after["spaces"][player]
        marker = circle(track.seat(position, player), 1.15 * track.marker, None)
        player_spot = track.card(player) if track.narrow else marker  # a finger needs more room
        space_spot = circle(track.at(space), track.radius + 3, None)
        scene.spots[action] = [player_spot, space_spot]

        who = "yourself" if player == mover else NAMES[player]
        where = _space_name(track, space)
        sequel = _sequel(track, position, after, is_push=player == mover)
        scene.labels[player_spot] = NAMES[player]
        scene.labels[space_spot] = where[0].upper() + where[1:]
        lands = "you land" if player == mover else f"{NAMES[player]} lands"
        scene.prompts[player_spot] = f"Pick where {lands}"
        scene.prompts[space_spot] = f"Pick who lands on {where}"
        choices[player_spot].append(where + sequel)
        choices[space_spot].append(who + sequel)
    for spot, options in choices.items():
        scene.prompts[spot] += f": {' or '.join(options)}."
    scene.prompt = f"Doubles: pick a player to shove by {position['doubles']}"
    if FIRST_PUSH in doubles:
        scene.prompt += ", or yourself to go one way and push your riders the other"
    scene.prompt += "."


def _space_name(track: Track, space: int) -> str:
    return {0: "the Black Hole", track.home: "the Home Ship"}.get(space, f"space {space}")


def _sequel(track: Track, before: Position, after: Position, is_push: bool) -> str:
    """What else a shove or a push does, in brackets: who wins, or else where the riders land."""
    if after["winner"] is not None:
        return f" ({NAMES[after['winner']]} wins)"
    if not is_push:
        return ""
    mover = before["mover"]
    markers = list(zip(before["spaces"], before["heights"], strict=True))
    space, height = markers[mover]
    rider = markers.index((space, height + 1))
    return f" (your riders go to {_space_name(track, after['spaces'][rider])})"


def _is_on(position: Position) -> bool:
    """Whether somebody is to act."""
    return position["winner"] is None and bool(position["doubles"] or any(position["yellow"]))


def _status(options: Options, position: Position, pull: int, is_short: bool) -> str:
    if position["winner"] is not None:
        return f"{NAMES[position['winner']]} reaches the Home Ship and wins"
    if position["round"] == options.max_rounds:
        return f"Stopped after round {options.max_rounds:,}"
    start = f"Round {position['round'] + 1:,}: {NAMES[position['mover']]}"
    if position["doubles"]:
        return f"{start} has doubles of {position['doubles']}"
    pulled = f"is pulled {PULLS[pull]}" if pull else "has no pull"
    pulled = "to move" if is_short else pulled
    return f"{start} {pulled}" if _is_on(position) else "A throw is due"


def _card(scene: Scene, track: Track, position: Position, player: int) -> None:
    card, colour = track.card(player), PLAYERS[player]
    (x, y), to_go = card.centre, track.home - position["spaces"][player]
    active = player == (position["mover"] if position["winner"] is None else position["winner"])
    note = f"{to_go} {'left' if track.narrow else 'to go'}" if to_go else "home"
    left, (indent, radius) = x - card.width / 2, (29, 10.5) if track.narrow else (48, 13)
    scene.add(
        card._replace(fill=PANEL, edge=colour if active else None),
        *look.token(player, (left + indent / 2 + 1, y), radius, NAMES[player][0]),
        Text((left + indent, y - 10), NAMES[player], 13 if track.narrow else 16, colour, "start"),
        Text((left + indent, y + 12), note, 13, FAINT, "start"),
    )
    if player == position["starter"] and not track.narrow:
        tab = (left + card.width - 40, y - card.height / 2)
        scene.add(Box(tab, 60, 18, 9, RAISED), Text(tab, "starts", 13, INK))


@lru_cache(maxsize=4)
def _backdrop(track: Track) -> Scene:
    scene = look.night_sky(track.bottom + TRAY, track.width)
    _road(scene, track)
    for colour, (sizes, paint, job) in DICE.items():
        tray = track.tray(colour)
        scene.add(tray._replace(fill=PANEL))
        title = f"{colour.capitalize()} {job}"
        scene.add(Text((tray.centre[0], track.bottom + 15), title, 13, paint))
        for die, size in enumerate(sizes[: track.options.players]):
            x, y = track.die(colour, die).centre
            scene.add(Text((x, y + 41), f"d{size}", 13, FAINT))
    return scene


def _road(scene: Scene, track: Track) -> None:
    way = [track.at(0)]
    for first in range(track.per_row, track.home + 1, track.per_row):
        (x, y), outward = track.at(first - 1), track.heading(first - 1) * 0.72 * track.margin
        for angle in (math.pi * part / 20 for part in range(21)):
            down = track.row_height * (1 - math.cos(angle)) / 2
            way.append((x + outward * math.sin(angle), y + down))
    scene.add(Line([*way, track.at(track.home)], RAISED, 5))
    for space in range(1, track.home):
        colour = mix(mix(RAISED, VIOLET, 0.3), mix(RAISED, "#22a8c8", 0.5), space / track.home)
        fifth = space % 5 == 0
        scene.add(circle(track.at(space), track.radius, colour, FAINT if fifth else None, 1))
        if fifth or track.radius > 12:
            size = max(round(0.9 * track.radius), 13 * track.narrow)
            scene.add(
                Text(track.at(space), str(space), size, INK if fifth else mix(FAINT, INK, 0.4))
            )
    _black_hole(scene, track.at(0), 1.5 * track.radius)
    _home_ship(scene, track.at(track.home), 1.4 * track.radius)
    for space, outward, name in ((0, -22, "Black Hole"), (track.home, 22, "Home Ship")):
        x, y = track.at(space)
        x = min(max(x + outward * track.heading(space), 44), track.width - 44)
        scene.add(Text((x, y + track.radius + 20), name, 13, FAINT))


def _black_hole(scene: Scene, at: Point, radius: float) -> None:
    for share, glow in ((1, 0.25), (0.86, 0.55), (0.72, 1)):
        scene.add(circle(at, share * radius, mix(NIGHT, VIOLET, glow)))
    scene.add(circle(at, 0.6 * radius, "#000000", GOLD, 1))


def _home_ship(scene: Scene, at: Point, radius: float) -> None:
    x, y = at
    scene.add(circle(at, radius, mix(NIGHT, GOLD, 0.2), GOLD, 1))
    scene.add(circle((x, y - radius / 6), 0.42 * radius, "#9be7ff"))
    hull = [
        (x + 0.85 * radius * dx, y + radius * (0.15 + 0.28 * dy))
        for dx, dy in regular((0, 0), 1, 16)
    ]
    scene.add(Polygon(hull, INK))
    scene.add(
        *(circle((x + n * radius / 2.4, y + radius / 6), radius / 12, RAISED) for n in (-1, 0, 1))
    )


def _pull(scene: Scene, track: Track, position: Position, pull: int) -> None:
    space, colour = position["spaces"][position["mover"]], PLAYERS[position["mover"]]
    (x, y), way = track.at(space), pull * track.heading(space)
    x, y = (
        x + (70 if track.narrow else 44) * (space == 0),
        y + track.radius + 10,
    )  # the Black Hole's name is in the way
    if pull:
        scene.arrow([(x - 11 * way, y), (x + 6 * way, y)], colour)
    else:
        scene.add(
            Line([(x - 5, y - 5), (x + 5, y + 5)], colour),
            Line([(x - 5, y + 5), (x + 5, y - 5)], colour),
        )
    scene.add(Text((x, y + 13), "pull", 13, colour))


def _hop(scene: Scene, track: Track, player: int, start: Point, end: Point) -> None:
    """An arc from where a marker was, which stops short of where it is."""
    colour, rise = mix(PLAYERS[player], NIGHT, 0.35), min(26, 12 + math.dist(start, end) / 8)
    arc = [
        (
            start[0] + t * (end[0] - start[0]),
            start[1] + t * (end[1] - start[1]) - 4 * rise * t * (1 - t),
        )
        for t in (part / 32 for part in range(33))
    ]
    clear = [
        p
        for p in arc
        if math.dist(p, start) > track.marker and math.dist(p, end) > track.marker + 6
    ]
    scene.add(look.emblem(player, start, 0.8 * track.marker, None, colour, 1.5))
    if len(clear) > 1:
        scene.arrow(clear, colour, 2)


def _pool(
    scene: Scene, track: Track, position: Position, trail: Sequence[Position], colour: str
) -> dict[int, Box]:
    """Draw one colour's dice. Returns where the unused ones lie."""
    (sizes, paint, _), faces, spots = DICE[colour], position[colour], {}
    thrown = [past[colour] for past in trail if past["round"] == position["round"]]
    for die, face in enumerate(faces):
        place, (corners, turn, largest) = track.die(colour, die), DIE_SHAPES[sizes[die]]
        (x, y), radius = place.centre, largest * min(1, place.width / 62)
        outline = regular((x, y + 5 * (corners == 3)), radius, corners, turn)
        dim, shown = mix(paint, PANEL, 0.65), face or max([0, *(past[die] for past in thrown)])
        just_taken = thrown and thrown[-1][die]
        edge = PLAYERS[trail[-1]["mover"]] if just_taken else dim
        scene.add(Polygon(outline, paint) if face else Polygon(outline, None, edge))
        if shown:
            size = 18 if track.narrow else 22
            scene.add(Text((x, y + 5 * (corners == 3)), str(shown), size, NIGHT if face else dim))
        if face:
            spots[die] = place
    return spots
