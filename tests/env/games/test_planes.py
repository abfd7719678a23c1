"""`planes`, the names of all observations, and `afterstate`."""

import hashlib

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gravity_env import InputError, States, load_game
from gravity_env.envs.aec import GravityAEC
from gravity_env.envs.spaces import observation_box
from gravity_env.games.gaining_gravity.board import STEPS
from gravity_env.games.presentation import apply_within_set
from tests.conftest import decisions, gym_id
from tests.strategies import any_game, gaining_gravity_options, gravity_delta_options

quickly = settings(max_examples=25, derandomize=True, deadline=None)


def read(state, player=None):
    """The channels and the scalars by name."""
    kind, planes = state.game.observation("planes"), state.observe(player, "planes")
    scalars = {name: planes[(*place, 0)] for name, place in kind.scalars.items()}
    return dict(zip(kind.names, planes, strict=True)), scalars


def where(plane):
    (found,) = np.argwhere(plane).tolist()
    return found


@quickly
@given(any_game(), st.integers(0, 60))
def test_every_observation_has_its_shape_a_name_for_each_channel_and_its_bounds(game, steps):
    states = States.of(game, [game.initial_state(), *decisions(game, 8, steps)])
    for name in ("board", "features", "planes", "afterstate"):
        kind, box = game.observation(name), observation_box(game, name)
        assert len(kind.shape) == (3 if name == "planes" else 1)
        assert len(set(kind.names)) == len(kind.names) == kind.shape[0]
        for player in range(game.num_players):
            assert all(seen in box for seen in states.observe(name, [player] * len(states)))
    kind, planes = game.observation("planes"), states.observe("planes")
    for channel, row in kind.scalars.values():
        assert (planes[:, channel, row] == planes[:, channel, row, :1]).all()


@quickly
@given(gaining_gravity_options(), st.integers(0, 40))
def test_a_gaining_gravity_position_and_its_rules_can_be_read_back(options, steps):
    game = load_game("gaining_gravity", **options)
    width, count = game.options.width, len(game.options.pieces)
    for state, player in zip(decisions(game, 6, steps), [0, 1] * 3, strict=True):
        (maps, scalars), position = read(state, player), state.to_dict()
        for whose, owner, sign in (("own", player, 1), ("other", 1 - player, -1)):
            turn = slice(None, None, 1 - 2 * player)  # to player 0's seat, as positions are
            prey = maps[f"{whose}_prey"][turn, turn]
            found = [[row - 5, column, 2 * prey[row, column]] for row, column in np.argwhere(prey)]
            assert found == sorted(position["prey"][owner])
            gathered = list(position["banked"][owner])
            for number, piece in enumerate(position["pieces"][owner]):
                square = (piece["line"] + 5, piece["column"])
                assert where(maps[f"{whose}_piece_{number}"][turn, turn]) == list(square)
                assert 4 * sign * maps["load"][turn, turn][square] == sum(piece["carrying"])
                gathered += [-weight for weight in piece["carrying"]]
            shown = 2 * maps["gathered"][::sign, ::sign][-2:].ravel()
            assert shown.tolist() == gathered + [0] * (2 * width - len(gathered))
            to_go = options["sets_to_win"] - position["sets"][owner]
            assert 2 * scalars[f"{whose}_sets_to_go"] == to_go - 1
        assert [8 * scalars["die_0"], 8 * scalars["die_1"]] == position["dice"]
        assert scalars["is_mover"] == (position["mover"] == player)
        assert [None, *range(count)][int(scalars["moved_piece"])] == position["moved_piece"]
        moment = (1 - 2 * player) * int(state.to_record()["moment"]) / game.options.limit
        assert scalars["moment"] == pytest.approx(np.clip(moment, -4, 4))
        assert 16 * scalars["cap"] == max(0, 16 - options["max_turns"] + position["turn"])
        assert round(7 / scalars["counterweight"]) == options["counterweight"]
        assert (2 * scalars["piece_weight"], 8 * scalars["width"]) == (
            options["piece_weight"],
            width,
        )
        assert all(scalars[rule] == options[rule] for rule in ("sideways", "split_dice", "carry"))


@quickly
@given(gravity_delta_options(), st.integers(0, 40))
def test_a_gravity_delta_position_and_its_rules_can_be_read_back(options, steps):
    game, players = load_game("gravity_delta", **options), options["players"]
    for player, state in enumerate(decisions(game, players, steps)):
        (maps, scalars), position = read(state, player), state.to_dict()
        assert maps["track"].sum() - 1 == where(maps["home_ship"])[1] == options["track_length"]
        for seats in range(players):
            marker, other = maps[f"marker_{seats}"], (player + seats) % players
            assert where(marker) == [0, position["spaces"][other]]
            assert marker.sum() - 1 == position["heights"][other]
            for colour in ("green", "yellow"):
                assert 8 * scalars[f"{colour}_{seats}"] == position[colour][seats]
        for who in ("mover", "starter"):
            assert (player + 4 * scalars[who]) % players == position[who]
        assert 8 * scalars["doubles"] == position["doubles"]
        assert 16 * scalars["cap"] == max(0, 16 - options["max_rounds"] + position["round"])


def test_planes_tell_apart_all_positions_but_for_the_counter(game):
    states = [state for steps in (1, 6, 25) for state in decisions(game, 400, steps)]
    shown = {}
    for state in states:
        position = state.to_dict() | {"turn": 0, "round": 0}
        assert shown.setdefault(state.observe(0, "planes").tobytes(), position) == position
    assert len(shown) > 500


def test_layouts_that_share_a_board_differ_in_planes():
    rest = ["1.1.1.1", ".1.1.1.", "......."]
    layouts = [["...P...", row, *rest] for row in (".2.2.2.", "2..2..2", ".2.1.2.")]
    games = [load_game("gaining_gravity", layout=layout) for layout in layouts]
    openings = [game.initial_state().apply(31) for game in games]
    assert len({state.observe().tobytes() for state in openings}) == 1
    assert len({state.observe(observation="planes").tobytes() for state in openings}) == 3


@quickly
@given(any_game())
def test_the_channels_depend_only_on_the_numbers_of_players_and_pieces(game):
    if game.name == "gravity_delta":
        usual = load_game(game.name, players=game.num_players)
    else:
        pieces = ("P" * len(game.options.pieces)).ljust(3, ".")
        usual = load_game(game.name, layout=[pieces, "1..", "...", "...", "..."])
    kinds = game.observation("planes"), usual.observation("planes")
    assert len({(kind.names, kind.shape[:2]) for kind in kinds}) == 1


@quickly
@given(gaining_gravity_options(), st.integers(0, 40))
def test_a_leg_lands_where_the_manual_says(options, steps):
    game = load_game("gaining_gravity", **options)
    for state in decisions(game, 4, steps):
        maps, scalars = read(state)
        for action in state.legal_actions():
            piece, face = f"own_piece_{action // 16}", 8 * scalars[f"die_{action // 8 % 2}"]
            after, _ = read(apply_within_set(state, action), state.current_player)
            landing = where(maps[piece]) + face * np.array(STEPS[action % 8])
            assert where(after[piece]) == landing.tolist()


@quickly
@given(gravity_delta_options(), st.integers(0, 40))
def test_a_marker_lands_where_the_manual_says(options, steps):
    for state in decisions(load_game("gravity_delta", **options), 8, steps):
        maps, scalars = read(state)
        for action in state.legal_actions():
            seats, distance = 0, 8 * scalars["doubles"] * (-1) ** action
            if action < 16:
                dice = scalars[f"green_{action // 4}"] - scalars[f"yellow_{action % 4}"]
                distance = 8 * dice * maps["pull"][tuple(where(maps["marker_0"]))]
            elif action < 22:
                seats = action // 2 - 7
            else:
                distance = -distance
            after, _ = read(state.apply(action), state.current_player)
            landing = where(maps[f"marker_{seats}"])[1] + distance
            assert where(after[f"marker_{seats}"])[1] == np.clip(
                landing, 0, options["track_length"]
            )


def test_the_score_entries_are_all_that_tell_a_match_from_a_set():
    match, single = (load_game("gaining_gravity", sets_to_win=sets) for sets in (3, 1))
    seen, alone = (game.initial_state().apply(31).observe(0, "planes") for game in (match, single))
    assert np.flatnonzero(seen != alone).tolist() == list(match.observation("planes").score)


@pytest.mark.parametrize("name", ["planes", "afterstate"])
def test_every_environment_shows_the_same(game, name):
    aec = GravityAEC(game, name)
    aec.reset(seed=0)
    seen = aec.observe(aec.agent_selection)["observation"]
    assert np.array_equal(seen, aec.game_state().observe(observation=name))
    single = gymnasium.make(gym_id(game), observation=name, **game.options_dict())
    seen = single.reset(seed=0)[0]
    assert np.array_equal(seen, single.unwrapped.game_state().observe(observation=name))
    settings = {"observation": name, "autoreset_mode": "same_step"} | game.options_dict()
    same, held = (
        gymnasium.make_vec(gym_id(game), 4, **settings | more)
        for more in ({}, {"autoreset_mode": "disabled"})
    )
    assert np.array_equal(same.reset(seed=0)[0], held.reset(seed=0)[0])
    info = {}
    while "final_obs" not in info:
        actions = same.action_masks().argmax(1)
        (seen, *_, info), last = same.step(actions), held.step(actions)[0]
        assert np.array_equal(seen, same.batch.states.observe(name))
    assert np.array_equal(info["final_obs"][info["_final_obs"]], last[info["_final_obs"]])


def test_names_find_the_entries_of_flat_observations():
    def named(state, name, player=None):
        names = state.game.observation(name).names
        return dict(zip(names, state.observe(player, name), strict=True))

    opening = load_game("gaining_gravity").initial_state().apply(31)
    seen = named(opening, "features")
    ones = ("own.piece_0.line_5", "other.piece_0.column_3", "die_0.face_3", "die_1.face_1")
    assert [seen[name] for name in (*ones, "is_mover", "action_1.legal")] == [1] * 6
    seen = named(opening.apply(1).apply(8), "afterstate", 0)
    ones = ("mover.piece_0.line_5", "other.piece_0.line_1", "other.lying_count_10", "load_gap_0")
    assert [seen[name] for name in (*ones, "observer_1")] == [1] * 5

    position = {"spaces": [4, 10, 12], "heights": [0, 0, 0], "starter": 0, "mover": 0}
    position |= {"green": [2, 8, 9], "yellow": [1, 3, 5]}
    state = load_game("gravity_delta", players=3).state_from_dict(position)
    seen = named(state, "board")
    assert [seen[name] for name in ("seat_2.gap", "green_1", "seat_0.is_starter")] == [1] * 3
    seen = named(state, "afterstate")
    ones = ("mover_0.space_4", "mover_2.to_home_18", "mover_2.pull_-1", "mover_2.to_mover_1.gap_-3")
    assert [seen[name] for name in (*ones, "observer_0")] == [1] * 5


def corner(states, players):
    return states.observe("planes", players)[:, :2, :3]


def test_a_users_function_gets_numbered_names_or_gives_its_own(monkeypatch):
    name = f"{__name__}:corner"
    games = [load_game("gaining_gravity", max_turns=turns) for turns in (771, 772, 773)]
    kind = games[0].observation(name)
    assert (kind.shape, kind.names) == ((2, 3, 7), ("channel_0", "channel_1"))
    monkeypatch.setattr(corner, "names", ["mine", "theirs"], raising=False)
    assert games[1].observation(name).names == ("mine", "theirs")
    monkeypatch.setattr(corner, "names", ["mine"])
    with pytest.raises(InputError, match=r"needs a list of 2 different names, not \['mine'\]"):
        games[2].observation(name)


@pytest.mark.parametrize(
    ("name", "options", "digest"),
    [
        ("gaining_gravity", {}, "de8a04f253327522"),
        ("two_pieces", {"sideways": True}, "4c026ff135afd9ed"),
        ("gravity_delta", {"players": 3}, "e6109545a5409e0d"),
        ("gravity_delta", {}, "a1c16ff7d9196117"),
    ],
)
def test_planes_never_change(name, options, digest):
    seen = decisions(load_game(name, **options), 200, 45).observe("planes")
    assert hashlib.sha256(seen.tobytes()).hexdigest()[:16] == digest
