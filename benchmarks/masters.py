"""`master` against `champion` and `expert`, and its longest thought, for docs/training.md."""

import time

from gravity_env import Game, evaluate, load_game, make_agent

SEED = 2028  # nothing was chosen on it
GAMES = {
    "Gaining Gravity, single sets": (load_game("gaining_gravity", sets_to_win=1), 16_000),
    "Gravity Delta, three players": (load_game("gravity_delta", players=3), 2400),
    "Gravity Delta, four players": (load_game("gravity_delta", players=4), 1000),
    "`short`": (load_game("short"), 6000),
}


def longest_move(game: Game) -> float:
    """The processor's seconds, over 300 decisions of its own games."""
    agent, batch, seconds = make_agent("master", game), game.batch(1, SEED, observation=None), []
    for _ in range(301):
        states, start = batch.states, time.process_time()
        actions = agent.act_batch(states)
        seconds.append(time.process_time() - start)
        batch.step(actions)
    return max(seconds[1:])  # the first loads compiled code


if __name__ == "__main__":
    for title, (game, games) in GAMES.items():
        results = evaluate("master", game, ["champion", "expert"], games=games, seed=SEED).results
        cells = [title, f"{games:,}", f"{1 / game.num_players:.1%}"]
        cells += ["{:.1%} ({:.1%} to {:.1%})".format(r.win_rate, *r.interval) for r in results]
        cells += [" and ".join(f"{one.truncations:,}" for one in results)]
        print(f"| {' | '.join(cells)} | {1000 * longest_move(game):.0f} ms |", flush=True)
