"""Observations that users write, and agents with a memory."""

import gymnasium
import numpy as np
import pytest
from pettingzoo.test.state_test import test_state as check_state

from gravity_env import Agent, InputError, evaluate, exploitability, grade, load_game
from gravity_env.envs.aec import GravityAEC
from tests.conftest import decisions, gym_id, random_legal

HERE = f"{__name__}:"
THREE = load_game("gravity_delta", players=3)
_reused = np.zeros((100, 2, 200), np.float32)


def twice(states, players):
    board = states.observe("board", players)
    out = _reused[: len(board), :, : board.shape[1]]
    out[:] = board[:, None]
    return out


def doubles(states, players):
    return np.zeros((len(states), 3))


def one_row(states, players):
    return np.zeros(3, np.float32)


def nan(states, players):
    return np.full((len(states), 3), np.nan, np.float32)


def no_players(states):
    return states.observe()


def broken(states, players):
    return {}["planes"]


def growing(states, players):
    return np.zeros((len(states), len(states)), np.float32)


@pytest.mark.parametrize("mode", ["same_step", "next_step"])
def test_an_own_observation_sees_the_states_and_seats_that_ours_do(game, mode):
    ours, own = (
        gymnasium.make_vec(
            gym_id(game), 8, observation=name, autoreset_mode=mode, **game.options_dict()
        )
        for name in ("board", HERE + "twice")
    )
    (board, info), rng, ends = ours.reset(seed=0), np.random.default_rng(0), 0
    kept = own.reset(seed=0)[0]
    for _ in range(120):
        actions = random_legal(info["action_mask"], rng)
        seen, *_, own_info = own.step(actions)
        assert (kept == board[:, None]).all()
        board, _, terminated, truncated, info = ours.step(actions)
        kept, ends = seen, ends + (terminated | truncated).sum()
        if "final_obs" in info:
            assert (own_info["final_obs"] == info["final_obs"][:, None]).all()
    assert ends
    assert seen in own.observation_space


def test_an_own_observation_reaches_the_aec_environment_and_states():
    env = GravityAEC(THREE, HERE + "twice")
    env.reset(seed=0)
    state = env.game_state()
    assert (env.observe("player_2")["observation"] == state.observe(2)).all()
    assert state.observe(observation=HERE + "twice").shape == (2, 25)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "Could not import the observation"),
        ("doubles", r"float32 with the shape \(2, ...\) for 2 states, not float64"),
        ("one_row", r"not float32 of shape \(3,\)"),
        ("nan", "gave NaN"),
        ("no_players", r"function\(states, players\): TypeError"),
        ("broken", r"KeyError: 'planes'\n.*test_own_code.py.*in broken"),
        ("growing", "must keep one shape"),
    ],
)
def test_a_bad_observation_is_named_by_its_first_use(name, message):
    with pytest.raises(InputError, match=f"{name}.*" * (name != "missing") + message):
        THREE.batch(5, observation=HERE + name).reset()


class Counting(Agent):
    """Checks that its memory holds what it saw last in this game, and nothing in a new one."""

    memory_size, later = 2, 0

    def choose(self, states, keys):
        return states.action_mask.argmax(1)

    def choose_with_memory(self, states, keys, memory):
        rounds = np.array([state.to_dict()["round"] + 1 for state in states])
        seats = states.current_player + 1
        assert np.isin(rounds - memory[:, 0], (0, 1)).all()
        assert (memory[:, 1] == seats * (memory[:, 0] > 0)).all()
        self.later += (rounds > 1).sum()
        memory[:] = np.column_stack([rounds, seats])
        return self.choose(states, keys)


def test_a_memory_lasts_for_one_seat_of_one_game_wherever_the_agent_plays():
    agent, rng = Counting(THREE), np.random.default_rng(0)
    batch = THREE.batch(8, 0, seats=[None, agent, agent], rotate=True)
    for _ in range(2):
        step = batch.reset(0)
        for _ in range(150):
            step = batch.step(random_legal(step.action_mask, rng))
    copy = THREE.batch(8, seats=[None, agent, agent], rotate=True)
    step = copy.restore(batch.save())
    copy.memories = batch.memories
    copy.step(random_legal(step.action_mask, rng))
    evaluate(agent, THREE, agent, games=9)
    grade(agent, THREE, games=9)
    assert agent.later > 1000


def test_an_agent_that_is_asked_without_its_memory_refuses():
    agent, states = Counting(THREE), decisions(THREE, 3, steps=0)
    with pytest.raises(InputError, match="new_memory"):
        agent.act(states[0])
    agent.act_batch(states, memory := agent.new_memory(3))
    assert memory.all()
    with pytest.raises(InputError, match="remembers earlier positions"):
        exploitability(Counting(load_game("miniature")))


def test_a_slot_without_a_seed_goes_on_with_its_stream_as_in_gymnasium():
    firsts = []
    for mode in ("vector_entry_point", "sync"):
        envs = gymnasium.make_vec(gym_id(THREE), 2, mode)
        envs.reset(seed=5)
        firsts.append(envs.reset(seed=[None, 1])[0])
    assert (firsts[0] == firsts[1]).all()


@pytest.mark.parametrize("mode", ["random", "lose"])
def test_the_aec_environment_can_treat_an_illegal_action_as_the_batch_does(game, mode):
    env, batch = GravityAEC(game, illegal_action=mode), game.batch(1, 3, illegal_action=mode)
    env.reset(seed=3)
    illegal = batch.reset().action_mask.argmin(1)
    env.step(illegal[0])
    assert list(env.rewards.values()) == pytest.approx(batch.step(illegal).rewards[0])
    assert mode == "lose" or env.game_state() == batch.states[0]
    check_state(env, 20)
