"""Each rule of Gravity Delta, on a position small enough to work out on paper."""

from collections import Counter

import pytest

import gravity_env

SHOVE_NEXT_FORWARD, SHOVE_NEXT_BACK = 16, 17
PUSH_RIDERS_FORWARD, PUSH_RIDERS_BACK = 22, 23

EXAMPLE = {
    "spaces": [10, 10, 7, 13],
    "heights": [0, 1, 0, 0],
    "green": [2, 5, 9, 4],
    "yellow": [4, 1, 3, 7],
    "starter": 0,
    "mover": 0,
    "doubles": 0,
    "round": 3,
    "winner": None,
}


def load(**options):
    return gravity_env.load_game("gravity_delta", **options)


def set_up(spaces, heights=None, *, options=None, **fields):
    """A game with as many players as `spaces`, and by default a state at the start of a round."""
    players = len(spaces)
    game = load(players=players, **(options or {}))
    position = EXAMPLE | {
        "spaces": spaces,
        "heights": heights or [0] * players,
        "green": [2] * players,
        "yellow": [1] * players,
    }
    return game, game.state_from_dict(position | fields)


def state_of(*args, **kwargs):
    return set_up(*args, **kwargs)[1]


def play(state, *actions):
    for action in actions:
        state = state.apply(action)
    return state


def draft(green, yellow, spaces, heights=None, **kwargs):
    """The state after the starter takes dice that show `green` and `yellow`."""
    others = [1] * (len(spaces) - 1)
    dice = {"green": [green, *others], "yellow": [yellow, *others]}
    return state_of(spaces, heights, **dice, **kwargs).apply(0)


def doubles(number, spaces, heights=None, **kwargs):
    return draft(number, number, spaces, heights, **kwargs)


def last_turn(spaces, **kwargs):
    """Player 2 of three is left with a green 5 and a yellow 1, which are action 10."""
    return state_of(spaces, green=[0, 0, 5], yellow=[0, 0, 1], mover=2, **kwargs)


def spaces_of(state):
    return state.to_dict()["spaces"]


def markers(state):
    position = state.to_dict()
    return position["spaces"], position["heights"]


def choices(bot, game, state):
    return {gravity_env.make_bot(bot, game, seed=seed).act(state) for seed in range(60)}


class TestRound:
    def test_four_players_start_in_the_black_hole(self):
        assert play(load().initial_state(), 2, 6, 8, 10, 12, 1, 2, 3, 4).to_dict() == {
            "spaces": [0, 0, 0, 0],
            "heights": [0, 0, 0, 0],
            "green": [6, 8, 10, 12],
            "yellow": [1, 2, 3, 4],
            "starter": 2,
            "mover": 2,
            "doubles": 0,
            "round": 0,
            "winner": None,
        }

    @pytest.mark.parametrize("players", [3, 4])
    def test_the_first_starter_is_drawn_evenly(self, players):
        outcomes = dict(load(players=players).initial_state().chance_outcomes())
        assert outcomes == pytest.approx(dict.fromkeys(range(players), 1 / players))

    @pytest.mark.parametrize(
        ("players", "dice"), [(4, [6, 8, 10, 12, 4, 6, 8, 10]), (3, [6, 8, 10, 4, 6, 8])]
    )
    def test_each_player_adds_a_green_and_a_yellow_die_numbered_from_1(self, players, dice):
        state = load(players=players).initial_state().apply(0)
        for sides in dice:
            expected = dict.fromkeys(range(1, sides + 1), 1 / sides)
            assert dict(state.chance_outcomes()) == pytest.approx(expected)
            state = state.apply(1)
        assert not state.is_chance

    @pytest.mark.parametrize("players", [3, 4])
    def test_there_are_always_24_actions(self, players):
        assert load(players=players).num_actions == 24

    def test_the_starter_may_take_any_green_with_any_yellow(self):
        assert state_of([0, 0, 0, 0]).legal_actions() == list(range(16))
        assert state_of([0, 0, 0]).legal_actions() == [0, 1, 2, 4, 5, 6, 8, 9, 10]

    def test_a_die_is_taken_only_once(self):
        state = state_of([0, 0, 0], green=[3, 4, 5]).apply(6)
        assert (state.to_dict()["green"], state.to_dict()["yellow"]) == ([3, 0, 5], [1, 1, 0])
        assert state.legal_actions() == [0, 1, 8, 9]
        with pytest.raises(gravity_env.InputError):
            state.apply(4)

    def test_players_draft_in_seat_order_from_the_starter(self):
        state = state_of([0, 0, 0, 0], starter=2, mover=2)
        movers = [play(state, *[0, 5, 10][:drafts]).current_player for drafts in range(4)]
        assert movers == [2, 3, 0, 1]

    def test_the_last_player_is_asked_despite_having_one_choice(self):
        state = play(state_of([0, 0, 0]), 0, 5)
        assert (state.current_player, state.legal_actions()) == (2, [10])

    @pytest.mark.parametrize(("starter", "following"), [(0, 1), (2, 0)])
    def test_the_next_seat_starts_the_next_round_with_new_dice(self, starter, following):
        state = play(state_of([0, 0, 0], starter=starter, mover=starter), 0, 5, 10)
        assert state.is_chance
        position = play(state, 6, 5, 4, 3, 2, 1).to_dict()
        assert (position["green"], position["yellow"]) == ([6, 5, 4], [3, 2, 1])
        assert (position["starter"], position["mover"]) == (following, following)
        assert position["round"] == 4


class TestPull:
    @pytest.mark.parametrize(("spaces", "landing"), [([10, 12, 5], 13), ([10, 15, 8], 7)])
    def test_the_mover_goes_green_minus_yellow_toward_the_nearest_mass(self, spaces, landing):
        assert spaces_of(draft(5, 2, spaces)) == [landing, *spaces[1:]]

    @pytest.mark.parametrize(("spaces", "landing"), [([10, 12, 5], 7), ([10, 15, 8], 13)])
    def test_a_negative_number_goes_against_the_pull(self, spaces, landing):
        assert spaces_of(draft(1, 4, spaces))[0] == landing

    def test_one_near_mass_outpulls_several_far_ones(self):
        assert spaces_of(draft(2, 1, [10, 8, 13, 13], [0, 0, 0, 1]))[0] == 9

    def test_the_home_ship_is_a_mass(self):
        assert spaces_of(draft(2, 1, [26, 21, 20]))[0] == 27

    def test_players_in_the_black_hole_are_not_masses(self):
        assert spaces_of(draft(2, 1, [2, 0, 0]))[0] == 3

    def test_players_on_the_movers_space_are_not_masses(self):
        assert spaces_of(draft(2, 1, [10, 10, 6], [1, 0, 0]))[0] == 9
        assert spaces_of(draft(2, 1, [10, 10, 14], [1, 0, 0]))[0] == 11

    @pytest.mark.parametrize(("spaces", "landing"), [([10, 7, 13], 11), ([27, 24, 5], 26)])
    def test_equally_near_masses_pull_to_the_side_with_more_in_all(self, spaces, landing):
        assert spaces_of(draft(2, 1, spaces))[0] == landing

    def test_every_player_in_a_stack_counts_in_the_tie_break(self):
        assert spaces_of(draft(2, 1, [27, 24, 24], [0, 0, 1]))[0] == 26

    def test_players_in_the_black_hole_do_not_count_in_the_tie_break(self):
        assert spaces_of(draft(2, 1, [10, 7, 13, 0]))[0] == 11

    def test_a_negative_number_goes_against_the_tie_break(self):
        assert spaces_of(draft(1, 2, [10, 7, 13]))[0] == 9

    def test_with_equal_sides_nobody_moves_and_the_dice_are_spent(self):
        position = draft(6, 1, [10, 7, 13, 2]).to_dict()
        assert (position["spaces"], position["mover"]) == ([10, 7, 13, 2], 1)
        assert (position["green"], position["yellow"]) == ([0, 1, 1, 1], [0, 1, 1, 1])

    def test_a_mover_that_is_not_pulled_keeps_its_place_in_a_stack(self):
        state = draft(6, 1, [25, 25, 25, 20], [1, 0, 2, 0])
        assert markers(state) == ([25, 25, 25, 20], [1, 0, 2, 0])

    @pytest.mark.parametrize("start", [0, 2])
    def test_movement_stops_at_the_black_hole(self, start):
        assert spaces_of(draft(1, 4, [start, 9, 12])) == [0, 9, 12]


class TestPiggyback:
    def test_a_player_lands_on_top_of_what_is_there(self):
        assert markers(draft(4, 1, [10, 13, 13], [0, 1, 0])) == ([13, 13, 13], [2, 1, 0])

    def test_a_stack_lands_on_top_in_its_own_order(self):
        state = draft(4, 1, [10, 10, 10, 13], [0, 2, 1, 0])
        assert markers(state) == ([13, 13, 13, 13], [1, 3, 2, 0])

    def test_a_move_carries_those_above_and_leaves_those_below(self):
        assert markers(draft(4, 1, [10, 10, 10], [1, 0, 2])) == ([13, 10, 13], [0, 0, 1])

    def test_a_rider_stays_on_its_carrier_into_the_next_round(self):
        next_round = play(last_turn([0, 14, 10]), 10, 3, 3, 3, 1, 1, 1)
        assert markers(next_round) == ([0, 14, 14], [0, 0, 1])
        assert markers(next_round.apply(0)) == ([0, 16, 16], [0, 0, 1])

    def test_nobody_is_carried_out_of_the_black_hole(self):
        assert markers(draft(4, 1, [0, 0, 0])) == ([3, 0, 0], [0, 0, 0])

    def test_a_stack_comes_apart_in_the_black_hole(self):
        assert markers(draft(1, 4, [2, 2, 0], [0, 1, 0])) == ([0, 0, 0], [0, 0, 0])


class TestDoubles:
    def test_doubles_move_nobody_and_ask_the_same_player_again(self):
        state = doubles(3, [10, 12, 5])
        position = state.to_dict()
        assert (position["spaces"], position["doubles"]) == ([10, 12, 5], 3)
        assert (position["green"], position["yellow"]) == ([0, 1, 1], [0, 1, 1])
        assert state.current_player == 0

    def test_the_second_decision_cannot_be_declined(self):
        assert doubles(3, [10, 12, 5]).legal_actions() == [16, 17, 18, 19]
        assert doubles(3, [10, 12, 5, 6]).legal_actions() == [16, 17, 18, 19, 20, 21]

    def test_doubles_work_where_there_is_no_pull(self):
        assert spaces_of(doubles(2, [10, 7, 13, 2]).apply(SHOVE_NEXT_BACK)) == [10, 5, 13, 2]

    def test_the_turn_passes_after_the_second_decision(self):
        position = doubles(3, [10, 12, 5]).apply(SHOVE_NEXT_BACK).to_dict()
        assert (position["mover"], position["doubles"]) == (1, 0)

    def test_the_round_waits_for_the_last_players_second_decision(self):
        state = state_of([5, 9, 14], green=[0, 0, 3], yellow=[0, 0, 3], mover=2).apply(10)
        assert (state.current_player, state.to_dict()["round"]) == (2, 3)
        assert state.apply(SHOVE_NEXT_BACK).is_chance

    @pytest.mark.parametrize(
        ("action", "spaces"),
        [
            (16, [5, 10, 15, 22]),
            (17, [5, 10, 15, 18]),
            (18, [7, 10, 15, 20]),
            (19, [3, 10, 15, 20]),
            (20, [5, 12, 15, 20]),
            (21, [5, 8, 15, 20]),
        ],
    )
    def test_a_shove_names_its_target_by_seats_after_the_mover(self, action, spaces):
        assert spaces_of(doubles(2, [5, 10, 15, 20], starter=2, mover=2).apply(action)) == spaces

    def test_a_shove_moves_one_marker_and_its_stack_closes_up(self):
        state = doubles(2, [5, 10, 10, 10], [0, 1, 0, 2]).apply(SHOVE_NEXT_FORWARD)
        assert markers(state) == ([5, 12, 10, 10], [0, 0, 0, 1])

    def test_shoving_ones_own_carrier_does_not_move_the_shover(self):
        state = doubles(2, [10, 10, 5], [1, 0, 0]).apply(SHOVE_NEXT_FORWARD)
        assert markers(state) == ([10, 12, 5], [0, 0, 0])

    def test_a_shoved_marker_lands_on_top(self):
        assert markers(doubles(2, [10, 12, 5]).apply(SHOVE_NEXT_BACK)) == ([10, 10, 5], [0, 1, 0])

    def test_a_shove_stops_at_the_black_hole(self):
        assert markers(doubles(4, [10, 2, 0]).apply(SHOVE_NEXT_BACK)) == ([10, 0, 0], [0, 0, 0])

    def test_a_marker_in_the_black_hole_can_only_be_shoved_forward(self):
        assert doubles(2, [10, 0, 5]).legal_actions() == [16, 18, 19]

    def test_only_a_player_with_riders_may_push(self):
        assert doubles(2, [10, 10, 5], [0, 1, 0]).legal_actions() == [16, 17, 18, 19, 22, 23]
        assert doubles(2, [10, 10, 5], [1, 0, 0]).legal_actions() == [16, 17, 18, 19]
        assert doubles(2, [0, 0, 0]).legal_actions() == [16, 18]

    @pytest.mark.parametrize(("action", "spaces"), [(22, [7, 13, 13, 10]), (23, [13, 7, 7, 10])])
    def test_a_push_sends_all_riders_one_way_and_the_mover_the_other(self, action, spaces):
        state = doubles(3, [10, 10, 10, 10], [1, 3, 2, 0]).apply(action)
        assert markers(state) == (spaces, [0, 1, 0, 0])

    def test_both_halves_of_a_push_land_on_top(self):
        state = doubles(3, [10, 10, 7, 13], [0, 1, 0, 0]).apply(PUSH_RIDERS_FORWARD)
        assert markers(state) == ([7, 13, 7, 13], [1, 1, 0, 0])

    def test_riders_pushed_into_the_black_hole_come_apart(self):
        state = doubles(3, [2, 2, 2], [0, 1, 2]).apply(PUSH_RIDERS_BACK)
        assert markers(state) == ([5, 0, 0], [0, 0, 0])


class TestWinning:
    @pytest.mark.parametrize(("green", "space", "winner"), [(3, 29, None), (4, 30, 0), (6, 30, 0)])
    def test_reaching_or_overshooting_space_30_wins(self, green, space, winner):
        position = draft(green, 1, [27, 5, 8]).to_dict()
        assert (position["spaces"][0], position["winner"]) == (space, winner)

    def test_track_length_places_the_home_ship(self):
        position = draft(6, 1, [3, 0, 0], options={"track_length": 5}).to_dict()
        assert (position["spaces"], position["winner"]) == ([5, 0, 0], 0)

    def test_a_move_against_the_pull_can_win(self):
        assert draft(1, 4, [27, 26, 8]).to_dict()["winner"] == 0

    def test_the_lowest_marker_of_a_stack_wins_and_the_game_ends_at_once(self):
        state = draft(6, 1, [27, 27, 27], [2, 1, 0], starter=1, mover=1)
        assert state.is_terminal
        assert state.to_dict() == {
            "spaces": [30, 30, 27],
            "heights": [1, 0, 0],
            "green": [0, 1, 1],
            "yellow": [0, 1, 1],
            "starter": 1,
            "mover": 1,
            "doubles": 0,
            "round": 3,
            "winner": 1,
        }

    def test_a_marker_shoved_home_wins_for_its_owner(self):
        position = doubles(4, [10, 28, 5]).apply(SHOVE_NEXT_FORWARD).to_dict()
        assert (position["spaces"], position["winner"], position["doubles"]) == ([10, 30, 5], 1, 0)

    @pytest.mark.parametrize(
        ("action", "spaces", "winner"), [(22, [25, 30, 30], 2), (23, [30, 25, 25], 0)]
    )
    def test_both_halves_of_a_push_move_though_one_wins(self, action, spaces, winner):
        state = doubles(3, [28, 28, 28], [0, 2, 1]).apply(action)
        assert markers(state) == (spaces, [0, 1, 0])
        assert state.to_dict()["winner"] == winner

    def test_the_winner_gets_1_and_the_others_share_minus_1(self):
        assert draft(6, 1, [27, 5, 8]).returns == (1, -0.5, -0.5)
        assert draft(6, 1, [27, 5, 8, 9]).returns == pytest.approx((1, -1 / 3, -1 / 3, -1 / 3))
        assert draft(2, 1, [27, 5, 8]).returns == (0, 0, 0)

    def test_the_game_is_truncated_with_no_reward_after_max_rounds(self):
        state = last_turn([0, 0, 10], options={"max_rounds": 4}).apply(10)
        position = state.to_dict()
        assert (state.is_truncated, state.is_terminal, state.returns) == (True, False, (0, 0, 0))
        assert (position["round"], position["starter"], position["mover"]) == (4, 1, 1)

    @pytest.mark.parametrize(("finished", "truncated"), [(998, False), (999, True)])
    def test_max_rounds_is_1000_by_default(self, finished, truncated):
        assert last_turn([0, 0, 10], round=finished).apply(10).is_truncated == truncated

    def test_a_win_on_the_last_turn_is_a_win(self):
        state = last_turn([0, 0, 26], options={"max_rounds": 4}).apply(10)
        assert (state.is_terminal, state.is_truncated) == (True, False)
        assert state.returns == (-0.5, -0.5, 1)


class TestOptions:
    @pytest.mark.parametrize(
        ("name", "lowest", "highest"),
        [("players", 3, 4), ("track_length", 5, 200), ("max_rounds", 1, 30_000)],
    )
    def test_a_number_must_be_in_its_range(self, name, lowest, highest):
        for value in (lowest, highest):
            assert load(**{name: value}).initial_state().is_chance
        for value in (lowest - 1, highest + 1):
            with pytest.raises(ValueError, match=name):
                load(**{name: value})

    def test_the_longest_track_can_be_run_to_its_end(self):
        position = draft(6, 1, [197, 5, 130], options={"track_length": 200}).to_dict()
        assert (position["spaces"], position["winner"]) == ([200, 5, 130], 0)


class TestPosition:
    def test_a_position_is_written_as_it_was_read(self):
        assert load().state_from_dict(EXAMPLE).to_dict() == EXAMPLE

    @pytest.mark.parametrize(
        ("actions", "spaces"),
        [([9], [18, 18, 7, 13]), ([3], [5, 5, 7, 13]), ([12, 23], [14, 6, 7, 13])],
    )
    def test_the_worked_example(self, actions, spaces):
        assert spaces_of(play(load().state_from_dict(EXAMPLE), *actions)) == spaces

    @pytest.mark.parametrize(
        "changes",
        [
            pytest.param({"heights": [0, 0, 0, 0]}, id="two at one height"),
            pytest.param({"heights": [0, 2, 0, 0]}, id="gap in a stack"),
            pytest.param({"spaces": [0, 0, 7, 13]}, id="stack in the Black Hole"),
            pytest.param({"spaces": [10, 10, 7, 31]}, id="off the track"),
            pytest.param({"spaces": [10, 10, 7, 30]}, id="home without a winner"),
            pytest.param({"spaces": [10, 10, 7]}, id="a player missing"),
            pytest.param({"green": [7, 5, 9, 4]}, id="no such face"),
            pytest.param({"green": [0, 5, 9, 4]}, id="a die taken too early"),
            pytest.param({"mover": 1}, id="a player skipped"),
            pytest.param({"doubles": 4}, id="doubles with no dice taken"),
        ],
    )
    def test_an_inconsistent_position_is_refused(self, changes):
        with pytest.raises(gravity_env.InputError):
            load().state_from_dict(EXAMPLE | changes)


class TestBots:
    def test_random_is_uniform_over_the_legal_actions(self):
        game, state = set_up([0, 0, 0], green=[0, 2, 3], yellow=[0, 1, 1], mover=1)
        counts = Counter(
            gravity_env.make_bot("random", game, seed=n).act(state) for n in range(400)
        )
        assert set(counts) == {5, 6, 9, 10}
        assert all(65 < count < 135 for count in counts.values())

    def test_greedy_takes_any_of_the_longest_moves_forward(self):
        game, state = set_up([0, 0, 0], green=[6, 6, 5], yellow=[1, 2, 1])
        assert choices("greedy", game, state) == {0, 2, 4, 6}

    @pytest.mark.parametrize(("green", "best"), [(5, {5}), (6, {5, 9}), (7, {9})])
    def test_greedy_weighs_its_own_space_against_the_mean_of_the_others(self, green, best):
        # Shoving one of two rivals back by 4 is worth 2, and action 9 gains green - 4.
        game, state = set_up([5, 20, 25], green=[0, 4, green], yellow=[0, 4, 8], mover=1)
        assert choices("greedy", game, state) == best

    def test_greedy_counts_the_doubles_decision_in_its_turn(self):
        # Carrying the rider 5 spaces gains 2.5; pushing it 3 back and going 3 on gains 4.5.
        game, state = set_up([0, 10, 10], [0, 0, 1], green=[0, 3, 6], yellow=[0, 3, 1], mover=1)
        assert choices("greedy", game, state) == {5}
        assert choices("greedy", game, state.apply(5)) == {23}

    @pytest.mark.parametrize("bot", ["greedy", "lookahead"])
    def test_every_win_scores_the_same_and_more_than_any_lead(self, bot):
        # Action 5 and a push would win with a larger lead than the 3 spaces of action 10.
        game, state = set_up([0, 27, 27], [0, 0, 1], green=[0, 3, 4], yellow=[0, 3, 1], mover=1)
        assert choices(bot, game, state) == {5, 10}

    @pytest.mark.parametrize("bot", ["greedy", "lookahead"])
    def test_the_bots_do_not_shove_a_rival_home(self, bot):
        # Shoving player 0 forward would cost only one space, but end the game.
        game, state = set_up([29, 0, 0], green=[0] * 3, yellow=[0] * 3, mover=2, doubles=4)
        assert choices(bot, game, state) == {17}

    @pytest.mark.parametrize("max_rounds", [4, 1000])
    def test_lookahead_alone_sees_what_it_leaves_for_later_players(self, max_rounds):
        # Action 5 gains most but leaves 9 - 1, with which player 2 wins.
        # The others end the round at scores of -9.5 (6), -11 (9) and -13 (10).
        game, state = set_up(
            [8, 10, 25],
            green=[0, 2, 9],
            yellow=[0, 5, 1],
            mover=1,
            options={"max_rounds": max_rounds},
        )
        assert choices("greedy", game, state) == {5}
        assert choices("lookahead", game, state) == {6}

    def test_lookahead_takes_the_mean_over_a_later_players_tied_choices(self):
        # Action 5 gains 6 and leaves doubles of 4. Player 2 then shoves either rival back, for -4
        # or +2, so the action is worth 5. So are actions 6 and 10, while 9 is worth 4.
        game, state = set_up(
            [5, 20, 30], green=[0, 8, 4], yellow=[0, 2, 4], mover=1, options={"track_length": 60}
        )
        assert choices("lookahead", game, state) == {5, 6, 10}
