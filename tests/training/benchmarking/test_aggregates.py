import numpy as np
import pytest
from scipy import stats

from gravity_training.benchmarking.aggregates import (
    bootstrap,
    improvement,
    interquartile_mean,
    share_above,
)

RNG = np.random.default_rng(0)
FIRST, SECOND = RNG.random((2, 3, 12)).round(1) + np.arange(3)[:, None] / 4  # with ties


def test_small_cases_worked_out_on_paper():
    scores = np.array([[9, 1, 3, 100], [4, 0, 2, 7]])
    assert interquartile_mean(scores) == (2 + 3 + 4 + 7) / 4
    assert interquartile_mean(np.array([[5, 1, 2, 90, 3]])) == (2 + 3 + 5) / 3
    assert share_above(scores, np.array([0, 3, 100])).tolist() == [7 / 8, 4 / 8, 0]
    # On the first task it wins two pairs of four and ties one; on the second it wins none.
    assert improvement(np.array([[2, 3], [0, 1]]), np.array([[1, 3], [5, 5]])) == (2.5 / 4 + 0) / 2


def test_a_bootstrap_worked_out_on_paper():
    """Three seeds are all the same one with chance 1/27, which is more than 2.5%."""
    assert bootstrap(interquartile_mean, np.array([[0.0, 3, 9]])) == (4, 0, 9)
    # Of four seeds, the middle two are both 1 if three draws are: 13/256. Both are 0 far oftener.
    assert bootstrap(interquartile_mean, np.array([[0.0, 0, 0, 1]])) == (0, 0, 1)


def test_the_tasks_are_never_resampled():
    assert bootstrap(interquartile_mean, np.array([[1.0, 1], [3, 3]])) == (2, 2, 2)


def test_one_seed_gives_no_interval():
    value, *ends = bootstrap(interquartile_mean, np.array([[1.0], [3]]))
    assert value == 2
    assert np.isnan(ends).all()


@pytest.mark.parametrize("seeds", range(1, 13))
def test_the_statistics_are_scipys(seeds):
    first, second = FIRST[:, :seeds], SECOND[:, :seeds]
    assert interquartile_mean(first) == pytest.approx(stats.trim_mean(first, 0.25, axis=None))
    wins = stats.mannwhitneyu(first, second, axis=1, method="asymptotic").statistic
    assert improvement(first, second) == pytest.approx(wins.mean() / seeds**2)
    survival = stats.ecdf(first.ravel()).sf.evaluate([0.3, 0.75])
    assert share_above(first, np.array([0.3, 0.75])) == pytest.approx(survival)


def test_the_intervals_are_scipys():
    def trimmed(*tasks, axis):
        return stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis)

    def beats(*tasks, axis):
        pairs = zip(tasks[:3], tasks[3:], strict=True)
        return np.mean([stats.mannwhitneyu(*p, axis=axis).statistic for p in pairs], 0) / 144

    for own, theirs, scores in [
        (interquartile_mean, trimmed, [FIRST]),
        (improvement, beats, [FIRST, SECOND]),
    ]:
        expected = stats.bootstrap(np.concatenate(scores), theirs, method="percentile", rng=1)
        assert bootstrap(own, *scores)[1:] == pytest.approx(expected.confidence_interval, abs=0.008)


def test_each_point_of_a_curve_gets_its_own_interval():
    curve = bootstrap(interquartile_mean, np.stack([FIRST, SECOND]))
    assert np.array(curve)[:, 1] == pytest.approx(bootstrap(interquartile_mean, SECOND))
