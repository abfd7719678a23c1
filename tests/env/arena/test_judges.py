import numpy as np
import pytest

from gravity_env import Agent, AgentError, InputError, grade, load_game, load_solution, make_agent
from gravity_env.games.state import state_to_play

THREE = load_game("gravity_delta", players=3)


class Valuing(Agent):
    def __init__(self, game, action_values):
        super().__init__(game)
        self.action_values = action_values

    def choose(self, states, keys):
        return states.action_mask.argmax(axis=1)


def liking_low_actions(game):
    """Its values are given for illegal actions too."""
    return Valuing(
        game, lambda states: np.linspace(1, 0, game.num_actions) + 0 * states.action_mask
    )


def test_a_judge_that_knows_the_exact_values_gives_the_exact_grade():
    judge = Valuing(THREE, load_solution(THREE).batch_action_values)
    exact, estimated = (grade("lookahead", THREE, games=90, judge=one) for one in (None, judge))
    assert (exact.estimate, estimated.estimate) == (False, True)
    for key in ("regret", "by_kind", "blunders", "counted_win_rate"):
        assert getattr(estimated, key) == getattr(exact, key)
    ends = [exact.optimum - end for end in exact.interval[::-1]]
    assert estimated.regret_interval == pytest.approx(ends, abs=1e-4)


def test_the_champion_ranks_the_bots_as_the_solver_does_and_finds_no_fault_with_itself():
    random, greedy, itself = (
        grade(name, THREE, games=30, judge="champion").regret.per_game
        for name in ("random", "greedy", "champion")
    )
    assert random > greedy > 0.1 > 0.01 > itself


@pytest.mark.parametrize(
    "game",
    [load_game("gravity_delta", max_rounds=20), load_game("gaining_gravity", num_levels=5)],
    ids=repr,
)
def test_unsolved_rules_are_graded_against_any_opponent(game):
    judge = liking_low_actions(game)
    report = grade("random", game, liking_low_actions(game), games=12, judge=judge)
    assert (report.opponent, len(report.blunders)) == ("Valuing", 3)
    for blunder in report.blunders:
        legal = state_to_play(game, blunder.position).legal_actions()
        assert (list(blunder.action_values), blunder.best_action) == (list(legal), legal[0])
    own = grade(judge, game, judge, games=12, judge=judge)
    assert (own.games, own.regret.per_game, own.regret_interval) == (12, 0, None)


def test_each_set_of_a_match_has_its_own_last_turns():
    def share_of_late(sets):
        game = load_game("miniature", sets_to_win=sets)
        report = grade("greedy", game, games=400, judge=liking_low_actions(game))
        return report.by_kind["last turns"].decisions / report.regret.decisions

    assert share_of_late(3) == pytest.approx(share_of_late(1), abs=0.04)


def test_a_game_with_no_solver_has_one_kind_of_decision():
    game = load_game("tests.env.games.race:Race")
    report = grade("random", game, games=20, judge=liking_low_actions(game))
    assert report.by_kind == {"any": report.regret}
    assert report.regret.per_game > 0


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (lambda states: np.zeros(3), r"of the shape \(3,\)"),
        (lambda states: states.action_mask * np.nan, "no chance from 0 to 1"),
        (lambda states: states.action_mask * -1.0, "no chance from 0 to 1"),
        (lambda states: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_faulty_judge_is_named(values, message):
    with pytest.raises(AgentError, match=f"'Valuing' .*{message}"):
        grade("greedy", THREE, games=3, judge=Valuing(THREE, values))


def test_what_cannot_judge_is_refused_with_what_can():
    with pytest.raises(InputError, match=r"'expert' cannot judge.*such as champion"):
        grade("greedy", THREE, judge=make_agent("expert", THREE))
    with pytest.raises(InputError, match="not both"):
        grade("greedy", THREE, judge="champion", table="table")
