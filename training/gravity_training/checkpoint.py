"""A trained agent as one safetensors file. docs/training.md has the format."""

import hashlib
import json
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from gravity_env import Game, InputError, load_game
from gravity_env.errors import brief
from gravity_env.files import check_size
from gravity_training import tensor_files
from gravity_training.hyperparameters import Network
from gravity_training.tensor_files import Tensors

FORMAT, VERSION = "gravity-env agent", 1
MAX_METADATA = 100_000


@dataclass(frozen=True)
class Checkpoint:
    game: Game
    algorithm: str
    observation: str
    network: Network
    weights: Tensors
    training: dict[str, Any] = field(default_factory=dict)  # the run's config, steps and seconds
    search: dict[str, Any] = field(default_factory=dict)  # td's default parameters for play
    digest: str | None = None

    def save(self, path: Path) -> None:
        metadata = {
            "format": FORMAT,
            "format_version": VERSION,
            "game": self.game.name,
            "environment_version": self.game.version,
            "options": self.game.options_dict(),
            "observation": self.observation,
            "architecture": self.network.model_dump(mode="json"),
            "algorithm": self.algorithm,
            "search": self.search,
            "training": self.training,
        }
        tensor_files.write(path, self.weights, metadata)

    @classmethod
    def describe(cls, path: Path) -> Self:
        """All but the weights."""
        with _opened(path) as file:
            return cls._from_metadata(file.metadata())

    @classmethod
    def load(cls, path: Path) -> Self:
        with _opened(path) as file, path.open("rb") as raw:
            described, weights = cls._from_metadata(file.metadata()), tensor_files.tensors_in(file)
            for name, array in weights.items():
                if array.dtype != np.float32 or not np.isfinite(array).all():
                    raise InputError(f"the tensor {brief(name)} is not all finite float32.")
            digest = hashlib.file_digest(raw, "sha256").hexdigest()
        return replace(described, weights=weights, digest=digest)

    @classmethod
    def _from_metadata(cls, metadata: dict[str, str]) -> Self:
        if sum(map(len, metadata.values())) > MAX_METADATA:
            raise InputError(f"its metadata is past the limit of {MAX_METADATA:,} characters.")
        name = f"{metadata['game']}_v{metadata['environment_version']}"
        return cls(
            game=load_game(name, **json.loads(metadata["options"])),
            algorithm=metadata["algorithm"],
            observation=metadata["observation"],
            network=Network.parse(json.loads(metadata["architecture"]), "its architecture"),
            weights={},
            training=dict(json.loads(metadata["training"])),
            search=dict(json.loads(metadata["search"])),
        )

    def mismatch(self, game: Game) -> str | None:
        """Why this agent cannot play `game`, if it cannot. Only an episode's length may differ."""
        if game.id != self.game.id:
            return f"it plays {self.game.id}, not {game.id}"
        own, other = self.game.options_dict(), game.options_dict()
        differences = [
            f"{key}={json.dumps(own[key])}, not {json.dumps(other[key])}"
            for key in own
            if own[key] != other[key] and key not in game.episode_options
        ]
        return f"it was trained with {', and with '.join(differences)}" if differences else None


def _opened(path: Path) -> AbstractContextManager[Any]:
    if path.is_file():
        check_size(path)
    return tensor_files.opened(path, FORMAT, VERSION)
