"""Measure the shipped checkpoints against the ladder, and write checkpoints/README.md.

With --all it measures those that the page has already, too.
"""

import sys
from pathlib import Path

from gravity_env import Game, evaluate, load_game
from gravity_env.storage.documents import shipped
from gravity_training import load_config
from gravity_training.agents.shipped import shipped_checkpoints
from gravity_training.checkpoint import Checkpoint

PAGE = Path(__file__).parents[1] / "checkpoints" / "README.md"
SEED = 2027  # no checkpoint or config was chosen on it
GAMES = {"random": 1200, "greedy": 12_000, "lookahead": 10_008, "mcts": 1200, "expert": 1200}
FEWER = {"master": 4, "generalist": 4}  # they play so many times fewer
HEAD = f"""\
# Shipped checkpoints

`python tools/checkpoint_table.py` writes this page. Give a checkpoint by its name, and the game's
options choose the file: `gravity evaluate champion --game gravity_delta --set players=3`. To make
one again, run `gravity train CONFIG` and take the run's `best.safetensors`.

Each result is a win rate in percent with its 95% interval, from `gravity evaluate --seed {SEED}`,
with the opponent in every other seat. `master` and `generalist` play a quarter of the games that
a column names. [training.md](../docs/training.md#master) has more of `master`'s, and
[levels.md](../docs/levels.md#the-generalists) has `generalist` on boards that it never saw.
Time is spent playing and learning, by the clock, with one thread on a two-core virtual machine
while other jobs shared its cores. `master` starts from `champion`, whose time is not counted again.

"""


def config_of(checkpoint: Checkpoint) -> str:
    """The shipped config that the checkpoint was trained with."""
    names = (
        name for name in shipped() if load_config(name).resolved() == checkpoint.training["config"]
    )
    return next(names)


def rules_of(game: Game) -> str:
    if game.levels:
        players = "" if game.num_players == 2 else f"{game.num_players} players, "
        return f"{players}{len(game.levels):,} levels"
    if game == load_game("short"):
        return "`short`"
    return "single sets" if game.num_players == 2 else f"{game.num_players} players"


def measured_rows() -> dict[str, list[str]]:
    """The page's rows by their last cell, since the same weights need not play again."""
    lines = PAGE.read_text(encoding="utf-8").splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("|")]
    return {} if "--all" in sys.argv else {cells[-1].strip("`"): cells for cells in rows}


def row(path: Path, checkpoint: Checkpoint) -> list[str]:
    game, training, config = checkpoint.game, checkpoint.training, config_of(checkpoint)
    if known := measured_rows().get(Checkpoint.load(path).digest[:12]):
        return known
    reports = []
    for bot, games in GAMES.items():
        reports.append(
            evaluate(path.stem, game, bot, games=games // FEWER.get(path.stem, 1), seed=SEED)
        )
        result = reports[-1].results[0]
        print(f"{config} against {bot}: {result.win_rate:.1%}", flush=True)
    rates = [(report.results[0].win_rate, *report.results[0].interval) for report in reports]
    return [
        f"{game.title}, {rules_of(game)}",
        f"`{path.stem}`",
        f"[{config}](../configs/{config}.yaml)",
        f"`{checkpoint.observation}`",
        f"{training['timesteps'] / 1e6:.1f}M",
        f"{training['seconds'] / 60:.0f} min",
        *("{:.1f} ({:.1f}-{:.1f})".format(*(100 * share for share in rate)) for rate in rates),
        f"`{reports[0].sha256[:12]}`",
    ]


if __name__ == "__main__":
    columns = ["Game", "Name", "Config", "Observation", "Steps", "Time"]
    columns += [*(f"`{bot}`, {games:,} games" for bot, games in GAMES.items()), "SHA-256"]
    rows = [
        columns,
        ["---"] * len(columns),
        *(row(*item) for item in shipped_checkpoints().items()),
    ]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
    PAGE.write_text(HEAD + table, encoding="utf-8")
