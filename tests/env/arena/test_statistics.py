import choix
import numpy as np
import pytest
from scipy import stats

from gravity_env.arena import ratings, statistics, tournaments

TRIALS = 3000
# How likely a deal is to give 0, 1, ... wins: unpaired, luck cancelling, lopsided, and four seats.
DEALS = [
    [0.25, 0.5, 0.25],
    [0.08, 0.72, 0.2],
    [0.01, 0.12, 0.87],
    [0.3, 0.45, 0.18, 0.06, 0.01],
]


def truth(chances):
    return np.arange(len(chances)) @ chances / (len(chances) - 1)


def coverage(estimates, value):
    return np.mean([estimate.low <= value <= estimate.high for estimate in estimates])


@pytest.mark.parametrize("deals", [100, 2000])
@pytest.mark.parametrize("chances", DEALS)
def test_intervals_cover_the_true_win_rate_93_to_97_times_in_100(chances, deals):
    samples = np.random.default_rng(0).multinomial(deals, chances, TRIALS)
    assert 0.93 <= coverage(map(statistics.win_rate, samples), truth(chances)) <= 0.97


@pytest.mark.parametrize("precision", [0.1, 0.02])
@pytest.mark.parametrize("chances", DEALS)
def test_stopping_at_a_precision_keeps_that_coverage(chances, precision):
    rng = np.random.default_rng(1)

    def play_until_precise():
        counts, goal = np.zeros(len(chances), int), statistics.FIRST_DEALS
        while counts.sum() < goal:
            counts += rng.multinomial(goal - counts.sum(), chances)
            goal = statistics.deals_needed(counts, precision)
        return statistics.win_rate(counts)

    estimates = [play_until_precise() for _ in range(TRIALS // 2)]
    assert max(estimate.width for estimate in estimates) <= precision
    assert 0.93 <= coverage(estimates, truth(chances)) <= 0.97


def test_intervals_cover_a_true_difference():
    joint = np.array([[0.1, 0.05, 0.0], [0.1, 0.4, 0.05], [0.02, 0.1, 0.18]])
    samples = np.random.default_rng(2).multinomial(400, joint.ravel(), TRIALS).reshape(-1, 3, 3)
    value = truth(joint.sum(1)) - truth(joint.sum(0))
    assert 0.93 <= coverage(map(statistics.difference, samples), value) <= 0.97


def test_independent_games_give_the_textbook_interval():
    expected = stats.binomtest(6000, 10_000).proportion_ci(method="wilson")
    assert statistics.win_rate(np.array([800, 2400, 1800])).interval == pytest.approx(
        expected, abs=5e-5
    )


@pytest.mark.parametrize("counts", [[0, 0, 50], [50, 0, 0], [0, 50, 0], [0, 0, 1]])
def test_deals_that_all_end_alike_still_leave_doubt(counts):
    estimate = statistics.win_rate(np.array(counts))
    assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
    assert estimate.width > 0.04


def test_ratings_are_those_that_choix_finds_from_single_games():
    tables = np.array([[0, 1, 2], [1, 2, 3], [0, 2, 3]])
    wins = np.array([[30, 10, 5], [12, 9, 20], [25, 3, 11]])
    games = [
        (agent, [other for other in table if other != agent])
        for table, won in zip(tables, wins, strict=True)
        for agent, count in zip(table, 3 * won + 1, strict=True)  # thrice, with the prior's third
        for _ in range(count)
    ]
    assert ratings.fit(tables, wins) == pytest.approx(
        ratings.ELO * choix.ilsr_top1(4, games), abs=0.01
    )


def test_ten_wins_to_one_is_400_elo_and_a_second_seat_doubles_the_wins():
    for table, wins in (([0, 1], [1e6, 1e5]), ([0, 1, 1], [1e6, 1.5e5, 0.5e5])):
        strong, weak = ratings.fit(np.array([table]), np.array([wins]))
        assert strong - weak == pytest.approx(400, abs=0.01)


def test_a_long_chain_of_agents_that_each_beat_those_below_is_rated_in_order(monkeypatch):
    monkeypatch.setattr(ratings, "RESAMPLES", 2)
    lineups = tournaments._lineups(30, 2, seed=0)
    wins = np.tile(50 * (lineups == lineups.max(axis=1, keepdims=True)), (20, 1, 1))
    found, intervals = ratings.rate(lineups, wins, 0, 0)
    assert (found[lineups.max(axis=1)] - found[lineups.min(axis=1)]).min() > 100
    assert np.isfinite(intervals).all()


def test_rating_intervals_cover_the_truth(monkeypatch):
    monkeypatch.setattr(ratings, "RESAMPLES", 120)
    rng, table, covered = np.random.default_rng(3), np.array([[0, 1]]), []
    for seed in range(150):
        wins = rng.multinomial(2, [0.6, 0.4], (200, 1))
        low, high = ratings.rate(table, wins, 1, seed)[1][0]
        covered.append(low <= 400 * np.log10(1.5) <= high)
    assert 0.9 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize(("agents", "players"), [(30, 2), (30, 4), (100, 3)])
def test_many_agents_are_rated_when_no_game_was_won_or_each_by_the_same(
    monkeypatch, agents, players
):
    monkeypatch.setattr(ratings, "RESAMPLES", 2)
    lineups = tournaments._lineups(agents, players, seed=0)
    for first_wins in (0, 3):
        wins = np.zeros((10, *lineups.shape))
        wins[:, :, 0] = first_wins
        assert np.ptp(ratings.rate(lineups, wins, 0, 0)[1][1:], axis=1).min() > 10
