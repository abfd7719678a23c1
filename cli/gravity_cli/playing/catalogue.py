"""What the page knows of the shipped agents and variants: catalogue.yaml and lengths.json."""

import json
from functools import cache
from pathlib import Path

from gravity_env import Game
from gravity_env.agents.registry import agent_names
from gravity_env.schema import Schema
from gravity_env.storage.documents import read_yaml

LENGTHS = Path(__file__).with_name("lengths.json")  # tools/game_lengths.py writes it


class Entry(Schema):
    name: str
    line: str
    usual: bool = True  # whether it may be the default opponent


class Catalogue(Schema):
    agents: list[Entry]
    variants: dict[str, str]


@cache
def catalogue() -> Catalogue:
    path = Path(__file__).with_name("catalogue.yaml")
    return Catalogue.parse(read_yaml(path), str(path))


def ladder(game: Game) -> list[Entry]:
    """The bots and shipped agents that play `game`, strongest first. A game's own bots lead."""
    names, listed = agent_names(game), catalogue().agents
    own = [name for name in names if name not in {entry.name for entry in listed}]
    unranked = [Entry(name=name, line="Comes with this game.", usual=False) for name in own]
    return [*unranked, *(entry for entry in listed if entry.name in names)]


def usual_rival(game: Game) -> str:
    if game.code:  # the ladder was not measured on a game from outside
        return game.usual_bot
    return next(entry.name for entry in ladder(game) if entry.usual)


def length_in_words(game: Game) -> str:
    """How long a game under these rules takes."""
    if not (measured := _lengths().get(repr(game))):
        return "How long these rules take has not been measured."
    strong, greedy = measured["strong"], measured["greedy"]
    tail = f"one game in ten takes over {strong['ninetieth']:,}"
    if strong["ninetieth"] >= game.options_dict().get("max_rounds", float("inf")):
        tail = f"some games are stopped at {strong['ninetieth']:,}"
    return (
        f"About {strong['median']:,} {game.length_unit} among strong players ({tail}), "
        f"and {greedy['median']:,} among greedy ones."
    )


@cache
def _lengths() -> dict[str, dict[str, dict[str, int]]]:
    return json.loads(LENGTHS.read_bytes())
