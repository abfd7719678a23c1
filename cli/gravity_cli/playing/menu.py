"""`Menu`: all that the page may choose among. A request never names a file or a module."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from gravity_cli.playing.catalogue import catalogue, default_opponent, opponents
from gravity_cli.playing.runs import FoundRun, describe_run, find_runs, why_not
from gravity_cli.playing.session import HUMAN
from gravity_env import Agent, Game, InputError, load_game, make_agent
from gravity_env.agents.references import AgentReference
from gravity_env.agents.registry import agent_names, resolve
from gravity_env.errors import GravityError, MissingExtraError, one_of
from gravity_env.games import as_game, game_names

COMMAND_LINE = "from the command line"


class Offer(NamedTuple):
    """Somebody for a seat. If it cannot take one, its line says why."""

    name: str
    line: str
    usable: bool = True
    own: bool = True  # the user's, and not shipped
    rating: int | None = None  # Elo, if it was measured under these rules
    margin: int | None = None  # half the width of the rating's 95% interval


class Menu:
    """`game` and `agents` are those of the command line, and they come first.

    `called` names `game` in the menu, if it is from a file. The runs in the folder `runs` are on
    offer too, and are never trusted.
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
            same = (name for name, known in self._games.items() if known == game)
            own = f"{called} (yours)" if called in self._games else called
            self._first = own or next(same, COMMAND_LINE)
            self._games.setdefault(self._first, game)
        self._named = {reference.name: reference for reference in agents}
        self._rivals = [reference.name for reference in agents]  # one may be named twice
        self._seat = seat
        self._folder = runs
        self._load = lru_cache(maxsize=64)(self._make)
        for reference in agents:
            self._add_rules_of(reference.name, reference.trained_on())

    def to_dict(self) -> dict[str, Any]:
        self._runs()  # adds their rules to the menu
        lines = catalogue().variants
        variants = [
            {
                "name": name,
                "label": self._label(name),
                "title": game.title,
                "line": lines.get(name) or _own_rules(game),
                "rank": [*lines, name].index(name),
                "choices": {
                    option: {"values": sorted({*values, own}), "default": own}
                    for option, values in game.usual_choices.items()
                    for own in [game.options_dict()[option]]
                },
            }
            for name, game in self._games.items()
        ]
        seats = self.usual_seats(self._games[self._first])
        return {"variants": variants, "first": self._first, "seats": seats}

    def game(self, variant: str, options: dict[str, int]) -> Game:
        game = self._games[one_of("variant", variant, self._games)]
        return as_game(
            game, {one_of("option", k, game.usual_choices): v for k, v in options.items()}
        )

    def setup(self, game: Game) -> dict[str, Any]:
        """The variant and the options that give `game`, and both in words."""
        options = {key: game.options_dict()[key] for key in game.usual_choices}
        variant = self._variant_of(game)
        words = [self._label(variant) if variant else "other rules"]
        words += [f"{key.replace('_', ' ')}: {value}" for key, value in options.items()]
        return {"variant": variant, "options": options, "words": ", ".join(words)}

    def offers(self, game: Game) -> list[Offer]:
        """People, the command line's agents, the user's runs, and the shipped ones by strength."""
        shipped = opponents(game)
        fitting = dict.fromkeys(self._fitting(game))
        named = [name for name in fitting if name not in agent_names(game)]
        return [
            Offer(HUMAN, "You, or somebody beside you.", own=False),
            *(Offer(name, _describe_named(name)) for name in named),
            *(self._offer_of(run, game) for run in self._runs()),
            *(
                Offer(one.name, one.description, own=False, rating=one.rating, margin=one.margin)
                for one in shipped
            ),
        ]

    def find(self, game: Game, name: str, sha256: str | None) -> str | None:
        """The name under which a stored game's player is on offer, if it is.

        That is the agent with the same weights and parameters, wherever its file now lies, or else
        the one at the same path, however that is written.
        """
        offered = [HUMAN, *self._fitting(game), *agent_names(game)]
        if name in offered and (sha256 is None or self._sha256(game, name) == sha256):
            return name
        offered += [run.name for run in self._runs() if self._offer_of(run, game).usable]
        try:
            target, parameters = _identity(name)
        except (InputError, ValueError):  # a record's names are free text
            return None
        alike = [other for other in offered if _identity(other)[1] == parameters]
        at_same_path = [other for other in alike if _identity(other)[0] == target]
        for other in [*at_same_path, *alike] if sha256 else ():
            if self._sha256(game, other) == sha256:
                return other
        return next(iter(at_same_path), None)

    def usual_seats(self, game: Game) -> list[str]:
        rivals = self._fitting(game) or [default_opponent(game)]
        seats = (rivals * game.num_players)[: game.num_players - 1]
        seats.insert(self._seat, HUMAN)
        return seats

    def agents(self, game: Game, seats: Sequence[str]) -> list[Agent | None]:
        if len(seats) != game.num_players:
            raise InputError(f"This game has {game.num_players} seats, not {len(seats)}.")
        return [self.agent(game, name) for name in seats]

    def agent(self, game: Game, name: str) -> Agent | None:
        """One that is on offer; none for a person."""
        known = [HUMAN, *self._fitting(game), *agent_names(game)]
        if name in known:
            return None if name == HUMAN else self._load(name, game)
        runs = {run.name: run for run in self._runs()}
        run = runs[one_of("agent", name, [*known, *runs])]
        if not (offer := self._offer_of(run, game)).usable:
            raise InputError(f"{name} cannot take a seat. {offer.line}")
        return self._load(name, game, run.written)

    def _sha256(self, game: Game, name: str) -> str | None:
        with suppress(MissingExtraError):
            agent = self.agent(game, name)
            return agent.digest if agent else None
        return None

    def _make(self, name: str, game: Game, written: float | None = None) -> Agent:
        """`written` is there for the cache: a run that is still training changes."""
        return make_agent(self._named.get(name, name), game)

    def _fitting(self, game: Game) -> list[str]:
        return [name for name in self._rivals if self._plays(name, game)]

    def _plays(self, name: str, game: Game) -> bool:
        try:
            self._load(name, game)
        except InputError:
            return False
        return True

    def _offer_of(self, run: FoundRun, game: Game) -> Offer:
        if run.game is None:
            return Offer(run.name, run.problem, False)
        try:
            self._load(run.name, game, run.written)
            return Offer(run.name, describe_run(Path(run.name)))
        except (GravityError, OSError) as error:
            if _same_board(run.game, game):
                return Offer(run.name, why_not(run.name, error), False)
            rules = f"{run.game.title}, {self.setup(run.game)['words']}"
            return Offer(run.name, f"It plays other rules: {rules}.", False)

    def _runs(self) -> list[FoundRun]:
        found = find_runs(self._folder) if self._folder else []
        named = [_identity(name) for name in self._named]
        runs = [run for run in found if _identity(run.name) not in named]
        for run in runs:
            self._add_rules_of(run.name, run.game)
        return runs

    def _add_rules_of(self, agent: str, game: Game | None) -> None:
        if game and not self._variant_of(game):
            self._games[f"as in {agent}"] = game

    def _variant_of(self, game: Game) -> str | None:
        options = {key: game.options_dict()[key] for key in game.usual_choices}
        kin = {name: known for name, known in self._games.items() if known.id == game.id}
        return next((name for name in kin if _same_board(as_game(kin[name], options), game)), None)

    def _label(self, variant: str) -> str:
        if variant == self._games[variant].name:
            return "standard"
        return variant if variant.startswith("as in ") else variant.replace("_", " ")


def _identity(name: str) -> tuple[str, dict[str, str]]:
    """An agent's target and parameters. All ways to write one path give the same target."""
    reference = resolve(name)
    target = reference.target if reference.path is None else os.path.realpath(reference.path)
    return target, dict(reference.parameters)


def _describe_named(name: str) -> str:
    path = resolve(name).path
    if path and path.is_dir():
        with suppress(GravityError, OSError):
            return f"From the command line: {describe_run(path)}"
    return "From the command line."


def _same_board(one: Game, other: Game) -> bool:
    """Whether they differ in nothing but the length of an episode."""
    ours, theirs = one.options_dict(), other.options_dict()
    keys = ours.keys() - set(one.episode_options)
    return one.id == other.id and all(ours[key] == theirs[key] for key in keys)


def _own_rules(game: Game) -> str:
    changed = game.options.model_dump(mode="json", exclude_defaults=True)
    words = [
        f"its own {key}" if isinstance(value, list) else f"{key} {str(value).lower()}"
        for key, value in changed.items()
    ]
    return f"Your rules: {', '.join(words).replace('_', ' ')}." if words else "The default rules."
