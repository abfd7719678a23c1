"""A prompt holds the whole position and the game's own rules, and its notation reads back."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from examples.pig import Pig
from gravity_env import InputError, check_game, load_game, register_game, text
from gravity_env.authoring import Wording
from tests import strategies

GAINING = strategies.gaining_gravity_options()
DELTA = strategies.gravity_delta_options()
GAMES = st.one_of(
    (GAINING | strategies.with_levels(GAINING)).map(lambda o: load_game("gaining_gravity", **o)),
    (DELTA | strategies.with_levels(DELTA)).map(lambda o: load_game("gravity_delta", **o)),
)


def random_decisions(game, seed, count):
    rng = np.random.default_rng(seed)
    state = game.initial_state()
    for _ in range(count):
        state = state.sample_chance(rng)
        if state.current_player is None:
            state = game.initial_state()
            continue
        yield state
        state = state.apply(int(rng.choice(state.legal_actions())))


def numbers(words):
    return [int(number) for number in re.findall(r"-?\d+", words)]


def delta_from_words(words, game):
    players = range(game.num_players)
    round_number, starter, mover = numbers(re.search(r"Round .*", words)[0])
    markers = [numbers(line)[1:] for line in re.findall(r"^Player .*", words, re.MULTILINE)]

    def height(player):
        return 1 + height(markers[player][1]) if markers[player][1:] else 0

    def faces(colour, smallest):
        line = re.search(rf"{colour} dice left.*", words)[0]
        shown = dict(map(numbers, re.findall(r"d\d+ shows \d+", line)))
        return [shown.get(smallest + 2 * die, 0) for die in players]

    return {
        "spaces": [marker[0] for marker in markers],
        "heights": [height(player) for player in players],
        "green": faces("green", 6),
        "yellow": faces("yellow", 4),
        "starter": starter,
        "mover": mover,
        "doubles": sum(numbers("".join(re.findall(r"push by \d+", words)))),
        "round": round_number - 1,
    }


def gaining_from_words(words, game):
    turn, mover = numbers(re.search(r"Turn .*", words)[0])

    def on_the_board(line, column):
        return [-line, game.options.width - 1 - column] if mover else [line, column]

    def side(whose):
        pieces, prey = [], []
        for found in re.findall(rf"{whose} piece.* is on (.*)", words):
            line, column = on_the_board(*numbers(found)[:2])
            pieces.append({"line": line, "column": column, "carrying": numbers(found)[2:]})
        for found in re.findall(rf"{whose} prey on (.*)", words):
            line, *rest = numbers(found)
            pairs = zip(rest[::2], rest[1::2], strict=True)
            prey += [[*on_the_board(line, column), weight] for column, weight in pairs]
        banked = numbers(" ".join(re.findall(rf"{whose} blue line .* weight (.*)", words)))
        return pieces, sorted(prey), banked

    order = slice(None, None, -1 if mover else 1)
    pieces, prey, banked = zip(*[side("Your"), side("Your rival's")][order], strict=True)
    task = words.splitlines()[-1]
    is_first_leg = "threw" in task
    left = [numbers(task)[-1], 0][:: 1 if "first die" in task else -1]
    return {
        "pieces": pieces,
        "prey": prey,
        "banked": banked,
        "mover": mover,
        "dice": numbers(task) if is_first_leg else left,
        "moved_piece": None if is_first_leg else [*numbers(task)[:-1], 0][0],
        "sets": (numbers("".join(re.findall(r"Sets won.*", words))) or [0, 0])[order],
        "turn": turn - 1,
    }


def section(prompt, heading):
    return prompt.split(f"{heading}:\n")[1].split("\n\n")[0]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(GAMES, st.integers(0, 2**32))
def test_every_legal_move_reads_back_and_a_prompt_gives_back_its_position(game, seed):
    from_words = delta_from_words if game.name == "gravity_delta" else gaining_from_words
    for state in random_decisions(game, seed, 30):
        notations = text.moves(state)
        assert list(notations) == state.legal_actions()
        for action, notation in notations.items():
            assert text.parse(state, notation) == action
            assert text.parse(state, f"Let me see.\n**Move:** {notation.title()}.") == action

        words = section(text.prompt(state), "Position")
        position = from_words(words, game)
        if game.levels:
            position["level"] = numbers(words)[0]
        assert game.state_from_dict(position) == state


@pytest.mark.parametrize("name", ["miniature", "short"])
def test_positions_that_differ_never_share_a_prompt(name):
    """On these small boards, many positions differ in one detail."""
    states = set(random_decisions(load_game(name), 0, 2000))
    assert len({text.prompt(state) for state in states}) == len(states) > 1000


def test_a_leg_goes_where_the_rules_say_from_either_seat():
    steps = {"forward": (-1, 0), "back": (1, 0), "left": (0, -1), "right": (0, 1)}

    def own_square(state):
        return numbers(re.search(r"Your piece is on (.*)", text.prompt(state))[1])[:2]

    checked = set()
    for state in random_decisions(load_game("publisher", sets_to_win=1), 0, 60):
        for action, notation in text.moves(state).items():
            after = state.apply(action)
            if after.current_player == state.current_player:
                direction, face = notation.split()
                step = np.sum([steps[word] for word in direction.split("-")], axis=0)
                assert own_square(after) == (own_square(state) + int(face) * step).tolist()
                checked.add((state.current_player, direction))
    assert len(checked) == 16


def test_the_stated_moment_is_the_sum_that_the_rules_describe():
    for state in random_decisions(load_game("gaining_gravity", piece_weight=2), 0, 200):
        words, moment = section(text.prompt(state), "Position"), 0
        for line, _, *load in map(numbers, re.findall(r"piece is on (.*)", words)):
            moment += line * (2 + sum(load))
        for line, *prey in map(numbers, re.findall(r"prey on (.*)", words)):
            moment += line * sum(prey[1::2])
        for line, *weights in map(numbers, re.findall(r"blue line (.*)", words)):
            moment += line * sum(weights)
        assert f"The moment is {moment}." in words


@pytest.mark.parametrize(
    ("name", "option", "said", "unsaid"),
    [
        (
            "gravity_delta",
            {"players": 3},
            "green d6, d8 and d10 and the yellow d4, d6 and d8",
            "12",
        ),
        ("gravity_delta", {"track_length": 17}, "Space 17 is the Home Ship", "30"),
        ("gravity_delta", {"max_rounds": 44}, "end of round 44", "1000"),
        ("gravity_delta", {"players": 3, "num_levels": 1, "start_level": 7}, "Space 15 is", "30"),
        ("gaining_gravity", {"piece_weight": 4}, "which weighs 4", "weighs 1"),
        ("gaining_gravity", {"counterweight": 3}, "above 21", "49"),
        ("gaining_gravity", {"sideways": True}, "may also go straight left", "No leg goes"),
        ("gaining_gravity", {"carry": False}, "straight to your blue squares", "knock"),
        ("gaining_gravity", {"sets_to_win": 1}, "The game is one set", "Sets won"),
        ("gaining_gravity", {"max_turns": 44}, "after 44 turns", "1000"),
        ("two_pieces", {"split_dice": True}, "Any of your pieces", "same piece"),
        ("two_pieces", {"split_dice": False}, "The same piece must", "Any of your"),
        ("gaining_gravity", {"layout": ".P.\n1.1\n...\n...\n..."}, "columns 0 to 2", "first 7"),
    ],
)
def test_the_rules_follow_each_option(name, option, said, unsaid):
    prompt = text.prompt(load_game(name, **option).initial_state().sample_chance(0))
    assert said in prompt
    assert unsaid not in prompt


def test_a_prompt_applies_no_move_and_lists_the_moves_only_on_request(game, monkeypatch):
    states = list(random_decisions(game, 0, 50))
    monkeypatch.delattr(type(states[0]), "apply")
    for state in states:
        notations = list(text.moves(state).values())
        prompt, listing = text.prompt(state), text.prompt(state, list_moves=True)
        assert not any(notation in prompt for notation in notations)
        assert section(listing, "Legal moves").splitlines() == [f"- {one}" for one in notations]
        assert text.parse(state, prompt) is None  # a model that echoes it has not answered
        assert len(notations) == 1 or text.parse(state, listing) is None


def test_only_a_decision_has_a_prompt():
    opening = load_game("short").initial_state()
    assert (text.moves(opening), text.parse(opening, "green d6 yellow d4")) == ({}, None)
    with pytest.raises(InputError, match="call sample_chance"):
        text.prompt(opening)
    with pytest.raises(InputError, match="Expected a State"):
        text.prompt(opening.sample_chance(0).to_dict())


def test_a_game_of_ones_own_has_a_prompt_with_no_more_code():
    state = load_game("examples.pig:Pig", goal=30).initial_state().sample_chance(1)
    prompt = text.prompt(state)
    for part in ("dare", "goal = 30", "at_stake: ", "- action 1 (player_"):
        assert part in prompt
    assert text.parse(state, "I choose Action #1") == 1
    assert text.parse(state, "Not action 0. I choose action 10.") is None


class Words(Wording):
    words = ("Roll", "wait")

    def notation(self, state, action):
        return self.words[action]


class WaitingPig(Pig):
    name = "waiting_pig"
    wording = Words()


def test_a_game_of_ones_own_may_name_its_moves_even_by_words_that_the_reader_knows(monkeypatch):
    register_game(WaitingPig)
    state = load_game("waiting_pig").initial_state().sample_chance(1)
    assert section(text.prompt(state), "Legal moves") == "- Roll\n- wait"
    assert text.parse(state, "I could roll, and rolling is fun.\nMove: wait") == 1
    assert text.parse(state, "roll or wait") is None
    monkeypatch.setattr(Words, "words", ("roll", "*Roll*"))
    with pytest.raises(InputError, match=r"Words\.notation must give each legal action"):
        text.moves(state)
    with pytest.raises(InputError, match=r"wording\.notation must give each action"):
        check_game("waiting_pig")
