import pytest

from gravity_env import InputError, evaluate, grade, load_game, load_solution
from gravity_env import gravity_delta_v0 as delta

GAME = load_game("gravity_delta", players=3)
GAMES = [GAME, load_game("miniature")]


@pytest.mark.parametrize("game", GAMES, ids=repr)
def test_optimal_gives_nothing_away(game):
    report = grade("optimal", game, games=300)
    assert report.regret.decisions > 300
    assert (report.regret.per_game, report.blunders) == (0, [])
    assert report.win_rate == report.optimum


def test_a_few_games_without_regret_still_leave_doubt():
    few, many = (grade("optimal", GAME, games=games).interval for games in (30, 3000))
    assert few[0] < 0.55 < 0.70 < many[0]


@pytest.mark.parametrize(
    "game",
    [
        *GAMES,
        load_game("gravity_delta", players=3, max_rounds=9),
        load_game("miniature", max_turns=10),
    ],
    ids=repr,
)
def test_the_optimum_less_the_regret_is_the_win_rate(game):
    report = grade("lookahead", game, "greedy", games=6000, seed=1)
    counted = evaluate("lookahead", game, "greedy", games=30_000, seed=2).results[0]
    assert max(report.interval[0], counted.interval[0]) < min(
        report.interval[1], counted.interval[1]
    )
    assert report.interval[1] < report.optimum
    assert (report.lost_to_cap > 0.05) == (counted.truncations > 1000)


def test_the_interval_is_as_wide_as_the_estimates_scatter():
    reports = [grade("greedy", GAME, games=150, seed=seed, blunders=0) for seed in range(40)]
    mean = sum(report.win_rate for report in reports) / len(reports)
    assert sum(low < mean < high for low, high in (report.interval for report in reports)) >= 34
    scatter = (sum((report.win_rate - mean) ** 2 for report in reports) / 39) ** 0.5
    assert reports[0].interval[1] - reports[0].win_rate < 3 * scatter


def test_the_regret_is_split_by_kind():
    report = grade("random", GAME, games=600)
    kinds = report.by_kind
    assert list(kinds) == ["draft", "shove", "push", "last rounds"]
    assert kinds["draft"].decisions > kinds["shove"].decisions > kinds["push"].decisions > 0
    assert 0.8 < kinds["last rounds"].decisions / report.games < 2.5
    assert sum(kind.decisions for kind in kinds.values()) == report.regret.decisions
    assert sum(kind.per_game for kind in kinds.values()) == pytest.approx(report.regret.per_game)


def test_a_grade_without_themes_has_the_same_regret():
    named, plain = (grade("greedy", "miniature", games=40, themes=on) for on in (True, False))
    assert (plain.regret, plain.by_kind) == (named.regret, named.by_kind)
    assert named.by_theme
    assert (plain.by_theme, plain.unnamed_share) == ({}, 1)


def test_blunders_come_worst_first_as_positions_that_reset_accepts():
    blunders, env = grade("greedy", GAME, games=300, blunders=5).blunders, delta.env(players=3)
    regrets = [blunder.regret for blunder in blunders]
    assert len(regrets) == 5
    assert regrets == sorted(regrets, reverse=True)
    for blunder in blunders:
        env.reset(options={"position": blunder.position})
        values = load_solution(GAME).action_values(env.unwrapped.position())
        assert values[blunder.best_action] - values[blunder.action] == blunder.regret > 0.2


def test_the_threads_do_not_change_a_grade():
    one, two = (grade("greedy", "miniature", games=9000, threads=threads) for threads in (1, 2))
    assert one == two


@pytest.mark.parametrize("settings", [{"games": 0}, {"blunders": -1}, {"against": "expert"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=r"must be a whole number|no exact values against"):
        grade("greedy", GAME, **settings)
