"""`Menu`: all that the page may choose among. A request never names a file or a module."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from gravity_cli.playing.session import HUMAN
from gravity_env import Agent, Game, InputError, load_game, make_agent
from gravity_env.agents.registry import agent_names
from gravity_env.errors import one_of
from gravity_env.games import as_game, game_names

COMMAND_LINE = "from the command line"
STRONGEST = ("champion", "expert")


class Menu:
    """`game` and `agents` are those of the command line, and they come first.

    `called` names `game` in the menu, if it is from a file.
    """

    def __init__(
        self,
        game: Game | None,
        agents: Sequence[str],
        seat: int,
        trust: bool,
        called: str | None = None,
    ):
        self._games = {name: load_game(name) for name in game_names()}
        self._first = next(iter(self._games))
        if game:
            same = (name for name, known in self._games.items() if known == game)
            own = f"{called} (yours)" if called in self._games else called
            self._first = own or next(same, COMMAND_LINE)
            self._games.setdefault(self._first, game)
        self._named, self._seat = list(agents), seat
        self._load = lru_cache(maxsize=32)(lambda name, game: make_agent(name, game, trust=trust))

    def to_dict(self) -> dict[str, Any]:
        variants = [
            {
                "name": name,
                "label": "standard" if name == game.name else name.replace("_", " "),
                "title": game.title,
                "choices": {
                    option: {"values": sorted({*values, own}), "default": own}
                    for option, values in game.usual_choices.items()
                    for own in [game.options_dict()[option]]
                },
            }
            for name, game in self._games.items()
        ]
        return {"variants": variants, "first": self._first}

    def game(self, variant: str, options: dict[str, int]) -> Game:
        game = self._games[one_of("variant", variant, self._games)]
        return as_game(
            game, {one_of("option", k, game.usual_choices): v for k, v in options.items()}
        )

    def names(self, game: Game) -> list[str]:
        """Who can take a seat in this game."""
        fitting = []
        for name in self._named:
            with suppress(InputError):
                self._load(name, game)
                fitting.append(name)
        return list(dict.fromkeys([HUMAN, *fitting, *agent_names(game)]))

    def usual_seats(self, game: Game) -> list[str]:
        names = self.names(game)
        rivals = [name for name in self._named if name in names]
        rivals = rivals or [next((name for name in STRONGEST if name in names), game.usual_bot)]
        seats = (rivals * game.num_players)[: game.num_players - 1]
        seats.insert(self._seat, HUMAN)
        return seats

    def agents(self, game: Game, seats: Sequence[str]) -> list[Agent | None]:
        if len(seats) != game.num_players:
            raise InputError(f"This game has {game.num_players} seats, not {len(seats)}.")
        offered = self.names(game)
        chosen = [one_of("agent", name, offered) for name in seats]
        return [None if name == HUMAN else self._load(name, game) for name in chosen]
