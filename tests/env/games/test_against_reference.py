"""The engine and the plain rules in tests/reference play the same games and must never differ."""

import random
from itertools import islice, pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gravity_env
from tests.reference import gaining_gravity, gravity_delta, levels
from tests.strategies import gaining_gravity_options, gravity_delta_options, with_levels

REFERENCES = {"gaining_gravity": gaining_gravity, "gravity_delta": gravity_delta}
BOARDS = {
    "gaining_gravity": levels.gaining_gravity_board,
    "gravity_delta": levels.gravity_delta_board,
}
OPTIONS = {"gaining_gravity": gaining_gravity_options(), "gravity_delta": gravity_delta_options()}

FEW_PREY = [". P . .", ". . . .", ". . . .", "2 . . .", ". . 1 ."]
CROWDED = ["P 1 P", "2 . 1", "1 P 3", ". 1 .", ". . ."]
# So narrow that most legs are straight, which keeps a deep search affordable.
TINY = [". P .", ". . .", ". . .", ". 2 .", "1 . ."]

seeds = st.integers(0, 2**32)


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


def reference_for(name, options):
    plain = REFERENCES[name]
    return levels.WithLevels(plain, BOARDS[name]) if options.get("num_levels") else plain


def assert_same(game, state, reference, options, node):
    kind = reference.kind(options, node)
    assert state.is_chance == (kind == "chance")
    assert state.is_terminal == (kind == "won")
    assert state.is_truncated == (kind == "truncated")
    assert state.returns == pytest.approx(tuple(reference.returns(options, node)))
    if kind == "chance":
        outcomes, chances = zip(*sorted(state.chance_outcomes()), strict=True)
        expected = dict(reference.chance_outcomes(options, node))
        assert list(outcomes) == list(expected)
        assert list(chances) == pytest.approx(list(expected.values()))
        return
    assert state.to_dict() == reference.position(node)
    assert state.legal_actions() == reference.legal_actions(options, node)
    assert game.state_from_dict(state.to_dict()) == state
    if kind == "decision":
        assert state.current_player == node["mover"]


def play(name, options, seed, favoured=()):
    """Play at random on both sides, comparing them. Yields (state, node, the action to come).

    A `favoured` action is played whenever one is legal.
    """
    reference, rng = reference_for(name, options), random.Random(seed)
    game = gravity_env.load_game(name, **options)
    state, node = game.initial_state(), reference.initial(options)
    while True:
        assert_same(game, state, reference, options, node)
        kind = reference.kind(options, node)
        if kind == "chance":
            outcomes, chances = zip(*reference.chance_outcomes(options, node), strict=True)
            (action,) = rng.choices(outcomes, chances)
            following = reference.throw(options, node, action)
        elif kind == "decision":
            legal = reference.legal_actions(options, node)
            action = rng.choice([each for each in legal if each in favoured] or legal)
            following = reference.apply(options, node, action)
        else:
            yield state, node, None
            return
        yield state, node, action
        state, node = state.apply(action), following


def assert_same_best_actions(name, options, seed, bot, count, wanted=lambda node: True):
    """Compare a bot with the reference at `count` of a random game's `wanted` decisions."""
    reference = reference_for(name, options)
    agent = gravity_env.make_bot(bot, gravity_env.load_game(name, **options))
    yardstick, _, depth = bot.partition(":depth=")
    decisions = [
        (state, node)
        for state, node, _ in islice(play(name, options, seed), 60)
        if reference.kind(options, node) == "decision" and wanted(node)
    ]
    for state, node in random.Random(seed).sample(decisions, min(count, len(decisions))):
        expected = reference.best_actions(options, node, yardstick, int(depth or 2))
        assert agent.best_actions(state) == expected, reference.position(node)
    return len(decisions)


def is_second_leg(node):
    return node["moved_piece"] is not None


def gaining_gravity_events(steps):
    for (state, before, _), (_, after, _) in pairwise(steps):
        if after["sets"] != before["sets"] and after["winner"] is None:
            yield "next set"
        elif after["turn"] > before["turn"] and after["winner"] is None:
            if state.is_chance:
                yield "pass"
            elif not is_second_leg(before):
                yield "lost die"
    _, end, _ = steps[-1]
    if end["winner"] is None:
        yield "truncated"
    else:
        yield end["reason"] if end["winner"] == end["mover"] else "tilt against the mover"


def gravity_delta_ending(steps):
    (_, _, action), (_, end, _) = steps[-2:]
    if end["winner"] is None:
        return "truncated"
    if action < 16:
        return "alone" if max(end["spaces"]) not in sorted(end["spaces"])[:-1] else "with riders"
    return {22: "pushed home", 23: "home by pushing"}.get(action, "shoved home")


def test_gaining_gravity_games_agree_through_every_way_to_end():
    variants = [
        ({"max_turns": 150}, 1),
        ({"sets_to_win": 1, "max_turns": 10}, 3),
        ({"layout": FEW_PREY, "sets_to_win": 1, "max_turns": 60}, 8),
        ({"layout": FEW_PREY, "sets_to_win": 2, "carry": False, "sideways": True}, 2),
        ({"layout": CROWDED, "sets_to_win": 1, "counterweight": 99, "max_turns": 80}, 4),
        ({"layout": CROWDED, "sets_to_win": 2, "counterweight": 2, "split_dice": True}, 8),
        ({"layout": TINY, "sets_to_win": 1, "counterweight": 99, "max_turns": 80}, 8),
    ]
    seen = set()
    for changes, games in variants:
        for seed in range(games):
            steps = list(play("gaining_gravity", gaining_gravity.DEFAULTS | changes, seed))
            seen.update(gaining_gravity_events(steps))
    endings = {"knock", "home", "tilt", "tilt against the mover", "truncated"}
    assert seen == endings | {"pass", "lost die", "next set"}


@pytest.mark.parametrize("players", [3, 4])
def test_gravity_delta_games_agree_through_every_way_to_end(players):
    variants = [({}, 3), ({"max_rounds": 2}, 3), ({"track_length": 5}, 200)]
    seen = set()
    for changes, games in variants:
        options = gravity_delta.DEFAULTS | {"players": players} | changes
        for seed in range(games):
            # Left to chance, a win by a push takes many hundreds of games to come up.
            steps = list(play("gravity_delta", options, seed, favoured=(22, 23)))
            seen.add(gravity_delta_ending(steps))
    wins = {"alone", "with riders", "shoved home", "pushed home", "home by pushing"}
    assert seen == wins | {"truncated"}


@pytest.mark.parametrize("name", REFERENCES)
def test_the_defaults_agree(name):
    reference = REFERENCES[name]
    game = gravity_env.load_game(name)
    state = game.initial_state()
    for _, node, action in islice(play(name, reference.DEFAULTS, seed=0), 300):
        assert_same(game, state, reference, reference.DEFAULTS, node)
        if action is not None:
            state = state.apply(action)


@examples(50)
@given(gaining_gravity_options(), seeds)
def test_gaining_gravity_agrees_under_any_options(options, seed):
    list(islice(play("gaining_gravity", options, seed), 100))


@examples(40)
@given(gravity_delta_options(), seeds)
def test_gravity_delta_agrees_under_any_options(options, seed):
    list(islice(play("gravity_delta", options, seed), 100))


@pytest.mark.parametrize("bot", ["greedy", "lookahead:depth=1"])
@examples(20)
@given(gaining_gravity_options(), seeds)
def test_gaining_gravity_one_turn_bots_agree_under_any_options(bot, options, seed):
    assert_same_best_actions("gaining_gravity", options, seed, bot, count=10)


@pytest.mark.parametrize(
    ("changes", "count"),
    [
        ({}, 3),
        ({"layout": FEW_PREY, "counterweight": 2, "max_turns": 10}, 8),
        ({"layout": TINY, "carry": False, "sideways": True}, 8),
        ({"layout": TINY}, 12),
        ({"layout": ["P.P", "...", "...", ".2.", "1.."], "split_dice": True}, 2),
    ],
)
def test_gaining_gravity_lookahead_agrees(changes, count):
    options = gaining_gravity.DEFAULTS | changes
    assert assert_same_best_actions("gaining_gravity", options, 1, "lookahead", count) >= count


@examples(8)
@given(gaining_gravity_options(), seeds)
def test_gaining_gravity_lookahead_agrees_on_second_legs_under_any_options(options, seed):
    # The reference takes seconds over three pieces that share the dice.
    options = options | {"split_dice": False}
    assert_same_best_actions("gaining_gravity", options, seed, "lookahead", 1, is_second_leg)


def test_gaining_gravity_lookahead_agrees_three_turns_deep():
    options = gaining_gravity.DEFAULTS | {"layout": TINY, "counterweight": 2}
    bot = "lookahead:depth=3"
    assert assert_same_best_actions("gaining_gravity", options, 0, bot, 1, is_second_leg) >= 1


@pytest.mark.parametrize("bot", ["greedy", "lookahead"])
@examples(20)
@given(gravity_delta_options(), seeds)
def test_gravity_delta_bots_agree_under_any_options(bot, options, seed):
    assert_same_best_actions("gravity_delta", options, seed, bot, count=12)


@pytest.mark.parametrize("name", REFERENCES)
@examples(25)
@given(st.data(), seeds)
def test_games_and_greedy_agree_on_levels_under_any_options(name, data, seed):
    options = data.draw(with_levels(OPTIONS[name]))
    list(islice(play(name, options, seed), 100))
    assert_same_best_actions(name, options, seed, "greedy", count=5)


@pytest.mark.parametrize("name", REFERENCES)
def test_whole_games_and_lookahead_agree_on_levels(name):
    options = REFERENCES[name].DEFAULTS | {"num_levels": 10, "start_level": 33}
    for seed in range(3):
        *_, (end, _, _) = play(name, options, seed)
        assert end.is_terminal
    assert assert_same_best_actions(name, options, 1, "lookahead", 2) >= 2
