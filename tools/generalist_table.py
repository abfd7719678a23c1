"""Measure the generalists on boards that they never saw, for docs/measurements.md."""

from gravity_env import Game, evaluate, load_game

LAYOUTS = [  # none has the levels' three heavy and seven light prey
    [".P...", "2...1", "..3..", "1...1", ".1..."],
    ["1....P", "..1.1.", "4.....", ".1..2.", "1...1."],
    ["..P....", "1.1.1.1", ".3...3.", "1.1.1.1", ".1...1."],
    ["2..P...2", "........", ".2.2.2..", "......1.", "1......."],
    ["...1P1...", ".1.....1.", "5...2...1", "..1...1..", "1...1...1"],
]


def report(label: str, game: Game, games: int = 6000) -> None:
    """Print a row of a Markdown table: the generalist's win rate against `greedy`."""
    result = evaluate("generalist", game, "greedy", games=games, seed=2027).results[0]
    low, high = result.interval
    print(f"| {label} | {result.win_rate:.1%} ({low:.1%} to {high:.1%}) |", flush=True)


if __name__ == "__main__":
    test_levels = {"num_levels": 1000, "start_level": 1_000_000}
    report("1,000 test levels", load_game("gaining_gravity", sets_to_win=1, **test_levels))
    report("The default layout", load_game("gaining_gravity", sets_to_win=1))
    for layout in LAYOUTS:
        game = load_game("gaining_gravity", sets_to_win=1, layout=layout)
        report(f"{len(layout[0])} wide, {len(game.options.prey)} prey", game)
    for track in (20, 21, 22, 24, 27, 30, 35, 40, 47, 54):
        report(f"A track of {track}", load_game("gravity_delta", players=3, track_length=track))
