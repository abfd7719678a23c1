"""Checkpoints, run folders and SB3 models as agents."""

import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import resources
from pathlib import Path

from gravity_env import Agent, Game, InputError, make_agent
from gravity_env.agents.registry import AgentLike, Source, is_reserved
from gravity_env.agents.spec import Spec
from gravity_env.errors import brief, needs_extra
from gravity_env.storage.files import check_size
from gravity_training.checkpoint import Checkpoint
from gravity_training.networks import NETWORKS
from gravity_training.run_folder import RunFolder


def load_agent(agent: AgentLike, game: Game, seed: int | None = None, trust: bool = False) -> Agent:
    """A bot, a shipped checkpoint, a file, a run folder, or anything else that `make_agent` takes.

    Parameters follow the name, as in `maskable_ppo:sample=true`. A checkpoint that names a user's
    network, observation or game imports it only with `trust`, and an SB3 `.zip` always needs that.
    """
    return make_agent(agent, game, seed, trust)


@cache
def shipped_checkpoints() -> dict[Path, Checkpoint]:
    """The files in checkpoints/, described. A file's stem is its agent's name."""
    paths = Path(str(resources.files("gravity_checkpoints"))).glob("*/*.safetensors")
    return {path: Checkpoint.describe(path) for path in sorted(paths)}


def find_checkpoint(spec: Spec, game: Game, trust: bool = False) -> Checkpoint | None:
    """The checkpoint that a name or a path stands for. One that cannot play is refused."""
    named = {path: one for path, one in shipped_checkpoints().items() if path.stem == spec.target}
    if named:
        able = (path for path, one in named.items() if not one.mismatch(game))
        path = min(able, key=lambda path: _distance(named[path], game), default=None)
        if path is None:
            raise InputError(
                f"No shipped {spec.target!r} plays {game!r}. There is one for each of: "
                f"{', '.join(repr(one.game) for one in named.values())}."
            )
    elif (path := file_at(spec)) is None:
        return None
    checkpoint = Checkpoint.load(path, trust)
    if reason := checkpoint.mismatch(game):
        raise InputError(f"{path} is for other rules: {reason}.")
    return checkpoint


def _distance(checkpoint: Checkpoint, game: Game) -> float:
    """How far `game` is from the rules that it was trained on."""
    options, changed = game.options_dict(), checkpoint.changed_options(game).items()
    return sum(abs(old - options[key]) if isinstance(old, int) else 1 for key, old in changed)


def agent_from(checkpoint: Checkpoint, spec: Spec, game: Game, seed: int | None = None) -> Agent:
    """It imports whatever the checkpoint names, so see `check_trust` first."""
    agent = _agent(checkpoint, spec, game, seed)
    agent.digest, agent.trained_with = checkpoint.digest, checkpoint.changed_options(game)
    return agent


def _agent(checkpoint: Checkpoint, spec: Spec, game: Game, seed: int | None) -> Agent:
    if checkpoint.network.kind == "afterstate":
        from gravity_training.agents.td import value_agent

        return value_agent(checkpoint, game, spec.text, spec.parameters, seed)
    with needs_extra("train", "A policy network"):
        from gravity_training.agents.policy import NetworkAgent
    if hasattr(NETWORKS[checkpoint.network.kind], "set_training_mode"):  # an SB3 policy
        from gravity_training.agents.sb3_checkpoints import stored_agent

        return stored_agent(checkpoint, game, spec.text, spec.parameters, seed)
    return NetworkAgent(checkpoint, game, spec.text, spec.parameters, seed)


def check_trust(checkpoint: Checkpoint, name: str, trusted: Collection[str] = ()) -> None:
    """Refuse a checkpoint that would import a user's code, other than the `trusted` names."""
    if code := [reference for reference in checkpoint.code() if reference not in trusted]:
        with needs_extra("train", "A policy network"):
            from gravity_training.agents.sb3_checkpoints import library_classes
        if code := [brief(reference) for reference in code if reference not in library_classes()]:
            raise InputError(
                f"{name} would import {', '.join(code)}, which runs code. If you trust its "
                "author, pass --trust (in Python, trust=True)."
            )


def needs_trust(path: Path) -> bool:
    """Whether a new process could play this checkpoint, whose game is registered, only with it."""
    checkpoint = Checkpoint.describe(path)
    with suppress(InputError):
        check_trust(checkpoint, str(path))
        return checkpoint.game.code is not None
    return True


def agent_for_run(name: str, game: Game, trust: bool, trusted: Collection[str]) -> Agent:
    """An agent that a config names. A checkpoint may use the code that the config does."""
    spec = Spec.parse(name)
    checkpoint = stored_file(name) and not _is_zip(spec) and find_checkpoint(spec, game)
    if trust or not checkpoint:
        return make_agent(name, game, trust=trust)
    check_trust(checkpoint, spec.target, trusted)
    return agent_from(checkpoint, spec, game)


def starting_checkpoint(name: str, game: Game) -> Checkpoint:
    """What `start_from` names. Only its weights are used, so it needs no trust."""
    spec = Spec.parse(name)
    is_ours = not (_is_zip(spec) or (is_reserved(spec.target) and not _is_shipped(spec)))
    if not (is_ours and (checkpoint := find_checkpoint(spec, game))):
        raise InputError(
            f"start_from, {name!r}, is no checkpoint. It takes a .safetensors file of ours, a run "
            "folder or a shipped agent's name, and no SB3 .zip."
        )
    return checkpoint


def stored_file(name: str) -> Path | None:
    """The file that an agent's name stands for, if it is there."""
    spec = Spec.parse(name)
    path = None if spec.path is None or is_reserved(spec.target) else file_at(spec)
    if path and path.is_file():
        check_size(path)
        return path
    return None


def file_at(spec: Spec) -> Path | None:
    """The checkpoint file that a path or a run folder stands for."""
    path = None if _is_shipped(spec) else spec.path
    return RunFolder(path).agent() if path and path.is_dir() else path


def _is_shipped(spec: Spec) -> bool:
    return any(path.stem == spec.target for path in shipped_checkpoints())


def _is_zip(spec: Spec) -> bool:
    return spec.target.lower().endswith(".zip")


class Checkpoints(Source):
    def names(self, game: Game) -> list[str]:
        return [path.stem for path, one in shipped_checkpoints().items() if not one.mismatch(game)]

    def reserves(self, name: str) -> bool:
        return _is_shipped(Spec(name, name, {}))

    def load(self, spec: Spec, game: Game, seed: int | None, trust: bool) -> Agent | None:
        if not _is_zip(spec):
            checkpoint = find_checkpoint(spec, game, trust)
            if checkpoint and not trust:
                check_trust(checkpoint, spec.target)
                units = checkpoint.value_units.model_copy(update={"may_import": False})
                checkpoint = replace(checkpoint, value_units=units)
            return agent_from(checkpoint, spec, game, seed) if checkpoint else None
        if not trust:
            raise InputError(
                f"{spec.target} is an SB3 .zip, and loading one can run code. If you trust its "
                "author, pass --trust (in Python, trust=True)."
            )
        with needs_extra("train", "An SB3 model"):
            from gravity_training.agents.sb3_models import agent_for_zip
        if spec.path is None or not spec.path.is_file():
            raise InputError(f"There is no file {spec.target}.")
        return agent_for_zip(spec.path, game, spec.text, spec.parameters, seed)

    def adopt(self, thing: object, spec: Spec, game: Game, seed: int | None) -> Agent | None:
        if isinstance(thing, Checkpoint):
            return agent_from(thing, spec, game, seed)
        if "stable_baselines3" not in sys.modules:  # then it is no model of theirs
            return None
        from gravity_training.agents.sb3_models import agent_for_model, is_model

        if not is_model(thing):
            return None
        return agent_for_model(thing, game, spec.text, spec.parameters, seed)

    def trained_on(self, spec: Spec, trust: bool = False) -> Game | None:
        stored = spec.path and (spec.path.is_file() or RunFolder(spec.path).holds_a_run())
        written_as_path = spec.path and not spec.path.exists()
        if _is_zip(spec) or _is_shipped(spec) or not (stored or written_as_path):
            return None
        path = file_at(spec)
        return Checkpoint.describe(path, trust).game if path else None

    def members(self, spec: Spec) -> list[str] | None:
        if spec.path is None or _is_shipped(spec) or not RunFolder(spec.path).holds_a_run():
            return None
        parameters = spec.text[len(spec.target) :]
        return [f"{path}{parameters}" for path in RunFolder(spec.path).all_agents()]
