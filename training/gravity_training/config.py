"""A training run's settings: their schema, and reading them from YAML with overrides."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    SerializeAsAny,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gravity_env import Game, load_game
from gravity_env.documents import find_document, read_yaml, shipped, with_settings
from gravity_env.envs.batch import MAX_SLOTS
from gravity_env.envs.threads import MAX_THREADS
from gravity_env.schema import Schema, Weights, Whole, canonical
from gravity_training.hyperparameters import (
    BY_ALGORITHM,
    Fraction,
    Hyperparameters,
    Network,
    Weight,
)
from gravity_training.run_folder import CONFIG
from gravity_training.search_space import Tuning

SELF = "self"
MAX_LEAGUE = MAX_NAMED_OPPONENTS = 16


class Stage(Schema):
    """Once the share `after` of the run is done, these opponents take over."""

    after: Fraction
    opponents: Weights


class League(Schema):
    """The frozen snapshots that the opponent `self` stands for."""

    size: Whole = Field(default=4, ge=1, le=MAX_LEAGUE)
    snapshot_every: Whole = Field(default=200_000, ge=1)
    focus: Weight = 1.0  # a member's weight is multiplied by the learner's loss rate to this power


class Selection(Schema):
    """The arena games by which `best` is chosen. `every` is a tenth of the run unless given."""

    every: Annotated[Whole, Field(ge=1)] | None = None
    games: Whole = Field(default=2000, ge=1, le=10**7)
    against: str = "greedy"


class Config(Schema):
    """Everything that defines a run. docs/training.md explains each key."""

    version: Literal[1] = 1
    game: str
    options: dict[str, Any] = {}
    algorithm: Literal["maskable_ppo", "ppo", "a2c", "dqn", "td"] = "maskable_ppo"
    seed: Whole = Field(0, ge=0, lt=2**63)
    total_timesteps: Whole = Field(1_000_000, ge=1, le=10**13)
    observation: Literal["board", "features"] = "features"
    opponents: Weights = {"greedy": 1.0}
    curriculum: tuple[Stage, ...] = ()
    league: League = League()
    network: Network = Field({}, validate_default=True)
    hyperparameters: SerializeAsAny[Hyperparameters] = Field({}, validate_default=True)
    reward_shaping: Weight = 0.0
    evaluation: Selection = Selection()
    start_from: str | None = None
    num_envs: Whole = Field(512, ge=1, le=MAX_SLOTS)
    threads: Whole = Field(1, ge=1, le=MAX_THREADS)
    device: str = "cpu"
    tune: Tuning = Field(Tuning(), exclude=True)  # no part of a run

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, data: Any) -> Any:
        """Let a section be empty, and names be spelled as in `MaskablePPO`."""
        if not isinstance(data, dict):
            return data
        given = cls.without_empty_sections(data)
        if isinstance(algorithm := given.get("algorithm"), str):
            given["algorithm"] = canonical(algorithm)
        return given

    @field_validator("network", mode="before")
    @classmethod
    def _default_kind(cls, network: Any, info: ValidationInfo) -> Any:
        kind = "shared_head" if info.data.get("observation") == "features" else "mlp"
        kind = "afterstate" if info.data.get("algorithm") == "td" else kind
        trunk = [64] if kind == "shared_head" else [64, 64]
        return {"kind": kind, "trunk": trunk} | network if isinstance(network, dict) else network

    @field_validator("hyperparameters", mode="plain")
    @classmethod
    def _for_algorithm(cls, given: Any, info: ValidationInfo) -> Hyperparameters:
        return BY_ALGORITHM[info.data.get("algorithm", "ppo")].model_validate(given)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.load_game()
        if (self.network.kind == "afterstate") != (self.algorithm == "td"):
            raise ValueError("network.kind is 'afterstate' for td, and for no other algorithm.")
        if self.network.kind == "shared_head" and self.observation != "features":
            raise ValueError(
                "network.kind 'shared_head' needs the observation 'features'; or use 'mlp'."
            )
        if len(self.named_opponents()) > MAX_NAMED_OPPONENTS:
            raise ValueError(f"a run can name at most {MAX_NAMED_OPPONENTS} opponents.")
        if (starts := [stage.after for stage in self.curriculum]) != sorted(set(starts)):
            raise ValueError(f"the curriculum's `after` values must rise, unlike {starts}.")
        return self

    def load_game(self) -> Game:
        return load_game(self.game, **self.options)

    def stages(self) -> list[Stage]:
        return [Stage(after=0, opponents=self.opponents), *self.curriculum]

    def named_opponents(self) -> list[str]:
        """Every opponent of any stage but `self`, once each."""
        names = (name for stage in self.stages() for name in stage.opponents if name != SELF)
        return list(dict.fromkeys(names))

    def resolved(self) -> dict[str, Any]:
        """As plain data, with every default and every rule option written out."""
        game = self.load_game()
        name = game.id if game.version else game.name
        return self.model_dump(mode="json") | {"game": name, "options": game.options_dict()}


def load_config(config: str | Path, overrides: Iterable[str] = ()) -> Config:
    """Read a YAML file, a shipped config or a run folder's, with `key=value` overrides.

    A key inside a section is written with dots, as in `options.players=3`.
    """
    overrides = list(overrides)
    data = with_settings(read_yaml(config_path(config)), overrides)
    return Config.parse(data, f"{config} with its overrides" if overrides else str(config))


def config_path(config: str | Path) -> Path:
    stored = Path(os.path.expanduser(config), CONFIG)
    is_run = stored.is_file() and str(config) not in shipped()
    return stored if is_run else find_document(config, "config")
