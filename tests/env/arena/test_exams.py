import hashlib
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

from gravity_env import (
    Agent,
    InputError,
    examine,
    grade,
    load_game,
    load_solution,
    make_agent,
    read_positions,
)
from gravity_env.agents.agent import uniforms
from gravity_env.arena.examining import noise_of
from gravity_env.games.mistakes import mistaken_actions, themes_of
from gravity_env.records import exams
from tools.rollouts import roll_out

# An exam is fixed for good. Never change a digest: add an exam with a new version.
DIGESTS = {
    "miniature_v1": "dba2cd6537c0a9a281c810ce32ac132026730b91cdfc5bcb2a33cec6b3676ed3",
    "short_v1": "4c00fd9fb54aeaec4f96c1c9f281b7e02aaf4305a95d660f24a438f2c2762546",
    "gravity_delta_3_v1": "5a8fa0631926964bcc8e62e7870cdc264953b8ba94394b0632314e891b7622de",
    "gaining_gravity_v1": "12b8479148731622fd7df3c1768a34f3ff214acaa56fb0c7adf0f00b01440c83",
}


@cache
def exam(name):
    return read_positions("exam", exams.rules_of_exam(name))


def first(positions, count):
    parts = {name: getattr(positions, name)[:count] for name in ("states", "values", "themes")}
    errors = None if positions.errors is None else positions.errors[:count]
    return replace(positions, errors=errors, played=positions.played[:count], **parts)


class Erring(Agent):
    """Perfect, but for a share of random moves."""

    def __init__(self, game, share):
        super().__init__(game)
        self.share = share
        self.perfect, self.random = (make_agent(name, game) for name in ("optimal", "random"))

    def choose(self, states, keys):
        errs = uniforms(keys >> 15) < self.share
        return np.where(errs, self.random.choose(states, keys), self.perfect.choose(states, keys))


@pytest.mark.parametrize("name", exams.RULES)
def test_an_exam_is_as_it_shipped_and_has_every_theme(name):
    positions = exam(name)
    path = exams.exam_file(positions.states.game)
    assert hashlib.sha256(path.read_bytes()).hexdigest() == positions.sha256 == DIGESTS[name]
    assert positions.provenance.exam == name
    assert len(set(positions.states)) == len(positions) >= 2000
    assert positions.themes == themes_of(
        mistaken_actions(positions.states, positions.values), len(positions)
    )
    assert set().union(*positions.themes) == set(positions.states.game.themes)


@pytest.mark.parametrize("name", list(exams.RULES)[:3])
def test_the_values_are_the_solvers_where_it_has_them(name):
    positions = first(exam(name), 300)
    game, opponent = positions.states.game, positions.provenance.opponent
    exact = load_solution(game, opponent).batch_action_values(positions.states)
    assert positions.values == pytest.approx(exact, abs=5.1e-5, nan_ok=True)
    report = examine(f"optimal:against={opponent}", positions=positions)
    assert (report.regret.per_decision, report.blunders, report.estimate) == (0, [], False)


def test_an_exam_orders_agents_as_their_regret_in_play_does():
    positions = exam("miniature_v1")
    game = positions.states.game
    agents = ["random", "greedy", "lookahead", *(Erring(game, x) for x in (0, 0.03, 0.1, 0.2, 0.7))]
    on_exam = [examine(agent, game, positions).regret.per_decision for agent in agents]
    in_play = [grade(agent, game, games=300, seed=5).regret.per_game for agent in agents]
    assert stats.spearmanr(on_exam, in_play).statistic >= 0.9


def test_an_agent_with_one_fault_is_told_that_one():
    class NoDoubles(Agent):
        def choose(self, states, keys):
            values = positions.values.copy()
            for row, state in enumerate(states):
                position = state.to_dict()
                for action in state.legal_actions() if not position["doubles"] else ():
                    values[row, action] -= (
                        position["green"][action // 4] == position["yellow"][action % 4]
                    )
            return np.nanargmax(values, axis=1)

    positions = first(exam("gravity_delta_3_v1"), 800)
    report = examine(NoDoubles(positions.states.game), positions=positions)
    theme, regret = next(iter(report.by_theme.items()))
    assert theme == "missed doubles"
    assert regret.mistakes > 0.9 * regret.decisions > 30  # in the rest, other dice are as good
    assert regret.share > 0.95
    assert report.by_theme["needless doubles"].per_decision == 0


def test_pairing_narrows_the_interval_of_a_difference():
    positions = exam("gravity_delta_3_v1")
    greedy, lookahead = (examine(bot, positions=positions) for bot in ("greedy", "lookahead"))
    paired = lookahead.less(greedy)
    assert paired.per_decision == pytest.approx(
        lookahead.regret.per_decision - greedy.regret.per_decision
    )
    unpaired = np.hypot(np.ptp(greedy.regret.interval), np.ptp(lookahead.regret.interval))
    assert 0 < np.ptp(paired.interval) < 0.8 * unpaired
    assert greedy.less(greedy).interval == (0, 0)
    with pytest.raises(InputError, match="different positions"):
        greedy.less(examine("greedy", positions=first(positions, 9)))


def test_the_seed_and_not_the_threads_decide_a_random_agents_answers():
    positions = first(exam("short_v1"), 100)
    one, two, other = (
        examine("mcts:simulations=2", positions=positions, threads=threads, seed=seed)
        for threads, seed in [(1, 0), (2, 0), (1, 1)]
    )
    assert one == two
    assert one.regret != other.regret


def test_a_match_takes_the_exam_of_single_sets_as_an_estimate():
    report = examine("greedy", "gaining_gravity")
    assert (report.options["sets_to_win"], report.exam) == (3, "gaining_gravity_v1")
    assert (report.estimate, report.judge) == (True, "rollouts of master")
    assert 0 < report.noise < report.regret.per_decision / 10


def test_noise_is_what_errors_cost_among_equal_actions():
    positions = first(exam("miniature_v1"), 1000)
    two = np.full(positions.values.shape, np.nan)
    two[:, :2] = 0.5
    assert noise_of(replace(positions, values=two, errors=two * 0.02)) == 0  # they are one move
    two[:, 1] += 1e-6
    noise = noise_of(replace(positions, values=two, errors=two * 0.02))
    assert noise == pytest.approx(0.01 / np.sqrt(np.pi), rel=0.05)  # the mean of the larger of two


def test_other_rules_have_no_exam():
    for game in (load_game("gravity_delta"), load_game("miniature", counterweight=4)):
        with pytest.raises(InputError, match=r"There is no exam for .* --save-positions"):
            examine("greedy", game)


def test_rollouts_take_out_luck_and_agree_with_the_exam_within_their_errors():
    positions = first(exam("gaining_gravity_v1"), 5)
    game = positions.states.game
    quick, deep = (make_agent(f"master:depth={depth}", game) for depth in (1, 2))
    rolled = roll_out(quick, deep, positions.states, rollouts=8, seed=99)
    assert np.nanmean(rolled.errors) < np.nanmean(rolled.errors_with_luck) / 5
    scatter = np.sqrt(np.nanmean((rolled.values - positions.values) ** 2))
    assert 0 < scatter < 2 * np.sqrt(np.nanmean(rolled.errors**2 + positions.errors**2))
