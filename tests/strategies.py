"""Hypothesis strategies for complete dicts of options that the rules accept."""

from hypothesis import strategies as st

from gravity_env import load_game


def _often_small(low, small, high):
    # Most of a wide range would never bind in a short game.
    return st.integers(low, small) | st.integers(low, high)


@st.composite
def layouts(draw):
    # Every layout allows a move, since line 0 starts empty and within each piece's reach.
    width = draw(st.integers(3, 12))
    pieces = draw(st.integers(1, 3))
    prey = draw(_often_small(1, 3, 2 * width))
    weights = draw(st.lists(_often_small(1, 2, 9), min_size=prey, max_size=prey))
    marks = ["P"] * pieces + [str(weight) for weight in weights]
    squares = draw(st.permutations(marks + ["."] * (5 * width - len(marks))))
    gap = draw(st.sampled_from(["", " "]))
    return [gap.join(squares[start : start + width]) for start in range(0, 5 * width, width)]


def gaining_gravity_options():
    return st.fixed_dictionaries(
        {
            "layout": layouts(),
            "piece_weight": _often_small(1, 2, 9),
            "counterweight": _often_small(1, 7, 99),
            "sideways": st.booleans(),
            "split_dice": st.booleans(),
            "carry": st.booleans(),
            "sets_to_win": _often_small(1, 2, 9),
            "max_turns": _often_small(10, 30, 30_000),
        }
    )


def gravity_delta_options():
    return st.fixed_dictionaries(
        {
            "players": st.sampled_from([3, 4]),
            "track_length": _often_small(5, 15, 200),
            "max_rounds": _often_small(1, 5, 30_000),
        }
    )


def with_levels(options):
    """The same options, with levels in place of their board."""
    levels = {"num_levels": _often_small(1, 3, 300), "start_level": _often_small(0, 40, 2 * 10**9)}
    boards = ("layout", "track_length")
    return st.builds(
        lambda own, more: {key: own[key] for key in own if key not in boards} | more,
        options,
        st.fixed_dictionaries(levels),
    )


def any_game():
    return st.one_of(
        gaining_gravity_options().map(lambda options: load_game("gaining_gravity", **options)),
        gravity_delta_options().map(lambda options: load_game("gravity_delta", **options)),
    )
