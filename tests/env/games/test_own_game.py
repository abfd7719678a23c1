"""A game from outside: its registration, its defaults, and how other processes find it."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env

import gravity_env
from gravity_env import InputError, load_game, register_game
from gravity_env.agents.value_agent import SearchParameters, ValueAgent
from gravity_env.authoring import (
    FLOATS,
    Afterstates,
    BotKind,
    Observation,
    Schema,
    int64,
    register_solver,
    routine,
    rules_record,
    state_record,
)
from gravity_env.games import stored_game
from gravity_env.games.afterstates import afterstates_of
from gravity_env.games.gravity_delta import GravityDelta
from gravity_env.games.registration import game_classes
from gravity_env.solver.delta.problem import DeltaProblem
from gravity_env.solver.problems import problem_of
from tests.env.games import race
from tests.env.games.race import Race, race_with

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")  # tests reuse names
REFERENCE = "tests.env.games.race:Race"


def test_the_version_is_the_installed_one():
    assert gravity_env.__version__ == version("gravity-env")


def test_a_registered_game_has_a_name_and_ids():
    assert register_game(Race) is register_game(Race) is Race
    game = load_game("Little Race")
    assert game == load_game("little_race_v0") == load_game(REFERENCE)
    assert (game.title, game.reference, game.code) == ("Little Race", REFERENCE, REFERENCE)
    assert [kind.name for kind in game_classes.values()] == [
        "gaining_gravity",
        "gravity_delta",
        game.name,
    ]
    assert pettingzoo.make("aec", "gravity_env/little_race-v0").game == game
    assert gymnasium.make_vec("gravity_env/LittleRace-v0", 2).unwrapped.game == game
    check_env(gymnasium.make("gravity_env/LittleRace-v0").unwrapped)


def test_one_of_ours_is_found_by_its_id_and_needs_no_import():
    game = load_game("miniature")
    assert (game.reference, game.code) == ("gaining_gravity_v0", None)


class Needy(Schema):
    size: int


def declared(*types):
    return routine(*types)(lambda rules, state, key: state.no_such_field)


class Misspelt(Schema):
    faults: int = 0


class Loose(Schema):
    fault: int | float | None = 0


class Listed(Schema):
    sizes: list[int] = [1]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"num_players": 5}, "num_players must be a whole number from 2 to 4, not 5"),
        ({"num_actions": 64}, "num_actions must be a whole number from 1 to 63, not 64"),
        ({"state_dtype": state_record(squares=("i8", 31))}, "264 bytes, and the most is 256"),
        ({"state_dtype": np.dtype([("turn", "i8")])}, "state_dtype must start with the common"),
        ({"name": "gravity_delta"}, "'gravity_delta' is taken by gravity_delta_v0"),
        ({"name": "miniature"}, "'miniature' is taken by a shipped variant"),
        ({"name": "My Game"}, "its name must be like my_game"),
        ({"draw_routine": None}, "it lacks draw_routine"),
        ({"apply_routine": print}, "apply_routine must be a function under @routine"),
        ({"estimate_routine": race.board}, r"STATE, FLOATS\), but board \(.*race.py, line"),
        ({"draw_routine": declared(race.RULES, race.STATE, int)}, "is declared otherwise"),
        ({"draw_routine": declared(race.STATE, race.RULES, int64)}, "are no rules_record"),
        ({"draw_routine": declared(rules_record(a="f8"), race.STATE, int64)}, "has other RULES"),
        ({"draw_routine": declared(race.RULES, state_record(), int64)}, "is not state_dtype"),
        ({"bots": {"mine": BotKind(declared(*race.always.arguments))}}, "takes 3 arguments"),
        ({"bots": {"mine": BotKind(race.draw)}}, r"'mine' .*\(RULES, STATE, BOT, int64\)"),
        ({"bots": {"random": BotKind(race.always)}}, "every game has the bot 'random'"),
        ({"observations": {"board": Observation(race.draw, 4)}}, "'board' .*int64, FLOATS"),
        ({"observations": {"board": Observation(race.board, 2, row="a")}}, "num_actions=2"),
        ({"afterstates": Afterstates(race.apply, race.apply, 1, 1)}, "encode .*STATE, INPUTS"),
        (
            {"afterstates": Afterstates(race.apply, race.encode, 3, 3)},
            "a bot called 'greedy'",
        ),
        ({"observations": {}}, "one called 'board'"),
        ({"bots": {"mine": race.always}}, "the bot 'mine' must be a BotKind"),
        ({"Options": dict}, "Options must be a subclass"),
        ({"Options": Needy}, "'size' needs a default"),
        ({"Options": Listed}, "declare a tuple, not a list"),
        ({"Options": Misspelt}, "no option fills the field 'fault' .* Did you mean 'faults'"),
        ({"__init__": lambda *_: 1 / 0}, "ZeroDivisionError"),
    ],
)
def test_what_cannot_work_is_refused(parts, message):
    with pytest.raises(InputError, match=f"Cannot register the game Changed: .*{message}"):
        register_game(race_with(**parts))
    assert len(game_classes) == 2


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (
            {"draw_routine": declared(*race.draw.arguments)},
            r"(?s)cannot compile the routine <lambda> \(.*test_own_game.py, line.*no_such_field",
        ),
        ({"rules_dtype": rules_record()}, r"rules_dtype, or .* the RULES that apply \("),
        ({"build_rules": lambda _: None}, "the array of one that build_rules gives"),
        ({"build_rules": lambda _: {}[3]}, r"(?s)build_rules failed: KeyError.*test_own_game.py"),
    ],
)
def test_what_fails_at_first_use_is_named(parts, message):
    game = load_game(register_game(race_with(**parts)).name)
    with pytest.raises(InputError, match=message):
        gravity_env.evaluate("random", game, "random", games=3)


@pytest.mark.parametrize("value", [20.9, 2**63, None])
def test_an_option_that_its_field_cannot_hold_is_refused(value):
    name = register_game(race_with(Options=Loose)).name
    assert load_game(name, fault=2.0).own_rules["fault"] == 2
    with pytest.raises(InputError, match=f"option fault .* must fit int64, and {value} does not"):
        load_game(name, fault=value)


def test_an_own_build_rules_may_fill_a_field_that_has_no_option():
    def build_rules(self):
        rules = Race.build_rules(self)
        rules["fault"] = 7
        return rules

    game = load_game(register_game(race_with(Options=Misspelt, build_rules=build_rules)).name)
    assert game.own_rules["fault"] == 7


@routine(race.RULES, race.STATE, int64, FLOATS)
def previous_place(rules, state, player, out):
    out[0] = state.places[player - 1]
    return 0


def test_a_routine_counts_a_negative_index_from_the_end():
    kind = race_with(observations={"board": Observation(previous_place, 1)})
    position = {"legal": [0], "mover": 0, "places": [1, 2, 3], "face": 1, "turn": 0}
    state = load_game(register_game(kind).name).state_from_dict(position)
    assert [state.observe(player)[0] for player in range(3)] == [3, 1, 2]


def test_a_class_with_nothing_in_it_is_told_all_that_it_lacks():
    class Empty(gravity_env.Game):
        pass

    lacking = "name, state_dtype, apply_routine, draw_routine, chance_outcomes"
    with pytest.raises(InputError, match=f"it lacks {lacking}"):
        register_game(Empty)


@pytest.mark.parametrize(
    ("name", "message"), [("os:getcwd", "subclass of gravity_env.Game"), ("no_such:Game", "import")]
)
def test_a_reference_to_no_game_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        load_game(name)


def test_a_class_defined_again_replaces_itself_but_not_another():
    register_game(race_with())
    assert type(load_game("little_race")) is not (again := register_game(race_with()))
    assert type(load_game("little_race")) is again
    with pytest.raises(InputError, match=r"is taken by tests\.env\.games\.race:Changed"):
        register_game(Race)


def test_a_stored_game_is_imported_only_with_trust(tmp_path, monkeypatch):
    (tmp_path / "stored_race.py").write_text("from tests.env.games.race import Race")
    monkeypatch.syspath_prepend(tmp_path)
    stored = ("little_race", 0, {}, "stored_race:Race")
    with pytest.raises(InputError, match=r"would import 'stored_race:Race'.*--trust"):
        stored_game(*stored, trust=False)
    with pytest.raises(InputError, match="Unknown game"):
        stored_game("stored_race:Race", 0, {}, None, trust=False)
    assert "stored_race" not in sys.modules
    assert stored_game(*stored, trust=True) == stored_game(*stored, trust=False)
    with pytest.raises(InputError, match="is now little_race_v0"):
        stored_game("little_race", 1, {}, "stored_race:Race", trust=True)


def test_the_defaults_give_words_and_say_what_is_missing():
    game = load_game(REFERENCE)
    state = game.initial_state().apply(3)
    assert game.rules_in_brief() == ["Go on by 2, or by the die.", "The first to 20 wins."]
    assert race_with()(game.options).rules_in_brief() == game.rules_in_brief()
    assert game.describe(state, 1) == "player_0 plays action 1."
    assert "places: [0, 0, 0]\nface: 3" in str(state)
    assert (state._repr_svg_(), game.afterstates) == (None, None)
    for attempt, message in [
        (state.to_image, "has no picture"),
        (lambda: gymnasium.make_vec("gravity_env/LittleRace-v0", render_mode="human"), "'ansi'"),
        (lambda: afterstates_of(game), "has no afterstates"),
        (lambda: gravity_env.solve(game), "has no solver"),
        (lambda: gravity_env.exploitability("random", game), "has no solver"),
    ]:
        with pytest.raises(InputError, match=f"Little Race .*{message}"):
            attempt()


@pytest.mark.parametrize(
    ("bots", "usual"), [([], "random"), (["b", "a"], "b"), (["b", "greedy"], "greedy")]
)
def test_the_usual_bot(bots, usual):
    register_game(race_with(bots=dict.fromkeys(bots, BotKind(race.always))))
    assert load_game("little_race").usual_bot == usual
    assert gymnasium.make("gravity_env/LittleRace-v0").unwrapped.opponents[0].name == usual


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mover": 3}, "mover must be a whole number from 0 to 2"),
        ({"legal": [2]}, "An action must be"),
        ({"legal": []}, "legal lists the actions"),
        ({"phase": "chance"}, "Unknown phase"),
        ({"phase": "won", "legal": []}, "winner must be"),
        ({"face": 300}, "face must fit int8"),
        ({"face": 1.5}, "face must fit int8"),
        ({"face": "3"}, "face must fit int8"),
        ({"places": [1, 2]}, r"places must fit int16 of shape \(3,\)"),
        ({"place": 1}, "Did you mean 'places'"),
    ],
)
def test_the_default_position_is_checked(change, message):
    game = load_game(REFERENCE)
    position = {"legal": [0, 1], "mover": 0, "places": [0, 0, 0], "face": 3, "turn": 0}
    assert game.state_from_dict(position) == game.initial_state().apply(3)
    with pytest.raises(InputError, match=message):
        game.state_from_dict(position | change)


def test_a_game_joins_the_solver_by_registering_a_problem():
    class Copy(GravityDelta):
        name = "copy"

    register_game(Copy)
    game = load_game("copy", players=3, track_length=6)
    with pytest.raises(InputError, match="Copy has no solver"):
        problem_of(game)
    register_solver(Copy, DeltaProblem)
    ours = load_game("gravity_delta", players=3, track_length=6)
    assert problem_of(game).game == game
    assert problem_of(game).positions == problem_of(ours).positions


def test_a_value_network_searches_the_afterstates_of_a_game_from_outside():
    parts = {"afterstates": Afterstates(race.apply, race.encode, 3, 3)}
    game = load_game(register_game(race_with(**parts, bots={"greedy": BotKind(race.always)})).name)
    layers = [(np.eye(3, 6, dtype=np.float32), np.zeros(3, np.float32))]  # ahead is better
    agent = ValueAgent(game, layers, SearchParameters(), False, "ahead")
    assert [agent.act(game.initial_state().apply(face)) for face in (1, 3, 4)] == [0, 1, 1]


SCRIPT = """
if __name__ == "__main__":
    import loky

    game = Pig(Options(goal=30))
    start = game.initial_state().apply(1).apply(4)
    print(game.reference, loky.get_reusable_executor(1).submit(repr, start).result() == repr(start))
"""


def test_a_game_in_the_running_script_reaches_a_worker(tmp_path):
    script = tmp_path / "my_script.py"
    script.write_text((Path(__file__).parents[3] / "examples/pig.py").read_text() + SCRIPT)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert done.stdout == "my_script:Pig True\n", done.stderr
