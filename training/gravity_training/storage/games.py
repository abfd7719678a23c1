"""A batch's games in progress, as arrays for a run's state."""

import json
from typing import Any

import numpy as np

from gravity_env import Batch
from gravity_env.envs.vector import GravityVectorEnv


def games_of(batch: Batch) -> dict[str, Any]:
    text = json.dumps(batch.save(), separators=(",", ":"))
    return {"slots": np.frombuffer(text.encode(), np.uint8), "memories": batch.memories}


def restore_games(games: Batch | GravityVectorEnv, saved: dict[str, Any]) -> Any:
    """Go on with the games that `games_of` gave. Returns what `games.restore` does."""
    shown = games.restore(json.loads(saved["slots"].tobytes()))
    if "memories" in saved:
        batch_in(games).memories = saved["memories"]
    return shown


def batch_in(games: Batch | GravityVectorEnv) -> Batch:
    return games if isinstance(games, Batch) else games.batch
