import numpy as np
import pytest
from hypothesis import given, settings

from gravity_env import evaluate, load_game
from gravity_env.engine.sparse_network import MAX_UNITS
from gravity_training import load_agent, load_config, train
from gravity_training.learners.league import League
from gravity_training.networks.building import weights_of
from gravity_training.networks.layers import MASKED
from gravity_training.run.starting import new_learner
from tests.conftest import decisions
from tests.strategies import any_game
from tests.training.conftest import learn, tiny
from tests.training.plain_search import PlainSearch, encoding


@pytest.mark.parametrize("algorithm", ["maskable_ppo", "ppo", "a2c", "dqn", "td"])
def test_each_algorithm_learns(algorithm, tmp_path):
    """Random play wins 2% of these games, and an even share is 33%."""
    quick = ["total_timesteps=60000", "num_envs=128", "evaluation={every: 1000000, games: 3}"]
    quick += ["hyperparameters.batch_size=256"] * (algorithm != "a2c")
    train(load_config("gravity_delta_3", [f"algorithm={algorithm}", *quick]), tmp_path)
    assert evaluate(tmp_path, against="greedy", games=1500).results[0].interval[0] > 0.25


@pytest.mark.parametrize(
    ("algorithm", "masked"), [("maskable_ppo", True), ("a2c", True), ("dqn", True), ("ppo", False)]
)
@pytest.mark.parametrize("network", ["network=mlp", "hyperparameters.policy_kwargs.net_arch=[8]"])
def test_all_but_stock_ppo_keep_to_the_masks(algorithm, masked, network):
    config = tiny(algorithm, "observation=board", network)
    learner = new_learner(config)
    batch, illegal = learner.get_env().env.batch, []
    step = batch.step
    batch.step = lambda *given: (step(*given), illegal.append(batch.illegal.any()))[0]
    learn(learner, 3)
    assert len(illegal) == 24
    assert any(illegal) != masked


def test_dqns_target_never_takes_its_maximum_over_an_illegal_action():
    config = tiny("dqn", "observation=board")
    learner = new_learner(config)
    learn(learner)
    batch = learner.model.replay_buffer.sample(200)
    legal = batch.next_action_masks
    values = learner.model.q_net_target(batch.next_observations, legal)
    assert not legal.all()
    assert (values[~legal] < MASKED / 2).all()
    assert legal.gather(1, values.argmax(1, keepdim=True)).all()


def test_shaping_adds_nothing_to_a_games_return_but_a_constant():
    config = tiny("maskable_ppo", "reward_shaping=0.5", name="gravity_delta_3")
    env = new_learner(config).get_env()
    start, total, playing, shaped = env.reset()[:, 0], np.zeros(64), np.ones(64, bool), False
    while playing.any():
        _, rewards, done, _ = env.step(env.env.action_masks().argmax(1))
        total, playing = total + rewards * playing, playing & ~done
        shaped |= rewards[~done].any()
    assert shaped
    assert set((total + 0.5 * start).round(4)) <= {1, -0.5}


def test_the_league_leans_toward_those_that_beat_the_learner():
    config = tiny("maskable_ppo", "opponents=[random, greedy]")
    league = new_learner(config).get_env().league
    assert league.pool(0).weights == (0.5, 0.5)
    members = np.repeat([[-1, 0], [1, -1]], 100, axis=0)
    league.record(members, won=np.r_[np.arange(100) < 90, np.arange(100) < 40])
    assert league.pool(0).weights == pytest.approx([1 / 7, 6 / 7], abs=0.02)


def test_a_curriculum_hands_over_at_its_share_of_the_run():
    config = tiny(
        "a2c", "opponents=random", "curriculum=[{after: 0.5, opponents: {greedy: 3, random: 1}}]"
    )
    league = new_learner(config).get_env().league
    assert [league.pool(share).weights for share in (0.499, 0.5)] == [(1, 0), (0.25, 0.75)]


@pytest.mark.parametrize("name", ["quickstart", "gravity_delta_3", "gravity_delta_4"])
def test_snapshots_reach_the_games_and_do_not_learn_on(name):
    config = tiny(
        "maskable_ppo", "opponents=self", "league={size: 2, snapshot_every: 1024}", name=name
    )
    learner = new_learner(config)
    batch, frozen = learner.get_env().env.batch, weights_of(learner.network)
    learn(learner, 4)
    first, second = (agent.checkpoint.weights["out.weight"] for agent in batch.seats[1].agents)
    assert (first == frozen["out.weight"]).all()
    assert (first != second).any()
    assert (second != weights_of(learner.network)["out.weight"]).any()
    assert set(batch.pool_members.ravel()) == {-1, 0, 1}


@pytest.mark.parametrize("name", ["quickstart", "gravity_delta_3"])
@pytest.mark.parametrize(
    ("depth", "reply"), [(1, "greedy"), (2, "greedy"), (2, "champion:depth=1")]
)
def test_the_compiled_search_agrees_with_a_plain_one_over_the_torch_network(
    name, depth, reply, tmp_path
):
    opponents = f"opponents={{self: 1, '{reply}': 2, random: 1}}"
    config = tiny("td", opponents, "network.trunk=[70, 20]", name=name)
    train(config, tmp_path)
    game, compared = config.load_game(), 0
    agent, plain = (
        load_agent(f"{tmp_path}:depth={depth},throws=2", game),
        PlainSearch(tmp_path, game, reply),
    )
    states = decisions(game, 8, steps=21)
    for state, values in zip(states, agent.action_values(states), strict=True):
        assert np.flatnonzero(np.isfinite(values)).tolist() == state.legal_actions()
        mover = state.current_player
        for action in state.legal_actions()[: 2 if depth > 1 else None]:
            if depth == 1 or state.apply(action).is_chance:  # where the search prunes nothing
                expected = plain.value(state.apply(action), mover, depth)[mover]
                assert values[action] == pytest.approx(expected, abs=1e-5)
                compared += 1
    assert compared


@settings(max_examples=30, derandomize=True, deadline=None)
@given(any_game())
def test_an_afterstates_inputs_stay_within_their_stated_sizes(game):
    for state in decisions(game, 24, steps=30):
        while state.legal_actions():
            state = state.apply(state.legal_actions()[0])
        size, indices, values = encoding(state)
        assert size == game.afterstates.size > indices.max()
        assert len(indices) <= game.afterstates.active < MAX_UNITS
        assert indices.min() >= 0
        assert np.abs(values).max() <= 4


def test_pruning_gives_away_little():
    game = load_game("gravity_delta", players=3)
    states, whole = decisions(game, 200, steps=20), load_agent("champion", game)
    values, pruned = whole.action_values(states), load_agent("champion:prune=true", game)
    lost = np.nanmax(values, axis=1) - values[range(200), pruned.act_batch(states)]
    assert lost.mean() < 0.003 < (np.nanmax(values, axis=1) - np.nanmean(values, axis=1)).mean() / 5
    assert not np.allclose(pruned.action_values(states), values, equal_nan=True)


def test_a_short_run_of_self_play_meets_its_trained_self(tmp_path, monkeypatch):
    leagues, refresh = set(), League.refresh
    monkeypatch.setattr(League, "refresh", lambda one, *at: (leagues.add(one), refresh(one, *at)))
    train(tiny("maskable_ppo", "opponents=self", "total_timesteps=20480"), tmp_path)
    [league] = [one.state_dict() for one in leagues]
    assert league["taken"] == 20
    assert (league["games"] > 0).all()
    assert len({snapshot["out.weight"].tobytes() for snapshot in league["snapshots"]}) == 4
