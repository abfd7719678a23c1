"""The games and agents that the page may choose among.

A request only picks from this menu, so it can never make the server open a file or a module of its
own choosing.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from gravity_cli.playing.catalogue import catalogue, default_opponent, opponents
from gravity_cli.playing.runs import FoundRun, describe_run, find_runs, why_unusable
from gravity_cli.playing.session import HUMAN
from gravity_env import Agent, Game, InputError, load_game, make_agent
from gravity_env.agents.references import AgentReference
from gravity_env.agents.registry import agent_names, resolve
from gravity_env.errors import GravityError, MissingExtraError, one_of
from gravity_env.games import as_game, game_names

COMMAND_LINE = "from the command line"


class Offer(NamedTuple):
    """A player that the page lists for a seat: a person or an agent."""

    name: str
    line: str  # its description, or why it is not usable
    usable: bool = True  # whether it can play these rules
    own: bool = True  # whether it is the user's, and not shipped
    rating: int | None = None  # Elo, if it was measured under these rules
    margin: int | None = None  # half the width of the rating's 95% interval


class Menu:
    """The variants and the agents on offer.

    Args:
        game: the command line's game, which the page opens with.
        agents: the command line's agents, which are offered first.
        seat: the person's seat in a new game.
        called: the name of `game` in the menu, if it is from a file.
        runs: a folder whose training runs are offered too. Those are never trusted to run code.
    """

    def __init__(
        self,
        game: Game | None,
        agents: Sequence[AgentReference],
        seat: int,
        called: str | None = None,
        runs: Path | None = None,
    ):
        self._games = {name: load_game(name) for name in game_names()}
        self._first = next(iter(self._games))
        if game:
            equal_variants = (name for name, known in self._games.items() if known == game)
            own_name = f"{called} (yours)" if called in self._games else called
            self._first = own_name or next(equal_variants, COMMAND_LINE)
            self._games.setdefault(self._first, game)

        self._named = {reference.name: reference for reference in agents}
        self._rivals = [reference.name for reference in agents]  # one may be named twice
        self._seat = seat
        self._folder = runs
        self._load = lru_cache(maxsize=64)(self._make)
        for reference in agents:
            self._add_rules_of(reference.name, reference.trained_on())

    def to_dict(self) -> dict[str, Any]:
        """The menu for the page: the variants, and the variant and the seats to open with."""
        self._runs()  # adds their rules to the menu
        descriptions = catalogue().variants
        variants = [
            {
                "name": name,
                "label": self._label(name),
                "title": game.title,
                "line": descriptions.get(name) or _describe_own_rules(game),
                "rank": [*descriptions, name].index(name),  # those not in the catalogue come last
                "choices": _choices(game),
            }
            for name, game in self._games.items()
        ]
        seats = self.default_seats(self._games[self._first])
        return {"variants": variants, "first": self._first, "seats": seats}

    def game(self, variant: str, options: dict[str, int]) -> Game:
        """The game for a variant and options that the page has chosen, if they are on offer."""
        game = self._games[one_of("variant", variant, self._games)]
        for option in options:
            one_of("option", option, game.usual_choices)
        return as_game(game, dict(options))

    def setup(self, game: Game) -> dict[str, Any]:
        """The variant and the options that give `game`, and a description of both."""
        options = {key: game.options_dict()[key] for key in game.usual_choices}
        variant = self._variant_of(game)
        words = [self._label(variant) if variant else "other rules"]
        words += [f"{key.replace('_', ' ')}: {value}" for key, value in options.items()]
        return {"variant": variant, "options": options, "words": ", ".join(words)}

    def offers(self, game: Game) -> list[Offer]:
        """The players for `game`, in the order in which the page lists them.

        That is a person, the command line's agents, the user's runs, and the shipped agents.
        """
        shipped = opponents(game)
        rivals = dict.fromkeys(self._rivals_for(game))
        named = [name for name in rivals if name not in agent_names(game)]
        return [
            Offer(HUMAN, "You, or somebody beside you.", own=False),
            *(Offer(name, _describe_named(name)) for name in named),
            *(self._offer_of(run, game) for run in self._runs()),
            *(
                Offer(
                    agent.name,
                    agent.description,
                    own=False,
                    rating=agent.rating,
                    margin=agent.margin,
                )
                for agent in shipped
            ),
        ]

    def find(self, game: Game, name: str, sha256: str | None) -> str | None:
        """The name under which a stored game's player is on offer, if it is.

        That is the agent with the same weights and parameters, wherever its file now lies, or else
        the one at the same path, however that is written.
        """
        offered = [HUMAN, *self._rivals_for(game), *agent_names(game)]
        if name in offered and (sha256 is None or self._sha256(game, name) == sha256):
            return name

        offered += [run.name for run in self._runs() if self._offer_of(run, game).usable]
        try:
            target, parameters = _identity(name)
        except (InputError, ValueError):  # a record's names are free text
            return None
        same_parameters = [other for other in offered if _identity(other).parameters == parameters]
        at_same_path = [other for other in same_parameters if _identity(other).target == target]
        if sha256:
            for other in [*at_same_path, *same_parameters]:
                if self._sha256(game, other) == sha256:
                    return other
        return next(iter(at_same_path), None)

    def default_seats(self, game: Game) -> list[str]:
        """The default player of each seat: the person, and the opponents repeated to fill up."""
        rivals = self._rivals_for(game) or [default_opponent(game)]
        seats = (rivals * game.num_players)[: game.num_players - 1]
        seats.insert(self._seat, HUMAN)
        return seats

    def agents(self, game: Game, seats: Sequence[str]) -> list[Agent | None]:
        """Load the player that `seats` names for each seat. A person's is None."""
        if len(seats) != game.num_players:
            raise InputError(f"This game has {game.num_players} seats, not {len(seats)}.")
        return [self.agent(game, name) for name in seats]

    def agent(self, game: Game, name: str) -> Agent | None:
        """Load an agent that is on offer, or return None for a person."""
        known = [HUMAN, *self._rivals_for(game), *agent_names(game)]
        if name in known:
            return None if name == HUMAN else self._load(name, game)

        runs = {run.name: run for run in self._runs()}
        run = runs[one_of("agent", name, [*known, *runs])]
        offer = self._offer_of(run, game)
        if not offer.usable:
            raise InputError(f"{name} cannot take a seat. {offer.line}")
        return self._load(name, game, run.written)

    def _sha256(self, game: Game, name: str) -> str | None:
        with suppress(MissingExtraError):
            agent = self.agent(game, name)
            return agent.digest if agent else None
        return None

    def _make(self, name: str, game: Game, written: float | None = None) -> Agent:
        """Make an agent. `written` is only a cache key, so a run in training is loaded anew."""
        return make_agent(self._named.get(name, name), game)

    def _rivals_for(self, game: Game) -> list[str]:
        """The command line's agents that can play `game`."""
        return [name for name in self._rivals if self._can_play(name, game)]

    def _can_play(self, name: str, game: Game) -> bool:
        try:
            self._load(name, game)
        except InputError:
            return False
        return True

    def _offer_of(self, run: FoundRun, game: Game) -> Offer:
        if run.game is None:
            return Offer(run.name, run.problem, usable=False)
        try:
            self._load(run.name, game, run.written)
            return Offer(run.name, describe_run(Path(run.name)))
        except (GravityError, OSError) as error:
            if _same_board(run.game, game):
                return Offer(run.name, why_unusable(run.name, error), usable=False)
            rules = f"{run.game.title}, {self.setup(run.game)['words']}"
            return Offer(run.name, f"It plays other rules: {rules}.", usable=False)

    def _runs(self) -> list[FoundRun]:
        """Find the runs that the command line does not name, and add their rules to the menu."""
        found = find_runs(self._folder) if self._folder else []
        named = [_identity(name) for name in self._named]
        runs = [run for run in found if _identity(run.name) not in named]
        for run in runs:
            self._add_rules_of(run.name, run.game)
        return runs

    def _add_rules_of(self, agent: str, game: Game | None) -> None:
        """Offer the rules that `agent` was trained on as a variant, unless one gives them."""
        if game and not self._variant_of(game):
            self._games[f"as in {agent}"] = game

    def _variant_of(self, game: Game) -> str | None:
        """The first variant from which the page's options can give `game`, if there is one."""
        options = {key: game.options_dict()[key] for key in game.usual_choices}
        for name, known in self._games.items():
            if known.id == game.id and _same_board(as_game(known, options), game):
                return name
        return None

    def _label(self, variant: str) -> str:
        if variant == self._games[variant].name:
            return "standard"
        return variant if variant.startswith("as in ") else variant.replace("_", " ")


class _Identity(NamedTuple):
    """What an agent's name stands for. All ways to write one path give the same target."""

    target: str
    parameters: dict[str, str]


def _identity(name: str) -> _Identity:
    reference = resolve(name)
    target = reference.target if reference.path is None else os.path.realpath(reference.path)
    return _Identity(target, dict(reference.parameters))


def _choices(game: Game) -> dict[str, dict[str, Any]]:
    """For each option that the page can set, the values on offer and the game's own value."""
    choices = {}
    for option, values in game.usual_choices.items():
        default = game.options_dict()[option]
        choices[option] = {"values": sorted({*values, default}), "default": default}
    return choices


def _describe_named(name: str) -> str:
    path = resolve(name).path
    if path and path.is_dir():
        with suppress(GravityError, OSError):
            return f"From the command line: {describe_run(path)}"
    return "From the command line."


def _same_board(one: Game, other: Game) -> bool:
    """Whether two games differ in nothing but the length of an episode."""
    options = one.options_dict()
    other_options = other.options_dict()
    keys = options.keys() - set(one.episode_options)
    return one.id == other.id and all(options[key] == other_options[key] for key in keys)


def _describe_own_rules(game: Game) -> str:
    """Describe a variant that is not in the catalogue, by the options that it changes."""
    changed = game.options.model_dump(mode="json", exclude_defaults=True)
    words = [
        f"its own {key}" if isinstance(value, list) else f"{key} {str(value).lower()}"
        for key, value in changed.items()
    ]
    return f"Your rules: {', '.join(words).replace('_', ' ')}." if words else "The default rules."
