import copy
import signal
from functools import cache

import numpy as np
import pytest
import torch

from gravity_env import InputError, States, evaluate, examine, grade, load_game
from gravity_env.solver.gaining.graph import states_at
from gravity_env.solver.problems import problem_of
from gravity_training import load_agent, load_config, train
from gravity_training.agents.searching import SearchSettings
from gravity_training.learners.alphazero import Move, Replay, backpropagate_loss, lambda_returns
from gravity_training.networks.compiled import CompiledNetwork
from gravity_training.run.starting import new_learner
from tests.conftest import decisions
from tests.training.conftest import learn, tiny
from tests.training.test_runs import logged, stop_at, weights

SMALL = "hyperparameters={n_steps: 8, buffer_size: 1500, batch_size: 64, gradient_steps: 2, "
SMALL += "simulations: 3, play_simulations: 2, td_lambda: 0.9}"
CASES = {
    "levels": ("quickstart", "observation=planes", "options.num_levels=20"),
    "three players": ("gravity_delta_3", "options.track_length=10"),
    "own parts": (
        "quickstart",
        "game=miniature",
        "network=tests.training.own.mine:Net",
        "observation=tests.training.own.mine:see",
    ),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_it_resumes_to_the_very_same_weights(case, tmp_path):
    config, whole, parts = (
        tiny("alphazero", SMALL, *case[1:], name=case[0]),
        tmp_path / "a",
        tmp_path / "b",
    )
    train(config, whole)
    for resume, timesteps in enumerate((512, 1536)):
        train(config, parts, bool(resume), stop_at(timesteps, signal.SIGTERM))
    train(config, parts, resume=True)
    assert weights(parts) == weights(whole) != weights(whole, "snapshots/000000001024")
    assert logged(parts) == logged(whole)


def test_it_learns_by_self_play_and_plays_better_with_its_search(tmp_path):
    short = ["total_timesteps=3e5", "evaluation={games: 2, every: 1e6}"]
    train(load_config("miniature_alphazero", short), tmp_path)
    searching, alone = (
        grade(f"{tmp_path}/final.safetensors:simulations={count}", against="greedy", games=400)
        for count in (32, 0)
    )
    assert searching.interval[0] > alone.interval[1] > alone.interval[0] > 0.55


@pytest.mark.parametrize(
    ("network", "how"),
    [
        ("mlp", "compiled code"),
        ("cnn", "torch, since its layer trunk.0 (Conv2d) has no compiled form"),
    ],
)
def test_it_says_how_its_network_runs(network, how):
    learner = new_learner(tiny("alphazero", SMALL, "observation=planes", f"network={network}"))
    assert learner.describe_execution() == f"AlphaZero's network runs in {how}."


def test_each_seat_learns_its_own_value():
    learner = new_learner(
        tiny("alphazero", SMALL, "options.track_length=6", name="gravity_delta_3")
    )
    learn(learner)
    drawn = learner.replay.state_dict()["arrays"]
    assert learner.simulated == 3 * learner.timesteps
    moves = drawn["masks"].any(1)
    assert 0.2 < moves.mean() < 1 / 3
    assert drawn["policies"][moves].sum(1) == pytest.approx(1)
    assert not drawn["policies"][~drawn["masks"]].any()
    assert (drawn["values"].min(), drawn["values"].max()) == (-0.5, 1)


@pytest.mark.parametrize("every_seat", [False, True])
def test_values_reach_the_search_by_seat(every_seat):
    states = decisions(load_game("gravity_delta", players=3))
    own = np.array([0.6, -0.2, -0.4], "f4")
    outputs = lambda seen, players: (np.zeros((len(seen), 24)), own[players])  # noqa: E731
    values = SearchSettings(every_seat=every_seat).evaluate(outputs, states)[1]
    for row, mover in zip(values, states.current_player, strict=True):
        shared = np.where(np.arange(3) == mover, own[mover], -own[mover] / 2)
        assert row == pytest.approx(own if every_seat else shared, abs=1e-6)


def moves_of_one_slot(values, ends_at=None, explores_at=None):
    """The first of two players has these values, and wins the game that ends."""
    return [
        Move(
            states=None,
            policies=None,
            values=np.array([[value, -value]]),
            explored=np.array([at == explores_at]),
            afterstates=None,
            rewards=np.array([[1, -1]]) * (at == ends_at),
            has_ended=np.array([at == ends_at]),
        )
        for at, value in enumerate(values)
    ]


@pytest.mark.parametrize(
    ("td_lambda", "events", "expected"),
    [
        (0, {"ends_at": 1}, [0.0, 0.2, 0.4, 0.8]),  # the searches' own values
        (0.5, {}, [0.2, 0.4, 0.6, 0.8]),
        (1, {"ends_at": 1}, [1, 1, 0.8, 0.8]),  # the next game's values stay in that game
        (1, {"ends_at": 3, "explores_at": 1}, [0.2, 0.2, 1, 1]),  # nothing passes a random action
    ],
)
def test_lambda_returns_carry_later_values_back(td_lambda, events, expected):
    returns = lambda_returns(moves_of_one_slot([0.0, 0.2, 0.4, 0.8], **events), td_lambda)
    assert np.concatenate(returns) == pytest.approx(np.outer(expected, [1, -1]))


def test_with_lambda_returns_a_short_run_gives_less_away():
    def regret(td_lambda):
        settings = [f"td_lambda={td_lambda}", "algorithm=alphazero", "total_timesteps=1e5"]
        learner = new_learner(load_config("quickstart", settings))
        learn(learner, 25)
        return examine(learner.agent(), blunders=0)

    assert regret(0.9).less(regret(0)).interval[1] < 0


def test_the_replay_keeps_the_latest():
    replay = Replay(5)
    for start, count in ((0, 3), (3, 4), (7, 9)):
        replay.add({"values": np.arange(start, start + count)})
        kept, picks = replay.draw(200)
        assert set(kept["values"][picks]) == set(range(start + count)[-5:])


@pytest.mark.parametrize("kind", ["ours", "sb3"])
def test_any_policy_checkpoint_can_be_searched(kind, run):
    """Even a network that has learnt little then takes the wins that it can reach."""
    name = f"{run}/final.{'zip' if kind == 'sb3' else 'safetensors'}"
    game = load_config(run).load_game()
    states = States.concatenate([decisions(game, 1000, steps) for steps in (25, 40)])
    after = [
        states.apply(np.where(mask, action, states.action_mask.argmax(1)))
        for action, mask in enumerate(states.action_mask.T)
    ]
    states = states[
        np.any([one.returns[range(2000), states.current_player] > 0 for one in after], 0)
    ]
    shares = [
        states.apply(load_agent(name + more, game, trust=True).act_batch(states)).is_terminal.mean()
        for more in ("", ":simulations=24")
    ]
    assert len(states) > 5
    assert shares[0] < shares[1] >= 0.9
    assert evaluate(f"{name}:simulations=2,sample=true", game, "random", games=4, trust=True)


def test_an_agent_with_a_memory_is_not_searched(tmp_path):
    stacked = "wrappers=[{stable_baselines3.common.vec_env:VecFrameStack: {n_stack: 2}}]"
    learner = new_learner(tiny("a2c", stacked))
    learner.checkpoint({}).save(tmp_path / "agent.safetensors")
    with pytest.raises(InputError, match="has a memory"):
        load_agent(f"{tmp_path}/agent.safetensors:simulations=4", learner.game)


@pytest.mark.parametrize("observation", ["features", "board", "planes"])
def test_a_compiled_step_is_that_of_the_loss_in_torch(observation):
    learner = new_learner(tiny("alphazero", SMALL, f"observation={observation}"))
    learn(learner)
    (samples, picks), shape = learner.replay.draw(200), learner.network_spec().observation_shape
    given = {name: torch.from_numpy(array[picks]) for name, array in samples.items()}
    twin, masks = copy.deepcopy(learner.network), given["masks"]
    twin.zero_grad()
    scores, values = twin(given["observations"].view(-1, *shape), masks)
    policy = -(given["policies"] * scores.masked_fill(~masks, -1e9).log_softmax(1)).sum(1).mean()
    value = (values - given["values"]).square().mean()
    (policy + 3 * value).backward()

    losses = backpropagate_loss(CompiledNetwork(learner.network), samples, picks, vf_coef=3)
    assert losses == pytest.approx([policy.item(), value.item()], rel=1e-4)
    for ours, theirs in zip(learner.network.parameters(), twin.parameters(), strict=True):
        if ours.grad is not None:
            torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-5, rtol=1e-3)
    assert 0 < masks.any(1).float().mean() < 1  # chance nodes were among them


@cache
def mirrored(game):
    """Some decisions of the first seat, and the same with the seats exchanged."""
    problem = problem_of(game)
    graph = problem.graph()
    nodes = graph.by_layer(np.arange(len(graph.starts) - 1))[:, :-1]
    nodes = nodes[:, graph.by_layer(np.diff(graph.starts))[0, :-1] > 1][:, ::997]
    return [states_at(game, problem._sides, np.ascontiguousarray(one)) for one in nodes]


@pytest.mark.parametrize(
    "kind", ["features", "board", "planes", "td", "greedy", "lookahead", "expert"]
)
def test_an_agent_that_says_it_is_seat_blind_is(kind):
    game = load_game("miniature")
    how = ("td",) if kind == "td" else ("a2c", f"observation={kind}")
    is_bot = kind in game.bots
    agent = load_agent(kind, game) if is_bot else new_learner(tiny(*how, "game=miniature")).agent()
    seats = mirrored(agent.game)
    assert [set(states.current_player) for states in seats] == [{0}, {1}]
    assert agent.seat_blind
    keys = np.arange(len(seats[0]))
    assert (agent.choose(seats[0], keys) == agent.choose(seats[1], keys)).all()
