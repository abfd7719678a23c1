"""What wrappers did to an agent's observations in training, done again wherever it plays."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from gravity_env import InputError
from gravity_env.engine.interface import Array
from gravity_env.schema import Real, Schema, Whole
from gravity_env.storage.tensor_files import Tensors

PREFIX = "preprocessing/"
MAX_FRAMES = 64


class Step(Schema):
    """`normalize` is SB3's `VecNormalize`, and `stack` its `VecFrameStack`."""

    kind: Literal["normalize", "stack"]
    clip: Real = Field(default=10.0, gt=0)
    epsilon: Real = Field(default=1e-8, ge=0)
    frames: Whole = Field(default=1, ge=1, le=MAX_FRAMES)
    axis: Literal[0, -1] = -1

    def shape_after(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        sizes = list(shape)
        sizes[self.axis] *= self.frames
        return tuple(sizes)


@dataclass(frozen=True)
class Preprocessing:
    """The steps, innermost first, and their statistics under the names that a checkpoint gives."""

    steps: tuple[Step, ...]
    tensors: Tensors

    @classmethod
    def of(cls, wrappers: Iterable[Any]) -> Self:
        """As these `VecEnv` wrappers, innermost first, would do it now."""
        steps, tensors = list[Step](), {}
        for wrapper in wrappers:
            own = vars(wrapper)  # since a wrapper also answers for those inside it
            if own.get("norm_obs"):
                for name in ("mean", "var"):
                    statistic = getattr(wrapper.obs_rms, name)
                    tensors[f"{PREFIX}{len(steps)}/{name}"] = statistic.astype(np.float32)
                found = {"kind": "normalize", "clip": wrapper.clip_obs, "epsilon": wrapper.epsilon}
            elif hasattr(stack := own.get("stacked_obs"), "n_stack"):
                found = {"kind": "stack", "frames": stack.n_stack, "axis": stack.repeat_axis}
            else:
                continue
            steps.append(Step.parse(found, type(wrapper).__name__))
        return cls(tuple(steps), tensors)

    @classmethod
    def read(cls, plain: Iterable[Any], tensors: Mapping[str, Array]) -> Self:
        """From what `plain` gave, and tensors that hold its own among others."""
        steps = tuple(Step.parse(step, "Its preprocessing") for step in plain)
        return cls(
            steps, {k: np.asarray(v, "f4") for k, v in tensors.items() if k.startswith(PREFIX)}
        )

    def give_to(self, wrappers: Iterable[Any], count: int) -> None:
        """Start the same wrappers' normalisers from these statistics, as if of so many steps."""
        normalisers = (wrapper for wrapper in wrappers if vars(wrapper).get("norm_obs"))
        numbers = (number for number, step in enumerate(self.steps) if step.kind == "normalize")
        for wrapper, number in zip(normalisers, numbers, strict=True):
            statistics = wrapper.obs_rms
            statistics.mean[:], statistics.var[:] = self._statistics(number)
            statistics.count += count

    def plain(self) -> list[dict[str, Any]]:
        return [step.model_dump(exclude_unset=True) for step in self.steps]

    def shape_after(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        for step in self.steps:
            shape = step.shape_after(shape)
        return shape

    def memory_size(self, shape: tuple[int, ...]) -> int:
        """How many floats the stacked frames of one game take. It checks the statistics too."""
        size = 0
        for number, step in enumerate(self.steps):
            if step.kind == "normalize":
                mean, var = self._statistics(number)
                if not (np.shape(mean) == np.shape(var) == shape and (var >= 0).all()):
                    raise InputError(f"The normaliser does not fit an observation of {shape}.")
            shape = step.shape_after(shape)
            size += math.prod(shape) * (step.kind == "stack")
        return size

    def apply(self, observation: Array, memory: Array) -> Array:
        """What the network sees. The first columns of `memory` are its frames, updated in place."""
        start = 0
        for number, step in enumerate(self.steps):
            if step.kind == "normalize":
                mean, deviation = self._mean_and_deviation(number)
                observation = ((observation - mean) / deviation).clip(-step.clip, step.clip)
                continue
            shape, axis = step.shape_after(observation.shape[1:]), 1 if step.axis == 0 else -1
            frames = memory[:, start : (start := start + math.prod(shape))]
            kept = np.split(frames.reshape(-1, *shape), [observation.shape[axis]], axis)[1]
            observation = np.concatenate([kept, observation], axis)
            frames[:] = observation.reshape(frames.shape)
        return observation

    def normalisers(self) -> Iterator[tuple[Array, Array, float]]:
        """The mean, the deviation and the clip of each step that normalises."""
        for number, step in enumerate(self.steps):
            if step.kind == "normalize":
                yield *self._mean_and_deviation(number), step.clip

    def _mean_and_deviation(self, number: int) -> tuple[Array, Array]:
        mean, var = self._statistics(number)
        return mean, np.sqrt(var + np.float32(self.steps[number].epsilon))

    def _statistics(self, number: int) -> tuple[Any, Any]:
        mean, var = (self.tensors.get(f"{PREFIX}{number}/{name}") for name in ("mean", "var"))
        return mean, var


NONE = Preprocessing((), {})


def wrappers_of(env: Any) -> Iterator[Any]:
    """A `VecEnv`'s wrappers, innermost first."""
    if env is not None and "venv" in vars(env):
        yield from wrappers_of(env.venv)
        yield env
