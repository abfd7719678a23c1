"""The zero-sum solution of a small Gaining Gravity set, and best responses to agents."""

import numpy as np
import pytest

from gravity_env import (
    Agent,
    AgentError,
    InputError,
    States,
    evaluate,
    exploitability,
    load_game,
    load_solution,
    make_agent,
    solve,
)
from gravity_env.games.state import state_to_play
from gravity_env.solver.gaining.graph import Graph, states_at
from gravity_env.solver.gaining.response import Response
from gravity_env.solver.gaining.sides import all_sides, count_sides
from gravity_env.solver.problems import problem_of
from tests.conftest import decisions


def naive_value(solution, state, hero):
    """The hero's chance from `State` alone, looking ahead over the next throw."""
    if state.is_terminal:
        return float(state.winner == hero)
    if state.is_chance:
        throws = state.chance_outcomes()
        return sum(chance * next_value(solution, state.apply(t), hero) for t, chance in throws)
    return max(naive_value(solution, state.apply(action), hero) for action in state.legal_actions())


def next_value(solution, state, hero):
    if state.is_chance:  # the turn has passed
        return solution.values_at_cap(States.of(state.game, [state]), np.array([hero]))[0]
    best = max(solution.action_values(state).values())
    return best if state.current_player == hero else 1 - best


def test_the_shipped_miniature_is_its_own_backup_under_todays_rules():
    game = load_game("miniature")
    solution = load_solution(game)
    for state in decisions(game, count=8, steps=9):
        for action, value in solution.action_values(state).items():
            naive = naive_value(solution, state.apply(action), state.current_player)
            assert value == pytest.approx(naive, abs=1e-6)
    assert solution.bounds == pytest.approx((0.5, 0.5), abs=1e-6)


def test_perfect_play_wins_the_miniature_in_all_three_ways():
    result = evaluate("optimal", "miniature", "equilibrium", games=1000).results[0]
    assert min(result.wins_by.values()) > 20


@pytest.mark.parametrize(
    "options",
    [
        {"layout": [".P.", "2..", "..1", "...", "..."]},
        {"layout": [".P.", "1.1", ".3.", "...", "..."], "carry": False},
        {"layout": ["P.P", "1..", "...", "...", "..."]},
    ],
)
def test_the_sides_are_counted_without_listing_them(options):
    game = load_game("gaining_gravity", sets_to_win=1, **options)
    assert len(set(all_sides(game).keys)) == count_sides(game.options)


def test_every_decision_of_the_graph_is_a_position_that_reset_accepts(tiny):
    graph = problem_of(tiny).graph()
    nodes = graph.by_layer(np.arange(len(graph.starts) - 1))[:, :-1].ravel()
    nodes = np.random.default_rng(0).choice(nodes[np.diff(graph.starts)[nodes] > 0], 200)
    for node, state in zip(nodes, states_at(tiny, all_sides(tiny), nodes), strict=True):
        assert state_to_play(tiny, state.to_dict()) == state
        edges = slice(graph.starts[node], graph.starts[node + 1])
        assert graph.actions[edges].tolist() == state.legal_actions()


def test_a_best_response_to_each_side_certifies_a_fresh_solution(tiny):
    solve(tiny, tolerance=1e-5)
    found = exploitability("optimal", tiny, tolerance=1e-5)
    assert found.exact
    assert [*found.by_seat, *found.bounds] == pytest.approx([0] * 4, abs=1e-5)


def test_exploitability_is_what_the_best_response_wins_in_play(tiny):
    solution, found = solve(tiny, "greedy"), exploitability("greedy", tiny)
    assert found.value == pytest.approx(solution.value - 0.5, abs=1e-4)
    low, high = evaluate("optimal:against=greedy", tiny, "greedy", games=20_000).results[0].interval
    assert 0.5 < low < solution.value < high


class Uniform(Agent):
    def choose(self, states, keys):
        return make_agent("random", self.game).choose(states, keys)


class Stated(Uniform):
    def probabilities(self, states):
        return states.action_mask / states.action_mask.sum(axis=1, keepdims=True)


def test_an_agent_that_states_its_policy_is_exploited_exactly_and_any_other_by_sampling(tiny):
    truth = exploitability("random", tiny)
    stated, sampled = exploitability(Stated(tiny)), exploitability(Uniform(tiny))
    assert (truth.exact, stated.exact, sampled.exact) == (True, True, False)
    assert stated.by_seat[0] == pytest.approx(truth.by_seat[0], abs=1e-9)
    assert truth.bounds[0] < stated.by_seat[1] < truth.bounds[1]  # a bot is solved in one seat
    assert sampled.value == pytest.approx(truth.value, abs=0.01)


def test_probabilities_on_illegal_actions_are_the_agents_fault(tiny):
    agent = Stated(tiny)
    agent.probabilities = lambda states: np.full(states.action_mask.shape, 1 / 16)
    with pytest.raises(AgentError, match="no legal policy, in the position"):
        exploitability(agent)


@pytest.mark.parametrize(("way_out", "value"), [(0.25, 0.5), (0.75, 0.75)])
def test_the_bounds_meet_where_the_hero_can_play_for_ever(way_out, value):
    # Node 0, the hero's, leads to a gamble (1) or to the opponent (3, 2), who hands it back.
    starts, targets = np.array([0, 2, 4, 5, 6, 6, 6]), np.array([1, 3, 4, 5, 0, 2], np.uint32)
    actions, chances = np.array([0, 1, -1, -1, 0, -1], np.int8), [0, 0, way_out, 1 - way_out, 0, 1]
    response = Response(Graph(starts, targets, actions, np.array(chances), 1), 0, policy=None)
    response.sweep(5)
    assert response.bounds[0].tolist() == [value, value]


def test_only_small_single_sets_have_an_exploitability(short):
    with pytest.raises(InputError, match="small set of Gaining Gravity"):
        exploitability("greedy", short)
    with pytest.raises(InputError, match="sets_to_win must be 1, not 2"):
        exploitability("greedy", load_game("miniature", sets_to_win=2))
