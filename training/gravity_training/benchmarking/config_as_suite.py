"""A training config as a suite: one task, one entry, and five seeds."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gravity_env.registry import is_reference
from gravity_training.benchmarking.entries import OPPONENT_KEYS, SET_BY_SUITE
from gravity_training.benchmarking.results import MAX_NAME_LENGTH
from gravity_training.benchmarking.scoring import CurveSettings
from gravity_training.config import zoo
from gravity_training.config.schema import Config, read_config
from gravity_training.run_folder import CONFIG

SEEDS = 5

# The overrides that are about the suite. All others are the config's, as for `gravity train`.
_SUITE_KEY = re.compile(r"(seeds|budget|baselines|protocol|evaluation\.(points|final_games))\b")
_TASK_KEYS = {"game", "options", "observation", *OPPONENT_KEYS}


def is_config(data: Any, overrides: Mapping[str, Any]) -> bool:
    """Whether a file's contents are a training config, and no suite."""
    if not isinstance(data, dict) or data.keys() & {"tasks", "algorithms"}:
        return False
    return "game" in data or "game" in overrides or zoo.is_entry(data)


def suite_of_config(
    path: Path, overrides: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The suite that a config stands for, and those of the overrides that are still to be set."""
    for_suite = {key: value for key, value in overrides.items() if _SUITE_KEY.match(key)}
    for_config = {key: value for key, value in overrides.items() if key not in for_suite}
    source = f"{path} with its overrides" if for_config else str(path)
    written = read_config(path, for_config, source)
    config = Config.parse(written, source)

    task = config.model_dump(mode="json", include=_TASK_KEYS)
    task["against"] = config.evaluation.against
    # The entry has only what was written, so that a swept key takes its usual defaults along.
    entry = {key: written[key] for key in written if key not in (*SET_BY_SUITE, *_TASK_KEYS)}
    game = config.game if is_reference(config.game) else Path(config.game).stem
    games = config.evaluation.games
    has_own_budget = any(key.startswith("budget") for key in for_suite)
    suite = {
        "tasks": {game[:MAX_NAME_LENGTH]: task},
        "algorithms": {name_of(path)[:MAX_NAME_LENGTH]: entry | {"algorithm": config.algorithm}},
        "seeds": list(range(config.seed, config.seed + SEEDS)),
        "budget": {} if has_own_budget else {"steps": config.total_timesteps},
        "evaluation": {"games": min(games, CurveSettings().games), "final_games": games},
    }
    return suite, for_suite


def name_of(path: Path) -> str:
    """What a suite or a config is called. The config of a run folder has the folder's name."""
    if path.name == CONFIG:
        return path.resolve().parent.name or path.stem
    return path.stem
