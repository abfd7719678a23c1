"""Against the real library. test_ecosystem.py runs this file in a new environment."""

import copy
import itertools
import json
import pickle

import numpy as np
import pyspiel
import pytest
from open_spiel.python import observation as observers
from open_spiel.python.algorithms.value_iteration import value_iteration
from open_spiel.python.egt import alpharank

import gravity_env
from gravity_env import InputError
from gravity_env.authoring import Schema
from gravity_env.open_spiel import MCTS, BotAgent, spiel_game
from tests.conftest import decisions
from tests.env.games.race import race_with

GAMES = [
    "gaining_gravity(sets_to_win=1)",
    "gaining_gravity(max_turns=10,split_dice=True,observation=features)",
    "gaining_gravity(layout=P.P/2../..1/.../...,counterweight=1,max_turns=10,sets_to_win=2)",
    "gaining_gravity(max_turns=10,num_levels=80,start_level=1000000,observation=planes)",
    "gravity_delta(players=3,track_length=8)",
    "gravity_delta(max_rounds=1,observation=afterstate)",
    "gravity_delta(max_rounds=4,num_levels=3,start_level=7,observation=planes)",
]


def random_game(game, seed=0):
    """Every state of one game, and each is a copy."""
    state, rng = game.new_initial_state(), np.random.default_rng(seed)
    yield state
    while not state.is_terminal():
        yield (state := state.child(rng.choice(state.legal_actions())))


@pytest.mark.parametrize("name", GAMES)
def test_open_spiels_own_checks_pass(name):
    pyspiel.random_sim_test(pyspiel.load_game(name), num_sims=3, serialize=True, verbose=False)


@pytest.mark.parametrize("name", GAMES)
def test_a_history_is_our_moves_and_each_state_shows_what_ours_does(name):
    game = pyspiel.load_game(name)
    kind, ours, seen = game.get_parameters()["observation"], None, {}
    assert game.observation_tensor_shape() == list(game.gravity.observation(kind).shape)
    for state in random_game(game):
        history = state.history()
        level = game.gravity.levels.start if len(history) == 1 else 0
        ours = ours.apply(history[-1] + level) if history else game.gravity.initial_state()
        assert state.gravity == ours
        assert seen.setdefault(str(state), ours) == ours
        assert state.returns() == list(ours.returns)
        assert [p for _, p in state.chance_outcomes()] == [p for _, p in ours.chance_outcomes()]
        for player in range(game.num_players()):
            assert state.observation_tensor(player) == ours.observe(player, kind).ravel().tolist()
    assert ours.is_terminal or ours.is_truncated
    assert len(history) <= game.max_move_number()


def test_states_and_games_survive_serialising_pickling_and_copying():
    game = pyspiel.load_game(GAMES[2])
    state = list(random_game(game))[3]
    again = pyspiel.deserialize_game_and_state(pyspiel.serialize_game_and_state(game, state))[1]
    for twin in (again, pickle.loads(pickle.dumps(state)), copy.deepcopy(state)):
        assert (twin.history(), twin.gravity) == (state.history(), state.gravity)
        action = state.legal_actions()[0]
        assert str(twin.child(action)) == str(state.child(action))
        assert twin.observation_tensor(0) == state.observation_tensor(0)
    assert pickle.loads(pickle.dumps(game)).gravity == game.gravity


def test_options_go_both_ways():
    game = pyspiel.load_game("gravity_delta", {"players": 3})
    assert game.gravity == gravity_env.load_game("gravity_delta", players=3)
    assert (game.num_players(), game.min_utility()) == (3, -0.5)
    miniature = gravity_env.load_game("miniature")
    assert pyspiel.load_game(str(spiel_game(miniature))).gravity == miniature


@pytest.mark.parametrize("name", ["examples.pig:Pig", "tests.env.games.race:Race"])
def test_a_game_from_outside_is_bridged(name):
    """Race declares nothing for the bridge."""
    game = spiel_game(name)
    assert game.get_type().min_num_players == game.get_type().max_num_players == game.num_players()
    pyspiel.random_sim_test(game, num_sims=2, serialize=True, verbose=False)
    ours = game.gravity.initial_state()
    for state in list(random_game(game))[1:]:
        ours = ours.apply(state.history()[-1])
        assert state.gravity == ours
        assert state.observation_tensor(0) == ours.observe(0).tolist()
    assert state.returns() == list(ours.returns)
    assert max(ours.returns) == 1
    assert pickle.loads(pickle.dumps(state)).gravity == ours


def test_our_pig_is_loaded_by_name_beside_open_spiels_own_and_meets_its_bot():
    ours = gravity_env.load_game("examples.pig:Pig", goal=12)
    assert str(spiel_game(ours)).startswith("gravity_env_pig(goal=12")
    assert pyspiel.load_game("gravity_env_pig", {"goal": 12}).gravity == ours
    assert not hasattr(pyspiel.load_game("pig"), "gravity")
    result = gravity_env.evaluate(MCTS(ours, 20), ours, "random", games=20).results[0]
    assert result.games == 20


class Assorted(Schema):
    fault: int = 0
    sizes: tuple[int, ...] = (1, 2)
    words: tuple[str, ...] = ("a", "b")
    limit: int | None = None
    share: float = 0.5


@pytest.mark.parametrize("options", [{}, {"sizes": [3], "words": ["c/d", "e,f"], "limit": 4}])
def test_options_of_any_type_survive_open_spiels_text(options):
    kind = race_with(name="assorted", Options=Assorted)
    ours = kind(Assorted(**options))
    assert pyspiel.load_game(str(spiel_game(ours))).gravity == ours


def test_an_outcome_beyond_the_declared_one_is_refused():
    kind = race_with(name="understated", max_outcome=3)
    with pytest.raises(InputError, match=r"chance outcome 4\. For OpenSpiel, set max_outcome"):
        spiel_game(kind(kind.Options())).new_initial_state().legal_actions()


def test_observers_of_each_type():
    game = spiel_game("miniature")
    state, private = list(random_game(game))[2], pyspiel.IIGObservationType(False, False)
    observer = observers.make_observation(game)
    observer.set_from(state, 1)
    assert observer.tensor.tolist() == state.observation_tensor(1)
    assert observers.make_observation(game, private).string_from(state, 0) == ""
    assert state.information_state_string(0).startswith(state.history_str())


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="players"):
        pyspiel.load_game("gravity_delta", {"players": 5})
    with pytest.raises(InputError, match="Unknown observation 'plains'"):
        pyspiel.load_game("gravity_delta", {"observation": "plains"})
    game = spiel_game("miniature")
    state = game.new_initial_state().child(21)
    with pytest.raises(InputError, match="The legal actions are"):
        state.apply_action(40)
    assert state.history() == [21]
    with pytest.raises(InputError, match="Expected a State of"):
        game.state_from(gravity_env.load_game("gravity_delta").initial_state())
    with pytest.raises(InputError, match="simulations must be"):
        MCTS(game.gravity, simulations=1)


def test_its_mcts_bot_beats_random_in_our_arena():
    agent = "gravity_env.open_spiel:MCTS:simulations=20"
    game = gravity_env.load_game("gravity_delta", players=3, track_length=8)
    result = gravity_env.evaluate(agent, game, against="random", games=30, seed=0).results[0]
    print(f"MCTS against random: {result.win_rate:.3f}")
    assert result.win_rate > 0.55  # an even share is a third


def test_a_bots_action_depends_only_on_the_state_and_the_key():
    game = gravity_env.load_game("gravity_delta", players=3, track_length=8)
    states, keys = decisions(game, 8), np.arange(8) - 4
    uniform = BotAgent(game, lambda _, seed: pyspiel.make_uniform_random_bot(0, seed))
    for agent, some in ((MCTS(game, 4), states), (uniform, states[states.current_player == 0])):
        forward = agent.answer(some, keys[: len(some)])
        assert len(forward)
        assert agent.answer(some[::-1], keys[: len(some)][::-1])[::-1].tolist() == forward.tolist()


def test_its_value_iteration_agrees_with_our_solver_on_a_small_game(tmp_path):
    """The pieces are so heavy that most turns tilt the board, which keeps the game small."""
    rules = {"piece_weight": 9, "counterweight": 1, "sets_to_win": 1, "max_turns": 10}
    game = pyspiel.load_game("gaining_gravity", {"layout": "1../.../.../.../P..", **rules})
    # An opening throw is never a double, and any other wins at once. So start from doubles too.
    opening = game.new_initial_state().child(21).gravity.to_dict()
    doubles = [game.state_from(opening | {"dice": [face, face], "turn": 1}) for face in (4, 5, 6)]
    game.new_initial_states = lambda: [game.new_initial_state(), *doubles]
    theirs = value_iteration(game, depth_limit=-1, threshold=1e-9, cyclic_game=True)
    solution = gravity_env.solve(game.gravity, "equilibrium", out=tmp_path / "t.safetensors")
    pairs = []
    for text, value in theirs.items():
        state = game.gravity.state_from_dict(position := json.loads(text.splitlines()[-1]))
        if state.current_player is not None and position["turn"] < 4:  # we ignore the cap
            ours = 2 * max(solution.action_values(state).values()) - 1
            pairs.append((ours, -value if state.current_player else value))
    ours, values = np.transpose(pairs)
    print(f"{len(theirs)} states; {len(pairs)} compared, within {abs(ours - values).max():.1e}")
    assert ((abs(values) > 0.01) & (abs(values) < 0.99)).sum() > 20  # the dice matter
    np.testing.assert_allclose(ours, values, atol=1e-3)


def test_alpha_rank_takes_a_tournaments_payoffs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agents = ["random", "expert"]
    gravity_env.tournament(agents, "short", games=300, copies=True).write_payoffs("payoffs.npz")
    file = np.load("payoffs.npz")
    _rhos, _rho_m, mass, _profiles, _sizes = alpharank.compute(file["payoffs"], use_inf_alpha=True)
    seatings = list(itertools.product(file["agents"], repeat=3))
    assert seatings[mass.argmax()] == ("expert",) * 3
    assert mass.max() > 0.9


def test_alpha_rank_takes_the_first_seats_payoffs_for_a_single_population():
    standings = gravity_env.tournament(["random", "expert"], "miniature", games=200, copies=True)
    mass = alpharank.compute(np.array(standings.payoffs)[:1], use_inf_alpha=True)[2]
    assert standings.ratings[mass.argmax()].agent == "expert"
