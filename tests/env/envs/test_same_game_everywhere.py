"""Every interface gives the same game for the same throws and actions."""

import pickle

import gymnasium
import numpy as np
import pytest

import gravity_env
import gravity_training
from gravity_env.envs.aec import GravityAEC
from tests.conftest import gym_id


def choose(mask):
    """A fixed rule that plays varied games."""
    legal = np.flatnonzero(mask)
    return legal[legal.sum() * 7 // 3 % len(legal)]


def opponent(observation, mask):
    return choose(mask)


def by_state(game, seed):
    """Each decision's mover and observation, and the returns."""
    batch, state, seen = game.batch(1, seed), game.initial_state(), []
    batch.reset()
    while state.is_chance or state.legal_actions():
        if state.is_chance:
            state = state.apply(state.outcome_for(int(batch.dice_keys[0])))
        else:
            seen.append((state.current_player, state.observe().tolist()))
            state = state.apply(choose(np.isin(range(game.num_actions), state.legal_actions())))
    return seen, pytest.approx(list(state.returns))


@pytest.mark.parametrize("seed", [11, 12, 13])
def test_the_multi_agent_interfaces_agree_with_state(game, seed):
    env, seen = GravityAEC(game), []
    env.reset(seed)
    while (view := env.last()[0])["action_mask"].any():
        seen.append((env.possible_agents.index(env.agent_selection), view["observation"].tolist()))
        env.step(choose(view["action_mask"]))
    assert (seen, list(env.rewards.values())) == by_state(game, seed)

    batch, seen = game.batch(3, seed - 2), []
    step = batch.reset()
    while not (step.terminated | step.truncated)[2]:
        seen.append((step.current_player[2], step.observation[2].tolist()))
        step = batch.step([choose(mask) for mask in step.action_mask])
    assert (seen, step.rewards[2].tolist()) == by_state(game, seed)


@pytest.mark.parametrize("seed", [11, 12, 13])
def test_the_single_agent_interfaces_agree_with_state(game, seed):
    decisions, returns = by_state(game, seed)
    own = [observation for mover, observation in decisions if mover == 1]
    expected = (own, pytest.approx(returns.expected[1]))
    settings = game.options_dict() | {"opponents": opponent, "seat": 1}

    env, seen, done = gymnasium.make(gym_id(game), **settings), [], False
    observation, info = env.reset(seed=seed)
    while not done:
        seen.append(observation.tolist())
        observation, reward, terminated, truncated, info = env.step(choose(info["action_mask"]))
        done = terminated or truncated
    assert (seen, reward) == expected

    envs = gymnasium.make_vec(gym_id(game), 2, autoreset_mode="SameStep", **settings)
    (observations, _), seen, done = envs.reset(seed=seed - 1), [], [False] * 2
    while not done[1]:
        seen.append(observations[1].tolist())
        observations, rewards, *flags, _ = envs.step([choose(mask) for mask in envs.action_masks()])
        done = np.logical_or(*flags)
    assert (seen, rewards[1]) == expected

    envs = gravity_training.make_vec_env(game.name, 2, seed - 1, **settings)
    observations, seen, done = envs.reset(), [], [False] * 2
    while not done[1]:
        seen.append(observations[1].tolist())
        observations, rewards, done, _ = envs.step(
            [choose(m) for m in envs.env_method("action_masks")]
        )
    assert (seen, rewards[1]) == expected


def test_states_are_immutable_hashable_and_picklable(game):
    state = game.initial_state().sample_chance(np.random.default_rng(0))
    before, after = state.to_dict(), state.apply(state.legal_actions()[0])
    assert state.to_dict() == before
    assert {state, after, pickle.loads(pickle.dumps(state)), game.state_from_dict(before)} == {
        state,
        after,
    }
    assert len({state, after}) == 2
    with pytest.raises(AttributeError):
        state.game = None
    with pytest.raises(gravity_env.InputError, match="no position"):
        game.initial_state().to_dict()
