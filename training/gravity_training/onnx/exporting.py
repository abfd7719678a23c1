"""Which agents can be exported, and writing a file only if it plays as its agent does."""

import json
import os
from pathlib import Path

import numpy as np
import onnxruntime

from gravity_env import Agent, Game, InputError, States
from gravity_env.agents.references import AgentReference
from gravity_env.agents.registry import AgentLike, resolve, resolve_with_game
from gravity_env.agents.value_agent import ValueAgent
from gravity_env.registry import is_reference
from gravity_env.storage.files import exclusive_write, new_file, replacing
from gravity_training.agents.policy import PolicyAgent
from gravity_training.agents.shipped import shipped_checkpoints
from gravity_training.onnx.graph import INPUTS, Graph
from gravity_training.onnx.tracing import to_onnx

# A file is checked on the decisions in so many steps of so many random games.
_CHECK_GAMES = 8
_CHECK_STEPS = 32
_TOLERANCE = 1e-3  # relative to the largest score, if that is above 1


def export_agent(
    agent: AgentLike,
    path: str | Path,
    game: Game | str | None = None,
    *,
    force: bool = False,
    trust: bool = False,
) -> Path:
    """Write an agent's policy network as an ONNX file that takes batches of any size.

    The file's inputs are `observation` and `action_mask`, and its outputs are `scores` and `value`.
    `value` is left out if it cannot be put in the game's units. The file is written only once ONNX
    Runtime has given the agent's own outputs for a few hundred decisions. Returns the file's path.

    Args:
        agent: whatever `load_agent` takes, if it is a network with no search and no memory.
        path: the file to write.
        game: the rules to export it for. By default, those that it was trained on.
        force: whether to replace a file that is there.
        trust: whether the agent's file may run code.
    """
    (reference,), game = resolve_with_game([agent], game, trust)
    path = _destination(path, reference, force)
    policy = _exportable(reference.load(game))
    with exclusive_write(path):
        states = _random_decisions(policy.game)
        inputs = [states.observe(policy.observation), states.action_mask]
        graph = Graph(policy)
        model = to_onnx(graph, inputs, policy.name)
        for key, value in _metadata(policy).items():
            model.metadata_props.add(key=key, value=value)
        content = model.SerializeToString()

        _check_outputs(content, policy, states, graph.has_value)
        with replacing(_destination(path, reference, force)) as draft:
            draft.write_bytes(content)
    return path


def _destination(path: str | Path, agent: AgentReference, force: bool) -> Path:
    """The path to write, if writing there destroys nothing that should be kept."""
    path = Path(os.path.expanduser(path))
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'agent.onnx'}.")
    if not path.is_file():
        return new_file(path)
    if agent.file and agent.file.samefile(path):
        raise InputError(f"{path} is the agent's own file. Choose another name.")
    if not force:
        raise InputError(
            f"{path} exists already. Choose another name, or replace it with --force "
            "(in Python, force=True)."
        )
    return path


def _exportable(agent: Agent) -> PolicyAgent:
    """`agent`, if an ONNX file can play as it does."""
    if not isinstance(agent, PolicyAgent):
        searches = isinstance(agent, ValueAgent) or agent.slow
        why = "searches, and has" if searches else "is a bot or other code, and has"
        shipped = {
            path.stem
            for path, checkpoint in shipped_checkpoints().items()
            if checkpoint.network.kind != "afterstate"
            and not checkpoint.search.get("simulations")
            and not checkpoint.mismatch(agent.game)
        }
        offer = f"{' or '.join(sorted(shipped))}, or " if shipped else ""
        raise InputError(
            f"{agent.name} {why} no policy network for an ONNX file to hold. Export {offer}"
            "a run of maskable_ppo, ppo, a2c or dqn instead."
        )
    if agent.parameters.simulations:
        raise InputError(
            f"{agent.name} searches, which an ONNX file cannot. Export its network alone, as "
            f"{resolve(agent.name).target}:simulations=0."
        )
    has_users_observation = is_reference(agent.observation)
    if has_users_observation and agent.never_saw_a_score and agent.game.keeps_score:
        raise InputError(
            f"{agent.name} learnt single sets, and a file could not hide a match's score in the "
            f"observation {agent.observation!r}. Export it with sets_to_win=1."
        )
    if agent.memory_size:
        raise InputError(
            f"{agent.name} remembers earlier turns, which the file has no input for. Export an "
            "agent that was trained without VecFrameStack or a recurrent policy instead."
        )
    return agent


def _random_decisions(game: Game) -> States:
    batch = game.batch(_CHECK_GAMES, seed=0)
    rng = np.random.default_rng(0)
    step = batch.reset()
    decisions = []
    for _ in range(_CHECK_STEPS):
        decisions.append(batch.states)
        random_legal_actions = (step.action_mask + rng.random(step.action_mask.shape) / 2).argmax(1)
        step = batch.step(random_legal_actions)
    return States.concatenate(decisions)


def _metadata(agent: PolicyAgent) -> dict[str, str]:
    metadata = {
        "game": agent.game.id,
        "options": json.dumps(agent.game.options_dict()),
        "observation": agent.observation,
        "agent_sha256": agent.digest,
    }
    return {key: value for key, value in metadata.items() if value}


def _check_outputs(content: bytes, agent: PolicyAgent, states: States, has_value: bool) -> None:
    """Refuse a model whose outputs in ONNX Runtime are not the agent's, for a batch or for one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # fatal errors only
    for batch in (states, states[:1]):
        mask = batch.action_mask
        scores = agent.scores(batch)
        values = [agent.values(batch)] if has_value else []
        if not (np.isfinite(scores[mask]).all() and np.isfinite(values).all()):
            raise InputError(f"The output of {agent.name} is not finite, so nothing was written.")

        try:
            session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            inputs = dict(zip(INPUTS, (batch.observe(agent.observation), mask), strict=True))
            onnx_scores, *onnx_values = session.run(None, inputs)
            score_errors = (onnx_scores - scores)[mask]
            value_errors = np.subtract(onnx_values, values)
            gap = np.abs(np.append(score_errors, value_errors)).max()
        except Exception as error:
            raise InputError(
                f"ONNX Runtime cannot run the network of {agent.name}, so nothing was written: "
                f"{error}"
            ) from error
        if not gap <= _TOLERANCE * max(1, np.abs(scores[mask]).max()):
            raise InputError(
                f"In ONNX Runtime the network of {agent.name} answers otherwise, by up to "
                f"{gap:.3g}, so nothing was written. Does it draw random numbers, or keep a state?"
            )
