"""Gravity Delta's tables, against backups that share none of the sweep's code."""

import itertools
from functools import cache

import numpy as np
import pytest

from gravity_env import evaluate, load_game, load_solution, make_agent, solve
from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import BOT
from gravity_env.games.gravity_delta.records import GREEN_DICE, YELLOW_DICE
from gravity_env.games.gravity_delta.track import unpack
from gravity_env.solver.delta import search, squeeze
from gravity_env.solver.delta.tracks import all_tracks, count_tracks, index_rows
from gravity_env.solver.problems import problem_of
from gravity_env.solver.table import OPPONENTS

GAME = load_game("gravity_delta", players=3)
SIZES = GREEN_DICE[:3] + YELLOW_DICE[:3]


@pytest.fixture(autouse=True)
def tables(tmp_path_factory, monkeypatch):
    """No test here spoils a table, so they share what they solve."""
    monkeypatch.setenv("GRAVITY_TABLES", str(tmp_path_factory.getbasetemp() / "delta tables"))


@cache
def columns(length):
    return {str(unpack(int(track), 3)): at for at, track in enumerate(all_tracks(3, length))}


def round_from(game, column, dice):
    spaces, heights = unpack(int(all_tracks(3, game.options.track_length)[column]), 3)
    dice = {"green": list(dice[:3]), "yellow": list(dice[3:])}
    return game.state_from_dict(dict(spaces=spaces, heights=heights, starter=0, mover=0, **dice))


def naive_value(solution, opponent, state, hero):
    """The hero's chance from `State` alone, looking the next round up in the table."""
    if state.is_terminal:
        return float(state.winner == hero)
    if state.is_chance:
        position = state.sample_chance(0).to_dict()
        starter = position["starter"]
        track = tuple(np.roll(position[key], -starter).tolist() for key in ("spaces", "heights"))
        column = columns(state.game.options.track_length)[str(track)]
        return float(solution.table.lower[(hero - starter) % 3, column])
    if state.current_player == hero:
        actions = state.legal_actions()
    elif opponent.name == "equilibrium":
        actions = np.flatnonzero(opponent.probabilities([state])[0])
    else:
        actions = opponent.best_actions(state)
    values = [naive_value(solution, opponent, state.apply(action), hero) for action in actions]
    return max(values) if state.current_player == hero else np.mean(values)


@entry
def mean_chance(game, tables, states, hero):
    total = 0.0
    for index in range(len(states)):
        total += search.hero_chance(game[0], tables, states[index], hero)
    return total / len(states)


def backed_up(solution, column, hero):
    """The mean of the search's value over all 92,160 throws, none of them sorted."""
    game, table = solution.game, solution.table
    throws = np.indices(SIZES).reshape(6, -1).T + 1
    states = solution.problem.fields(round_from(game, column, [1] * 6).to_array())
    states = states.repeat(len(throws))
    states["green"][:, :3], states["yellow"][:, :3] = throws[:, :3], throws[:, 3:]
    is_bot, length = table.against != "equilibrium", game.options.track_length
    bot = make_agent(table.against, game).record() if is_bot else np.zeros(0, BOT)
    rows = index_rows(all_tracks(3, length), 3, length)
    tables = search.Tables(rows, table.lower, table.equilibrium, bot)
    return mean_chance(game.own_rules, tables, states, hero)


@pytest.mark.parametrize(("players", "length"), [(3, 5), (3, 30), (4, 6)])
def test_the_tracks_are_counted_without_listing_them(players, length):
    assert count_tracks(players, length) == len(all_tracks(players, length))
    assert count_tracks(3, 30) == 29_668


@pytest.mark.parametrize(
    ("length", "against"), [*((30, one) for one in OPPONENTS), (5, "equilibrium")]
)
def test_action_values_are_a_naive_backup_of_the_table(length, against):
    game = load_game("gravity_delta", players=3, track_length=length)
    solution, opponent = solve(game, against), make_agent(against, game)
    rng = np.random.default_rng(1)
    for column, drafts in zip(
        rng.integers(count_tracks(3, length), size=12), itertools.cycle(range(3))
    ):
        state = round_from(game, column, rng.integers(1, np.minimum(SIZES, 5) + 1).tolist())
        for _ in range(drafts):
            after = state.apply(rng.choice(state.legal_actions()))
            state = state if after.current_player is None else after
        for action, value in solution.action_values(state).items():
            naive = naive_value(solution, opponent, state.apply(action), state.current_player)
            assert value == pytest.approx(naive, abs=1e-4)


@pytest.mark.parametrize("against", OPPONENTS)
def test_a_shipped_table_is_its_own_backup_under_todays_rules(against):
    solution = load_solution(GAME, against)
    assert solution.table.gap <= 1e-4
    for hero, column in enumerate(np.random.default_rng(2).integers(29_668, size=3)):
        lower, upper = (
            bound[hero, column] for bound in (solution.table.lower, solution.table.upper)
        )
        assert lower - 1e-6 <= backed_up(solution, column, hero) <= upper + 1e-6


@pytest.mark.parametrize("against", OPPONENTS)
def test_a_fresh_table_is_its_own_backup(short, against):
    solution = solve(short, against, tolerance=1e-5)
    for hero, column in enumerate([0, 192, 77]):
        expected = solution.table.lower[hero, column]
        assert backed_up(solution, column, hero) == pytest.approx(expected, abs=1e-5)


def test_a_table_is_the_mean_of_naive_backups_over_sampled_throws(short):
    solution, opponent = solve(short, "greedy"), make_agent("greedy", short)
    throws = np.random.default_rng(3).integers(1, np.add(SIZES, 1), (150, 6)).tolist()
    for hero, column in enumerate([0, 40, 150]):
        states = (round_from(short, column, throw) for throw in throws)
        values = [naive_value(solution, opponent, state, hero) for state in states]
        error = np.std(values) / len(values) ** 0.5
        assert abs(np.mean(values) - solution.table.lower[hero, column]) < 3.5 * error


def test_track_12_against_random_has_the_value_that_an_independent_program_found():
    game = load_game("gravity_delta", players=3, track_length=12)
    assert solve(game, "random").value == pytest.approx(0.9157, abs=1e-4)


@pytest.mark.parametrize("against", ["greedy", "equilibrium"])
def test_every_step_of_a_solve_holds_the_truth(short, against):
    truth, problem = solve(short, against, tolerance=1e-5).table, problem_of(short)
    sweeps = (t for t in problem.improve(problem.blank_table(against), 1e-5, 1) if t.status.sweeps)
    steps = [problem.blank_table(against), *itertools.islice(sweeps, 5)]
    assert steps[-1].gap < steps[0].gap / 10
    for table in steps:
        assert (table.lower <= truth.upper + 1e-6).all()
        assert (table.upper >= truth.lower - 1e-6).all()


def test_a_guess_that_overshoots_is_no_bound(short, monkeypatch):
    truth = solve(short, "greedy", tolerance=1e-5).table
    monkeypatch.setattr(squeeze, "_blend", lambda before, after: after[::-1])
    problem = problem_of(short)
    *_, table = itertools.islice(problem.improve(problem.blank_table("greedy"), 1e-5, 1), 2)
    assert (table.lower <= truth.upper + 1e-6).all()
    assert (table.upper >= truth.lower - 1e-6).all()


@pytest.mark.parametrize("against", OPPONENTS)
def test_optimal_wins_as_often_as_its_shipped_table_says(against):
    games = 300 if against == "equilibrium" else 3000  # those last ten times as long
    result = evaluate(f"optimal:against={against}", GAME, against, games=games).results[0]
    value = load_solution(GAME, against).value
    assert abs(result.win_rate - value) < 3.5 * (value * (1 - value) / result.games) ** 0.5


def test_a_best_response_gains_next_to_nothing_against_equilibrium(short):
    solution = solve(short, "equilibrium")
    assert -1e-4 < solution.to_dict()["best_response_gain"] < 1e-3
    assert np.allclose(solution.table.equilibrium.sum(axis=0), 1, atol=1e-4)


def test_greedy_loses_by_deviating_from_the_shipped_equilibrium():
    assert evaluate("greedy", GAME, "equilibrium", games=1500).results[0].interval[1] < 0.1
