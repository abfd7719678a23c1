"""Making a learner's updates, with the run's own work between them.

A `Learner` is asked to `advance` again and again. An SB3 model has that loop in its own `learn`,
which is called once; the run then does its work in a callback, where a rollout is about to start.
"""

from typing import Any, Protocol

import torch
from sb3_contrib import ARS
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.utils import safe_mean

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_training.learners.learner import Learner, Update
from gravity_training.learners.sb3 import SB3Learner
from gravity_training.learners.sb3_schedules import follow_clock
from gravity_training.learners.wrappers import check_outputs, has_own_wrappers
from gravity_training.run.budget import Budget
from gravity_training.run.callbacks import Callbacks
from gravity_training.run.starting import blame_for
from gravity_training.sb3.compiled_ppo import BetweenUpdates

_ENDLESS = 10**15  # steps, for a budget of seconds


class Supervisor(Protocol):
    """The run, as this file sees it."""

    budget: Budget

    def before_update(self) -> None: ...

    def after_update(self, update: Update, has_stopped: bool) -> bool:
        """Returns whether to make another update. `has_stopped` says that a callback asked to."""


def drive(learner: Learner, own_callbacks: list[BaseCallback], run: Supervisor) -> None:
    """Make updates until the run has had enough. Callbacks start once and end once."""
    callbacks = Callbacks(list(own_callbacks), learner.config.resolved())
    try:
        if isinstance(learner, SB3Learner):
            _learn(learner, callbacks, run)
        else:
            _advance(learner, callbacks, run)
    finally:
        if callbacks.is_running:
            callbacks.callbacks = own_callbacks  # an update that has failed must not be logged
            with blame_for(learner.config)():
                callbacks.on_training_end()


def _advance(learner: Learner, callbacks: Callbacks, run: Supervisor) -> None:
    """To the callbacks, each update is a rollout of one step."""
    config = learner.config
    blaming = blame_for(config)
    with blaming():
        callbacks.init_callback(learner)  # type: ignore[arg-type]
        callbacks.on_training_start({"total_timesteps": config.total_timesteps}, {})
    while True:
        run.before_update()
        steps_before = learner.timesteps
        with blaming():
            callbacks.on_rollout_start()
            update: Any = learner.advance()
            callbacks.on_step()
            callbacks.on_rollout_end()
        is_update = isinstance(update, tuple) and len(update) == 3 and isinstance(update[2], dict)
        if not is_update or learner.timesteps <= steps_before:
            raise InputError(
                f"The algorithm {config.algorithm!r} must add to self.timesteps in `advance`, "
                f"and return (games, wins, a dict of metrics); it returned {brief(update)}."
            )
        if not run.after_update(update, callbacks.has_stopped):
            return
        learner.logger.forget()  # so that a mean is of one update


def _learn(learner: SB3Learner, callbacks: Callbacks, run: Supervisor) -> None:
    model = learner.model
    supervision = _Supervision(learner, callbacks, run)
    checks = [_CheckWrappers()] if has_own_wrappers(model.env) else []
    is_watched = bool(checks or callbacks.callbacks)
    callbacks.callbacks[:0] = [supervision, *checks]

    total = run.budget.steps or _ENDLESS
    if run.budget.seconds:
        follow_clock(model, lambda: learner.progress)
    # `learn` adds the steps made so far. ARS leaves those out of its schedules, so it is given the
    # whole budget again, and the run ends it in time.
    steps = total if isinstance(model, ARS) else total - model.num_timesteps
    keywords = {}
    if isinstance(model, OffPolicyAlgorithm):  # it counts episodes, and ours end many at a time
        keywords["log_interval"] = max(4, model.n_envs // 2)

    learner.before_update()  # `learn` deals the first games before its first rollout starts
    if learner.torch_rng_after_rollout is not None:
        torch.set_rng_state(learner.torch_rng_after_rollout)
    with blame_for(learner.config)():
        try:
            callback = callbacks if is_watched else supervision
            model.learn(steps, callback, reset_num_timesteps=False, **keywords)
        except _LeaveLearn as leaving:
            failure = leaving.__cause__
        else:
            failure = None
    if failure:
        raise failure


class _LeaveLearn(Exception):
    """Ends `learn` between two updates. Its cause, if any, is a failure of the run's own work."""


class _Supervision(BetweenUpdates):
    """Does the run's work between an SB3 model's updates. It comes before the user's callbacks."""

    def __init__(self, learner: SB3Learner, callbacks: Callbacks, run: Supervisor):
        super().__init__()
        self._learner = learner
        self._callbacks = callbacks
        self._run = run
        self._is_updating = False

    def _on_rollout_start(self) -> None:
        steps = self.model.num_timesteps - self._learner.timesteps
        is_spent = self.model.num_timesteps >= (self._run.budget.steps or _ENDLESS)
        if self._is_updating and steps < self._learner.least_steps and not is_spent:
            return
        try:
            goes_on = not self._is_updating or self._finish_update()
            if goes_on:
                self._run.before_update()
                self._is_updating = True
        except Exception as failure:
            raise _LeaveLearn from failure
        if not goes_on:
            raise _LeaveLearn

    def _on_rollout_end(self) -> None:
        # ARS draws its next noise before its next rollout starts, where the run is saved.
        self._learner.torch_rng_after_rollout = torch.get_rng_state()

    def _on_training_end(self) -> None:
        try:
            if self._is_updating:
                self._finish_update()
        except Exception as failure:
            self._callbacks.is_running = True  # the user's have not been told of the end
            raise _LeaveLearn from failure

    def _finish_update(self) -> bool:
        self._is_updating = False
        self._learner.timesteps = self.model.num_timesteps
        games: Any = self.training_env.unwrapped
        finished, won = games.results()
        metrics = {}
        if episodes := self.model.ep_info_buffer:  # from VecMonitor; A2C logs them only seldom
            metrics["rollout/ep_rew_mean"] = safe_mean([episode["r"] for episode in episodes])
            metrics["rollout/ep_len_mean"] = safe_mean([episode["l"] for episode in episodes])
        return self._run.after_update((finished, won, metrics), self._callbacks.has_stopped)


class _CheckWrappers(BaseCallback):
    """Checks what the user's wrappers return to an SB3 model."""

    def _on_training_start(self) -> None:
        if not self.model.num_timesteps:
            check_outputs(self.training_env, self.model._last_obs)

    def _on_step(self) -> bool:
        if "new_obs" in self.locals:  # ARS shows its callbacks no steps
            check_outputs(self.training_env, self.locals["new_obs"], self.locals["rewards"])
        return True
