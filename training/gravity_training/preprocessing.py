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

PREFIX = "preprocessing/"  # begins the names of the statistics among a checkpoint's tensors
MAX_FRAMES = 64


class PreprocessingStep(Schema):
    """One step of preprocessing.

    `normalize` does what SB3's `VecNormalize` does, with `clip` and `epsilon`. `stack` does what
    `VecFrameStack` does, with `frames` and `axis`.
    """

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
    """The steps in the order in which they apply, and the statistics of those that normalise.

    The statistics of step `n` are the tensors `preprocessing/n/mean` and `preprocessing/n/var`.
    """

    steps: tuple[PreprocessingStep, ...]
    tensors: dict[str, Array]

    @classmethod
    def read(cls, steps: Iterable[Any], tensors: Mapping[str, Any]) -> Self:
        """The inverse of `plain`. `tensors` may hold others beside the statistics."""
        parsed = tuple(PreprocessingStep.parse(step, "Its preprocessing") for step in steps)
        statistics = {
            name: np.asarray(tensor, np.float32)
            for name, tensor in tensors.items()
            if name.startswith(PREFIX)
        }
        return cls(parsed, statistics)

    def plain(self) -> list[dict[str, Any]]:
        """The steps as plain data, without the statistics."""
        return [step.model_dump(exclude_unset=True) for step in self.steps]

    def then_normalize(self, mean: Array, var: Array, clip: float, epsilon: float) -> Self:
        """These steps, followed by one that normalises. The statistics are copied."""
        step = PreprocessingStep.parse(
            {"kind": "normalize", "clip": clip, "epsilon": epsilon}, "A normaliser"
        )
        mean_name, var_name = _tensor_names(len(self.steps))
        statistics = {mean_name: np.array(mean, np.float32), var_name: np.array(var, np.float32)}
        return type(self)((*self.steps, step), self.tensors | statistics)

    def then_stack(self, frames: int, axis: int = -1) -> Self:
        """These steps, followed by one that stacks frames."""
        step = PreprocessingStep.parse(
            {"kind": "stack", "frames": frames, "axis": axis}, "A stack of frames"
        )
        return type(self)((*self.steps, step), self.tensors)

    def statistics(self, number: int) -> tuple[Array, Array]:
        """The mean and the variance by which the step with this number normalises."""
        mean_name, var_name = _tensor_names(number)
        if mean_name not in self.tensors or var_name not in self.tensors:
            raise InputError(f"The normaliser's tensors {mean_name} and {var_name} are missing.")
        return self.tensors[mean_name], self.tensors[var_name]

    def shape_after(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of what the network sees, for an observation of this shape."""
        for step in self.steps:
            shape = step.shape_after(shape)
        return shape

    def check_fit(self, shape: tuple[int, ...]) -> None:
        """Refuse statistics that are not those of an observation of this shape."""
        for number, step in enumerate(self.steps):
            if step.kind == "normalize":
                mean, var = self.statistics(number)
                if not (mean.shape == var.shape == shape and (var >= 0).all()):
                    raise InputError(f"The normaliser does not fit an observation of {shape}.")
            shape = step.shape_after(shape)

    def memory_size(self, shape: tuple[int, ...]) -> int:
        """How many floats the stacked frames of one game take."""
        size = 0
        for step in self.steps:
            shape = step.shape_after(shape)
            if step.kind == "stack":
                size += math.prod(shape)
        return size

    def apply(self, observations: Array, memory: Array) -> Array:
        """A batch of observations as the network sees them.

        `memory` has a row for each game. Its first `memory_size` columns hold the stacked frames,
        and are updated in place.
        """
        start = 0
        for number, step in enumerate(self.steps):
            if step.kind == "normalize":
                mean, deviation = self._mean_and_deviation(number)
                observations = ((observations - mean) / deviation).clip(-step.clip, step.clip)
            else:
                end = start + math.prod(step.shape_after(observations.shape[1:]))
                observations = _push_frame(step, observations, memory[:, start:end])
                start = end
        return observations

    def normalisers(self) -> Iterator[tuple[Array, Array, float]]:
        """The mean, the standard deviation and the clip of each step that normalises."""
        for number, step in enumerate(self.steps):
            if step.kind == "normalize":
                mean, deviation = self._mean_and_deviation(number)
                yield mean, deviation, step.clip

    def _mean_and_deviation(self, number: int) -> tuple[Array, Array]:
        mean, var = self.statistics(number)
        return mean, np.sqrt(var + np.float32(self.steps[number].epsilon))


NO_PREPROCESSING = Preprocessing((), {})


def _tensor_names(number: int) -> tuple[str, str]:
    return f"{PREFIX}{number}/mean", f"{PREFIX}{number}/var"


def _push_frame(step: PreprocessingStep, newest: Array, frames: Array) -> Array:
    """Drop the oldest of each game's `frames`, append the newest, and return the stacks."""
    axis = 1 if step.axis == 0 else -1  # the batch is axis 0
    stacks = frames.reshape(-1, *step.shape_after(newest.shape[1:]))
    _oldest, kept = np.split(stacks, [newest.shape[axis]], axis)
    stacks = np.concatenate([kept, newest], axis)
    frames[:] = stacks.reshape(frames.shape)
    return stacks
