"""Measure every shipped agent against every opponent, and write their tables in the manual.

    python -m tools.agent_tables [--games 1200] [--minutes 2] [--again] [PATTERN ...]

checkpoints/results.json keeps each result with its number of games, or its minutes. Shipped weights
never change, so only what it lacks is measured, unless with --again. A pattern, such as
'short/adaptive/*', picks some results by their table, their agent and their opponent.
"""

import argparse
import fnmatch
import json
import time
from pathlib import Path
from typing import Any

from gravity_env import Game, InputError, evaluate, load_game, load_solution
from gravity_env.agents.registry import agent_names
from gravity_training import exploit
from tools.measurements import markdown_table, publish

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "checkpoints" / "results.json"
SEED = 2027  # no agent or config was chosen on it
TABLES = {
    "gaining_gravity": load_game("gaining_gravity", sets_to_win=1),
    "gravity_delta_3": load_game("gravity_delta", players=3),
    "gravity_delta_4": load_game("gravity_delta", players=4),
    "short": load_game("short"),
}
AGENTS = ("adaptive", "master", "champion", "generalist", "maskable_ppo")
YARDSTICKS = ("random", "greedy", "lookahead")
STRONG = ("expert", "champion", "master", "equilibrium")
HELD_OUT = ("mcts", "maskable_ppo", "generalist")
EXPLOIT = "exploit"  # in the place of an opponent's name

Result = dict[str, Any]


def playing(names: tuple[str, ...], game: Game) -> list[str]:
    return [name for name in names if name in agent_names(game)]


def opponents_in(game: Game) -> list[str]:
    return playing(YARDSTICKS + STRONG + HELD_OUT, game)


def every_key() -> list[str]:
    return [
        f"{table}/{agent}/{opponent}"
        for table, game in TABLES.items()
        for agent in playing(AGENTS, game)
        for opponent in (*opponents_in(game), EXPLOIT)
    ]


def measure_wins(agent: str, game: Game, opponent: str, games: int) -> Result:
    [result] = evaluate(agent, game, opponent, games=games, seed=SEED, threads=1).results
    return {
        "games": result.games,
        "win_rate": round(result.win_rate, 4),
        "interval": [round(end, 4) for end in result.interval],
    }


def measure_exploit(agent: str, game: Game, minutes: float) -> Result:
    """The table of a long track would need half an hour, so its responder is a trained one."""
    method = "trained" if game == TABLES["gravity_delta_3"] else None
    found = exploit(agent, game, minutes=minutes, method=method, seed=SEED)
    return {
        "minutes": minutes,
        "method": found.method,
        "responder": found.responder,
        "games": found.games,
        "gain": round(found.gain, 4),
        "interval": [round(end, 4) for end in found.interval],
        "at_most": None if found.at_most is None else round(found.at_most, 4),
    }


def measure(key: str, games: int, minutes: float) -> Result:
    table, agent, opponent = key.split("/")
    if opponent == EXPLOIT:
        return measure_exploit(agent, TABLES[table], minutes)
    return measure_wins(agent, TABLES[table], opponent, games)


def stored_results() -> dict[str, Result]:
    return json.loads(RESULTS.read_bytes())


def store(key: str, result: Result) -> None:
    """The file has a line for each result, so that a change to one is easy to see."""
    results = stored_results() | {key: result}
    lines = [f"{json.dumps(name)}: {json.dumps(results[name])}" for name in sorted(results)]
    RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def with_margin(figure: float, interval: list[float]) -> str:
    low, high = interval
    return f"{100 * figure:.1f} ±{100 * (high - low) / 2:.1f}"


def optimum(game: Game, opponent: str) -> str:
    """From the tables that ship, and any that `gravity solve` has made."""
    try:
        return f"{100 * load_solution(game, opponent).value:.1f}"
    except InputError:
        return ""


def exploit_cell(result: Result) -> str:
    gain = with_margin(result["gain"], result["interval"])
    if result["at_most"] is None:
        return gain
    return f"{gain}, at most {100 * result['at_most']:.1f}"


def table_of(table: str, results: dict[str, Result]) -> str:
    game = TABLES[table]
    agents = playing(AGENTS, game)
    opponents = opponents_in(game)
    wins = {agent: [results[f"{table}/{agent}/{one}"] for one in opponents] for agent in agents}
    rates = [[result["win_rate"] for result in wins[agent]] for agent in agents]

    header = ["Against", *(f"`{agent}`" for agent in agents), "Optimum"]
    rows = []
    for place, opponent in enumerate(opponents):
        against = [wins[agent][place] for agent in agents]
        cells = [with_margin(result["win_rate"], result["interval"]) for result in against]
        rows.append([f"`{opponent}`", *cells, optimum(game, opponent)])
    rows.append(["**Mean**", *(f"**{100 * sum(one) / len(one):.1f}**" for one in rates), ""])
    rows.append(["**Worst case**", *(f"**{100 * min(one):.1f}**" for one in rates), ""])
    gains = [exploit_cell(results[f"{table}/{agent}/{EXPLOIT}"]) for agent in agents]
    rows.append(["A responder's gain", *gains, ""])
    return markdown_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--games", type=int, default=1200, help="for a result that is new")
    parser.add_argument("--minutes", type=float, default=2, help="for a responder that is new")
    parser.add_argument("--again", action="store_true", help="repeat the stored results too")
    arguments = parser.parse_args()

    for key in every_key():
        stored = stored_results().get(key, {})
        is_picked = any(fnmatch.fnmatch(key, pattern) for pattern in arguments.patterns)
        if is_picked and (arguments.again or not stored):
            games = stored.get("games", arguments.games)
            minutes = stored.get("minutes", arguments.minutes)
            began = time.process_time()
            result = measure(key, games, minutes)
            store(key, result)
            print(key, result, f"{time.process_time() - began:.0f} s", flush=True)

    results = stored_results()
    missing = [key for key in every_key() if key not in results]
    if missing:
        print(f"The page is not written, as {len(missing)} results are missing.")
    else:
        for table in TABLES:
            publish(table, table_of(table, results))


if __name__ == "__main__":
    main()
