import copy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import gymnasium
import numpy as np
import pygame
import pytest
from hypothesis import given, settings
from pettingzoo.test import render_test
from PIL import Image

from gravity_cli.playing.session import Session
from gravity_env import load_game, make_bot, read_record
from gravity_env.envs.aec import GravityAEC
from gravity_env.envs.rendering import RENDERING
from gravity_env.pictures.look import PLAYERS, emblem
from gravity_env.pictures.scene import Box, Line, Text
from gravity_training import make_vec_env
from tests.conftest import gym_id, random_legal
from tests.strategies import any_game

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setitem(RENDERING, "render_fps", 1000)


def history(game, most=10_000):
    session = Session(game, [make_bot("greedy", game)] * game.num_players, seed=1)
    while session.mover and len(session.history.frames) < most:
        session.advance()
    return session.history


def corners(shape):
    if isinstance(shape, Box):
        return np.add(shape.centre, np.outer([-0.5, 0.5], [shape.width, shape.height]))
    return np.array([shape.at] if isinstance(shape, Text) else shape.points)


def words(scene):
    return [shape.words for shape in scene.shapes if isinstance(shape, Text)]


@settings(max_examples=16, derandomize=True, deadline=None)
@given(any_game())
@pytest.mark.parametrize("narrow", [False, True])
def test_under_any_options_all_is_inside_and_each_move_has_spots_of_its_own(narrow, game):
    told, sizes = history(game, 60), set()
    for number in {*range(0, len(told.frames), 5), len(told.frames) - 1}:
        scene, legal = told.picture(number, narrow), told.frames[number].state.legal_actions()
        points = np.concatenate([corners(shape) for shape in scene.all_shapes()])
        assert ((points >= 0) & (points <= (scene.width, scene.height))).all()
        assert "".join(words(scene)).isascii()
        assert sorted(scene.spots) == legal
        assert len({frozenset(spots) for spots in scene.spots.values()}) == len(legal)
        assert len({len(spots) for spots in scene.spots.values()}) <= 1
        assert bool(scene.prompt) == bool(legal)
        spots = {spot for of_action in scene.spots.values() for spot in of_action}
        assert len({scene.labels[spot] for spot in spots}) == len(spots)
        sizes.add((scene.width, scene.height))
    assert len(sizes) == 1
    assert not np.remainder(sizes.pop(), 2).any()


@pytest.mark.parametrize("draw", ["picture", "narrow_picture"])
def test_after_a_click_in_doubles_the_prompt_says_who_lands_where(draw):
    """Orange has doubles of 3 on space 3, with Cyan riding. Pink is on 9, and home is on 12."""
    game = load_game("short")
    state = game.state_from_dict(
        {"spaces": [3, 3, 9], "heights": [0, 1, 0], "green": [0, 1, 1], "yellow": [0, 2, 2]}
        | {"starter": 0, "mover": 0, "doubles": 3, "round": 2, "winner": None}
    )
    scene = getattr(game, draw)(state)
    prompts = {scene.labels[spot]: prompt for spot, prompt in scene.prompts.items()}
    assert prompts["Orange"] == (
        "Pick where you land: the Black Hole (your riders go to space 6) "
        "or space 6 (your riders go to the Black Hole)."
    )
    assert prompts["Pink"] == "Pick where Pink lands: the Home Ship (Pink wins) or space 6."
    assert prompts["The Black Hole"] == (
        "Pick who lands on the Black Hole: Cyan or yourself (your riders go to space 6)."
    )


def test_players_differ_by_shape_as_well_as_by_colour():
    assert len({repr(emblem(player, (0, 0), 10, None)) for player in range(4)}) == 4


def test_a_piece_is_painted_on_the_spot_that_was_clicked():
    game = load_game("gaining_gravity")
    state = game.initial_state().apply(31)
    for action, (spot,) in game.picture(state).spots.items():
        x, y = map(round, spot.centre)
        assert "#" + state.apply(action).to_image()[y, x - 16].tobytes().hex() == PLAYERS[0]


def test_a_won_set_is_shown_before_the_board_is_cleared():
    told = history(load_game("gaining_gravity", sets_to_win=2))
    first, *_, last = (n for n, frame in enumerate(told.frames) if frame.state.is_terminal)
    assert any("wins the set" in text for text in words(told.picture(first)))
    assert any("wins the match" in text for text in words(told.picture(last)))
    assert told.picture(first + 1) == told.game.picture(told.frames[first + 1].state)


def test_a_state_draws_itself_in_a_notebook(game):
    throw = game.initial_state()
    for state in (throw, throw.apply(throw.chance_outcomes()[0][0]), throw.sample_chance(0)):
        texts = "".join(ElementTree.fromstring(state._repr_svg_()).itertext())
        assert ("A throw is due" in texts) == state.is_chance


@pytest.mark.parametrize("name", ["gaining_gravity", "gravity_delta"])
def test_pettingzoos_render_test(name):
    assert set(GravityAEC(name).metadata["render_modes"]) == {"ansi", "rgb_array", "human"}
    render_test(lambda **settings: GravityAEC(name, **settings))


def test_the_aec_frame_marks_the_last_move_and_forgets_it_on_reset():
    env = GravityAEC("gaining_gravity", render_mode="rgb_array")
    env.reset(seed=0)
    before = env.game_state()
    env.step(before.legal_actions()[0])
    after = env.game_state()
    assert (env.render() == after.to_image([before])).all()
    lines = [
        sum(isinstance(s, Line) for s in env.game.picture(after, t).shapes) for t in ([], [before])
    ]
    assert lines[1] == lines[0] + 1
    env.reset(seed=1)
    assert (env.render() == env.game_state().to_image()).all()


@pytest.mark.parametrize("mode", ["same_step", "next_step"])
def test_a_vector_frame_carries_no_marks_into_a_new_game(mode):
    options = {"track_length": 5, "autoreset_mode": mode, "render_mode": "rgb_array"}
    envs, rng = (
        gymnasium.make_vec("gravity_env/GravityDelta-v0", 2, **options),
        np.random.default_rng(0),
    )
    _, info = envs.reset(seed=0)
    done = False
    while not done:
        _, _, (done, _), _, info = envs.step(random_legal(info["action_mask"], rng))
    if mode == "next_step":
        assert (envs.render()[0] != envs.batch.states[0].to_image()).any()
        envs.step(random_legal(info["action_mask"], rng))
    assert (envs.render()[0] == envs.batch.states[0].to_image()).all()


def test_human_shows_the_frame_in_a_window_without_being_asked():
    env = gymnasium.make("gravity_env/GravityDelta-v0", render_mode="human", players=3)
    env.reset(seed=0)
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert (shown == env.unwrapped.game_state().to_image()).all()
    assert copy.deepcopy(env).render() is None
    env.close()
    assert not pygame.display.get_init()


def test_record_video_and_sb3_get_frames(tmp_path):
    game = load_game("gravity_delta", track_length=6)
    env = gymnasium.make(gym_id(game), render_mode="rgb_array", track_length=6)
    with gymnasium.wrappers.RecordVideo(env, str(tmp_path / "video"), fps=2) as recording:
        recording.reset(seed=0)
        recording.step(0)
    assert next(tmp_path.glob("video/*.mp4")).stat().st_size > 5000
    envs = make_vec_env(game, 4, render_mode="rgb_array")
    envs.reset()
    assert envs.render().shape[1:] == (2 * 720, 3)


def test_a_gif_has_a_frame_for_each_decision(gravity):
    record = DATA / "gravity_delta_record_v1.jsonl"
    assert gravity("replay", record, "--gif", "a game.gif")[0] == 0
    told, gif = next(read_record(record)).history(), Image.open("a game.gif")
    assert gif.n_frames == len(told.frames) == len(told.actions) + 1
    gif.seek(gif.n_frames - 1)
    expected = told.frames[-1].state.to_image([frame.state for frame in told.frames[-9:-1]])
    assert np.abs(np.array(gif.convert("RGB"), int) - expected).mean() < 2
    assert "exists already" in gravity("replay", record, "--gif", "a game.gif")[2]


def test_drawing_libraries_are_imported_only_when_used():
    code = "import sys, gravity_env; print({'PIL', 'pygame', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
