"""`td` with `kinds` trains an agent that notices whom it is playing."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from gravity_env import InputError, States, evaluate, load_game, make_agent
from gravity_env.agents.adaptive import every_table, table_prior
from gravity_training import Checkpoint, load_agent, load_config, train
from gravity_training.learners.td import TDLearner
from tests.conftest import decisions
from tests.training.plain_search import encoding

SHORT = load_game("short")
CONFIG = "gravity_delta_short_adaptive"
KINDS = "hyperparameters.kinds={greedy: greedy, random: random, erring: {self: 1, greedy: 3}}"
UNTRAINED = "hyperparameters.untrained_kinds={careful: {plays: lookahead, valued_as: erring}}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    settings = ["total_timesteps=250000", "network.trunk=[64]", "evaluation.games=3", KINDS]
    settings += ["hyperparameters.learning_rate={start: 1e-2, end: 0}"]
    settings += ["hyperparameters.doubt=0.02"]
    config = load_config(
        "gravity_delta_3", ["game=short", "algorithm=td", "opponents=self", *settings]
    )
    return train(config, tmp_path_factory.mktemp("adaptive")).folder


def network_of(folder):
    learner = TDLearner(load_config(folder), SHORT)
    learner.start_from(Checkpoint.load(folder / "best.safetensors"))
    return learner.network


def chances_of(network, state, kinds):
    """Each seat's chance at an afterstate or an end, with these kinds in the seats."""
    if state.is_terminal:
        return np.eye(3)[state.winner]
    size, indices, values = encoding(state)
    mover, inputs = int(state.to_array()["mover"][0]), np.zeros(size + 9, "f4")
    np.add.at(inputs, indices, values)
    for seat, kind in enumerate(kinds):
        if kind < 3:  # the last kind has no inputs
            inputs[size + 3 * kind + (seat - mover) % 3] = 1
    with torch.no_grad():
        return np.roll(network(torch.from_numpy(inputs)).softmax(0).numpy(), mover)


def after_watching(agent, bots, count=40):
    """The memory of seat 0 after so many decisions of the bot in each other seat."""
    states, memory = decisions(SHORT, 8 * count, steps=4), agent.new_memory()
    for seat, name in enumerate(bots, 1):
        bot = make_agent(name, SHORT, seed=0)
        for state in list(states[states.current_player == seat])[:count]:
            agent.watch(States.of(SHORT, [state]), np.array([bot.act(state)]), memory)
    return memory


@pytest.mark.parametrize("rivals", [2, 3])
def test_the_prior_adds_up_to_one_and_gives_each_rival_the_chance_to_be_strong(rivals):
    tables = every_table(4, rivals)
    prior = table_prior(tables, strong=0.6, alike=0.8)
    assert prior.sum() == pytest.approx(1)
    assert prior @ (tables == 0) == pytest.approx([0.6] * rivals)
    assert prior[0] == pytest.approx(0.8 * 0.6 + 0.2 * 0.6**rivals)


def test_it_expects_strong_rivals_until_it_has_seen_each_ones_kind(folder):
    agent = load_agent(folder, SHORT)

    def conclusions(memory):
        return {seat: max(one, key=one.get) for seat, one in agent.beliefs(memory, 0).items()}

    assert conclusions(agent.new_memory()) == {1: "strong", 2: "strong"}
    assert conclusions(after_watching(agent, ["greedy", "random"])) == {1: "greedy", 2: "random"}
    assert conclusions(after_watching(agent, ["random", "greedy"])) == {1: "random", 2: "greedy"}


def test_its_moves_are_the_best_answer_to_the_table_that_it_is_sure_of(folder):
    network = network_of(folder)
    greedy, agent = make_agent("greedy", SHORT), load_agent(f"{folder}:doubt=0", SHORT, seed=0)

    def value(state):
        """Seat 0's chance, with `greedy` in seat 1 and `random` in seat 2."""
        if state.current_player is None:
            return chances_of(network, state, [0, 1, 2])[0]
        actions = greedy.best_actions(state) if state.current_player == 1 else state.legal_actions()
        found = [value(state.apply(action)) for action in actions]
        return max(found) if state.current_player == 0 else np.mean(found)

    memory = after_watching(agent, ["greedy", "random"], 60)
    states = decisions(SHORT, 90, steps=3)
    for state in states[states.current_player == 0]:
        values = {action: value(state.apply(action)) for action in state.legal_actions()}
        assert values[agent.act(state, memory)] == pytest.approx(max(values.values()), abs=1e-4)


def test_watching_wins_it_more_against_greedy(folder):
    watching, blind = (
        evaluate(f"{folder}{parameters}", SHORT, "greedy", games=6000).results[0]
        for parameters in ("", ":slip=0.999999,strong=0.99")
    )
    assert watching.interval[0] > blind.interval[1]


def test_its_chances_add_up_to_one_and_agree_with_its_action_values(folder):
    agent, states = load_agent(folder, SHORT), decisions(SHORT, steps=4)
    chances, values = agent.chances(states), agent.action_values(states)
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-6)
    own = chances[np.arange(len(states)), states.current_player]
    np.testing.assert_allclose(own, np.nanmax(values, axis=1), atol=1e-6)
    np.testing.assert_array_equal(np.isnan(values), ~states.action_mask.astype(bool))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("opponents=greedy", "Write `opponents: self`"),
        ("hyperparameters.kinds.strong=greedy", "`strong` is always there"),
        ("hyperparameters.kinds.more=[mcts, master]", "6 bots in all, not 7"),
        (f"hyperparameters.kinds={dict.fromkeys('abcdefghi', 'greedy')}", "in all, not 12"),
        ("hyperparameters.kinds.amateur=greedy", "'amateur' is in both kinds and untrained_kinds"),
        ("hyperparameters.untrained_kinds.amateur.valued_as=ering", "Did you mean 'erring'"),
        ("hyperparameters.untrained_kinds.amateur.valued_as=expert-like", "trained kind"),
        ("hyperparameters.untrained_kinds.amateur.plays=exprt", "Did you mean 'expert'"),
        ("hyperparameters.kinds.more=gredy", "Did you mean 'greedy'"),
    ],
)
def test_unsound_kinds_are_refused(override, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(load_config(CONFIG, [override]), tmp_path)


def test_untrained_kinds_need_trained_ones():
    with pytest.raises(InputError, match="untrained_kinds are added to kinds"):
        load_config("gravity_delta_3_champion", [UNTRAINED])


def test_untrained_kinds_reach_the_checkpoint_and_leave_its_weights_alone(tmp_path):
    settings = ["game=short", "algorithm=td", "opponents=self", "total_timesteps=16384", KINDS]
    settings += ["network.trunk=[16]", "evaluation.games=3"]

    def checkpoint(name, *more):
        run = train(load_config("gravity_delta_3", [*settings, *more]), tmp_path / name)
        return Checkpoint.load(run.folder / "final.safetensors")

    plain, extended = checkpoint("plain"), checkpoint("extended", UNTRAINED)
    np.testing.assert_equal(extended.weights, plain.weights)
    assert load_agent(extended, SHORT).kinds == (*load_agent(plain, SHORT).kinds, "careful")


def test_an_untrained_kind_is_played_out_as_itself_and_valued_as_another(folder):
    checkpoint = Checkpoint.load(folder / "best.safetensors")
    checkpoint.search["untrained_kinds"] = {
        "careful": {"plays": "lookahead", "valued_as": "erring"}
    }
    checkpoint.search["doubt"] = 0
    agent, network = load_agent(checkpoint, SHORT, seed=0), network_of(folder)
    lookahead, erring = make_agent("lookahead", SHORT), agent.kinds.index("erring")

    def value(state):
        """Seat 0's chance, with `lookahead` in both other seats until the round ends."""
        if state.current_player is None:
            return chances_of(network, state, [0, erring, erring])[0]
        if state.current_player == 0:
            return max(value(state.apply(action)) for action in state.legal_actions())
        return np.mean([value(state.apply(action)) for action in lookahead.best_actions(state)])

    memory = after_watching(agent, ["lookahead", "lookahead"], 60)
    assert agent.beliefs(memory, 0)[1]["careful"] > 0.99
    states = decisions(SHORT, 90, steps=3)
    for state in states[states.current_player == 0]:
        values = {action: value(state.apply(action)) for action in state.legal_actions()}
        assert values[agent.act(state, memory)] == pytest.approx(max(values.values()), abs=1e-4)


@pytest.mark.parametrize(
    ("rival", "kind"),
    [
        ("expert:greedy=0,lookahead=0", "expert-like"),
        ("champion:reply_share=1", "champion-like"),
        ("equilibrium", "strong"),
        ("lookahead", "lookahead"),
    ],
)
def test_the_shipped_agent_knows_a_rival_by_its_likeness(rival, kind):
    agent = load_agent("adaptive", SHORT)
    belief = agent.beliefs(after_watching(agent, [rival, rival], 100), 0)[1]
    assert max(belief, key=belief.get) == kind


def test_it_takes_no_replies_beside_its_kinds(folder):
    with pytest.raises(InputError, match="works out whom to expect"):
        load_agent(f"{folder}:reply_share=0.5", SHORT)


def test_doubt_makes_a_rival_choose_by_a_softmax(folder):
    sure = load_agent(f"{folder}:doubt=0", SHORT)
    doubting = load_agent(f"{folder}:doubt=0.05", SHORT)
    position = {"spaces": [5, 8, 3], "heights": [0, 0, 0], "green": [0, 2, 4], "yellow": [0, 1, 4]}
    state = SHORT.state_from_dict(position | {"starter": 0, "mover": 1, "doubles": 0})
    draft = 5  # it leaves the last player 4 and 4
    doubles = state.apply(draft).apply(10)

    network = network_of(folder)
    ends = [doubles.apply(action) for action in doubles.legal_actions()]
    chances = np.array([chances_of(network, end, [0, 0, 0]) for end in ends])
    weights = softmax(chances[:, 2] / 0.05)
    best = chances[chances[:, 2].argmax(), 1]
    assert sure.action_values([state])[0, draft] == pytest.approx(best, abs=1e-5)
    expected = weights @ chances[:, 1]
    assert doubting.action_values([state])[0, draft] == pytest.approx(expected, abs=1e-5)
    assert abs(expected - best) > 0.01
