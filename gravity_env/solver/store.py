"""Where tables are kept: those that ship inside the package, and those that the user has solved."""

import hashlib
import json
import os
import shlex
from functools import lru_cache
from pathlib import Path

from gravity_env.errors import InputError
from gravity_env.games.game import Game
from gravity_env.solver.problem import NO_EQUILIBRIUM
from gravity_env.solver.problems import problem_of
from gravity_env.solver.table import Table, damaged

SHIPPED = Path(__file__).parent / "tables"


def user_folder() -> Path:
    """`$GRAVITY_TABLES`, or else `gravity-env/tables` in the user's cache."""
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = os.environ.get("GRAVITY_TABLES") or os.path.join(cache, "gravity-env", "tables")
    return Path(os.path.expanduser(folder))


def file_name(game: Game, against: str) -> str:
    """The name of a table's file, which holds a digest of the game's options except its cap."""
    options = json.dumps(problem_of(game).game.stored_options(), sort_keys=True)
    digest = hashlib.sha256(options.encode()).hexdigest()[:8]
    return f"{game.id}-{against}-{digest}.safetensors"


def find(game: Game, against: str) -> tuple[Path, Table] | None:
    """The best table that there is, with its path. The table may be unfinished."""
    paths = (folder / file_name(game, against) for folder in (SHIPPED, user_folder()))
    found = [(path, read(path, game, against)) for path in paths if os.path.isfile(path)]
    return min(found, key=_rank, default=None)


def _rank(found: tuple[Path, Table]) -> tuple[bool, float]:
    """Finished tables come first, and then those whose bounds are closer."""
    _path, table = found
    return not table.status.finished, table.gap


def read(path: Path, game: Game, against: str | None) -> Table:
    """The table in a file, which must be for this game, and for this opponent if one is given."""
    stat = path.stat() if path.exists() else None
    version_on_disk = (stat.st_ino, stat.st_mtime_ns, stat.st_size) if stat else None
    table = _read_checked(path, version_on_disk)

    wanted = problem_of(game).game
    if table.game != wanted:
        raise InputError(
            f"{path} is a table for {table.game!r}, not for {wanted!r}"
            f"{_differences(table, wanted)}. "
            f"`{command(game, against or table.against)}` makes the right one."
        )
    if against not in (None, table.against):
        raise InputError(f"{path} is a table against {table.against}, not against {against}.")
    return table


def command(game: Game, against: str) -> str:
    """The command that solves this game."""
    changed = problem_of(game).game.options.model_dump(mode="json", exclude_defaults=True)
    settings = [f"--set {shlex.quote(f'{key}={json.dumps(changed[key])}')}" for key in changed]
    return " ".join(
        ["gravity solve --game", game.code or game.name, *settings, "--against", against]
    )


@lru_cache(maxsize=16)
def _read_checked(path: Path, _version_on_disk: object) -> Table:
    """A table whose shapes fit its game. `_version_on_disk` keeps the cache from going stale."""
    if path.parent == SHIPPED:
        _check_shipped(path)
    table = Table.read(path)

    bounds_shape, equilibrium_shape = problem_of(table.game).shapes
    if table.against != "equilibrium":
        equilibrium_shape = NO_EQUILIBRIUM.shape
    expected = (bounds_shape, equilibrium_shape)
    found = (table.lower.shape, table.equilibrium.shape)
    if found != expected:
        raise damaged(path, f"its shapes are {found}, but its rules need {expected}")
    return table


def _check_shipped(path: Path) -> None:
    """Compare a shipped table with the checksum that is listed for it.

    Shipped tables hold none of their own. They stay at version 1 of the format, since stored
    results name them by the hash of their bytes.
    """
    listed = json.loads((SHIPPED / "sha256.json").read_bytes()).get(path.name)
    if listed and listed != hashlib.sha256(path.read_bytes()).hexdigest():
        raise InputError(f"{path} does not match its checksum. Install gravity-env again.")


def _differences(table: Table, wanted: Game) -> str:
    """A clause that names the options in which a table's game differs from the one wanted."""
    if table.game.id != wanted.id:
        return ""
    own, other = table.game.options_dict(), wanted.options_dict()
    return ": they differ in " + " and ".join(key for key in own if own[key] != other[key])
