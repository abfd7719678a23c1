"""The picture of Gravity Delta: a track that winds from the Black Hole to the Home Ship."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from gravity_env.games.gravity_delta.drawing import PULLS
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import (
    FIRST_PUSH,
    FIRST_SHOVE,
    GREEN_DICE,
    YELLOW_DICE,
)
from gravity_env.pictures import look
from gravity_env.pictures.look import FAINT, GOLD, INK, NIGHT, PANEL, PLAYERS, RAISED, WIDTH, mix
from gravity_env.pictures.scene import Box, Line, Point, Polygon, Scene, Text, circle, regular

Position = dict[str, Any]

TOP, MARGIN, TRAY = 122, 64, 128
DICE = {"green": (GREEN_DICE, "#4ade80", "adds"), "yellow": (YELLOW_DICE, "#fde047", "subtracts")}
DIE_SHAPES = {4: (3, 0, 32), 6: (4, 45, 30), 8: (4, 0, 29), 10: (5, 0, 27), 12: (6, 0, 27)}
TRAYS = {"green": WIDTH / 2 - 168, "yellow": WIDTH / 2 + 168}
VIOLET = "#8b5cf6"


class Track:
    """Where things go. A longer track has more rows, and then smaller spaces."""

    def __init__(self, options: Options):
        self.home = options.track_length
        self.rows = min(math.ceil((self.home + 1) / 16), max(4, math.ceil((self.home + 1) / 24)))
        self.per_row = math.ceil((self.home + 1) / self.rows)
        self.step = (WIDTH - 2 * MARGIN) / (self.per_row - 1)
        self.radius = min(14, 0.42 * self.step)
        self.marker = min(12.5, 0.4 * self.step)
        self.above = self.radius + 2.1 * self.marker * options.players + 10
        self.row_height = self.above + self.radius + 28
        self.bottom = round(TOP + self.rows * self.row_height + 14)

    def heading(self, space: int) -> int:
        """1 where the way home leads to the right, else -1."""
        return 1 - 2 * (space // self.per_row % 2)

    def at(self, space: int) -> Point:
        row, along = divmod(space, self.per_row)
        x = WIDTH / 2 + self.heading(space) * (MARGIN + along * self.step - WIDTH / 2)
        return x, TOP + row * self.row_height + self.above

    def seat(self, position: Position, player: int) -> Point:
        """A marker's place. Those in the Black Hole stand in pairs, since they are no stack."""
        space, height = position["spaces"][player], position["heights"][player]
        x, y = self.at(space)
        if space == 0:
            x, height = x + self.marker * (2.4 * (player % 2) - 1.7), 1.15 * (player // 2)
        lift = 1.55 if space in (0, self.home) else 1
        return x, y - lift * self.radius - self.marker * (1.2 + 2.1 * height)


def draw(
    options: Options,
    position: Position,
    trail: Sequence[Position],
    pull: int,
    doubles: Mapping[int, Position],
) -> Scene:
    """`trail` has the positions before this one, and `doubles` that after each shove or push."""
    track = Track(options)
    scene, status = _backdrop(options).overlay(), _status(options, position, pull)
    for player in range(options.players):
        _card(scene, options, position, player)
    scene.add(Text((WIDTH / 2, 98), status, 17, INK))
    drafting = _is_on(position) and not position["doubles"]
    if drafting:
        _pull(scene, track, position, pull)
    for player in range(options.players) if trail else ():
        if trail[-1]["spaces"][player] != position["spaces"][player]:
            _hop(scene, track, player, track.seat(trail[-1], player), track.seat(position, player))
    for player in range(options.players):
        scene.add(*look.token(player, track.seat(position, player), track.marker, str(player)))
    green, yellow = (_pool(scene, position, trail, colour, track.bottom) for colour in DICE)
    if drafting:
        scene.spots = {4 * g + y: [green[g], yellow[y]] for g in green for y in yellow}
    for action, after in doubles.items():
        seats = 0 if action >= FIRST_PUSH else (action - FIRST_SHOVE) // 2 + 1
        moved = (position["mover"] + seats) % options.players
        who = circle(track.seat(position, moved), 1.1 * track.marker, None)
        scene.spots[action] = [
            who,
            circle(track.at(after["spaces"][moved]), track.radius + 2, None),
        ]
    return scene


def _is_on(position: Position) -> bool:
    """Whether somebody is to act."""
    return position["winner"] is None and bool(position["doubles"] or any(position["yellow"]))


def _status(options: Options, position: Position, pull: int) -> str:
    if position["winner"] is not None:
        return f"Player {position['winner']} reaches the Home Ship and wins"
    if position["round"] == options.max_rounds:
        return f"Stopped after round {options.max_rounds:,}"
    start = f"Round {position['round'] + 1:,}: Player {position['mover']}"
    if position["doubles"]:
        return f"{start} has doubles, and shoves or pushes by {position['doubles']}"
    return (
        f"{start} to draft, with the pull {PULLS[pull]}" if _is_on(position) else "A throw is due"
    )


def _card(scene: Scene, options: Options, position: Position, player: int) -> None:
    width, colour = (WIDTH - 48) / options.players, PLAYERS[player]
    left, to_go = 30 + player * width, options.track_length - position["spaces"][player]
    active = player == (position["mover"] if position["winner"] is None else position["winner"])
    note = f"{to_go} to go" + ", starts" * (player == position["starter"]) if to_go else "home"
    scene.add(
        Box((left + width / 2 - 6, 46), width - 12, 58, 12, PANEL, colour if active else None),
        *look.token(player, (left + 25, 46), 13, str(player)),
        Text((left + 48, 36), f"Player {player}", 16, colour, "start"),
        Text((left + 48, 58), note, 12, FAINT, "start"),
    )


@lru_cache(maxsize=4)
def _backdrop(options: Options) -> Scene:
    track = Track(options)
    scene = look.night_sky(track.bottom + TRAY)
    _road(scene, track)
    for colour, (sizes, paint, job) in DICE.items():
        middle = TRAYS[colour]
        scene.add(Box((middle, track.bottom + 56), 324, 112, 12, PANEL))
        scene.add(Text((middle, track.bottom + 15), f"{colour.capitalize()} {job}", 13, paint))
        for die, size in enumerate(sizes[: options.players]):
            place = (_across(colour, die, options.players), track.bottom + 99)
            scene.add(Text(place, f"d{size}", 12, FAINT))
    return scene


def _across(colour: str, die: int, dice: int) -> float:
    return TRAYS[colour] + 76 * (die - (dice - 1) / 2)


def _road(scene: Scene, track: Track) -> None:
    way = [track.at(0)]
    for first in range(track.per_row, track.home + 1, track.per_row):
        (x, y), outward = track.at(first - 1), track.heading(first - 1) * (MARGIN - 18)
        for angle in (math.pi * part / 20 for part in range(21)):
            down = track.row_height * (1 - math.cos(angle)) / 2
            way.append((x + outward * math.sin(angle), y + down))
    scene.add(Line([*way, track.at(track.home)], RAISED, 5))
    for space in range(1, track.home):
        colour = mix(mix(RAISED, VIOLET, 0.3), mix(RAISED, "#22a8c8", 0.5), space / track.home)
        fifth = space % 5 == 0
        scene.add(circle(track.at(space), track.radius, colour, FAINT if fifth else None, 1))
        if fifth or track.radius > 12:
            size = round(0.9 * track.radius)
            scene.add(
                Text(track.at(space), str(space), size, INK if fifth else mix(FAINT, INK, 0.4))
            )
    _black_hole(scene, track.at(0), 1.5 * track.radius)
    _home_ship(scene, track.at(track.home), 1.4 * track.radius)
    for space, outward, name in ((0, -22, "Black Hole"), (track.home, 22, "Home Ship")):
        x, y = track.at(space)
        scene.add(
            Text((x + outward * track.heading(space), y + track.radius + 20), name, 12, FAINT)
        )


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
    x, y = x + 30 * (space == 0), y + track.radius + 10  # the Black Hole's name is in the way
    if pull:
        scene.arrow([(x - 11 * way, y), (x + 6 * way, y)], colour)
    else:
        scene.add(
            Line([(x - 5, y - 5), (x + 5, y + 5)], colour),
            Line([(x - 5, y + 5), (x + 5, y - 5)], colour),
        )
    scene.add(Text((x, y + 13), "pull", 12, colour))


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
    scene: Scene, position: Position, trail: Sequence[Position], colour: str, top: float
) -> dict[int, Box]:
    """Draw one colour's dice. Returns where the unused ones lie."""
    (sizes, paint, _), faces, spots = DICE[colour], position[colour], {}
    thrown = [past[colour] for past in trail if past["round"] == position["round"]]
    for die, face in enumerate(faces):
        x, y = _across(colour, die, len(faces)), top + 58
        corners, turn, radius = DIE_SHAPES[sizes[die]]
        outline = regular((x, y + 5 * (corners == 3)), radius, corners, turn)
        dim, shown = mix(paint, PANEL, 0.65), face or max([0, *(past[die] for past in thrown)])
        just_taken = thrown and thrown[-1][die]
        edge = PLAYERS[trail[-1]["mover"]] if just_taken else dim
        scene.add(Polygon(outline, paint) if face else Polygon(outline, None, edge))
        if shown:
            scene.add(Text((x, y + 5 * (corners == 3)), str(shown), 22, NIGHT if face else dim))
        if face:
            spots[die] = Box((x, y), 68, 64, 10)
    return spots
