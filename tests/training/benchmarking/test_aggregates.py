from functools import cache

import numpy as np
import pytest
from scipy import stats

from gravity_training.benchmarking.aggregates import (
    NOMINAL_LEVEL,
    aggregate,
    improvement,
    interquartile_mean,
    is_ahead,
    share_above,
)

RNG = np.random.default_rng(0)
FIRST, SECOND = RNG.random((2, 3, 12)).round(1) + np.arange(3)[:, None] / 4  # with ties
ONE, HALVES, THIRDS = np.ones(1), np.full(2, 1 / 2), np.full(3, 1 / 3)

# Skewed scores have a long tail of bad runs, with a skewness of -1.
DISTRIBUTIONS = {"normal": stats.norm(), "skewed": stats.pearson3(-1)}
CHALLENGE = np.array([1, 1, 2, 1, 1, 1, 1]) / 8
SCOPES = {  # the tasks' weights, and the correlation between one seed's scores
    "one task": (ONE, 0.0),
    "a track": (HALVES, 0.0),
    "all tasks": (CHALLENGE, 0.0),
    "all tasks, correlated": (CHALLENGE, 0.5),
}


def test_small_cases_worked_out_on_paper():
    scores = np.array([[9, 1, 3, 100], [4, 0, 2, 7]])
    assert interquartile_mean(scores).tolist() == [6, 3]
    assert interquartile_mean(np.array([5, 1, 2, 90, 3])) == (2 + 3 + 5) / 3
    assert aggregate(scores, np.array([1 / 3, 2 / 3])).value == pytest.approx(4)
    assert share_above(scores, np.array([0, 3, 100]), HALVES).value.tolist() == [7 / 8, 4 / 8, 0]
    # On the first task it wins two pairs of four and ties one; on the second it wins none.
    first, second = np.array([[2, 3], [0, 1]]), np.array([[1, 3], [5, 5]])
    assert improvement(first, second, HALVES).value == (2.5 / 4 + 0) / 2


@pytest.mark.parametrize("scores", [[[1.0], [3]], [[0.1] * 7, [0.3] * 7]])
def test_one_seed_gives_no_interval_and_nor_do_seeds_that_agree_exactly(scores):
    value, *ends = aggregate(np.array(scores), HALVES).with_interval()
    assert value == pytest.approx(np.mean(scores))
    assert np.isnan(ends).all()


@pytest.mark.parametrize("seeds", range(1, 13))
def test_the_shares_are_scipys(seeds):
    first, second = FIRST[:, :seeds], SECOND[:, :seeds]
    wins = stats.mannwhitneyu(first, second, axis=1, method="asymptotic").statistic
    assert improvement(first, second, THIRDS).value == pytest.approx(wins.mean() / seeds**2)
    share, *ends = np.ravel(share_above(first, np.array([0.75]), THIRDS))
    assert share == pytest.approx(stats.ecdf(first.ravel()).sf.evaluate(0.75))
    if seeds > 1:
        exact = stats.binomtest(int((first > 0.75).sum()), first.size).proportion_ci()
        assert ends == pytest.approx(exact)


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
def test_a_difference_on_one_task_is_settled_as_by_scipys_yuen_test(seeds):
    first, second = np.random.default_rng(seeds).normal(size=(2, seeds))
    test = stats.ttest_ind(first, second, equal_var=False, trim=0.25)
    just_enough = -test.confidence_interval(1 - NOMINAL_LEVEL).low
    for lead, is_settled in [(just_enough - 1e-6, False), (just_enough + 1e-6, True)]:
        scores = aggregate(first[None] + lead, ONE), aggregate(second[None], ONE)
        assert is_ahead(*scores) == is_settled


@cache
def quantiles(distribution):
    """Normal deviates, and the scores that lie at the same quantiles."""
    deviates = np.linspace(-5, 5, 2001)
    return deviates, DISTRIBUTIONS[distribution].ppf(stats.norm.cdf(deviates))


@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("scope", SCOPES)
def test_an_interval_covers_the_true_score_95_times_in_100(scope, distribution, seeds):
    """The true score is the interquartile mean of endless seeds. `pytest -s` shows the rates."""
    weights, correlation = SCOPES[scope]
    rng, repeats = np.random.default_rng(0), 4000
    shared = rng.normal(size=(repeats, 1, seeds))
    own = rng.normal(size=(repeats, len(weights), seeds))
    deviates = correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
    samples = np.interp(deviates, *quantiles(distribution))
    truth = DISTRIBUTIONS[distribution].ppf(np.linspace(0.25, 0.75, 1001)).mean()
    intervals = [aggregate(scores, weights).with_interval() for scores in samples]
    coverage = np.mean([low < truth < high for _, low, high in intervals])
    print(f"{scope}, {distribution}, {seeds} seeds: {coverage:.1%}")
    assert 0.93 <= coverage <= 0.97


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_the_interval_of_an_improvement_covers_at_least_95_times_in_100(seeds):
    first, second = np.random.default_rng(0).normal(size=(2, 400, 1, seeds))
    truth = stats.norm.cdf(1.5 / 2**0.5)
    intervals = [
        improvement(one + 1.5, other, ONE) for one, other in zip(first, second, strict=True)
    ]
    assert np.mean([low < truth < high for _, low, high in intervals]) >= 0.95
