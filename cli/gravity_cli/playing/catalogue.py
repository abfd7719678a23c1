"""What the page knows of the shipped agents and variants: descriptions, ratings and lengths."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gravity_env import Game
from gravity_env.agents.registry import agent_names
from gravity_env.games import as_game
from gravity_env.schema import Schema
from gravity_env.storage.documents import read_yaml

LENGTHS = Path(__file__).with_name("lengths.json")  # tools/game_lengths.py writes it
RATINGS = Path(__file__).with_name("ratings.json")  # tools/page_ratings.py writes it


class Catalogue(Schema):
    """The contents of catalogue.yaml."""

    preferred: list[str]  # the candidates for the default opponent and for hints, in order
    agents: dict[str, str]  # a description of each
    variants: dict[str, str]  # a description of each, in the menu's order


class Opponent(NamedTuple):
    """A bot or a shipped agent, with its Elo rating if one was measured under these rules."""

    name: str
    description: str
    rating: int | None = None
    margin: int | None = None  # half the width of the rating's 95% interval


@cache
def catalogue() -> Catalogue:
    path = Path(__file__).with_name("catalogue.yaml")
    return Catalogue.parse(read_yaml(path), str(path))


def opponents(game: Game) -> list[Opponent]:
    """The bots and shipped agents that play `game`: strongest first if rated, else by name."""
    ratings = _ratings(game)
    found = []
    for name in sorted(set(agent_names(game))):
        description = catalogue().agents.get(name, "Comes with this game.")
        found.append(Opponent(name, description, **ratings.get(name, {})))
    return sorted(found, key=lambda opponent: (opponent.rating is None, -(opponent.rating or 0)))


def board_of(game: Game) -> str:
    """The key of a game's ratings: its rules, without the options that set an episode's length."""
    defaults = {key: game.Options.model_fields[key].default for key in game.episode_options}
    return repr(as_game(game, defaults))


def preferred_agents(game: Game) -> list[str]:
    """The candidates for the default opponent and for giving hints, in order."""
    names = agent_names(game)
    return [name for name in catalogue().preferred if name in names]


def default_opponent(game: Game) -> str:
    """The first preferred agent that is not rated clearly below another under these rules."""
    if game.code:  # a game from outside declares its own
        return game.usual_bot

    names = preferred_agents(game)
    ratings = _ratings(game)
    if not ratings.keys() >= set(names):
        return names[0]
    lows = [ratings[name]["rating"] - ratings[name]["margin"] for name in names]
    highs = [ratings[name]["rating"] + ratings[name]["margin"] for name in names]
    return next(name for name, high in zip(names, highs, strict=True) if high >= max(lows))


def length_in_words(game: Game) -> str:
    """How long a game under these rules takes."""
    measured = _read_measurements(LENGTHS).get(repr(game))
    if not measured:
        return "How long these rules take has not been measured."

    strong = measured["strong"]
    greedy = measured["greedy"]
    tail = f"one game in ten takes over {strong['ninetieth']:,}"
    if strong["ninetieth"] >= game.options_dict().get("max_rounds", float("inf")):
        tail = f"some games are stopped at {strong['ninetieth']:,}"
    return (
        f"About {strong['median']:,} {game.length_unit} among strong players ({tail}), "
        f"and {greedy['median']:,} among greedy ones."
    )


def _ratings(game: Game) -> dict[str, dict[str, int]]:
    """Each agent's `rating` and `margin`. It is empty for rules that were not rated."""
    return dict(_read_measurements(RATINGS)["boards"].get(board_of(game), {}))


@cache
def _read_measurements(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))
