"""A training run's settings: their schema, and reading them from YAML with overrides."""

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
from gravity_env.agents.spec import Spec
from gravity_env.envs.batch import MAX_SLOTS
from gravity_env.envs.threads import MAX_THREADS
from gravity_env.registry import is_reference
from gravity_env.schema import Schema, Weights, Whole
from gravity_env.storage.documents import (
    find_document,
    parse_settings,
    read_yaml,
    shipped,
    with_values,
)
from gravity_training.config import sb3_arguments, short_forms, zoo
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.hyperparameters import Hyperparameters
from gravity_training.config.schedules import Weight
from gravity_training.config.search_space import Tuning
from gravity_training.config.sections import (
    MAX_NAMED_OPPONENTS,
    League,
    Network,
    Parts,
    Selection,
    Shaping,
    Stage,
    with_keywords,
)
from gravity_training.run_folder import CONFIG

SELF = "self"


class Config(Schema):
    """Everything that defines a run. The manual's page on training explains each key."""

    version: Literal[1, 2] = 1
    game: str
    options: dict[str, Any] = {}
    algorithm: str = "maskable_ppo"
    seed: Whole = Field(0, ge=0, lt=2**63)
    total_timesteps: Whole = Field(1_000_000, ge=1, le=10**13)
    observation: str = "features"
    wrappers: Parts = ()
    opponents: Weights = {"greedy": 1.0}
    curriculum: tuple[Stage, ...] = ()
    league: League = League()
    network: Network = Field({}, validate_default=True)
    hyperparameters: SerializeAsAny[Hyperparameters] = Field({}, validate_default=True)
    reward_shaping: Weight | Shaping = 0.0
    callbacks: Parts = ()
    evaluation: Selection = Selection()
    start_from: str | None = None
    num_envs: Whole = Field(512, ge=1, le=MAX_SLOTS)
    threads: Whole = Field(1, ge=1, le=MAX_THREADS)
    device: str = "cpu"
    tune: Tuning = Field(Tuning(), exclude=True)  # no part of a run

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return short_forms.written_out(cls.without_empty_sections(data), cls.model_fields)

    @field_validator("network", mode="before")
    @classmethod
    def _usual_network(cls, network: Any, info: ValidationInfo) -> Any:
        known, needed = info.data, ("algorithm", "observation", "wrappers")
        if not (isinstance(network, dict) and known.keys() >= {"game", "options", *needed}):
            return network
        game = load_game(known["game"], **known["options"])
        return short_forms.network_for(network, game, *(known[key] for key in needed))

    @field_validator("hyperparameters", mode="plain")
    @classmethod
    def _for_algorithm(cls, given: Any, info: ValidationInfo) -> Hyperparameters:
        return ALGORITHMS[info.data["algorithm"]].settings(given)

    @field_validator("reward_shaping", mode="wrap")
    @classmethod
    def _weight_or_potential(cls, given: Any, _: Any) -> float | Shaping:
        if isinstance(given, dict | Shaping) or is_reference(given):
            return Shaping.model_validate({"potential": given} if isinstance(given, str) else given)
        return TypeAdapter(Weight).validate_python(given)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        algorithm, kind = ALGORITHMS[self.algorithm], self.network.kind
        if (kind == "afterstate") != (algorithm.network == "afterstate"):
            raise ValueError("network.kind is 'afterstate' for td, and for no other algorithm.")
        if kind == "shared_head" and not self.load_game().observation(self.observation).row:
            raise ValueError(
                "network.kind 'shared_head' needs the observation 'features', with a row for each "
                "action; or use 'mlp'."
            )
        if len(self.named_opponents()) > MAX_NAMED_OPPONENTS:
            raise ValueError(f"a run can name at most {MAX_NAMED_OPPONENTS} opponents.")
        if (starts := [stage.after for stage in self.curriculum]) != sorted(set(starts)):
            raise ValueError(f"the curriculum's `after` values must rise, unlike {starts}.")
        for key in algorithm.ignores:
            if key in self.model_fields_set and getattr(self, key) != getattr(self._plain(), key):
                advice = " Put its settings under `parameters`." if algorithm.generator else ""
                raise ValueError(f"{self.algorithm} has no use for {key}.{advice}")
        return self

    def _plain(self) -> Self:
        """The same task and algorithm, with every other key at its default."""
        keys = ("game", "options", "algorithm", "observation")
        return self.model_validate({key: getattr(self, key) for key in keys})

    @classmethod
    def sections(cls, data: Mapping[Any, Any]) -> dict[str, type[Schema]]:
        found = super().sections(data)
        with suppress(InputError, TypeError):
            found["hyperparameters"] = ALGORITHMS[data.get("algorithm", "ppo")].hyperparameters
            found["options"] = load_game(data.get("game", "")).Options
        return found

    def load_game(self) -> Game:
        return load_game(self.game, **self.options)

    def stages(self) -> list[Stage]:
        return [Stage(after=0, opponents=self.opponents), *self.curriculum]

    def named_opponents(self) -> list[str]:
        """Every opponent of any stage but `self`, once each."""
        names = (name for stage in self.stages() for name in stage.opponents if name != SELF)
        return list(dict.fromkeys(names))

    def named_agents(self) -> list[str]:
        """Every agent that it names, once each: to train against, to judge by and to start from."""
        names = [*self.named_opponents(), *self.evaluation.opponents, self.start_from]
        return list(dict.fromkeys(filter(None, names)))

    def with_agents(self, renamed: Mapping[str, str]) -> Self:
        """The same config, with other names for some of its agents."""

        def name(old: Any) -> Any:
            return tuple(map(name, old)) if isinstance(old, tuple) else renamed.get(old, old)

        def with_opponents(holder: Any) -> Any:
            opponents = {name(old): weight for old, weight in holder.opponents.items()}
            return holder.model_copy(update={"opponents": opponents})

        against = name(self.evaluation.against)
        changes = {
            "curriculum": tuple(map(with_opponents, self.curriculum)),
            "evaluation": self.evaluation.model_copy(update={"against": against}),
            "start_from": name(self.start_from),
        }
        return with_opponents(self).model_copy(update=changes)

    def references(self) -> dict[str, str]:
        """Each `module:attribute` that it names, with the key that does."""
        algorithm = ALGORITHMS[self.algorithm]
        named = {
            "game": self.load_game().code,
            "algorithm": self.algorithm,
            "observation": self.observation,
            "network": [self.network.kind, self.network.parameters if algorithm.model else None],
            "hyperparameter": not algorithm.generator and self.hyperparameters.model_dump(),
            "wrapper": [name for name, _ in with_keywords(self.wrappers)],
            "callback": [name for name, _ in with_keywords(self.callbacks)],
            "potential": getattr(self.reward_shaping, "potential", None),
            "agent": [s.target for s in map(Spec.parse, self.named_agents()) if s.path is None],
        }
        return {name: key for key in named for name in sb3_arguments.references_in(named[key])}

    def resolved(self) -> dict[str, Any]:
        """As plain data, with every default and every rule option written out."""
        game, data = self.load_game(), self.model_dump(mode="json")
        name = game.code or (game.id if game.version else game.name)
        data = {k: v for k, v in data.items() if v or k not in ("wrappers", "callbacks")}
        return data | {"game": name, "options": game.stored_options()}


def load_config(config: str | Path, overrides: Iterable[str] = ()) -> Config:
    """Read a YAML file, a shipped config or a run folder's, with `key=value` overrides.

    A key inside a section is written with dots, as in `options.players=3`.
    """
    path, values = config_path(config), parse_settings(overrides)
    data = read_yaml(path)
    data = {} if data is None else data
    if isinstance(data, dict):
        data = with_variant_beside(data, path.parent)
        if values and data.keys() & zoo.KEYS:  # so that an override can be written either way
            ours = Config.model_fields.keys() - {"game", "algorithm"}
            theirs = {k: values.pop(k) for k in list(values) if k.split(".")[0] not in ours}
            data = Config.parse(data | theirs, str(config)).model_dump(exclude_unset=True) | {
                key: data[key] for key in data.keys() & {"tune"}
            }
    source = f"{config} with its overrides" if values else str(config)
    return Config.parse(with_values(data, values), source)


def with_variant_beside(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A file's `game` may be a variant file that lies beside it."""
    game = data.get("game")
    is_beside = isinstance(game, str) and Path(game).suffix and os.path.isfile(folder / game)
    return data | {"game": str(folder / str(game))} if is_beside else data


def config_path(config: str | Path) -> Path:
    stored = Path(os.path.expanduser(config), CONFIG)
    is_run = stored.is_file() and str(config) not in shipped()
    return stored if is_run else find_document(config, "config")
