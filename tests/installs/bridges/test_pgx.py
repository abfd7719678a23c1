"""Our games under Pgx's own test, and under JAX's transformations. It needs the `pgx` extra."""

import pickle
import re
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pytest
from pgx.experimental import act_randomly, auto_reset

import gravity_env
import gravity_env.pgx
from gravity_env import InputError, load_game
from gravity_env.pgx import make

SVG = "{http://www.w3.org/2000/svg}"


def keys(*shape, seed=0):
    return jax.random.split(jax.random.key(seed), shape)


def are_equal(one, other):
    return jax.tree.all(jax.tree.map(np.array_equal, one, other))


def rollout(env, key, steps=12):
    """Every state of one slot's random play, with Pgx's autoreset."""

    def act(state, key):
        action_key, dice_key = jax.random.split(key)
        action = act_randomly(action_key, state.legal_action_mask[None])[0]
        state = auto_reset(env.step, env.init)(state, action, dice_key)
        return state, state

    return jax.lax.scan(act, env.init(key), jax.random.split(key, steps))[1]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gaining_gravity", {}),
        ("two_pieces", {"observation": "planes", "sets_to_win": 1, "max_turns": 10}),
        ("gravity_delta", {"observation": "features", "players": 3, "num_levels": 5}),
        ("gravity_delta", {"observation": "afterstate", "max_rounds": 2}),
        ("tests.env.games.race:Race", {}),
    ],
)
def test_it_passes_the_api_test(name, settings):
    own_games = pgx.available_envs()
    env = make(name, **settings)
    assert isinstance(env, pgx.Env)
    pgx.api_test(env, 2)
    state = env.init(jax.random.PRNGKey(0))
    assert state.observation.shape == env.observation_shape
    assert state.legal_action_mask.shape == (env.num_actions,)
    assert pgx.available_envs() == own_games


def test_nested_vmaps_a_scan_and_plain_calls_give_the_same_games():
    env = make("gravity_delta", players=3, track_length=5)
    nested = jax.jit(jax.vmap(jax.vmap(lambda key: rollout(env, key))))(keys(2, 3))
    assert nested.terminated.any()
    with jax.disable_jit():
        alone = rollout(env, keys(2, 3)[1, 2])
    assert are_equal(alone, jax.tree.map(lambda x: x[1, 2], nested))
    assert np.array_equal(nested.observation.reshape(-1, 25), nested.gravity.observe("board"))


def test_the_callback_for_other_devices_gives_the_same_games(monkeypatch):
    def play():
        env = make("gaining_gravity", observation="planes")
        return jax.jit(jax.vmap(jax.vmap(lambda key: rollout(env, key))))(keys(2, 3))

    on_the_cpu = play()
    monkeypatch.setattr(gravity_env.pgx, "buffer_callback", None)
    assert are_equal(play(), on_the_cpu)


def test_one_state_can_be_stepped_by_every_action_and_by_many_keys():
    env = make("short")
    dice = {"green": [0, 4, 0], "yellow": [0, 0, 2], "starter": 1, "mover": 0}
    state = env.state_from({"spaces": [3, 0, 5], "heights": [0, 0, 0]} | dice)
    by_action = jax.vmap(env.step, (None, 0, None))(state, jnp.arange(-1, 25), keys(1)[0])
    assert np.flatnonzero(~by_action.terminated).tolist() == [1 + 6]
    assert by_action.rewards[0].tolist() == [-1, 0.5, 0.5]
    assert by_action.legal_action_mask[0].all()

    by_key = jax.vmap(env.step, (None, None, 0))(state, 6, keys(50)).gravity
    assert len(set(by_key)) > 45
    assert {tuple(one.to_dict()["spaces"]) for one in by_key} == {(5, 0, 5)}


def test_a_finished_game_stays_and_the_cap_is_a_draw():
    env = make("gravity_delta", max_rounds=1)
    state = env.init(keys(1)[0])
    while not state.terminated:
        state = env.step(state, state.legal_action_mask.argmax(), keys(1)[0])
    assert state.truncated
    assert not state.rewards.any()
    assert are_equal(env.step(state, 23, keys(2)[1]), state)


def test_both_kinds_of_key_and_64_bit_mode_give_the_same_game():
    env = make("gaining_gravity")
    state = env.step(env.init(jax.random.key(3)), 0, jax.random.key(4))
    with jax.enable_x64():
        same = env.step(env.init(jax.random.PRNGKey(3)), 0, jax.random.PRNGKey(4))
    assert are_equal(state, same)
    assert jax.tree.map(jnp.result_type, state) == jax.tree.map(jnp.result_type, same)


def test_our_bots_win_as_often_here_as_in_our_arena():
    env, games = make("short"), 6000
    greedy, random = (gravity_env.make_bot(name, env.gravity, 0) for name in ("greedy", "random"))
    step = jax.jit(jax.vmap(env.step))
    state, wins, number = jax.vmap(env.init)(keys(games)), 0, 0
    while (playing := np.flatnonzero(~state.terminated)).size:
        states, actions, number = state.gravity[playing], np.zeros(games, int), number + 1
        is_hero = states.current_player == 0
        actions[playing] = np.where(is_hero, random.act_batch(states), greedy.act_batch(states))
        state = step(state, actions, keys(games, seed=number))
        wins += int((state.rewards[:, 0] == 1).sum())
    result = gravity_env.evaluate("random", env.gravity, "greedy", games=60_000).results[0]
    assert wins / games == pytest.approx(result.win_rate, abs=0.01)


def test_states_go_both_ways_and_any_seat_can_observe():
    env = make("miniature", observation="features")
    exam = gravity_env.read_positions("exam", env.gravity)[:20].states
    batch = env.state_from(exam)
    assert list(batch.gravity) == list(exam)
    assert np.array_equal(jax.vmap(env.observe)(batch), exam.observe("features"))
    one = env.state_from(exam[3])
    with pytest.deprecated_call():
        assert np.array_equal(env.observe(one, 1), exam[3].observe(1, "features"))
    copied_env, copied = pickle.loads(pickle.dumps((env, one)))
    assert are_equal(copied_env.step(copied, 0, keys(1)[0]), env.step(one, 0, keys(1)[0]))


def test_a_loss_can_be_differentiated_through_a_program_that_steps():
    env = make("short")

    def loss(weights):
        state = env.init(keys(1)[0])
        action = jnp.where(state.legal_action_mask, weights[:24], -1).argmax()
        return weights @ env.step(state, action, keys(1)[0]).observation

    assert jax.grad(loss)(jnp.ones(25)).any()


def test_it_draws_a_state_a_batch_and_a_game_that_has_no_picture(tmp_path):
    env = make("short")
    state = env.init(keys(1)[0])
    assert state.gravity._repr_svg_() in state._repr_html_()
    jax.vmap(env.init)(keys(5)).save_svg(tmp_path / "five.svg", scale=0.5)
    assert len(ElementTree.parse(tmp_path / "five.svg").findall(f"{SVG}g")) == 5

    state = make("tests.env.games.race:Race").init(keys(1)[0])
    lines = ElementTree.fromstring(state.to_svg()).iter(f"{SVG}text")
    assert [line.text for line in lines] == str(state.gravity).splitlines()


def test_bad_input_is_refused_before_it_reaches_the_engine():
    env, key = make("short"), keys(1)[0]
    state = env.init(key)
    for arguments, message in [
        ((state, 0), "needs a key"),
        ((state, 0.0, key), "one integer"),
        ((state, 0, keys(2)), "Use jax.vmap"),
        ((jax.vmap(env.init)(keys(2)), 0, key), "Use jax.vmap"),
        ((make("gravity_delta", players=3).init(key), 0, key), "Expected a state of"),
        ((pgx.make("tic_tac_toe").init(key), 0, key), "Expected a state of"),
    ]:
        with pytest.raises(InputError, match=re.escape(message)):
            env.step(*arguments)
    with pytest.raises(InputError, match="sample_chance"):
        env.state_from(load_game("short").initial_state())
    with pytest.raises(InputError, match="Unknown observation"):
        make("short", observation="pixels")
