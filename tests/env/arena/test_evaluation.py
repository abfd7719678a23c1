import json
import tracemalloc

import numpy as np
import pytest

from gravity_env import (
    Agent,
    AgentError,
    compare,
    evaluate,
    load_game,
    make_agent,
    make_bot,
    read_record,
    tournament,
)
from gravity_env.arena import tournaments
from gravity_env.arena.matches import Job, Matchup

THREE = load_game("gravity_delta", players=3)
SETS = load_game("gaining_gravity", sets_to_win=1)


def first_legal(observation, mask):
    return mask.argmax()


def wants_features(observation, mask):
    assert len(observation) == THREE.observation("features").size
    return mask.argmax()


class FirstLegal(Agent):
    def choose(self, states, keys):
        return states.action_mask.argmax(axis=1)


def test_the_parts_of_a_result_add_up(game):
    [result] = evaluate("random", game, "greedy", games=600).results
    assert result.games == 600 == result.deals * game.num_players
    assert result.wins == sum(result.wins_by.values())
    assert result.wins + sum(result.losses_by.values()) + result.truncations == 600
    assert result.win_rate == pytest.approx(result.wins / 600) == np.mean(result.by_seat)
    assert result.interval[0] <= result.win_rate < result.interval[1] < 1 / game.num_players


def test_a_result_agrees_with_its_own_record(game, tmp_path):
    path = tmp_path / "games.jsonl"
    [result] = evaluate(first_legal, game, "random", games=24, record=path).results
    played = list(read_record(path))
    seats = [[agent.name for agent in one.agents].index("first_legal") for one in played]
    won = np.array([one.states[-1].winner == seat for one, seat in zip(played, seats, strict=True)])
    assert result.by_seat == [won[np.equal(seats, seat)].mean() for seat in range(game.num_players)]
    first = [next(s.current_player for s in one.states if not s.is_chance) for one in played]
    places = np.subtract(seats, first) % game.num_players
    assert result.by_turn_order == [won[places == k].mean() for k in range(game.num_players)]
    assert result.truncations == sum(one.states[-1].is_truncated for one in played)
    assert [result] == evaluate(first_legal, game, "random", games=24).results


def test_length_is_counted_in_the_games_own_unit():
    stalled = load_game("gravity_delta", track_length=200, max_rounds=3)
    [result] = evaluate("random", stalled, "random", games=8).results
    assert (result.truncations, result.length) == (8, {"unit": "rounds", "mean": 3, "median": 3})


def test_pairing_cancels_the_dice_between_equal_agents():
    assert evaluate("greedy", THREE, "greedy", games=300).results[0].wins == 100


def test_a_mixed_matchup_is_played_in_every_order_not_only_rotated(tmp_path):
    path = tmp_path / "games.jsonl"
    evaluate("lookahead", THREE, "greedy+random", games=6, record=path)
    played = list(read_record(path))
    assert len({tuple(agent.name for agent in one.agents) for one in played}) == 6
    assert len({tuple(one.moves[:7]) for one in played}) == 1


def test_the_same_seed_gives_the_same_result_on_any_number_of_threads():
    def run(**settings):
        return evaluate("lookahead", THREE, ["greedy", "random"], games=400, **settings).results

    assert run(threads=1) == run(threads=3) != run(seed=1)


def test_precision_plays_just_long_enough():
    low, high = evaluate("greedy", SETS, "random", precision=0.01).results[0].interval
    assert 0.007 < high - low <= 0.01
    assert evaluate("greedy", SETS, "random", precision=0.001, games=500).results[0].games == 500


@pytest.mark.parametrize("precision", [0, 1.5, "0.01", float("nan")])
def test_a_precision_that_is_no_fraction_is_refused(precision):
    with pytest.raises(ValueError, match=r"such as 0\.01"):
        evaluate("greedy", SETS, "random", precision=precision)


def test_a_comparison_gives_the_difference_on_shared_throws():
    comparison = compare("greedy", "random", THREE, "greedy", games=600)
    [difference] = comparison.differences
    assert comparison.second.results == evaluate("random", THREE, "greedy", games=600).results
    rates = [side.results[0].win_rate for side in (comparison.first, comparison.second)]
    assert difference.difference == pytest.approx(rates[0] - rates[1])
    assert 0.2 < difference.interval[0] < difference.difference < difference.interval[1]


def test_a_game_that_ends_before_the_agent_can_act_is_a_loss():
    short = load_game("gravity_delta", track_length=5)
    assert evaluate("greedy", short, "greedy", games=400).results[0].win_rate == 0.25


def test_memory_does_not_grow_with_the_number_of_games():
    def peak(games):
        tracemalloc.start()
        evaluate("greedy", THREE, "greedy", games=games, threads=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(3)
    assert peak(90_000) < 1.1 * peak(9000)


def test_all_the_ways_to_give_an_agent_play_alike():
    names = ["first_legal", "FirstLegal", "wants_features:observation=features"]
    agents = [first_legal, FirstLegal(THREE), *(f"{__name__}:{name}" for name in names)]
    assert (
        len({evaluate(agent, THREE, "random", games=90).results[0].wins for agent in agents}) == 1
    )


@pytest.mark.parametrize(
    ("misdeed", "message"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (lambda: 23, "illegal action 23"),
        (lambda: None, "action None"),
    ],
)
def test_a_faulty_agent_is_named_with_the_position(misdeed, message):
    def faulty(observation, mask):
        return misdeed() if mask.sum() == 1 else mask.argmax()

    with pytest.raises(AgentError, match=f"'faulty' .*{message}") as caught:
        evaluate(faulty, THREE, "greedy", games=30)
    position, _ = json.JSONDecoder().raw_decode(str(caught.value).split("position ")[1])
    assert len(THREE.state_from_dict(position).legal_actions()) == 1


def test_the_position_at_fault_is_found_within_a_batch():
    class Brittle(FirstLegal):
        def choose(self, states, keys):
            assert all(6 not in state.to_dict()["spaces"] for state in states)
            return super().choose(states, keys)

    with pytest.raises(AgentError, match=r'"spaces": \[[^\]]*\b6\b'):
        evaluate(Brittle(THREE), against="greedy", games=60)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lookahed", "Did you mean 'lookahead'"),
        ("lookahead:deep=3", "Did you mean 'depth'"),
        ("lookahead:depth=9", "at most 4, not '9'"),
        ("lookahead:depth=1,depth=2", "twice"),
        ("no_such_module:agent", "No module named 'no_such_module'"),
        ("math:pi", "is no agent"),
        ("missing.safetensors", "no file missing.safetensors"),
        ("model.zip", "can run code.*--trust"),
    ],
)
def test_a_bad_agent_is_explained(name, message):
    with pytest.raises(ValueError, match=message):
        make_agent(name, SETS)


def test_a_tournament_orders_agents_around_its_anchor(game):
    standings = tournament(["random", first_legal], game, games=240, threads=1)
    best, *rest = standings.ratings
    assert (best.agent, best.rating, best.interval) == ("greedy", 0, (0, 0))
    assert all(entry.interval[0] < entry.rating < entry.interval[1] < -50 for entry in rest)
    assert sum(entry.wins for entry in standings.ratings) + standings.truncations == standings.games
    assert standings.cross_table[0][0] is None
    assert standings.cross_table[0][1] == pytest.approx(1 - standings.cross_table[1][0])
    assert standings.cross_table[0][1] > 0.6


def test_a_tournament_is_the_same_on_any_number_of_threads():
    def run(**settings):
        return tournament(["random", "lookahead"], THREE, games=300, **settings).ratings

    assert run(threads=1) == run(threads=2) != run(seed=1)


def test_standings_can_be_written_under_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    tournament(["random"], THREE, games=30).write_csv("~/my ratings.csv")
    assert (tmp_path / "my ratings.csv").read_text().startswith("agent,rating")


def test_too_many_matchups_are_sampled_so_that_everyone_plays_about_equally():
    lineups = tournaments._lineups(30, 4, seed=0)
    assert len(lineups) <= tournaments.MAX_MATCHUPS
    assert all(len(set(lineup)) == 4 for lineup in lineups)
    assert np.ptp(np.bincount(lineups.ravel(), minlength=30)) <= 4


def test_an_agent_that_never_won_in_a_few_games_has_a_wide_interval():
    long = load_game("gravity_delta", track_length=200)
    entry = tournament(["random"], long, games=1).ratings[1]
    assert (entry.agent, entry.wins) == ("random", 0)
    assert entry.interval[0] + 400 < entry.rating < entry.interval[1] - 100


def test_games_that_were_all_truncated_say_next_to_nothing_about_a_rating():
    stalled = load_game("gravity_delta", track_length=200, max_rounds=1)
    standings = tournament(["random", "lookahead"], stalled, games=30)
    assert standings.truncations == standings.games
    for entry in standings.ratings:
        assert entry.agent == "greedy" or entry.interval[0] < -800 < 800 < entry.interval[1]


def test_an_agent_that_calls_itself_greedy_is_not_the_anchor():
    standings = tournament([FirstLegal(THREE, "greedy")], games=90)
    bot, namesake = standings.ratings
    assert (bot.agent, bot.rating, namesake.agent) == ("greedy", 0, "greedy (not the bot)")


def test_a_game_without_a_solver_has_no_optimum_and_one_without_greedy_another_anchor(monkeypatch):
    pig = load_game("examples.pig:Pig", goal=30)
    assert evaluate("random", pig, "greedy", games=20).results[0].optimum is None
    monkeypatch.delitem(type(pig).bots, "greedy")
    standings = tournament(["random"], pig, games=200)
    anchor, other = standings.ratings
    assert (standings.anchor, anchor.agent, anchor.rating) == ("hold_at_20", "hold_at_20", 0)
    assert other.interval[1] < 0
    monkeypatch.setattr(type(pig), "bots", {})
    assert tournament([first_legal], pig, games=20).anchor == "random"


def test_the_share_of_the_optimum_is_left_out_where_the_cap_has_taken_wins():
    game = load_game("gravity_delta", players=3)
    result = evaluate("equilibrium", game, "equilibrium", games=90).results[0]
    assert result.truncations
    assert result.optimum == pytest.approx(1 / 3, abs=0.01)
    assert result.share_of_optimum is None


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_a_deal_with_no_decision_does_not_take_its_turn_order_from_another():
    """With a goal of 3, four faces in six win at once, and whoever threw that has moved first."""
    game = load_game("examples.pig:Pig", goal=3)
    job = Job(Matchup(game, [make_bot("random", game) for _ in range(2)]), 0, range(200), True)
    results = job()
    undecided = [not played.actions for played in results.played[::2]]
    assert 100 < sum(undecided) < 200
    assert (results.first_mover == results.winner[:, 0])[undecided].all()
