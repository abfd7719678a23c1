"""A checkpoint as an agent, whichever kind of network it holds."""

import sys
from collections.abc import Mapping
from typing import Any

from gravity_env import Agent, Game
from gravity_env.errors import needs_extra
from gravity_training.checkpoint import Checkpoint
from gravity_training.networks import NETWORKS
from gravity_training.networks.architecture import TRACED_WITHOUT_TORCH


def checkpoint_agent(
    checkpoint: Checkpoint,
    game: Game,
    name: str,
    parameters: Mapping[str, Any] = {},
    seed: int | None = None,
) -> Agent:
    """The agent that plays `checkpoint` in `game`. It imports whatever the checkpoint names.

    Each kind's module is imported only here, so that our own networks, but for `cnn`, play without
    torch, and a user's without SB3.
    """
    agent: Agent
    if checkpoint.network.kind == "afterstate":
        from gravity_training.agents.td import td_agent

        agent = td_agent(checkpoint, game, name, parameters, seed)
    elif checkpoint.network.kind in TRACED_WITHOUT_TORCH:
        from gravity_training.agents.traced import TracedAgent

        agent = TracedAgent(checkpoint, game, name, parameters, seed)
    else:
        with needs_extra("train", f"The network {checkpoint.network.kind!r}"):
            from gravity_training.agents.in_torch import NetworkAgent
        if _holds_an_sb3_policy(checkpoint):
            from gravity_training.agents.sb3_checkpoints import stored_agent

            agent = stored_agent(checkpoint, game, name, parameters, seed)
        else:
            agent = NetworkAgent(checkpoint, game, name, parameters, seed)
    agent.digest = checkpoint.digest
    agent.trained_with = checkpoint.changed_options(game)
    return agent


def _holds_an_sb3_policy(checkpoint: Checkpoint) -> bool:
    kind = NETWORKS[checkpoint.network.kind]
    if "stable_baselines3" not in sys.modules:  # importing one of its policies would have loaded it
        return False
    from gravity_training.agents.sb3_checkpoints import is_policy

    return is_policy(kind)
