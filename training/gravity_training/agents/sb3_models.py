"""SB3 models as agents, in memory or as a `.zip`, and the conditions of their training.

Those conditions are known from up to three places. The user's word, in the agent's parameters,
comes first. Then comes the model's environment, if it has one. Last comes the note that our trainer
leaves on its models.
"""

import copy
import hashlib
import pickle
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from gravity_env import Game, InputError
from gravity_env.errors import brief
from gravity_env.registry import users_code
from gravity_env.schema import Schema, Whole
from gravity_training import preprocessing
from gravity_training.agents import wrappers
from gravity_training.agents.conditions import Conditions
from gravity_training.agents.sb3 import SB3Agent, inputs_of, new_policy, without_compile_marks
from gravity_training.checkpoint import Checkpoint
from gravity_training.preprocessing import Preprocessing
from gravity_training.run_folder import RunFolder
from gravity_training.value_units import NORMALISER, ValueUnits

NOTE = "gravity_inputs"  # the attribute of a model that holds our note. SB3 saves it as JSON


class _Note(Schema):
    """What our trainer says of a model. Release 0.1 wrote only the first three fields."""

    observation: str
    preprocessing: list[dict[str, Any]]
    tensors: dict[str, Any] = {}  # the normalisers' statistics, which only an export has
    value_units: ValueUnits = ValueUnits()
    shaping: ValueUnits = ValueUnits()  # the same without the wrappers
    never_saw_a_score: bool = False


class _Stated(Schema):
    """The parameters by which a user says what a model was shown."""

    observation: str | None = None
    normalize: str | None = None  # the file that `VecNormalize.save` wrote, or `false`
    frame_stack: Whole | None = Field(default=None, ge=1, le=preprocessing.MAX_FRAMES)


def note_task(model: BaseAlgorithm, game: Game, observation: str, shaping: ValueUnits) -> None:
    """Note on a new model how it is trained, so that whoever saves it saves that too.

    The statistics of a `VecNormalize` change at every step, and are left out.
    """
    env = model.get_env()
    units = wrappers.value_units_of(env, game, shaping)
    normalisers = [one for one in wrappers.wrappers_of(env) if isinstance(one, VecNormalize)]
    if any(normaliser.norm_reward for normaliser in normalisers):
        units = shaping.with_unknown(*units.unknown_wrappers, NORMALISER)
    note = _Note(
        observation=observation,
        preprocessing=wrappers.preprocessing_of(env).plain(),
        value_units=units,
        shaping=shaping,
        never_saw_a_score=not game.keeps_score,
    )
    setattr(model, NOTE, note.model_dump(mode="json"))


def with_statistics(model: BaseAlgorithm, game: Game) -> Any:
    """A shallow copy of a noted model, for export. Its note has the normalisers' statistics."""
    env = model.get_env()
    note = _Note.parse(getattr(model, NOTE), NOTE)
    statistics = wrappers.preprocessing_of(env).tensors
    additions = {
        "tensors": {name: array.tolist() for name, array in statistics.items()},
        "value_units": wrappers.value_units_of(env, game, note.shaping),
    }
    exported = copy.copy(model)
    setattr(exported, NOTE, note.model_copy(update=additions).model_dump(mode="json"))
    return exported


def is_model(thing: object) -> bool:
    """Whether `thing` is an SB3 model or policy."""
    return isinstance(thing, BaseAlgorithm) or isinstance(_uncompiled(thing), BasePolicy)


def agent_for_model(
    model: Any,
    game: Game,
    name: str = "",
    parameters: Mapping[str, str] = {},
    seed: int | None = None,
) -> SB3Agent:
    """The agent for a model or a policy in memory. It stays as it is while the model trains on."""
    model = _uncompiled(model)
    policy = _uncompiled(model.policy) if isinstance(model, BaseAlgorithm) else model
    # A policy keeps its last distribution, whose tensors are in a graph and cannot be copied.
    last_distribution = getattr(vars(policy).get("action_dist"), "distribution", None)
    frozen = copy.deepcopy(policy, {id(last_distribution): None})
    return _agent(frozen, vars(model), game, name or type(model).__name__, parameters, seed)


def agent_for_zip(
    path: Path, game: Game, name: str, parameters: Mapping[str, str], seed: int | None
) -> SB3Agent:
    """The agent for a saved model. Loading it unpickles, and so can run code.

    Only the policy is built, since SB3's own `load` would reseed the global generators.
    """
    try:
        attributes: Any
        weights: Any
        attributes, weights, _ = load_from_zip_file(path, device="cpu")
        with torch.random.fork_rng(devices=[]):
            policy = new_policy(
                attributes["policy_class"],
                attributes["observation_space"],
                attributes["action_space"],
                attributes["policy_kwargs"],
            )
        policy.load_state_dict(without_compile_marks(weights["policy"]))
    except Exception as error:
        raise InputError(f"{path} does not load as an SB3 model: {brief(error)}") from error
    _upgrade_note(attributes, path)
    agent = _agent(policy, attributes, game, name, parameters, seed)
    agent.digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return agent


def _uncompiled(thing: Any) -> Any:
    """The module that `torch.compile` was given, if `thing` is what it returned."""
    if isinstance(thing, torch.nn.Module):
        return dict(thing.named_children()).get("_orig_mod", thing)
    return thing


def _upgrade_note(attributes: dict[str, Any], path: Path) -> None:
    """Complete the note of a release 0.1 `final.zip`, which says nothing of rewards or scores.

    The checkpoint beside it tells both, if it is of the same run.
    """
    note = attributes.get(NOTE)
    if note is None or "value_units" in note:
        return
    if note["tensors"] or _was_under_normaliser(attributes):
        note["value_units"] = ValueUnits().with_unknown(NORMALISER)
    run = RunFolder(path.parent)
    if path.name != run.export.name:
        return
    with suppress(InputError):  # a checkpoint that is gone or damaged must not cost the model
        checkpoint = Checkpoint.describe(run.final, trust=True)  # the `.zip` is trusted already
        if checkpoint.training.get("timesteps") == attributes["num_timesteps"]:
            note["value_units"] = checkpoint.value_units
            note["never_saw_a_score"] = not checkpoint.game.keeps_score


def _agent(
    policy: BasePolicy,
    attributes: Mapping[str, Any],
    game: Game,
    name: str,
    parameters: Mapping[str, str],
    seed: int | None,
) -> SB3Agent:
    """The agent for a policy, given the `attributes` of its model."""
    statements = {key: text for key, text in parameters.items() if key in _Stated.model_fields}
    others = {key: text for key, text in parameters.items() if key not in statements}
    stated = _Stated.parse(statements, f"Parameters of {name}")
    env: VecEnv | None = attributes.get("env")
    note = _Note.parse(attributes[NOTE], f"{name}: {NOTE}") if NOTE in attributes else None

    conditions = _stored_conditions(attributes, note, has_env=env is not None)
    if env is not None:
        shaping = note.shaping if note else ValueUnits()
        conditions = _with_wrappers(conditions, env, game, shaping)
        if task := wrappers.task_of(env):
            trained_on, observation = task
            if stated.observation is None:  # else the user has made up for the wrappers
                wrappers.check_observations(env, trained_on, observation, name)
            never_saw_a_score = not trained_on.keeps_score
            conditions = replace(
                conditions, observation=observation, never_saw_a_score=never_saw_a_score
            )
    conditions = _with_statements(conditions, stated, policy, game)

    candidates = [conditions.observation] if conditions.observation else list(game.observations)
    observation, takes_mask = inputs_of(policy, game, name, candidates, conditions.preprocessing)
    conditions = replace(conditions, observation=observation)

    steps = conditions.preprocessing
    lacks_statistics = any(step.kind == "normalize" for step in steps.steps) and not steps.tensors
    if note is None and env is None and stated.normalize is None:
        mask_size = game.num_actions if takes_mask else 0
        lacks_statistics |= _was_shown_other_values(attributes, mask_size)
        lacks_statistics |= _has_lost_its_bounds(policy, game, observation)
    if lacks_statistics:
        raise InputError(
            f"{name} was trained on normalised observations, and does not hold the statistics. "
            "Name the file that VecNormalize saved, as in model.zip:normalize=vecnormalize.pkl, "
            "or pass the model in memory with its environment. If its observations were raw after "
            "all, say normalize=false."
        )
    return SB3Agent(policy, game, name, others, seed, conditions)


def _stored_conditions(
    attributes: Mapping[str, Any], note: _Note | None, has_env: bool
) -> Conditions:
    """What the model itself tells. An observation that is not known has the name ''."""
    if note is not None:
        steps = Preprocessing.read(note.preprocessing, note.tensors)
        return Conditions(note.observation, steps, note.value_units, note.never_saw_a_score)
    units = ValueUnits()
    if not has_env and _was_under_normaliser(attributes):
        units = units.with_unknown(NORMALISER)
    return Conditions("", preprocessing.NO_PREPROCESSING, units)


def _with_wrappers(
    conditions: Conditions, env: VecEnv, game: Game, shaping: ValueUnits
) -> Conditions:
    """Where `env`'s wrappers do anything, that is newer than what the model has stored."""
    steps = wrappers.preprocessing_of(env)
    if steps.steps:
        conditions = replace(conditions, preprocessing=steps)
    units = wrappers.value_units_of(env, game, shaping)
    if units != shaping:
        conditions = replace(conditions, value_units=units)
    return conditions


def _with_statements(
    conditions: Conditions, stated: _Stated, policy: BasePolicy, game: Game
) -> Conditions:
    """Lay the user's word over the conditions. What the user leaves out stays as it was."""
    steps, units = conditions.preprocessing, conditions.value_units
    stack = next((step for step in steps.steps if step.kind == "stack"), None)
    frames = stated.frame_stack or (stack.frames if stack else None)
    axis = stack.axis if stack else -1

    if stated.normalize is None:
        if stack is None and frames:
            steps = steps.then_stack(frames)
        elif stack is not None and frames != stack.frames:
            raise InputError(
                f"frame_stack is {frames}, and the model stacks {stack.frames} frames."
            )
    elif stated.normalize.lower() == "false":
        steps = (
            preprocessing.NO_PREPROCESSING.then_stack(frames, axis)
            if frames
            else preprocessing.NO_PREPROCESSING
        )
    else:
        normaliser = _load_normaliser(Path(stated.normalize).expanduser())
        steps = _stacked_and_normalised(normaliser, frames, axis, policy, game)
        is_counted_already = units.reward_scale != 1 and NORMALISER not in units.unknown_wrappers
        if not is_counted_already:
            units = wrappers.units_after_normaliser(units.with_known(NORMALISER), normaliser, game)
    observation = stated.observation or conditions.observation
    return replace(conditions, observation=observation, preprocessing=steps, value_units=units)


def _load_normaliser(path: Path) -> VecNormalize:
    """Unpickle a normaliser. Only trusted models get here: a `.zip`, or one that is in memory."""
    with users_code(f"{path} does not load as what VecNormalize.save writes"):
        normaliser = pickle.loads(path.read_bytes())
        if not isinstance(normaliser, VecNormalize):
            raise TypeError(f"it holds {brief(normaliser)}")
    return normaliser


def _stacked_and_normalised(
    normaliser: VecNormalize, frames: int | None, axis: int, policy: BasePolicy, game: Game
) -> Preprocessing:
    """The two steps in their order, which the size of the normaliser's statistics tells."""
    if not frames:
        return wrappers.after_normaliser(preprocessing.NO_PREPROCESSING, normaliser)
    normalised_size = spaces.flatdim(normaliser.observation_space)
    input_size = spaces.flatdim(policy.observation_space)
    if input_size in (normalised_size, normalised_size + game.num_actions):
        return wrappers.after_normaliser(
            preprocessing.NO_PREPROCESSING.then_stack(frames, axis), normaliser
        )
    return wrappers.after_normaliser(preprocessing.NO_PREPROCESSING, normaliser).then_stack(
        frames, axis
    )


# What a saved model shows of a normaliser that it does not hold. SB3 saves the last observations
# as they were shown, in `_last_obs`, and some raw ones, in `_last_original_obs`.


def _was_under_normaliser(attributes: Mapping[str, Any]) -> bool:
    """An on-policy model keeps raw observations only under `VecNormalize`; the others always do."""
    if "replay_buffer_class" in attributes:
        return _was_shown_other_values(attributes, 0)
    return attributes.get("_last_original_obs") is not None


def _was_shown_other_values(attributes: Mapping[str, Any], mask_size: int) -> bool:
    """Raw observations repeat a few values, and hardly any normalised entry has one of them."""
    raw, shown = attributes.get("_last_original_obs"), attributes.get("_last_obs")
    if not (isinstance(raw, np.ndarray) and isinstance(shown, np.ndarray)):
        return False
    rows = shown.reshape(len(shown), -1)
    rows = rows[:, : rows.shape[1] - mask_size]
    entries = rows[rows != 0]
    return bool(entries.size and np.isin(entries, raw).mean() < 0.1)


def _has_lost_its_bounds(policy: BasePolicy, game: Game, observation: str) -> bool:
    """Gymnasium's `NormalizeObservation` gives an observation that has bounds a space without."""
    space = policy.observation_space
    is_unbounded = isinstance(space, spaces.Box) and not space.bounded_above.any()
    return is_unbounded and bool(np.isfinite(game.observation(observation).bound))
