"""Levels: a game on one is the plain game that it stands for, with one more chance node."""

import json
import pickle
import re
import tracemalloc

import gymnasium
import numpy as np
import pytest

import gravity_env
from gravity_cli.playing.menu import Menu
from gravity_cli.playing.server import make_app
from gravity_env import InputError, States, check_game, evaluate, load_game, make_bot, read_record
from gravity_env.agents.value_agent import SearchParameters, ValueAgent, input_size
from gravity_env.agents.value_games import gather
from gravity_env.envs.aec import GravityAEC
from gravity_env.pictures.svg import svg
from tests.conftest import decisions, gym_id, random_legal
from tests.env.games.race import Race
from tests.reference import levels as reference

GAINING = load_game("gaining_gravity", sets_to_win=2, num_levels=50, start_level=3_000_000)
SIDEWAYS = load_game("gaining_gravity", sideways=True, carry=False, max_turns=30, num_levels=9)
DELTA = load_game("gravity_delta", players=3, max_rounds=30, num_levels=40, start_level=1000)
GAMES = pytest.mark.parametrize("game", [GAINING, SIDEWAYS, DELTA], ids=repr)


def on_plain_game(state):
    position = state.to_dict()
    return state.game.level(position.pop("level")).state_from_dict(position)


@GAMES
def test_every_observation_is_that_of_the_plain_game(game):
    for state in decisions(game, 60, steps=25):
        plain = on_plain_game(state)
        assert plain.legal_actions() == state.legal_actions()
        for name in game.observations:
            for seat in range(game.num_players):
                expected = plain.observe(seat, name)
                seen = state.observe(seat, name)[..., : expected.shape[-1]]
                assert seen.tobytes() == expected.tobytes()


@GAMES
@pytest.mark.parametrize("bot", ["greedy", "lookahead", "expert", "mcts:simulations=50"])
def test_a_bot_plays_as_in_the_plain_game(game, bot):
    for state in decisions(game, 20, steps=15):
        plain = on_plain_game(state)
        chosen = make_bot(bot, game, seed=0).act(state)
        assert chosen == make_bot(bot, plain.game, seed=0).act(plain)


def test_what_a_number_stands_for_never_changes():
    layouts = {
        0: "..2.211 .1..... ....1.. ..1...1 ...12P.",
        7: ".P...1. 11.2... ...1... 11...2. ...2.1.",
        1000000: "....... 1...1.. 1.P.2.2 .211..1 ...1...",
    }
    for number, layout in layouts.items():
        assert " ".join(GAINING.level(number).options.layout) == layout
    for number in [*range(300), 2_000_099_999]:
        assert (
            list(GAINING.level(number).options.layout)
            == reference.gaining_gravity_board(number)["layout"]
        )
    tracks = [DELTA.level(number).options.track_length for number in (0, 32, 33, 1_000_000)]
    assert tracks == [8, 40, 8, 9]


def test_a_level_keeps_the_other_options_and_has_no_levels():
    assert DELTA.level(4) == load_game("gravity_delta", players=3, max_rounds=30, track_length=12)
    assert DELTA.levels == range(1000, 1040)
    assert not DELTA.level(4).levels


@GAMES
def test_a_seed_gives_the_plain_games_throws_and_length(game):
    bots = {"seats": ["greedy"] * game.num_players, "observation": None, "autoreset": "disabled"}
    batch = game.batch(12, 5, **bots)
    batch.reset()
    for slot, end in enumerate(batch.states):
        plain = on_plain_game(end)
        alone = plain.game.batch(1, 5 + slot, **bots)
        alone.reset()
        assert (alone.states[0], alone.lengths[0]) == (plain, batch.lengths[slot])


@GAMES
def test_a_game_from_a_position_stays_on_its_level_and_is_as_long_as_the_plain_one(game):
    start = decisions(game, 1)[0]
    batches = []
    for state in (start, on_plain_game(start)):
        batches.append(state.game.batch(3, 0, autoreset="disabled"))
        batches[-1].reset(position=state.to_dict())
    assert list(batches[0].states) == [start] * 3
    assert batches[0].lengths.tolist() == batches[1].lengths.tolist()


@GAMES
def test_a_game_from_the_initial_state_is_as_one_that_is_dealt(game):
    dealt, begun = game.batch(3, 0), game.batch(3, 0)
    begun.reset(states=game.initial_states(3))
    assert list(begun.states) == list(dealt.states)
    assert begun.lengths.tolist() == dealt.lengths.tolist()


@pytest.mark.parametrize("game", [GAINING, DELTA], ids=repr)
def test_the_search_over_afterstates_finds_the_plain_games_values(game):
    rng, shapes = np.random.default_rng(0), [(16, input_size(game)), (game.num_players, 16)]
    layers = [(rng.standard_normal(s, np.float32) / 4, np.zeros(s[0], np.float32)) for s in shapes]

    def values(state):
        agent = ValueAgent(state.game, layers, SearchParameters(), False, "mine")
        return agent.action_values(States.of(state.game, [state]))

    for state in decisions(game, 8):
        np.testing.assert_array_equal(values(state), values(on_plain_game(state)))
    learned = gather(ValueAgent(game, layers, SearchParameters(), False, "mine"), 400, 0, 0.1, 0.7)
    assert learned.games > 1
    assert learned.targets.sum(axis=1) == pytest.approx(1, abs=1e-4)


@GAMES
def test_many_states_draw_their_levels_at_once(game):
    chosen = np.array(game.levels[:5])
    states = game.initial_states(5).apply(chosen).sample_chance(0)
    assert [state.to_dict()["level"] for state in states] == chosen.tolist()
    assert len({state.to_dict()["level"] for state in game.initial_states(20).sample_chance(0)}) > 5
    with pytest.raises(InputError, match=r"no outcome of it: .* use range"):
        game.initial_states(1).apply([game.levels.stop])


def test_the_most_levels_are_drawn_evenly_and_fit_in_200_megabytes():
    load_game("gaining_gravity").batch(1).reset()  # so that compiling is not counted
    tracemalloc.start()
    game = load_game("gaining_gravity", num_levels=100_000, start_level=2_000_000_000)
    states = game.batch(2000, 0).states
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    places = np.array([state.to_dict()["level"] for state in states]) - 2_000_000_000
    assert np.bincount(places // 25_000).tolist() == pytest.approx([500] * 4, abs=80)
    for state in states[np.argsort(places)[::200]]:
        assert (state.observe(0, "features") == on_plain_game(state).observe(0, "features")).all()


def test_planes_are_padded_to_the_longest_track_whichever_levels_there_are():
    game = load_game("gravity_delta", num_levels=1, start_level=2)
    kind, seen = game.observation("planes"), decisions(game, 1)[0].observe(0, "planes")
    assert (
        seen.shape
        == kind.shape
        == load_game("gravity_delta", track_length=40).observation("planes").shape
    )
    assert seen[kind.names.index("track"), 0].tolist() == [1] * 11 + [0] * 30
    assert not seen[: kind.names.index("marker_3") + 1, 0, 11:].any()


@pytest.mark.parametrize("game", [GAINING, DELTA], ids=repr)
def test_check_game_passes(game):
    assert {"dice", "positions", "afterstates", "batch"} < set(check_game(game, games=2).parts)


@GAMES
def test_every_environment_draws_the_same_levels_from_a_seed(game):
    options, expected = game.options_dict(), game.batch(4, 3).reset().observation
    vector = gymnasium.make_vec(gym_id(game), 4, opponents="random", **options)
    vector.reset(seed=3)
    drawn = [state.to_dict()["level"] for state in game.batch(4, 3).states]
    assert [state.to_dict()["level"] for state in vector.unwrapped.batch.states] == drawn
    assert len(set(drawn)) > 1
    aec = GravityAEC(game, render_mode="ansi")
    for slot, level in enumerate(drawn):
        aec.reset(seed=3 + slot)
        assert (aec.last()[0]["observation"] == expected[slot]).all()
        assert aec.render().startswith(f"level {level}\n")


@GAMES
def test_a_saved_or_pickled_batch_goes_on_alike(game):
    batch, rng = game.batch(16, 0), np.random.default_rng(0)
    step, restored = batch.reset(), game.batch(16, 9)
    restored.restore(json.loads(json.dumps(batch.save())))
    twins = [restored, pickle.loads(pickle.dumps(batch))]
    for _ in range(120):
        actions = random_legal(step.action_mask, rng)
        step = batch.step(actions)
        for twin in twins:
            assert (twin.step(actions).observation == step.observation).all()


@pytest.mark.parametrize("game", [GAINING, DELTA], ids=repr)
def test_a_record_replays_on_its_levels_and_a_deals_games_share_one(game, tmp_path):
    path, seats = tmp_path / "games.jsonl", game.num_players
    evaluate("greedy", game, "random", games=4 * seats, record=path)
    games = list(read_record(path))
    drawn = [recorded.states[-1].to_dict()["level"] for recorded in games]
    assert drawn == np.repeat(drawn[::seats], seats).tolist()
    assert len(set(drawn)) > 1
    assert f"Level {drawn[0]} is drawn: " in "\n".join(games[0].narrate())


@pytest.mark.parametrize("game", [GAINING, DELTA], ids=repr)
def test_text_and_pictures_name_the_level_and_frames_have_one_size(game):
    states = decisions(game, 30)
    level = states[0].to_dict()["level"]
    assert str(states[0]) == f"level {level}\n{on_plain_game(states[0])}"
    for draw in (game.picture, game.narrow_picture):
        assert f">level {level}<" in svg(draw(states[0]))
        scenes = map(draw, [game.initial_state(), *states])
        assert len({(scene.width, scene.height) for scene in scenes}) == 1


@pytest.mark.parametrize("name", ["gaining_gravity", "gravity_delta"])
def test_a_picture_is_the_plain_games_with_a_caption(name):
    game = load_game(name, num_levels=1, start_level=4)
    state = decisions(game, 1)[0]
    plain = on_plain_game(state)
    assert game.picture(state).all_shapes()[:-1] == plain.game.picture(plain).all_shapes()


@pytest.mark.parametrize("game", [GAINING, DELTA], ids=repr)
def test_the_page_plays_a_level(game):
    client = make_app(Menu(game, [], 0), 80).test_client()
    rules = {"variant": Menu(game, [], 0).to_dict()["first"], "options": {}}
    view = client.post(
        "/api/games", json=rules | {"seats": ["human"] * game.num_players, "seed": 3}
    )
    (level,) = set(re.findall(r"Level (\d+) is drawn", view.text))
    assert int(level) in game.levels
    move = {"version": view.json["version"], "action": view.json["moves"][0]["action"]}
    assert f"level {level}" in client.post(f"/api/games/{view.json['id']}/move", json=move).text


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gaining_gravity", {"num_levels": 10**12}, "num_levels must be at most 100,000"),
        ("gravity_delta", {"num_levels": -1}, "num_levels must be at least 0"),
        ("gravity_delta", {"num_levels": True}, "must be a number"),
        ("gravity_delta", {"num_levels": 1, "start_level": 2**31}, "at most 2,000,000,000"),
        ("gaining_gravity", {"start_level": 7}, "num_levels is 0, which means no levels"),
        ("miniature", {"num_levels": 2}, "give layout or num_levels, not both"),
        ("long", {"num_levels": 2}, "give track_length or num_levels, not both"),
    ],
)
def test_bad_options_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        load_game(name, **options)


def test_bad_levels_are_refused():
    position = decisions(DELTA, 1, steps=0)[0].to_dict()
    bare = {key: value for key, value in position.items() if key != "level"}
    for attempt, message in [
        (lambda: DELTA.state_from_dict(bare), "level is missing. Give one from 1,000 to 1,039"),
        (lambda: DELTA.state_from_dict(bare | {"level": 1040}), "from 1,000 to 1,039, not 1040"),
        (lambda: DELTA.state_from_dict(bare | {"level": None}), "level must be a whole number"),
        (lambda: DELTA.state_from_dict(bare | {"level": 1023, "spaces": [9, 0, 0]}), "is on 8"),
        (lambda: DELTA.level(0).state_from_dict(position), "has no levels"),
        (lambda: DELTA.initial_state().apply(7), r"use range\(1000, 1040\)"),
        (lambda: DELTA.level(-1), "level must be a whole number from 0"),
        (lambda: Race(Race.Options()).level(0), "has no levels"),
        (lambda: gravity_env.solve(DELTA), "The solver takes one board at a time"),
        (lambda: gravity_env.make_agent("optimal", GAINING), "one board at a time"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()


@GAMES
def test_options_load_again_and_levels_are_stored_only_if_there_are_any(game):
    plain = game.level(0)
    assert load_game(game.name, **game.options_dict()) == game
    assert game.stored_options() == game.options_dict()
    assert plain.options_dict().keys() - plain.stored_options().keys() == {
        "num_levels",
        "start_level",
    }


def test_an_observation_says_which_options_it_hides():
    assert not GAINING.hidden_options("planes") | DELTA.hidden_options("features")
    for name in ("board", "features", "afterstate", "mine:see"):
        hidden = GAINING.hidden_options(name)
        assert hidden == GAINING.options_dict().keys() - {"sets_to_win", "max_turns"}
    assert "track_length" in DELTA.hidden_options("mine:see")
