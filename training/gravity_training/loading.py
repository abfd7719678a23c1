"""Checkpoints, run folders and SB3 models as agents."""

import sys
from functools import cache
from importlib import resources
from pathlib import Path

from gravity_env import Agent, Game, InputError, make_agent
from gravity_env.agents.registry import AgentLike, Source
from gravity_env.agents.spec import Spec
from gravity_env.errors import needs_extra
from gravity_training.checkpoint import Checkpoint
from gravity_training.run_folder import RunFolder


def load_agent(agent: AgentLike, game: Game, seed: int | None = None, trust: bool = False) -> Agent:
    """A bot, a shipped checkpoint, a file, a run folder, or anything else that `make_agent` takes.

    Parameters follow the name, as in `maskable_ppo:sample=true`.
    """
    return make_agent(agent, game, seed, trust)


@cache
def shipped_checkpoints() -> dict[Path, Checkpoint]:
    """The files in checkpoints/, described. A file's stem is its agent's name."""
    paths = Path(str(resources.files("gravity_checkpoints"))).glob("*/*.safetensors")
    return {path: Checkpoint.describe(path) for path in sorted(paths)}


def find_checkpoint(spec: Spec, game: Game) -> Checkpoint | None:
    """The checkpoint that a name or a path stands for. One for other rules is refused."""
    named = {path: one for path, one in shipped_checkpoints().items() if path.stem == spec.target}
    if named:
        path = next((path for path, one in named.items() if not one.mismatch(game)), None)
        if path is None:
            raise InputError(
                f"No shipped {spec.target!r} plays {game!r}. There is one for each of: "
                f"{', '.join(repr(one.game) for one in named.values())}."
            )
    elif (path := file_at(spec)) is None:
        return None
    checkpoint = Checkpoint.load(path)
    if reason := checkpoint.mismatch(game):
        raise InputError(f"{path} is for other rules: {reason}.")
    return checkpoint


def agent_from(checkpoint: Checkpoint, spec: Spec, game: Game, seed: int | None = None) -> Agent:
    if checkpoint.network.kind == "afterstate":
        from gravity_training.td_agent import value_agent

        return value_agent(checkpoint, spec, game, seed)
    with needs_extra("train", "A policy network"):
        from gravity_training.policy_agent import CheckpointAgent
    return CheckpointAgent(checkpoint, spec, game, seed)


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

    def load(self, spec: Spec, game: Game, seed: int | None, trust: bool) -> Agent | None:
        if not _is_zip(spec):
            checkpoint = find_checkpoint(spec, game)
            return agent_from(checkpoint, spec, game, seed) if checkpoint else None
        if not trust:
            raise InputError(
                f"{spec.target} is an SB3 .zip, and loading one can run code. If you trust its "
                "author, pass --trust (in Python, trust=True)."
            )
        with needs_extra("train", "An SB3 model"):
            from gravity_training.sb3_agent import load_zip
        return load_zip(spec, game, seed)

    def adopt(self, thing: object, spec: Spec, game: Game, seed: int | None) -> Agent | None:
        if isinstance(thing, Checkpoint):
            return agent_from(thing, spec, game, seed)
        if "stable_baselines3" not in sys.modules:  # then it is no model of theirs
            return None
        from gravity_training.sb3_agent import adopt

        return adopt(thing, spec, game, seed)

    def trained_on(self, spec: Spec) -> Game | None:
        stored = spec.path and (spec.path.is_file() or RunFolder(spec.path).holds_a_run())
        written_as_path = spec.path and not spec.path.exists()
        if _is_zip(spec) or _is_shipped(spec) or not (stored or written_as_path):
            return None
        path = file_at(spec)
        return Checkpoint.describe(path).game if path else None

    def members(self, spec: Spec) -> list[str] | None:
        if spec.path is None or _is_shipped(spec) or not RunFolder(spec.path).holds_a_run():
            return None
        parameters = spec.text[len(spec.target) :]
        return [f"{path}{parameters}" for path in RunFolder(spec.path).all_agents()]
