"""A trained agent as one safetensors file. docs/training.md has the format."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from gravity_env import Game, InputError
from gravity_env.errors import brief
from gravity_env.games.stamp import GameStamp, stamp_fields
from gravity_env.storage import tensor_files
from gravity_env.storage.files import check_size
from gravity_env.storage.formats import Contents, Format
from gravity_env.storage.tensor_files import TensorFile, Tensors
from gravity_training.config.sb3_arguments import references_in
from gravity_training.config.sections import with_keywords
from gravity_training.networks import NETWORKS
from gravity_training.networks.architecture import LAYERED, Network
from gravity_training.preprocessing import NO_PREPROCESSING, PREFIX, Preprocessing
from gravity_training.value_units import NORMALISER, ValueUnits

MAX_METADATA = 100_000  # characters


def _add_value_units(metadata: Contents) -> Contents:
    """Migrate version 1 to 2, which says how the network's values relate to the game's rewards.

    The run's config gives the shaping. It does not give the scale by which a normaliser changed the
    rewards, so such wrappers are listed as unknown.
    """
    training = dict(json.loads(metadata["training"]))
    config = dict(training.get("config") or {})
    units = ValueUnits.of_shaping(config.get("reward_shaping"))
    wrappers = list(with_keywords(config.get("wrappers") or ()))
    for reference, keywords in wrappers:
        module, _, name = str(reference).partition(":")
        if name == NORMALISER:
            changes_rewards = dict(keywords).get("norm_reward", True)
        else:
            changes_rewards = not module.startswith("stable_baselines3.")
        if changes_rewards:
            units = units.with_unknown(name)

    steps = Preprocessing.read(json.loads(metadata.get("preprocessing", "[]")), {}).steps
    if not wrappers and any(step.kind == "normalize" for step in steps):
        units = units.with_unknown(NORMALISER)  # a generator wrapped its own games
    return metadata | {"value_units": units.model_dump_json()}


FORMAT = Format("agent", migrations=(_add_value_units,), version_key="format_version")


@dataclass(frozen=True)
class Checkpoint:
    """A trained agent in the form that is stored. Any place that takes an agent takes one."""

    game: Game
    algorithm: str
    observation: str
    network: Network
    weights: Tensors
    training: dict[str, Any] = field(default_factory=dict)  # the run's config, steps and seconds
    search: dict[str, Any] = field(default_factory=dict)  # the agent's default parameters for play
    digest: str | None = None  # the SHA-256 of the file that it was loaded from
    preprocessing: Preprocessing = (
        NO_PREPROCESSING  # what wrappers did to the observations in training
    )
    value_units: ValueUnits = field(default_factory=ValueUnits)  # what was done to the rewards

    def save(self, path: str | Path) -> None:
        """Write the checkpoint to a file, in place of any that is there."""
        metadata = {
            **FORMAT.header,
            **stamp_fields(self.game),
            "options": self.game.options_dict(),  # a checkpoint holds the unused ones too
            "observation": self.observation,
            "architecture": self.network.model_dump(mode="json"),
            "algorithm": self.algorithm,
            "search": self.search,
            "training": self.training,
            "value_units": self.value_units.model_dump(mode="json", exclude_defaults=True),
        }
        if self.game.code:
            metadata["game_code"] = self.game.code
        if self.preprocessing.steps:
            metadata["preprocessing"] = self.preprocessing.plain()
        if sum(len(json.dumps(value)) for value in metadata.values()) > MAX_METADATA:
            raise InputError(f"A checkpoint's settings may take {MAX_METADATA:,} characters.")
        tensor_files.write(Path(path).expanduser(), self.tensors(), metadata)

    @classmethod
    def load(cls, path: str | Path, trust: bool = False) -> Self:
        """Read a checkpoint. `trust` allows importing its game, if that is not registered."""
        path = Path(path).expanduser()
        with _opened(path) as (file, metadata), path.open("rb") as raw:
            described = cls._from_metadata(metadata, trust)
            tensors = file.tensors()
            _check_tensors(tensors, described.network)
            digest = hashlib.file_digest(raw, "sha256").hexdigest()
        return replace(described.with_tensors(tensors), digest=digest)

    @classmethod
    def describe(cls, path: str | Path, trust: bool = False) -> Self:
        """Like `load`, but without the tensors and the digest."""
        with _opened(Path(path).expanduser()) as (_file, metadata):
            return cls._from_metadata(metadata, trust)

    @classmethod
    def _from_metadata(cls, metadata: Contents, trust: bool) -> Self:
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
            network=_network_in(metadata),
            weights={},
            training=dict(json.loads(metadata["training"])),
            search=dict(json.loads(metadata["search"])),
            preprocessing=Preprocessing.read(json.loads(metadata.get("preprocessing", "[]")), {}),
            value_units=ValueUnits.parse(json.loads(metadata["value_units"]), "its value_units"),
        )

    def code(self) -> list[str]:
        """The `module:attribute` names that playing the agent would import, unless registered."""
        return _code_to_play(self.observation, self.network)

    def tensors(self) -> Tensors:
        """The weights and the normalisers' statistics."""
        return self.weights | self.preprocessing.tensors

    def with_tensors(self, tensors: Tensors) -> Self:
        """The same checkpoint with other weights and statistics, in the form of `tensors()`."""
        weights = {name: array for name, array in tensors.items() if not name.startswith(PREFIX)}
        preprocessing = Preprocessing.read(self.preprocessing.plain(), tensors)
        return replace(self, weights=weights, preprocessing=preprocessing)

    def changed_options(self, game: Game) -> dict[str, Any]:
        """The rule options that differ in `game`, with their values in training.

        The options that only limit an episode's length do not count.
        """
        new_options = game.options_dict()
        return {
            option: value
            for option, value in self.game.options_dict().items()
            if value != new_options[option] and option not in game.episode_options
        }

    def mismatch(self, game: Game) -> str | None:
        """Why this agent cannot play `game`, if it cannot."""
        if game.id != self.game.id:
            return f"it plays {self.game.id}, not {game.id}"

        changed = self.changed_options(game)
        hidden = [option for option in changed if option in game.hidden_options(self.observation)]
        if hidden:
            at_fault = hidden
            why = f"its observation {self.observation!r} cannot show the difference"
        elif changed and not self._fits(game):
            at_fault = list(changed)
            why = "its inputs or its actions do not fit"
        else:
            return None

        new_options = game.options_dict()
        differences = [
            f"{option}={json.dumps(changed[option])}, not {json.dumps(new_options[option])}"
            for option in at_fault
        ]
        return f"it was trained with {', and with '.join(differences)}, and {why}"

    def _fits(self, game: Game) -> bool:
        """Whether the network takes the observations of `game`, and scores its actions."""
        in_training = self.game.observation(self.observation)
        in_play = game.observation(self.observation)
        if in_training.names != in_play.names or self.game.num_actions != game.num_actions:
            return False
        # A user's network that cannot take another size is refused when it is given its weights.
        takes_any_size = self.network.kind in ("cnn", "landing") or bool(self.code())
        return takes_any_size or in_training.shape == in_play.shape


def code_in(path: Path) -> list[str]:
    """What a new process would import to play the checkpoint at `path`. This imports nothing."""
    with _opened(path) as (_file, metadata):
        game_code = [metadata["game_code"]] if "game_code" in metadata else []
        return game_code + _code_to_play(metadata["observation"], _network_in(metadata))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[TensorFile, Contents]]:
    """The open file, and its metadata as this release would have written it."""
    if path.is_file():
        check_size(path)
    with tensor_files.opened(path, FORMAT) as file:
        if sum(map(len, file.metadata.values())) > MAX_METADATA:
            raise InputError(f"its metadata is past the limit of {MAX_METADATA:,} characters.")
        yield file, FORMAT.upgraded(file.metadata, "it")


def _network_in(metadata: Contents) -> Network:
    return Network.parse(json.loads(metadata["architecture"]), "its architecture")


def _code_to_play(observation: str, network: Network) -> list[str]:
    names = references_in([observation, network.kind, network.parameters])
    return [name for name in dict.fromkeys(names) if not NETWORKS.vouches_for(name)]


def _check_tensors(tensors: Tensors, network: Network) -> None:
    may_hold_counts = network.kind not in LAYERED  # as a user's BatchNorm does
    for name, array in tensors.items():
        if may_hold_counts and array.dtype.kind in "biu":
            continue
        if array.dtype != np.float32 or not np.isfinite(array).all():
            raise InputError(f"the tensor {brief(name)} is not all finite float32.")
