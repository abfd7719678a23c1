"""SB3 models as agents, whoever trained them on our environments, and as checkpoints."""

import copy
import hashlib
import json
import math
import os
import pickle
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import sb3_contrib
import stable_baselines3
import torch
from gymnasium import spaces
from pydantic import Field
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule
from torch import Tensor

from gravity_env import Game, InputError
from gravity_env.agents.spec import Spec
from gravity_env.engine.interface import Array
from gravity_env.errors import GravityWarning, brief
from gravity_env.registry import imported, reference_to, users_code
from gravity_env.schema import Schema, Whole
from gravity_training.agents import preprocessing
from gravity_training.agents.policy import PolicyAgent
from gravity_training.agents.preprocessing import Preprocessing, Step, wrappers_of
from gravity_training.checkpoint import Checkpoint
from gravity_training.config import sb3_arguments
from gravity_training.networks import building
from gravity_training.networks.architecture import Network

INPUTS = "gravity_inputs"  # the attribute in which a model that we export says what it is shown
_NO_MEMORY = np.empty((0, 0), np.float32)


class _Inputs(Schema):
    """The parameters by which a user says what a model was shown."""

    observation: str | None = None
    normalize: str | None = None  # the file that `VecNormalize.save` wrote, or `false`
    frame_stack: Whole | None = Field(default=None, ge=1, le=preprocessing.MAX_FRAMES)


class SB3Agent(PolicyAgent):
    """A frozen SB3 policy. Unless it is told its observation, the size of its input says which."""

    def __init__(
        self,
        policy: BasePolicy,
        spec: Spec,
        game: Game,
        seed: int | None,
        observation: str | None = None,
        steps: Preprocessing = preprocessing.NONE,
    ):
        names = [observation] if observation else list(game.observations)
        shapes = {name: steps.shape_after(game.observation(name).shape) for name in names}
        # Our own policies may take the mask after the observation.
        inputs: dict[Any, tuple[str, bool]] = {
            (math.prod(s) + game.num_actions,): (name, True) for name, s in shapes.items()
        }
        inputs |= {(math.prod(s),): (name, False) for name, s in shapes.items()}
        inputs |= {shape: (name, False) for name, shape in shapes.items()}
        takes = policy.observation_space.shape
        if policy.action_space != spaces.Discrete(game.num_actions) or takes not in inputs:
            raise InputError(
                f"{spec.text} was not trained on {game!r}: it maps {takes} to "
                f"{policy.action_space}, but needs {' or '.join(map(str, shapes.values()))} to "
                f"Discrete({game.num_actions}). For other inputs, add :frame_stack=N or "
                ":observation=module:attribute to its name."
            )
        observation, self._takes_mask = inputs[takes]
        super().__init__(spec, game, seed, observation, steps)
        self.policy: Any = policy
        policy.set_training_mode(False)
        lstm = getattr(policy, "lstm_actor", None)
        self._state_shape = (2, lstm.num_layers, lstm.hidden_size) if lstm else (0,)
        self._remember(math.prod(self._state_shape))
        if self.parameters.simulations and isinstance(policy, sb3_contrib.ars.policies.ARSPolicy):
            raise InputError(f"{self.name} gives no values, which a search needs.")

    def _as_taken(self, observation: Tensor, mask: Tensor) -> Tensor:
        if self._takes_mask:
            observation = torch.cat([observation.flatten(1), mask], 1)
        return observation.reshape(-1, *self.policy.observation_space.shape).to(self.policy.device)

    def scores_and_values(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        if hasattr(self.policy, "log_chances"):  # ours, whose value may depend on the mask
            scores, values = self.policy.log_chances(self._as_taken(observation, mask), mask)
            return scores, values[:, 0]
        scores = self._scores(observation, mask, _NO_MEMORY)
        if hasattr(self.policy, "predict_values"):
            return scores, self.policy.predict_values(self._as_taken(observation, mask))[:, 0]
        if isinstance(self.policy, sb3_contrib.ars.policies.ARSPolicy):
            return scores, torch.zeros_like(scores[:, 0])
        return scores, scores.masked_fill(~mask.to(scores.device), -1).amax(1)

    def _scores(self, observation: Tensor, mask: Tensor, memory: Array) -> Tensor:
        policy, observation = self.policy, self._as_taken(observation, mask)
        if hasattr(policy, "q_net"):
            return policy.q_net(observation)
        if hasattr(policy, "quantile_net"):
            return policy.quantile_net(observation).mean(1)
        if not hasattr(policy, "get_distribution"):  # ARS
            return policy.action_net(
                policy.extract_features(observation, policy.features_extractor)
            )
        if hasattr(policy, "log_chances"):  # ours, whose network may need the mask
            return policy.log_chances(observation, mask)[0]
        if not hasattr(policy, "lstm_actor"):
            return policy.get_distribution(observation).distribution.logits
        own = memory[:, -math.prod(self._state_shape) :]
        before = torch.tensor(own, device=policy.device).view(-1, *self._state_shape)
        starts = before.new_zeros(len(before))  # a new game's state is zeros already
        chances, after = policy.get_distribution(
            observation, tuple(before.movedim(0, 2).contiguous()), starts
        )
        own[:] = torch.stack(after).movedim(2, 0).flatten(1).cpu().numpy()
        return chances.distribution.logits


def adopt(thing: object, spec: Spec, game: Game, seed: int | None) -> SB3Agent | None:
    """The agent for a model or a policy in memory. It stays as it is while the model trains on."""
    policy = thing.policy if isinstance(thing, BaseAlgorithm) else thing
    if not isinstance(policy, BasePolicy):
        return None
    # A policy keeps its last distribution, whose tensors are in a graph and cannot be copied.
    last = getattr(getattr(policy, "action_dist", None), "distribution", None)
    frozen = copy.deepcopy(policy, {id(last): None})
    named = spec._replace(text=spec.text or type(thing).__name__)
    return _agent(frozen, vars(thing), named, game, seed)


def load_zip(spec: Spec, game: Game, seed: int | None) -> SB3Agent:
    """Load only the policy. SB3's own `load` would reseed the global generators."""
    path = spec.path
    if path is None or not path.is_file():
        raise InputError(f"There is no file {spec.target}.")
    try:
        data: Any
        data, parameters, _ = load_from_zip_file(path, device="cpu")
        sides = (data["observation_space"], data["action_space"])
        with torch.random.fork_rng(devices=[]):
            policy = _new_policy(data["policy_class"], *sides, data["policy_kwargs"])
        policy.load_state_dict(parameters["policy"])
    except Exception as error:
        raise InputError(f"{path} does not load as an SB3 model: {brief(error)}") from error
    agent = _agent(policy, data, spec, game, seed)
    agent.digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return agent


def _agent(
    policy: BasePolicy, model: dict[str, Any], spec: Spec, game: Game, seed: int | None
) -> SB3Agent:
    """What a model is shown comes from the user's word, or its environment, or our export."""
    own = {key: value for key, value in spec.parameters.items() if key in _Inputs.model_fields}
    said, stored = _Inputs.parse(own, f"Parameters of {spec.target}"), model.get(INPUTS, {})
    steps = Preprocessing.of(wrappers_of(model.get("env")))
    if said.normalize or said.frame_stack:
        steps = _named_preprocessing(said)
    elif stored and not steps.steps:
        steps = Preprocessing.read(stored["preprocessing"], stored["tensors"])
    if not (said.normalize or stored or model.get("env")) and _was_normalised(model):
        warnings.warn(
            f"{spec.text} seems to have been trained under VecNormalize, and is shown raw "
            "observations. Name the statistics, as in model.zip:normalize=vecnormalize.pkl, or "
            "say normalize=false.",
            GravityWarning,
            stacklevel=2,
        )
    rest = spec._replace(parameters={k: v for k, v in spec.parameters.items() if k not in own})
    return SB3Agent(policy, rest, game, seed, said.observation or stored.get("observation"), steps)


def _named_preprocessing(said: _Inputs) -> Preprocessing:
    """In the RL Zoo's order, unless the statistics are those of the stacked frames."""
    stack = (Step(kind="stack", frames=said.frame_stack),) if said.frame_stack else ()
    if said.normalize is None or said.normalize.lower() == "false":
        return Preprocessing(stack, {})
    with users_code(f"{said.normalize} does not load as what VecNormalize.save writes"):
        wrapper = pickle.loads(Path(os.path.expanduser(said.normalize)).read_bytes())
        if "norm_obs" not in vars(wrapper):
            raise TypeError(f"it holds {brief(wrapper)}")
    found = Preprocessing.of([wrapper])
    return Preprocessing(found.steps + stack, found.tensors)


def _was_normalised(model: dict[str, Any]) -> bool:
    """A model keeps its last observation, raw and as shown. Raw ones repeat a few values."""
    raw, shown = model.get("_last_original_obs"), model.get("_last_obs")
    if not (isinstance(raw, np.ndarray) and isinstance(shown, np.ndarray)):
        return False
    return bool(np.isin(shown[shown != 0], raw).mean() < 0.1) if shown.any() else False


def _new_policy(kind: Any, inputs: Any, actions: Any, keywords: dict[str, Any]) -> Any:
    needs_rate = not issubclass(kind, sb3_contrib.ars.policies.ARSPolicy)
    return kind(inputs, actions, *[ConstantSchedule(0.0)] * needs_rate, **keywords)


def architecture_of(model: BaseAlgorithm) -> Network | None:
    """How a checkpoint names a model's policy, unless its keywords cannot be written as data."""
    if shape := getattr(model.policy, "shape", None):
        return Network(**shape["network"])

    def by_name(thing: object) -> str:
        if not isinstance(thing, type) or "<" in thing.__qualname__:
            raise TypeError
        is_torch = getattr(torch.nn, thing.__name__, None) is thing
        return f"torch.nn:{thing.__name__}" if is_torch else reference_to(thing)

    keywords = {k: v for k, v in model.policy_kwargs.items() if not k.startswith("optimizer_")}
    try:
        plain = json.dumps({"kind": model.policy_class, "parameters": keywords}, default=by_name)
    except TypeError:
        return None
    return Network(**json.loads(plain))


def checkpoint_of(model: BaseAlgorithm, game: Game, algorithm: str) -> Checkpoint | None:
    """A model that was trained outside our trainer as a checkpoint, if it can be one."""
    agent, network = adopt(model, Spec("", "", {}), game, None), architecture_of(model)
    if agent is None or network is None or hasattr(model.policy, "shape"):
        return None
    weights = building.weights_of(model.policy)
    shown = agent.preprocessing
    return Checkpoint(game, algorithm, agent.observation, network, weights, preprocessing=shown)


def is_policy(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BasePolicy)


def needs_no_trust(reference: str) -> bool:
    """Whether it is one of SB3's own policies or extractors, or one of torch's activations."""
    models = [
        getattr(one, name) for one in (stable_baselines3, sb3_contrib) for name in one.__all__
    ]
    policies = [p for model in models for p in getattr(model, "policy_aliases", {}).values()]
    layers = stable_baselines3.common.torch_layers
    known = set(map(reference_to, [*policies, layers.FlattenExtractor, layers.NatureCNN]))
    return reference in known | {f"torch.nn:{name}" for name in torch.nn.modules.activation.__all__}


def stored_agent(checkpoint: Checkpoint, spec: Spec, game: Game, seed: int | None) -> SB3Agent:
    """The agent for a checkpoint whose network is an SB3 policy."""
    kind, keywords = imported("network", checkpoint.network.kind), checkpoint.network.parameters
    shape = checkpoint.preprocessing.shape_after(game.observation(checkpoint.observation).shape)
    sides = (spaces.Box(-np.inf, np.inf, shape), spaces.Discrete(game.num_actions))

    def make() -> Any:
        with users_code(f"The policy of {spec.target} could not be built"):
            return _new_policy(kind, *sides, sb3_arguments.with_classes("network", keywords))

    policy = building.frozen(make, checkpoint.weights, spec.target)
    agent = SB3Agent(policy, spec, game, seed, checkpoint.observation, checkpoint.preprocessing)
    agent.come_from(checkpoint)
    return agent
