"""Each rule of Gaining Gravity, on a position small enough to work out on paper."""

from collections import Counter

import pytest

import gravity_env

FORWARD, FORWARD_RIGHT, RIGHT, BACK_RIGHT, BACK, BACK_LEFT, LEFT, FORWARD_LEFT = range(8)
HIGH, LOW = 0, 8
SECOND_PIECE = 16

# Player 0's prey are a 2 on (-3, 2) and a 1 on (-3, 4); player 1's a 2 on (3, 4) and a 1 on (3, 2).
SMALL = ["...P...", ".......", "..2.1..", ".......", "......."]
TWO_PIECES = [".P...P.", ".......", "..2.1..", ".......", "......."]
# Player 0's prey is on (-3, 2) and player 1's on (3, 0).
NARROW = [".P.", "...", "..1", "...", "..."]

EXAMPLE = {
    "pieces": [
        [{"line": -3, "column": 2, "carrying": [1]}],
        [{"line": -5, "column": 3, "carrying": []}],
    ],
    "prey": [
        [[-4, 1, 2], [-4, 3, 2], [-4, 5, 2], [-3, 0, 1], [-3, 4, 1], [-3, 6, 1],
         [-2, 1, 1], [-2, 3, 1], [-2, 5, 1]],
        [[2, 1, 1], [2, 3, 1], [2, 5, 1], [3, 0, 1], [3, 2, 1], [3, 4, 1], [3, 6, 1],
         [4, 1, 2], [4, 3, 2], [4, 5, 2]],
    ],
    "banked": [[], []],
    "mover": 0,
    "dice": [3, 1],
    "moved_piece": None,
    "sets": [0, 0],
    "turn": 4,
    "winner": None,
    "reason": None,
}  # fmt: skip


def load(**options):
    return gravity_env.load_game("gaining_gravity", **options)


def piece(line, column, *carrying):
    return {"line": line, "column": column, "carrying": list(carrying)}


def set_up(circles, triangles, dice, *, gone=(), options=None, **fields):
    """A game of one set on SMALL, and a state of it in which the prey on `gone` are picked up."""
    game = load(**{"layout": SMALL, "sets_to_win": 1, **(options or {})})
    start = game.initial_state().apply(21).to_dict()
    pieces = [side if isinstance(side, list) else [side] for side in (circles, triangles)]
    prey = [[each for each in side if tuple(each[:2]) not in gone] for side in start["prey"]]
    moved_piece = 0 if 0 in dice else None
    position = {**start, "pieces": pieces, "prey": prey, "dice": dice, "moved_piece": moved_piece}
    return game, game.state_from_dict(position | fields)


def state_of(*args, **kwargs):
    return set_up(*args, **kwargs)[1]


def play(state, *actions):
    for action in actions:
        state = state.apply(action)
    return state


def after(state, *actions):
    """The position after some legs, with a 2 and a 1 thrown if another turn begins."""
    state = play(state, *actions)
    return (state.apply(21) if state.is_chance else state).to_dict()


def result(state, *actions):
    position = after(state, *actions)
    return position["winner"], position["reason"]


def choices(bot, game, state):
    return {gravity_env.make_bot(bot, game, seed=seed).act(state) for seed in range(60)}


class TestBoard:
    def test_the_default_layout_has_one_piece_and_ten_prey_each(self):
        position = load().initial_state().apply(31).to_dict()
        circles_prey = sorted([*EXAMPLE["prey"][0], [-3, 2, 1]])
        assert position == EXAMPLE | {
            "pieces": [[piece(5, 3)], [piece(-5, 3)]],
            "prey": [circles_prey, EXAMPLE["prey"][1]],
            "turn": 0,
        }

    def test_the_positive_half_is_the_layout_turned_round_with_the_owners_swapped(self):
        game = load(layout=["P...", "..3.", "....", "....", "5..."])
        position = game.initial_state().apply(21).to_dict()
        assert position["pieces"] == [[piece(5, 3)], [piece(-5, 0)]]
        assert position["prey"] == [[[-4, 2, 3], [-1, 0, 5]], [[1, 3, 5], [4, 1, 3]]]

    def test_pieces_are_numbered_in_reading_order_and_mirrored_ones_share_a_number(self):
        game = load(layout=[".P.P", "....", "P...", "....", "..1."])
        assert game.initial_state().apply(21).to_dict()["pieces"] == [
            [piece(5, 2), piece(5, 0), piece(3, 3)],
            [piece(-5, 1), piece(-5, 3), piece(-3, 0)],
        ]

    def test_spaces_in_a_layout_are_optional(self):
        spaced = load(layout=[" ".join(row) for row in SMALL])
        assert after(spaced.initial_state()) == after(load(layout=SMALL).initial_state())

    def test_a_lopsided_layout_still_starts_in_balance(self):
        game = load(layout=["999", "P..", "...", "...", "..."], counterweight=1, sets_to_win=1)
        assert result(game.initial_state(), 21, HIGH + FORWARD, LOW + BACK) == (None, None)


class TestLegs:
    def test_a_throw_is_two_six_sided_dice(self):
        state = play(state_of(piece(5, 3), piece(-5, 3), [0, 1]), LOW + FORWARD)
        equal = dict.fromkeys([11, 22, 33, 44, 55, 66], 1 / 36)
        unequal = [21, 31, 32, 41, 42, 43, 51, 52, 53, 54, 61, 62, 63, 64, 65]
        expected = equal | dict.fromkeys(unequal, 2 / 36)
        assert dict(state.chance_outcomes()) == pytest.approx(expected)

    @pytest.mark.parametrize(("die", "line", "dice"), [(HIGH, 1, [0, 1]), (LOW, 4, [4, 0])])
    def test_either_die_may_go_first_and_moves_exactly_its_number(self, die, line, dice):
        position = after(state_of(piece(5, 3), piece(-5, 3), [4, 1]), die + FORWARD)
        assert position["pieces"][0] == [piece(line, 3)]
        assert (position["dice"], position["mover"], position["moved_piece"]) == (dice, 0, 0)

    def test_the_turn_passes_after_the_second_leg(self):
        state = state_of(piece(5, 3), piece(-5, 3), [4, 1], turn=6)
        state = play(state, HIGH + FORWARD, LOW + FORWARD, 52)
        position = state.to_dict()
        assert state.current_player == 1
        assert (position["dice"], position["moved_piece"], position["turn"]) == ([5, 2], None, 7)

    def test_equal_dice_are_two_legs_and_the_first_is_offered_on_die_0_only(self):
        state = state_of(piece(5, 3), piece(-5, 3), [2, 2])
        assert state.legal_actions() == [0, 1, 7]
        assert state.apply(0).legal_actions() == [8, 9, 11, 12, 13, 15]
        assert after(state, 0, 8)["mover"] == 1

    @pytest.mark.parametrize(
        ("direction", "circle", "triangle"),
        [
            (0, (-2, 3), (2, 3)),
            (1, (-2, 5), (2, 1)),
            (2, (0, 5), (0, 1)),
            (3, (2, 5), (-2, 1)),
            (4, (2, 3), (-2, 3)),
            (5, (2, 1), (-2, 5)),
            (6, (0, 1), (0, 5)),
            (7, (-2, 1), (2, 5)),
        ],
    )
    def test_directions_are_from_the_movers_own_seat(self, direction, circle, triangle):
        options = {"sideways": True}
        state = state_of(piece(0, 3), piece(-5, 3), [2, 1], options=options)
        assert after(state, direction)["pieces"][0] == [piece(*circle)]
        state = state_of(piece(5, 3), piece(0, 3), [2, 1], options=options, mover=1)
        assert after(state, direction)["pieces"][1] == [piece(*triangle)]

    @pytest.mark.parametrize(
        ("options", "legal"),
        [({}, [0, 1, 3, 4, 5, 7]), ({"sideways": True}, [0, 1, 2, 3, 4, 5, 6, 7])],
    )
    def test_left_and_right_need_the_sideways_option(self, options, legal):
        assert state_of(piece(0, 3), piece(-5, 3), [1, 1], options=options).legal_actions() == legal

    @pytest.mark.parametrize(
        ("options", "legal"),
        [({}, [24, 25, 31]), ({"split_dice": True}, [8, 9, 15, 24, 25, 31])],
    )
    def test_one_piece_moves_both_legs_unless_the_dice_may_be_split(self, options, legal):
        circles, triangles = [piece(5, 5), piece(3, 1)], [piece(-5, 1), piece(-5, 5)]
        state = state_of(circles, triangles, [2, 1], options={"layout": TWO_PIECES, **options})
        state = state.apply(SECOND_PIECE + HIGH + BACK)
        assert state.to_dict()["moved_piece"] == 1
        assert state.legal_actions() == legal

    def test_a_leg_jumps_over_pieces_and_prey_of_both_players(self):
        circles, triangles = [piece(4, 2), piece(2, 2)], [piece(1, 2), piece(-5, 5)]
        state = state_of(circles, triangles, [6, 2], options={"layout": TWO_PIECES})
        position = after(state, HIGH + FORWARD, LOW + FORWARD)
        assert position["pieces"] == [[piece(-4, 2), piece(2, 2)], triangles]
        assert position["prey"] == state.to_dict()["prey"]

    @pytest.mark.parametrize(("line", "legal"), [(5, [8, 9, 15]), (-5, [11, 12, 13])])
    def test_a_leg_may_not_land_beyond_line_5(self, line, legal):
        assert state_of(piece(line, 3), piece(0, 0), [0, 1]).legal_actions() == legal

    @pytest.mark.parametrize(("column", "legal"), [(0, [8, 9, 11, 12]), (6, [8, 12, 13, 15])])
    def test_a_leg_may_not_land_off_the_columns(self, column, legal):
        assert state_of(piece(0, column), piece(-5, 3), [0, 1]).legal_actions() == legal

    def test_a_leg_may_not_land_on_the_opponents_prey(self):
        assert state_of(piece(4, 3), piece(-5, 3), [0, 1]).legal_actions() == [8, 11, 12, 13]

    def test_a_leg_may_not_land_on_another_piece_of_the_movers(self):
        circles, triangles = [piece(5, 5), piece(4, 5)], [piece(-5, 1), piece(-5, 5)]
        state = state_of(circles, triangles, [0, 1], options={"layout": TWO_PIECES})
        assert state.legal_actions() == [9, 15]

    def test_an_illegal_leg_is_refused(self):
        state = state_of(piece(5, 3), piece(-5, 3), [2, 1])
        with pytest.raises(gravity_env.InputError):
            state.apply(HIGH + BACK)

    @pytest.mark.parametrize(("row", "actions"), [("P..", 16), ("PP.", 32), ("PPP", 48)])
    def test_there_are_sixteen_actions_a_piece(self, row, actions):
        assert load(layout=[row, "...", "1..", "...", "..."]).num_actions == actions


class TestPrey:
    def test_landing_on_own_prey_picks_it_up(self):
        position = after(state_of(piece(-1, 2), piece(-5, 3), [2, 1]), HIGH + FORWARD)
        assert position["pieces"][0] == [piece(-3, 2, 2)]
        assert position["prey"][0] == [[-3, 4, 1]]
        assert position["banked"] == [[], []]

    def test_a_piece_carries_several_prey_oldest_first(self):
        state = state_of(piece(-1, 2, 2), piece(-5, 3), [2, 1], gone=[(-3, 2)])
        assert after(state, HIGH + FORWARD_RIGHT)["pieces"][0] == [piece(-3, 4, 2, 1)]

    @pytest.mark.parametrize(
        ("die", "landed", "banked"),
        [(2, piece(-1, 3, 2), []), (3, piece(0, 3), [2]), (4, piece(1, 3), [2])],
    )
    @pytest.mark.parametrize("other_die", [0, 1])
    def test_either_leg_unloads_on_line_0_or_the_own_half(self, other_die, die, landed, banked):
        state = state_of(piece(-3, 3, 2), piece(-5, 3), [die, other_die], gone=[(-3, 2)])
        position = after(state, HIGH + BACK)
        assert position["pieces"][0] == [landed]
        assert position["banked"] == [banked, []]

    def test_player_1_unloads_on_the_negative_half(self):
        state = state_of(piece(5, 3), piece(1, 3, 2), [2, 1], gone=[(3, 4)], mover=1)
        assert after(state, HIGH + BACK)["banked"] == [[], [2]]

    @pytest.mark.parametrize(("weights", "winner"), [([3, 1], None), ([1, 3], 0)])
    def test_prey_fill_line_6_and_then_line_7_in_the_order_picked_up(self, weights, winner):
        # The rest of the board gives 12. The blue squares give 6 * 5 + 7 * 1, or 6 * 3 + 7 * 3.
        state = state_of(
            piece(-1, 1, *weights),
            piece(1, 1),
            [0, 1],
            gone=[(-2, 0), (-2, 1), (-2, 2), (-1, 2)],
            banked=[[1, 1], []],
            options={"layout": [".P.", "...", "...", "131", "1.1"]},
        )
        position = after(state, LOW + BACK)
        assert position["banked"] == [[1, 1, *weights], []]
        assert position["winner"] == winner

    def test_without_carry_prey_goes_straight_to_the_blue_squares(self):
        state = state_of(piece(-1, 2), piece(-5, 3), [2, 1], options={"carry": False})
        position = after(state, HIGH + FORWARD)
        assert position["pieces"][0] == [piece(-3, 2)]
        assert position["banked"] == [[2], []]

    def test_without_carry_a_piece_that_took_prey_cannot_knock(self):
        state = state_of(piece(-1, 2), piece(-4, 2), [2, 1], options={"carry": False})
        assert state.apply(HIGH + FORWARD).legal_actions() == [9, 11, 12, 13, 15]

    def test_without_carry_taking_the_last_prey_wins(self):
        options = {"layout": NARROW, "carry": False}
        state = state_of(piece(-1, 2), piece(-5, 1), [2, 1], options=options)
        assert result(state, HIGH + FORWARD) == (0, "home")


class TestUsingBothDice:
    def test_a_first_leg_that_strands_the_other_die_is_illegal_if_another_does_not(self):
        # A 6 has nowhere to go from line 0, which rules out 8 and 9.
        assert state_of(piece(1, 0), piece(-5, 3), [6, 1]).legal_actions() == [0, 1, 11, 12]

    def test_a_knock_is_complete_though_it_strands_the_other_die(self):
        state = state_of(piece(-1, 3, 1), piece(0, 3), [6, 1], gone=[(-3, 4)])
        assert state.legal_actions() == [4, 8, 9, 12, 15]

    def test_bringing_the_last_prey_home_is_complete_though_it_strands_the_other_die(self):
        state = state_of(piece(-1, 3, 1, 2), piece(-5, 3), [6, 1], gone=[(-3, 2), (-3, 4)])
        assert state.legal_actions() == [4, 8, 9, 11, 12, 13, 15]

    def test_a_leg_that_would_tilt_the_board_is_not_complete_for_that(self):
        # Action 12 would leave the moment at 8, beyond the limit of 7, and the 6 stranded.
        state = state_of(
            piece(-1, 3, 1), piece(-1, 0), [6, 1], gone=[(-3, 4)], options={"counterweight": 1}
        )
        assert state.legal_actions() == [4, 8, 9, 15]

    @pytest.mark.parametrize(("split_dice", "legal"), [(False, False), (True, True)])
    def test_with_split_dice_another_piece_can_complete_a_first_leg(self, split_dice, legal):
        circles, triangles = [piece(1, 0), piece(5, 6)], [piece(-5, 1), piece(-5, 5)]
        options = {"layout": TWO_PIECES, "split_dice": split_dice}
        state = state_of(circles, triangles, [6, 1], options=options)
        assert (LOW + FORWARD in state.legal_actions()) == legal

    def test_a_die_with_no_leg_after_the_first_is_lost(self):
        state = state_of(piece(0, 0), piece(-5, 1), [6, 3], options={"layout": NARROW})
        assert state.legal_actions() == [8]
        position = after(state, 8)
        assert position["pieces"][0] == [piece(-3, 0)]
        assert (position["mover"], position["turn"]) == (1, 1)

    def test_a_throw_with_no_first_leg_passes_the_turn(self):
        state = play(state_of(piece(5, 3), piece(0, 3), [0, 1]), LOW + FORWARD, 66)
        assert state.is_chance
        position = after(state)
        assert position["pieces"] == [[piece(4, 3)], [piece(0, 3)]]
        assert (position["mover"], position["turn"]) == (0, 2)


class TestKnock:
    @pytest.mark.parametrize(
        ("circle", "triangle", "gone", "legal"),
        [
            ([], [], [], False),
            ([1], [1], [(-3, 4), (3, 2)], False),
            ([1], [2], [(-3, 4), (3, 4)], False),
            ([2], [1], [(-3, 2), (3, 2)], True),
            ([1, 2], [2], [(-3, 2), (-3, 4), (3, 4)], True),
        ],
    )
    def test_only_a_strictly_heavier_piece_may_land_on_another(self, circle, triangle, gone, legal):
        state = state_of(piece(-1, 3, *circle), piece(1, 3, *triangle), [2, 1], gone=gone)
        assert (HIGH + BACK in state.legal_actions()) == legal

    def test_a_knock_wins_at_once_and_before_any_unloading(self):
        state = state_of(piece(-1, 3, 1), piece(1, 3), [2, 1], gone=[(-3, 4)], turn=4)
        assert after(state, HIGH + BACK) == {
            "pieces": [[piece(1, 3, 1)], [piece(1, 3)]],
            "prey": [[[-3, 2, 2]], [[3, 2, 1], [3, 4, 2]]],
            "banked": [[], []],
            "mover": 0,
            "dice": [0, 0],
            "moved_piece": None,
            "sets": [1, 0],
            "turn": 5,
            "winner": 0,
            "reason": "knock",
        }

    def test_prey_from_the_first_leg_counts_on_the_second(self):
        state = state_of(piece(-1, 2), piece(-4, 2), [2, 1])
        assert result(state, HIGH + FORWARD, LOW + FORWARD) == (0, "knock")

    def test_prey_unloaded_on_the_first_leg_does_not_count_on_the_second(self):
        state = state_of(piece(-2, 3, 1), piece(1, 3), [2, 1], gone=[(-3, 4)])
        assert state.apply(HIGH + BACK).legal_actions() == [8, 9, 11, 13, 15]

    def test_a_knock_with_the_last_prey_on_the_own_half_is_a_knock(self):
        state = state_of(piece(-1, 3, 1, 2), piece(1, 3), [2, 1], gone=[(-3, 2), (-3, 4)])
        assert result(state, HIGH + BACK) == (0, "knock")

    def test_a_knock_wins_even_if_it_tilts_the_board_the_other_way(self):
        # The moment goes from -2 to -14.
        options = {"counterweight": 1}
        state = state_of(piece(-1, 3, 2), piece(-5, 3), [4, 0], gone=[(-3, 2)], options=options)
        assert result(state, HIGH + FORWARD) == (0, "knock")


class TestHome:
    def test_banking_the_last_prey_wins_at_once(self):
        state = state_of(
            piece(-2, 3, 1), piece(-5, 3), [2, 1], gone=[(-3, 2), (-3, 4)], banked=[[2], []]
        )
        assert result(state, HIGH + BACK) == (0, "home")

    def test_prey_that_another_piece_carries_is_not_home(self):
        circles, triangles = [piece(-2, 3, 1), piece(-1, 0, 2)], [piece(-5, 1), piece(-5, 5)]
        state = state_of(
            circles, triangles, [2, 1], gone=[(-3, 2), (-3, 4)], options={"layout": TWO_PIECES}
        )
        assert result(state, HIGH + BACK) == (None, None)

    def test_home_is_decided_before_tilt(self):
        # The moment ends at 9, beyond the limit of 7.
        options = {"layout": NARROW, "counterweight": 1}
        state = state_of(piece(-1, 1, 1), piece(0, 0), [0, 1], gone=[(-3, 2)], options=options)
        assert result(state, LOW + BACK) == (0, "home")


class TestTilt:
    """While all prey lies where it started, only the pieces add to the moment."""

    @pytest.mark.parametrize(
        ("options", "line", "expected"),
        [
            ({"piece_weight": 7}, 2, (None, None)),  # 49
            ({"piece_weight": 5}, 5, (0, "tilt")),  # 50
            ({"counterweight": 1}, 2, (None, None)),  # 7
            ({"counterweight": 1}, 3, (0, "tilt")),  # 8
        ],
    )
    def test_the_board_tilts_beyond_seven_times_the_counterweight(self, options, line, expected):
        state = state_of(piece(2, 3), piece(line, 0), [2, 1], options=options)
        assert result(state, HIGH + BACK, LOW + BACK) == expected

    def test_the_owner_of_the_heavy_half_wins_whoever_moved(self):
        state = state_of(piece(0, 3), piece(-5, 3), [2, 1], options={"counterweight": 1})
        end = play(state, HIGH + FORWARD, LOW + FORWARD)
        assert result(end) == (1, "tilt")
        assert (end.to_dict()["mover"], end.returns) == (0, (-1, 1))

    def test_tilt_is_not_checked_between_the_legs(self):
        state = state_of(piece(3, 3), piece(3, 0), [2, 1], options={"counterweight": 1})
        assert result(state, HIGH + BACK) == (None, None)
        assert result(state, HIGH + BACK, LOW + FORWARD) == (None, None)

    def test_tilt_is_checked_when_a_lost_die_ends_the_turn(self):
        options = {"layout": NARROW, "counterweight": 1}
        state = state_of(piece(0, 0), piece(-5, 1), [6, 3], options=options)
        assert result(state, LOW + FORWARD) == (1, "tilt")

    @pytest.mark.parametrize(("line", "winner"), [(2, None), (1, 1)])
    def test_carried_prey_weighs_on_its_carriers_line(self, line, winner):
        # The lying prey give 6 and the laden piece ends at -15.
        options = {"counterweight": 1}
        state = state_of(piece(-3, 3, 2), piece(line, 0), [1, 1], gone=[(-3, 2)], options=options)
        assert after(state, HIGH + FORWARD, LOW + FORWARD)["winner"] == winner

    @pytest.mark.parametrize(("line", "winner"), [(4, None), (3, 1)])
    def test_player_1s_banked_prey_weighs_on_line_minus_6(self, line, winner):
        # The lying prey give -6 and the banked 2 gives -12, against a limit of 14.
        state = state_of(
            piece(line, 0),
            piece(1, 3, 2),
            [0, 1],
            gone=[(3, 4)],
            mover=1,
            options={"counterweight": 2},
        )
        assert after(state, LOW + BACK)["winner"] == winner


def about_to_knock(**kwargs):
    """Player 0 wins the set with the higher die backward, and may also play on."""
    return state_of(piece(-1, 3, 1), piece(1, 3), [2, 1], gone=[(-3, 4)], **kwargs)


class TestMatch:
    def test_the_opening_is_one_die_each_with_no_ties(self):
        unequal = [10 * a + b for a in range(1, 7) for b in range(1, 7) if a != b]
        outcomes = dict(load().initial_state().chance_outcomes())
        assert outcomes == pytest.approx(dict.fromkeys(unequal, 1 / 30))

    @pytest.mark.parametrize(("opening", "starter"), [(52, 0), (25, 1)])
    def test_the_higher_die_starts_with_both_numbers(self, opening, starter):
        state = load().initial_state().apply(opening)
        assert (state.current_player, state.to_dict()["dice"]) == (starter, [5, 2])

    def test_the_loser_starts_the_next_set_from_the_layout_with_an_ordinary_throw(self):
        state = about_to_knock(options={"sets_to_win": 3}, sets=[1, 2], turn=8).apply(HIGH + BACK)
        assert (len(state.chance_outcomes()), state.returns) == (21, (0, 0))
        assert state.apply(33).to_dict() == {
            "pieces": [[piece(5, 3)], [piece(-5, 3)]],
            "prey": [[[-3, 2, 2], [-3, 4, 1]], [[3, 2, 1], [3, 4, 2]]],
            "banked": [[], []],
            "mover": 1,
            "dice": [3, 3],
            "moved_piece": None,
            "sets": [2, 2],
            "turn": 0,
            "winner": None,
            "reason": None,
        }

    def test_a_mover_who_tilts_the_set_away_starts_the_next(self):
        options = {"counterweight": 1, "sets_to_win": 2}
        state = state_of(piece(0, 3), piece(-5, 3), [2, 1], options=options)
        position = after(state, HIGH + FORWARD, LOW + FORWARD)
        assert (position["sets"], position["mover"]) == ([0, 1], 0)

    @pytest.mark.parametrize(("won", "returns"), [(1, (0, 0)), (2, (1, -1))])
    def test_the_first_to_three_sets_wins_the_match_and_its_reward(self, won, returns):
        position = about_to_knock().to_dict() | {"sets": [won, 2]}
        state = load(layout=SMALL).state_from_dict(position).apply(HIGH + BACK)
        assert (state.is_terminal, state.returns) == (won == 2, returns)

    def test_a_set_that_reaches_max_turns_truncates_with_no_reward(self):
        state = about_to_knock(options={"max_turns": 10}, turn=9)
        state = play(state, HIGH + FORWARD, LOW + FORWARD)
        position = state.to_dict()
        assert (state.is_truncated, state.is_terminal, state.returns) == (True, False, (0, 0))
        assert (position["turn"], position["mover"], position["dice"]) == (10, 1, [0, 0])

    @pytest.mark.parametrize(("turn", "truncated"), [(998, False), (999, True)])
    def test_max_turns_is_1000_by_default(self, turn, truncated):
        state = play(about_to_knock(turn=turn), HIGH + FORWARD, LOW + FORWARD)
        assert state.is_truncated == truncated

    def test_a_pass_counts_toward_max_turns(self):
        state = state_of(piece(5, 3), piece(0, 3), [0, 1], options={"max_turns": 10}, turn=8)
        assert play(state, LOW + FORWARD, 66).is_truncated

    def test_a_win_on_the_last_turn_is_a_win(self):
        state = about_to_knock(options={"max_turns": 10}, turn=9).apply(HIGH + BACK)
        assert (state.is_terminal, state.is_truncated, state.returns) == (True, False, (1, -1))

    def test_a_set_won_on_the_last_turn_lets_the_match_go_on(self):
        state = about_to_knock(options={"max_turns": 10, "sets_to_win": 2}, turn=9)
        assert state.apply(HIGH + BACK).is_chance


class TestOptions:
    @pytest.mark.parametrize(
        ("name", "lowest", "highest"),
        [
            ("piece_weight", 1, 9),
            ("counterweight", 1, 99),
            ("sets_to_win", 1, 9),
            ("max_turns", 10, 30_000),
        ],
    )
    def test_a_number_must_be_in_its_range(self, name, lowest, highest):
        for value in (lowest, highest):
            assert load(**{name: value}).initial_state().is_chance
        for value in (lowest - 1, highest + 1):
            with pytest.raises(ValueError, match=name):
                load(**{name: value})

    def test_the_largest_layout_is_accepted(self):
        game = load(layout=["PPP.........", "9" * 12, "1" * 12, "." * 12, "." * 12])
        assert [len(side) for side in after(game.initial_state(), 43)["prey"]] == [24, 24]

    @pytest.mark.parametrize(
        "layout",
        [
            pytest.param(["P..", "1..", "...", "..."], id="four rows"),
            pytest.param(["P..", "1..", "...", "...", "...", "..."], id="six rows"),
            pytest.param(["P..", "1...", "...", "...", "..."], id="ragged"),
            pytest.param(["P.", "1.", "..", "..", ".."], id="width 2"),
            pytest.param(["P1" + "." * 11] + ["." * 13] * 4, id="width 13"),
            pytest.param(["...", "1..", "...", "...", "..."], id="no piece"),
            pytest.param(["PPP", "P1.", "...", "...", "..."], id="four pieces"),
            pytest.param(["P..", "...", "...", "...", "..."], id="no prey"),
            pytest.param(["P..", "111", "111", "1..", "..."], id="more prey than blue squares"),
            pytest.param(["P..", "10.", "...", "...", "..."], id="weight 0"),
            pytest.param(["P..", "1x.", "...", "...", "..."], id="unknown mark"),
        ],
    )
    def test_a_layout_outside_the_limits_is_refused(self, layout):
        with pytest.raises(gravity_env.InputError):
            load(layout=layout)


class TestPosition:
    def test_the_worked_example_has_eight_legal_actions(self):
        state = load().state_from_dict(EXAMPLE)
        assert state.to_dict() == EXAMPLE
        assert state.legal_actions() == [3, 4, 8, 9, 11, 12, 13, 15]

    def test_three_back_in_the_worked_example_banks_the_prey(self):
        assert after(load().state_from_dict(EXAMPLE), 4) == EXAMPLE | {
            "pieces": [[piece(0, 2)], [piece(-5, 3)]],
            "banked": [[1], []],
            "dice": [0, 1],
            "moved_piece": 0,
        }

    def test_the_worked_example_is_already_tilted_under_a_limit_of_7(self):
        with pytest.raises(gravity_env.InputError):
            load(counterweight=1).state_from_dict(EXAMPLE)

    @pytest.mark.parametrize(
        "changes",
        [
            pytest.param({"banked": [[1], []]}, id="one prey too many"),
            pytest.param({"pieces": [[piece(-3, 2)], [piece(-5, 3)]]}, id="one prey too few"),
            pytest.param({"pieces": [[piece(-3, 2, 2)], [piece(-5, 3)]]}, id="wrong weight"),
            pytest.param({"pieces": [[piece(0, 2, 1)], [piece(-5, 3)]]}, id="load on line 0"),
            pytest.param({"pieces": [[piece(-5, 3, 1)], [piece(-5, 3)]]}, id="on a piece"),
            pytest.param({"pieces": [[piece(-3, 4, 1)], [piece(-5, 3)]]}, id="on lying prey"),
            pytest.param({"pieces": [[piece(-6, 2, 1)], [piece(-5, 3)]]}, id="on a blue square"),
            pytest.param({"pieces": [[piece(-3, 7, 1)], [piece(-5, 3)]]}, id="off the columns"),
            pytest.param(
                {"prey": [EXAMPLE["prey"][0], [[1, 1, 1], *EXAMPLE["prey"][1][1:]]]},
                id="prey off its square",
            ),
            pytest.param({"dice": [7, 1]}, id="no such face"),
        ],
    )
    def test_a_position_that_does_not_fit_the_layout_is_refused(self, changes):
        with pytest.raises(gravity_env.InputError):
            load().state_from_dict(EXAMPLE | changes)


class TestBots:
    def test_random_is_uniform_over_the_legal_actions(self):
        game, state = set_up(piece(5, 3), piece(-5, 3), [2, 2])
        counts = Counter(
            gravity_env.make_bot("random", game, seed=n).act(state) for n in range(300)
        )
        assert set(counts) == {0, 1, 7}
        assert all(65 < count < 135 for count in counts.values())

    def test_greedy_plans_both_legs_and_prefers_the_heavier_prey(self):
        # Either prey takes both dice to reach; the 2 lies straight ahead.
        assert choices("greedy", *set_up(piece(0, 2), piece(-5, 3), [2, 1])) == {0, 8}

    def test_greedy_with_no_prey_in_reach_weighs_down_its_own_half(self):
        assert choices("greedy", *set_up(piece(2, 3), piece(-5, 3), [2, 1])) == {3, 4, 5, 12}
        as_player_1 = set_up(piece(5, 3), piece(-2, 3), [2, 1], mover=1)
        assert choices("greedy", *as_player_1) == {3, 4, 5, 12}

    @pytest.mark.parametrize(
        ("weight", "best"), [(3, {11, 12, 13}), (4, {8, 11, 12, 13}), (5, {8})]
    )
    def test_greedy_trades_work_left_against_moment(self, weight, best):
        # Banking the 6 saves 7 / 4 of work and leaves 50 more moment: 1.75 + 0.04 * 50 = 3.75.
        # Picking up the prey ahead saves three quarters of (weight + 1).
        layout = ["...P...", "6......", ".......", f"...{weight}...", "......."]
        options = {"layout": layout, "counterweight": 99}
        game, state = set_up(piece(-1, 3, 6), piece(-5, 3), [0, 1], gone=[(-4, 0)], options=options)
        assert choices("greedy", game, state) == best

    @pytest.mark.parametrize("bot", ["greedy", "lookahead"])
    def test_a_won_set_is_worth_more_than_any_prey(self, bot):
        game, state = set_up(
            piece(-2, 2, 1), piece(-1, 2), [0, 1], gone=[(-3, 4)], options={"sets_to_win": 3}
        )
        assert choices(bot, game, state) == {12}

    @pytest.mark.parametrize(("counterweight", "best"), [(7, {8}), (1, {11, 12, 13})])
    def test_greedy_leaves_prey_that_would_lose_the_set(self, counterweight, best):
        options = {"counterweight": counterweight}
        game, state = set_up(piece(-2, 2), piece(-5, 3), [0, 1], options=options)
        assert choices("greedy", game, state) == best

    @pytest.mark.parametrize("turn", [0, 9])
    def test_lookahead_alone_sees_the_reply_even_beyond_max_turns(self, turn):
        # Banking leaves the piece lighter than the opposing one, and a single square from it.
        game, state = set_up(
            piece(-1, 3, 1),
            piece(1, 3, 1),
            [0, 1],
            gone=[(-3, 4), (3, 2)],
            turn=turn,
            options={"max_turns": 10},
        )
        assert choices("greedy", game, state) == {11, 12, 13}
        assert choices("lookahead:depth=1", game, state) == {11, 12, 13}
        assert choices("lookahead", game, state) <= {8, 9, 15}
