"""A trained agent as one safetensors file. docs/training.md has the format."""

import hashlib
import json
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from gravity_env import Game, InputError
from gravity_env.errors import brief
from gravity_env.games.stamp import GameStamp, rules_of
from gravity_env.storage import tensor_files
from gravity_env.storage.files import check_size
from gravity_env.storage.formats import Format
from gravity_env.storage.tensor_files import Tensors
from gravity_training.agents.preprocessing import NONE, PREFIX, Preprocessing
from gravity_training.config.sb3_arguments import references_in
from gravity_training.networks import NETWORKS
from gravity_training.networks.architecture import LAYERED, Network

FORMAT = Format("agent", version_key="format_version")
MAX_METADATA = 100_000


@dataclass(frozen=True)
class Checkpoint:
    """A trained agent in the form that is stored. Any place that takes an agent takes one."""

    game: Game
    algorithm: str
    observation: str
    network: Network
    weights: Tensors
    training: dict[str, Any] = field(default_factory=dict)  # the run's config, steps and seconds
    search: dict[str, Any] = field(default_factory=dict)  # td's default parameters for play
    digest: str | None = None
    preprocessing: Preprocessing = NONE

    def code(self) -> list[str]:
        """The `module:attribute` names that playing it would import, but for registered ones."""
        names = references_in([self.observation, self.network.kind, self.network.parameters])
        return [name for name in dict.fromkeys(names) if not NETWORKS.vouches_for(name)]

    def tensors(self) -> Tensors:
        return self.weights | self.preprocessing.tensors

    def with_tensors(self, tensors: Tensors) -> Self:
        weights = {name: array for name, array in tensors.items() if not name.startswith(PREFIX)}
        shown = Preprocessing.read(self.preprocessing.plain(), tensors)
        return replace(self, weights=weights, preprocessing=shown)

    def save(self, path: Path) -> None:
        metadata = {
            **FORMAT.header,
            **rules_of(self.game),
            "options": self.game.options_dict(),  # a checkpoint holds the unused ones too
            "observation": self.observation,
            "architecture": self.network.model_dump(mode="json"),
            "algorithm": self.algorithm,
            "search": self.search,
            "training": self.training,
        }
        optional = {"game_code": self.game.code, "preprocessing": self.preprocessing.plain()}
        metadata |= {key: value for key, value in optional.items() if value}
        if sum(len(json.dumps(value)) for value in metadata.values()) > MAX_METADATA:
            raise InputError(f"A checkpoint's settings may take {MAX_METADATA:,} characters.")
        tensor_files.write(path, self.tensors(), metadata)

    @classmethod
    def describe(cls, path: Path, trust: bool = False) -> Self:
        """All but the tensors. `trust` allows importing a game that is not registered."""
        with _opened(path) as file:
            return cls._from_metadata(file.metadata, trust)

    @classmethod
    def load(cls, path: Path, trust: bool = False) -> Self:
        with _opened(path) as file, path.open("rb") as raw:
            described = cls._from_metadata(file.metadata, trust)
            tensors = file.tensors()
            for name, array in tensors.items():
                is_count = (
                    array.dtype.kind in "biu" and described.network.kind not in LAYERED
                )  # as BatchNorm keeps
                if not (is_count or (array.dtype == np.float32 and np.isfinite(array).all())):
                    raise InputError(f"the tensor {brief(name)} is not all finite float32.")
            digest = hashlib.file_digest(raw, "sha256").hexdigest()
        return replace(described.with_tensors(tensors), digest=digest)

    @classmethod
    def _from_metadata(cls, metadata: dict[str, str], trust: bool) -> Self:
        if sum(map(len, metadata.values())) > MAX_METADATA:
            raise InputError(f"its metadata is past the limit of {MAX_METADATA:,} characters.")
        metadata = FORMAT.upgraded(metadata, "it")
        stamp = GameStamp(
            game=metadata["game"],
            environment_version=int(metadata["environment_version"]),
            options=json.loads(metadata["options"]),
            code=metadata.get("game_code"),
        )
        return cls(
            game=stamp.load_game(trust),
            algorithm=metadata["algorithm"],
            observation=metadata["observation"],
            network=Network.parse(json.loads(metadata["architecture"]), "its architecture"),
            weights={},
            training=dict(json.loads(metadata["training"])),
            search=dict(json.loads(metadata["search"])),
            preprocessing=Preprocessing.read(json.loads(metadata.get("preprocessing", "[]")), {}),
        )

    def changed_options(self, game: Game) -> dict[str, Any]:
        """The rule options that `game` has otherwise, as they were. Not an episode's length."""
        other = game.options_dict()
        own = self.game.options_dict().items()
        return {k: v for k, v in own if v != other[k] and k not in game.episode_options}

    def mismatch(self, game: Game) -> str | None:
        """Why this agent cannot play `game`, if it cannot."""
        if game.id != self.game.id:
            return f"it plays {self.game.id}, not {game.id}"
        changed, other = self.changed_options(game), game.options_dict()
        if hidden := [key for key in changed if key in game.hidden_options(self.observation)]:
            why = f"its observation {self.observation!r} cannot show the difference"
        elif changed and not self._fits(game):
            hidden, why = list(changed), "its inputs or its actions do not fit"
        else:
            return None
        each = (f"{key}={json.dumps(changed[key])}, not {json.dumps(other[key])}" for key in hidden)
        return f"it was trained with {', and with '.join(each)}, and {why}"

    def _fits(self, game: Game) -> bool:
        """Whether a user's network takes another size shows when it is given its weights."""
        own, other = (one.observation(self.observation) for one in (self.game, game))
        any_size = self.network.kind in ("cnn", "landing") or bool(self.code())
        same = own.names == other.names and self.game.num_actions == game.num_actions
        return same and (any_size or own.shape == other.shape)


def _opened(path: Path) -> AbstractContextManager[tensor_files.TensorFile]:
    if path.is_file():
        check_size(path)
    return tensor_files.opened(path, FORMAT)
