"""Trained agents by name: checkpoints, run folders and SB3 models. `resolve` finds them here."""

import os
import sys
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from gravity_env import Agent, Game, InputError, make_agent
from gravity_env.agents.references import AgentReference, Kind
from gravity_env.agents.registry import AgentLike, Source
from gravity_env.errors import brief, needs_extra
from gravity_training.agents import shipped
from gravity_training.agents.checkpoints import checkpoint_agent
from gravity_training.checkpoint import Checkpoint, code_in
from gravity_training.run_folder import RunFolder

_HOW_TO_TRUST = "If you trust its author, pass --trust (in Python, trust=True)."


def load_agent(agent: AgentLike, game: Game, seed: int | None = None, trust: bool = False) -> Agent:
    """A bot, a shipped checkpoint, a file, a run folder, or anything else that `make_agent` takes.

    Parameters follow the name, as in `maskable_ppo:sample=true`. A checkpoint that names a user's
    network, observation or game imports it only with `trust`, and an SB3 `.zip` always needs that.
    """
    return make_agent(agent, game, seed, trust)


def starting_checkpoint(reference: AgentReference, game: Game) -> Checkpoint:
    """The checkpoint for `start_from`. Only its weights are used, so it needs no trust."""
    if isinstance(reference, StoredCheckpoint):
        return reference.checkpoint(game)
    if reference.target in shipped.shipped_names():
        return shipped.load_shipped(reference.target, game)
    raise InputError(
        f"start_from, {reference.name!r}, is no checkpoint. It takes a .safetensors file of ours, "
        "a run folder or a shipped agent's name, and no SB3 .zip."
    )


class StoredCheckpoint(AgentReference):
    """A checkpoint's file, or a run folder."""

    kind = Kind.CHECKPOINT
    path: Path

    def load(self, game: Game, seed: int | None = None) -> Agent:
        # The check is of what was read, since a run that is training replaces its files.
        checkpoint = self.checkpoint(game)
        if untrusted := self._untrusted(checkpoint.code()):
            names = ", ".join(map(brief, untrusted))
            raise InputError(
                f"{self.target} would import {names}, which runs code. {_HOW_TO_TRUST}"
            )
        units = checkpoint.value_units
        if units.potential and not self.may_import(units.potential):  # it plays without
            units = units.model_copy(update={"may_import": False})
            checkpoint = replace(checkpoint, value_units=units)
        return checkpoint_agent(checkpoint, game, self.name, self.parameters, seed)

    def checkpoint(self, game: Game) -> Checkpoint:
        """The checkpoint itself. One that cannot play `game` is refused."""
        checkpoint = Checkpoint.load(self._file_to_open(), self.trusted is True)
        if reason := checkpoint.mismatch(game):
            raise InputError(f"{self._file_to_open()} is for other rules: {reason}.")
        return checkpoint

    def trained_on(self) -> Game:
        return Checkpoint.describe(self._file_to_open(), self.trusted is True).game

    def members(self) -> list[AgentReference]:
        run = RunFolder(self.path)
        if not run.holds_a_run():
            return [self]
        return [
            replace(
                self, name=f"{file}{self.parameter_text}", target=str(file), path=file, file=file
            )
            for file in run.all_agents()
        ]

    def code(self) -> list[str]:
        return [name for name in code_in(self._file_to_open()) if not _is_a_library_class(name)]

    def needs_trust(self) -> bool:
        return bool(self._untrusted(self.code()))

    def _untrusted(self, code: Iterable[str]) -> list[str]:
        return [name for name in code if not (self.may_import(name) or _is_a_library_class(name))]

    def _file_to_open(self) -> Path:
        """The agent's file. Where there is none, this or opening it says what is missing."""
        if self.file is None and self.path.is_dir():
            return RunFolder(self.path).agent()
        return self.file or self.path


def _is_a_library_class(name: str) -> bool:
    """Whether a `module:attribute` is one of the few in SB3 and torch that need no trust."""
    if not name.startswith(("stable_baselines3.", "sb3_contrib.", "torch.nn:")):
        return False
    with needs_extra("train", "A policy network"):
        from gravity_training.agents.sb3_checkpoints import library_classes
    return name in library_classes()


class StoredZip(AgentReference):
    """What an SB3 model's `save` wrote. It is a pickle, which may run any code."""

    kind = Kind.SB3_ZIP
    suffix = ".zip"

    def load(self, game: Game, seed: int | None = None) -> Agent:
        if self.needs_trust():
            raise InputError(
                f"{self.target} is an SB3 .zip, and loading one can run code. {_HOW_TO_TRUST}"
            )
        if self.file is None:
            raise InputError(f"There is no file {self.target}.")
        with needs_extra("train", "An SB3 model"):
            from gravity_training.agents.sb3_models import agent_for_zip
        return agent_for_zip(self.file, game, self.name, self.parameters, seed)

    def needs_trust(self) -> bool:
        return self.trusted is not True


class TrainedAgents(Source):
    """The shipped checkpoints, all files and folders, and checkpoints and SB3 models in memory."""

    def built_in_names(self) -> Collection[str]:
        return shipped.shipped_names()

    def plays(self, name: str, game: Game) -> bool:
        return shipped.nearest_shipped(name, game) is not None

    def load_built_in(self, reference: AgentReference, game: Game, seed: int | None) -> Agent:
        checkpoint = shipped.load_shipped(reference.target, game)
        return checkpoint_agent(checkpoint, game, reference.name, reference.parameters, seed)

    def reference_to_file(self, path: Path, **fields: Any) -> AgentReference:
        if path.name.lower().endswith(".zip"):
            return StoredZip(path=path, file=_first_file(path), **fields)
        run = RunFolder(path)
        return StoredCheckpoint(path=path, file=_first_file(path, run.best, run.final), **fields)

    def adopt(
        self, thing: object, reference: AgentReference, game: Game, seed: int | None
    ) -> Agent | None:
        name, parameters = reference.name, reference.parameters
        if isinstance(thing, Checkpoint):
            return checkpoint_agent(thing, game, name or thing.algorithm, parameters, seed)
        if "stable_baselines3" not in sys.modules:  # then it is no model of theirs
            return None
        from gravity_training.agents.sb3_models import agent_for_model, is_model

        return agent_for_model(thing, game, name, parameters, seed) if is_model(thing) else None


def _first_file(*paths: Path) -> Path | None:
    return next((path for path in paths if os.path.isfile(path)), None)
