"""Write checkpoints/README.md, which says where each shipped checkpoint came from."""

from pathlib import Path

from gravity_env import Game, load_game
from gravity_training.agents.shipped import shipped_checkpoints
from gravity_training.checkpoint import Checkpoint
from tools.measurements import markdown_table

PAGE = Path(__file__).parents[1] / "checkpoints" / "README.md"
COLUMNS = ("Game", "Name", "Config", "Observation", "Steps", "Time", "SHA-256")
HEAD = """\
# Shipped checkpoints

[The agents' page](../docs/agents.md) says what each one is, and how well it plays. To make one
again, run `gravity train CONFIG` and take the run's `best.safetensors`.

Time is spent playing and learning, by the clock, with one thread on a two-core virtual machine
while other jobs shared its cores. `master` starts from `champion`, whose time is not counted again.
`python -m tools.checkpoint_table` writes this page.

"""


def rules_of(game: Game) -> str:
    if game.levels:
        players = "" if game.num_players == 2 else f"{game.num_players} players, "
        return f"{players}{len(game.levels):,} levels"
    if game == load_game("short"):
        return "`short`"
    return "single sets" if game.num_players == 2 else f"{game.num_players} players"


def row(path: Path, checkpoint: Checkpoint) -> list[str]:
    config = f"{path.parent.name}_{path.stem}"
    return [
        f"{checkpoint.game.title}, {rules_of(checkpoint.game)}",
        f"`{path.stem}`",
        f"[{config}](../configs/{config}.yaml)",
        f"`{checkpoint.observation}`",
        f"{checkpoint.training['timesteps'] / 1e6:.1f}M",
        f"{checkpoint.training['seconds'] / 60:.0f} min",
        f"`{Checkpoint.load(path).digest[:12]}`",
    ]


if __name__ == "__main__":
    rows = [row(path, checkpoint) for path, checkpoint in shipped_checkpoints().items()]
    table = markdown_table(COLUMNS, rows)
    PAGE.write_text(HEAD + table, encoding="utf-8")
