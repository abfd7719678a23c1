"""`Config`: the canonical form of a run's settings, and reading one from YAML with overrides."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    Field,
    SerializeAsAny,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gravity_env import Game, InputError, load_game
from gravity_env.agents.kinds import SELF as SELF  # the trainer imports it from here
from gravity_env.agents.references import Kind
from gravity_env.agents.registry import resolve
from gravity_env.envs.batch import MAX_SLOTS
from gravity_env.envs.threads import MAX_THREADS
from gravity_env.schema import Schema, WeightsByName, Whole
from gravity_env.storage.documents import (
    find_document,
    parse_settings,
    read_yaml,
    shipped,
)
from gravity_training.config import defaults, dialects, sb3_arguments, zoo
from gravity_training.config.algorithms import ALGORITHMS, Algorithm
from gravity_training.config.hyperparameters import Hyperparameters
from gravity_training.config.schedules import Schedule, Weight
from gravity_training.config.sections import (
    MAX_NAMED_OPPONENTS,
    LeagueSettings,
    Part,
    Parts,
    PositionsFile,
    Selection,
    Shaping,
    Stage,
    Tuning,
    with_keywords,
)
from gravity_training.networks.architecture import Network
from gravity_training.run_folder import CONFIG


class Config(Schema):
    """Everything that defines a run. The manual's page on training explains each key.

    A config accepts its keys in any form that a config file may have, and holds them in one
    canonical form.
    """

    version: Literal[1, 2, 3] = 1
    game: str
    options: dict[str, Any] = {}
    algorithm: str = defaults.ALGORITHM
    seed: Whole = Field(0, ge=0, lt=2**63)
    total_timesteps: Whole = Field(1_000_000, ge=1, le=10**13)
    observation: str = defaults.OBSERVATION
    wrappers: Parts = ()
    opponents: WeightsByName = {"greedy": 1.0}
    curriculum: tuple[Stage, ...] = ()
    league: LeagueSettings = LeagueSettings()
    network: Network = Field({}, validate_default=True)  # filled in by `defaults.for_network`
    hyperparameters: SerializeAsAny[Hyperparameters] = Field({}, validate_default=True)
    reward_shaping: Weight | Shaping = 0.0
    callbacks: Parts = ()
    evaluation: Selection = Selection()
    start_from: str | None = None
    positions: PositionsFile | None = None
    num_envs: Whole = Field(512, ge=1, le=MAX_SLOTS)
    threads: Whole = Field(1, ge=1, le=MAX_THREADS)
    device: str = "cpu"
    tune: Tuning = Field(Tuning(), exclude=True)  # for `gravity tune`; no part of a run

    @model_validator(mode="before")
    @classmethod
    def _from_any_dialect(cls, data: Any) -> Any:
        """Translate other forms first, so the fields and checks see only the canonical one."""
        return dialects.canonical(data) if isinstance(data, dict) else data

    @field_validator("hyperparameters", mode="plain")
    @classmethod
    def _check_hyperparameters(cls, given: Any, info: ValidationInfo) -> Hyperparameters:
        return ALGORITHMS[info.data["algorithm"]].settings(given)

    @field_validator("reward_shaping", mode="wrap")
    @classmethod
    def _check_shaping(cls, given: Any, _: Any) -> float | Shaping:
        """Check the value as the one type that it looks like, so that an error names that type."""
        if isinstance(given, dict | Shaping):
            return Shaping.model_validate(given)
        return TypeAdapter(Weight).validate_python(given)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        algorithm = ALGORITHMS[self.algorithm]
        self._check_network(algorithm)
        self._check_opponents()
        self._check_positions(algorithm)
        self._check_ignored_keys(algorithm)
        return self

    def _check_network(self, algorithm: Algorithm) -> None:
        kind = self.network.kind
        if (kind == "afterstate") != (algorithm.network == "afterstate"):
            raise ValueError("network.kind is 'afterstate' for td, and for no other algorithm.")
        if kind == "shared_head" and not self.load_game().observation(self.observation).row:
            raise ValueError(
                "network.kind 'shared_head' needs the observation 'features', with a row for each "
                "action; or use 'mlp'."
            )

    def _check_opponents(self) -> None:
        if len(self.named_opponents()) > MAX_NAMED_OPPONENTS:
            raise ValueError(f"a run can name at most {MAX_NAMED_OPPONENTS} opponents.")
        starts = [stage.after for stage in self.curriculum]
        if starts != sorted(set(starts)):
            raise ValueError(f"the curriculum's `after` values must rise, unlike {starts}.")

    def _check_positions(self, algorithm: Algorithm) -> None:
        if not algorithm.imitates:
            return
        if self.positions is None:
            raise ValueError(
                f"{self.algorithm} needs `positions: {{file: FILE}}`. "
                "`gravity grade AGENT --save-positions FILE` writes such a file."
            )
        if self.positions != PositionsFile(file=self.positions.file):
            raise ValueError(
                f"{self.algorithm} plays no games, and has no use for positions.share."
            )

    def _check_ignored_keys(self, algorithm: Algorithm) -> None:
        """A key that the algorithm ignores may only spell out its default, as stored configs do."""
        for key in algorithm.ignores:
            default = type(self).model_fields[key].default
            if key == "network":
                task = {"observation": self.observation, "wrappers": self.wrappers}
                default = Network(**defaults.for_network(task, algorithm, self.load_game())[key])
            if getattr(self, key) != default:
                advice = " Put its settings under `parameters`." if algorithm.generator else ""
                raise ValueError(f"{self.algorithm} has no use for {key}.{advice}")

    @classmethod
    def sections(cls, data: Mapping[Any, Any]) -> dict[str, type[Schema]]:
        """The model of each section of `data`, with those that depend on its algorithm and game."""
        found = super().sections(data) | {"positions": PositionsFile}
        with suppress(InputError, TypeError):
            found["hyperparameters"] = dialects.algorithm_of(data).hyperparameters
            found["options"] = load_game(data.get("game", "")).Options
        return found

    def load_game(self) -> Game:
        """The game, with its options."""
        return load_game(self.game, **self.options)

    def stages(self) -> list[Stage]:
        """The `opponents` as a first stage, and then the curriculum."""
        return [Stage(after=0, opponents=self.opponents), *self.curriculum]

    def named_opponents(self) -> list[str]:
        """Every opponent of any stage but `self`, once each."""
        names = (name for stage in self.stages() for name in stage.opponents if name != SELF)
        return list(dict.fromkeys(names))

    def named_agents(self) -> list[str]:
        """Every agent in the config, once each: to train against, to judge by and to start from."""
        names = [*self.named_opponents(), *self.evaluation.opponents, self.start_from]
        return list(dict.fromkeys(filter(None, names)))

    def named_inputs(self) -> list[str]:
        """Every name that may be a file which the run reads: its agents, and then its positions."""
        names = self.named_agents()
        if self.positions:
            names.append(self.positions.file)
        return names

    def with_inputs(self, renamed: Mapping[str, str]) -> Self:
        """The same config, with other names for some of its `named_inputs`."""

        def new_name(old: Any) -> Any:
            return tuple(map(new_name, old)) if isinstance(old, tuple) else renamed.get(old, old)

        def with_opponents(holder: Any) -> Any:
            opponents = {new_name(old): weight for old, weight in holder.opponents.items()}
            return holder.model_copy(update={"opponents": opponents})

        against = new_name(self.evaluation.against)
        changes = {
            "curriculum": tuple(map(with_opponents, self.curriculum)),
            "evaluation": self.evaluation.model_copy(update={"against": against}),
            "start_from": new_name(self.start_from),
        }
        if self.positions:
            file = new_name(self.positions.file)
            changes["positions"] = self.positions.model_copy(update={"file": file})
        return with_opponents(self).model_copy(update=changes)

    def with_settings(self, settings: Mapping[str, Any], source: str = "The settings") -> Self:
        """The same config with some settings changed, as a study tries them.

        A key inside a section is written with dots. All else keeps its value, except that a
        `VecNormalize` with the algorithm's `gamma` follows a new one. The message of an
        `InputError` starts with `source`.
        """
        data = self.resolved()
        for name, value in self.hyperparameters:
            if isinstance(value, Schedule) and not value.function:
                data["hyperparameters"][name] = value.as_line()  # so a constant has a `start` too
        changed = self.parse(_overridden(data, settings, source), source)

        old_gamma, new_gamma = self._gamma(), changed._gamma()
        if new_gamma == old_gamma or not isinstance(new_gamma, int | float):
            return changed
        wrappers: list[Part] = []
        for name, keywords in with_keywords(changed.wrappers):
            if name == zoo.NORMALIZE and "gamma" in keywords and keywords["gamma"] == old_gamma:
                keywords = keywords | {"gamma": new_gamma}
            wrappers.append({name: keywords} if keywords else name)
        return changed.model_copy(update={"wrappers": tuple(wrappers)})

    def _gamma(self) -> Any:
        default = ALGORITHMS[self.algorithm].default_of("gamma")
        return getattr(self.hyperparameters, "gamma", default)

    def references(self) -> dict[str, str]:
        """Each `module:attribute` in the config, with the kind of thing that it names."""
        algorithm = ALGORITHMS[self.algorithm]
        agents = map(resolve, self.named_agents())
        settings = {
            "game": self.load_game().code,
            "algorithm": self.algorithm,
            "observation": self.observation,
            # Only SB3's policies take classes among their parameters.
            "network": [self.network.kind, self.network.parameters if algorithm.model else None],
            "hyperparameter": None if algorithm.generator else self.hyperparameters.model_dump(),
            "wrapper": [name for name, _ in with_keywords(self.wrappers)],
            "callback": [name for name, _ in with_keywords(self.callbacks)],
            "potential": getattr(self.reward_shaping, "potential", None),
            "agent": [agent.target for agent in agents if agent.kind is Kind.IMPORT],
        }
        return {
            reference: kind
            for kind, setting in settings.items()
            for reference in sb3_arguments.references_in(setting)
        }

    def resolved(self) -> dict[str, Any]:
        """The config as plain data, with every default and every rule option written out."""
        game = self.load_game()
        data = self.model_dump(mode="json")
        data["game"] = game.code or (game.id if game.version else game.name)
        data["options"] = game.stored_options()
        for key in ("wrappers", "callbacks", "positions"):
            if not data[key]:
                del data[key]
        return data


def load_config(config: str | Path, overrides: Iterable[str] = ()) -> Config:
    """Read a YAML file, a shipped config or a run folder's, with `key=value` overrides.

    A key inside a section is written with dots, as in `options.players=3`.
    """
    path = config_path(config)
    values = parse_settings(overrides)
    source = f"{config} with its overrides" if values else str(config)
    return Config.parse(read_config(path, values, source), source)


def read_config(path: Path, overrides: Mapping[str, Any], source: str) -> Any:
    """The data in a config's file, with `overrides` set, but no checks or defaults yet."""
    data = read_yaml(path)
    if data is None:
        data = {}
    if isinstance(data, dict):
        data = with_variant_beside(data, path.parent)
        data = _with_positions_beside(data, path.parent)
        data = _overridden(data, overrides, source)
    return data


def _overridden(data: dict[str, Any], values: Mapping[str, Any], source: str) -> dict[str, Any]:
    try:
        return dialects.overridden(data, values)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def with_variant_beside(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`data` with the whole path of its `game`, if that is a variant file in `folder`."""
    game = data.get("game")
    if isinstance(game, str) and Path(game).suffix and os.path.isfile(folder / game):
        return data | {"game": str(folder / game)}
    return data


def _with_positions_beside(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`data` with the whole path of its file of positions, if that lies in `folder`."""
    section = data.get("positions")
    if not isinstance(section, dict):
        section = {"file": section}
    file = section.get("file")
    if isinstance(file, str) and os.path.isfile(folder / file):
        return data | {"positions": section | {"file": str(folder / file)}}
    return data


def config_path(config: str | Path) -> Path:
    """The file that a path, a shipped config's name or a run folder stands for."""
    stored = Path(os.path.expanduser(config), CONFIG)
    is_run = stored.is_file() and str(config) not in shipped()
    return stored if is_run else find_document(config, "config")
