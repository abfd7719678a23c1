"""Tables from sampled throws, held to the exact solver on very short tracks."""

import math

import numpy as np
import pytest

from gravity_env import Agent, InputError, grade, load_game, make_agent, make_bot, solve
from gravity_env.solver.allowance import Allowance
from gravity_env.solver.delta import sampled_values
from gravity_env.solver.delta.luck import STAND_INS, StandIn
from gravity_env.solver.delta.responder import SampledResponder
from gravity_env.solver.delta.sampled_rounds import DICE, Rounds
from gravity_env.solver.delta.sampled_table import SlowAgentError, check_fits, sample_table
from gravity_env.solver.policies import policy_of

NO_HURRY = Allowance(math.inf)


class Plain(Agent):
    """A bot of which only the moves can be seen."""

    def __init__(self, game, bot="greedy"):
        super().__init__(game)
        self.bot = make_bot(bot, game, seed=0)

    def choose(self, states, keys):
        return self.bot.choose(states, keys)


class OwnDice(Plain):
    def choose(self, states, keys):
        return self.bot.act_batch(states)


class FirstLegal(Agent):
    def choose(self, states, keys):
        return states.action_mask.argmax(axis=1)


class OddInOneSeat(FirstLegal):
    """Its seat matters only when it resolves doubles."""

    def choose(self, states, keys):
        mask = states.action_mask
        last = mask.shape[1] - 1 - mask[:, ::-1].argmax(axis=1)
        return np.where((states.mover == 1) & (last >= 16), last, mask.argmax(axis=1))


def thrown_in(rounds, positions, rng):
    count = len(positions)
    return rounds.thrown(positions, rng.random((count, len(DICE))), rng.integers(3, size=count))


@pytest.mark.parametrize(("kind", "bot"), [(Plain, "greedy"), (OwnDice, "lookahead")])
def test_the_table_and_its_player_enclose_the_exact_value(kind, bot):
    game = load_game("gravity_delta", players=3, track_length=8)
    agent = kind(game, bot)
    table = sample_table(agent, 24, NO_HURRY, threads=1, seed=1)
    exact = solve(game, bot, tolerance=1e-3).value
    assert exact <= table.upper_bound + 1.96 * table.standard_error <= exact + 0.015
    assert (table.asks, len(table.values)) == (12, 1)

    responder = SampledResponder(agent, table.values, table.asks, "responder")
    regret, experts = (grade(one, game, bot, games=600).regret for one in (responder, "expert"))
    assert regret.per_game < experts.per_game / 4


def test_a_prior_keeps_the_player_from_chasing_a_small_samples_errors(monkeypatch):
    game = load_game("short")
    agent = make_agent("equilibrium", game)

    def regret():
        table = sample_table(agent, 3, NO_HURRY, threads=1, seed=1)
        responder = SampledResponder(agent, table.values, table.asks, "responder")
        return grade(responder, game, "equilibrium", games=60).regret.per_game

    with_prior = regret()
    monkeypatch.setattr(sampled_values, "PRIOR_WEIGHTS", (0.0,))
    assert with_prior < regret() / 4


def test_the_stated_error_is_the_spread_over_seeds(short):
    tables = [sample_table(FirstLegal(short), 8, NO_HURRY, 1, seed) for seed in range(8)]
    spread = np.std([table.upper_bound for table in tables], ddof=1)
    assert 0.5 < spread / np.mean([table.standard_error for table in tables]) < 1.6


def test_subtracting_luck_removes_most_of_the_error(short, monkeypatch):
    with_luck = sample_table(make_bot("expert", short), 16, NO_HURRY, 1, 0)
    noise = np.random.default_rng(0)
    monkeypatch.setattr(StandIn, "after_throws", lambda _, states, __: noise.random(len(states)))
    without = sample_table(make_bot("expert", short), 16, NO_HURRY, 1, 0)
    assert with_luck.standard_error < without.standard_error / 2


@pytest.mark.parametrize("name", STAND_INS)
def test_luck_has_a_mean_of_zero_whatever_the_values(short, name):
    rng = np.random.default_rng(0)
    rounds = Rounds(short, by_seat=False)
    stand_in = StandIn(rounds, name, rng.random(rounds.size))
    positions = np.repeat(np.arange(rounds.size), 200)
    luck = stand_in.after_throws(*thrown_in(rounds, positions, rng))
    luck = (luck - stand_in.before_throws(1)[positions]).reshape(rounds.size, -1)
    variances_of_the_means = luck.var(axis=1, ddof=1) / 200
    assert np.mean(luck.mean(axis=1) ** 2) < 1.3 * variances_of_the_means.mean()
    assert abs(luck.mean()) < 4 * luck.std() / math.sqrt(luck.size)


def test_an_expanded_round_has_the_value_that_the_solvers_search_gives(short):
    rng = np.random.default_rng(0)
    rounds = Rounds(short, by_seat=False)
    values = rng.random(rounds.size)
    first_to_move = rng.integers(len(rounds.tracks), size=2000)
    states, heroes = thrown_in(rounds, first_to_move, rng)
    keys = rng.integers(2**63, size=len(states))
    bot = make_bot("greedy", short)
    turns = rounds.turns(heroes, states, keys, lambda asked, keys: policy_of(bot, asked, keys))
    searched = StandIn(rounds, "greedy", values).after_throws(states, heroes)
    assert turns.best(values)[1] == pytest.approx(searched, abs=1e-5)


def test_an_agent_that_knows_its_seat_gets_a_table_for_each(short):
    blind = sample_table(FirstLegal(short), 4, NO_HURRY, 1, 0)
    knowing = sample_table(OddInOneSeat(short), 4, NO_HURRY, 1, 0)
    assert (len(blind.values), len(knowing.values), knowing.asks) == (1, 3, 1)


def test_the_table_does_not_depend_on_the_threads(short):
    one, three = (sample_table(make_bot("greedy", short), 16, NO_HURRY, n, 5) for n in (1, 3))
    assert np.array_equal(one.values, three.values)


def test_with_no_time_the_agent_is_too_slow(short):
    with pytest.raises(SlowAgentError, match="would need about 1 minute"):
        sample_table(FirstLegal(short), 4, Allowance(0.0), 1, 0)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"players": 4}, "three-player"),
        ({"players": 3, "track_length": 46}, "at most 45"),
        ({"players": 3, "num_levels": 5}, "one board at a time"),
    ],
)
def test_other_rules_have_no_table(options, complaint):
    with pytest.raises(InputError, match=complaint):
        check_fits(load_game("gravity_delta", **options))
