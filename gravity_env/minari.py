"""Game records as Minari datasets. See docs/bridges.md."""

import dataclasses
import os
import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import gymnasium
import numpy as np

from gravity_env.agents.registry import agent_names, resolve
from gravity_env.envs.spaces import observation_box
from gravity_env.errors import InputError, brief, needs_extra, unknown
from gravity_env.games.game import Game
from gravity_env.games.registration import gymnasium_id
from gravity_env.games.state import States
from gravity_env.records.replay import RecordedGame, read_record, read_summaries
from gravity_env.storage.files import errors_naming, exclusive_write
from gravity_env.storage.temporary_files import temporary

with needs_extra("minari", "Exporting to Minari"):
    import h5py  # noqa: F401 - Minari imports these two only once it writes
    import minari
    import PIL  # noqa: F401
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

__all__ = ["export_record"]

# Minari needs two letters in a namespace, and takes any folder that holds `data` for a dataset.
_ID = re.compile(r"((?!data/)[-\w]{2,}/)*[-\w]+-v(0|[1-9][0-9]*)")
_DRAFT = re.compile(r"\.(?P<name>.+)\.gravity-\d+\.draft")  # the name is an id, with . for /
_EPISODES_AT_ONCE = 32  # in memory
_OVERHEAD = 2**16  # more than the bytes that HDF5 adds to an episode
_METADATA_BYTES = 1000  # more than the bytes of an episode's metadata


def export_record(
    record: str | Path,
    dataset_id: str,
    *,
    observation: str = "board",
    agents: Collection[str] = (),
    force: bool = False,
    trust: bool = False,
) -> Any:
    """Write a local Minari dataset with an episode for each seat of each game, and return it.

    Args:
        record: a file that `evaluate`, `tournament` or the play page wrote.
        dataset_id: as in `gravity/expert-v0`.
        observation: the observation to store.
        agents: keep only the seats of the agents with these names. By default, keep all.
        force: replace a dataset that has this id, once the new one is complete.
        trust: allow the record to import its game.
    """
    if not (isinstance(dataset_id, str) and _ID.fullmatch(dataset_id)):
        raise InputError(
            f"{brief(dataset_id)} is no Minari id. Write NAME-vN or NAMESPACE/NAME-vN, as in "
            "gravity/expert-v0. A namespace has at least two letters, and is not `data`."
        )

    games = read_record(record, trust)
    first = next(games, None)
    if first is None:
        raise InputError(f"{record} holds no games, so there is nothing to export.")
    game = first.states[0].game
    wanted = [agents] if isinstance(agents, str) else list(agents)
    observation_space = observation_box(game, observation)
    action_space = gymnasium.spaces.Discrete(game.num_actions)
    opponents = _opponents(record, game, wanted or [first.agents[0].name])

    with _new_dataset(dataset_id, force) as folder:
        env_spec = _env_spec(game, observation, opponents)
        storage = MinariStorage.new(folder, observation_space, action_space, env_spec)
        labels: list[dict[str, Any]] = []
        episodes = _episodes(chain([first], games), observation, wanted, labels)
        while batch := list(islice(episodes, _EPISODES_AT_ONCE)):
            size = sum(2 * episode.observations.nbytes + _OVERHEAD for episode in batch)
            _check_room(folder, size)
            storage.update_episodes(batch)
        if not labels:
            raise InputError(f"{record} holds no decision to export.")

        _check_room(folder, _OVERHEAD + _METADATA_BYTES * len(labels))
        storage.update_episode_metadata(labels)
        storage.update_metadata(
            {
                "dataset_id": dataset_id,
                "minari_version": minari.__version__,
                "algorithm_name": ", ".join(sorted({label["agent"] for label in labels})),
                "description": f"Games of {game!r}, an episode for each seat.",
                "requirements": ["gravity-env"],
            }
        )
    return minari.load_dataset(dataset_id)


def _opponents(record: str | Path, game: Game, players: list[str]) -> list[str] | dict[str, int]:
    """The opponents of the agents called `players`, in the form of the option `opponents`.

    If they always met the same line-up, the result lists it in turn order. Otherwise it is a pool,
    weighted by how often each opponent was met. It is empty if an opponent has no name that works
    everywhere (a person, a file or a user's code), and the environment then asks for opponents.
    """
    with Path(record).expanduser().open("rb") as file:
        summaries = read_summaries(file, str(record))

    lineups: list[tuple[str, ...]] = []
    for summary in summaries:
        names = [agent.name for agent in summary.agents]
        for seat, name in enumerate(names):
            if name in players:
                lineups.append((*names[seat + 1 :], *names[:seat]))

    met = Counter(chain.from_iterable(lineups))
    if not {resolve(name).target for name in met} <= set(agent_names(game)):
        return []
    return list(lineups[0]) if len(set(lineups)) == 1 else dict(met)


def _env_spec(game: Game, observation: str, opponents: list[str] | dict[str, int]) -> Any:
    """The Gymnasium spec from which Minari's `recover_environment` makes the environment."""
    settings = {"game": game.reference, "observation": observation, "opponents": opponents}
    settings |= game.stored_options()
    return dataclasses.replace(gymnasium.spec(gymnasium_id(type(game))), kwargs=settings)


def _episodes(
    games: Iterable[RecordedGame], observation: str, wanted: list[str], labels: list[dict[str, Any]]
) -> Iterator[Any]:
    """Yield an episode for each seat of the `wanted` agents, and add its metadata to `labels`."""
    names_seen = set()
    for game in games:
        states = States.of(game.states[0].game, game.states)
        for seat, agent in enumerate(game.agents):
            names_seen.add(agent.name)
            turns = np.flatnonzero(states.current_player[:-1] == seat)
            if len(turns) and (not wanted or agent.name in wanted):
                # HDF5 cannot store a null character, or text that is not valid UTF-8.
                name = agent.name.replace("\0", "").encode(errors="replace").decode()
                labels.append({"game": game.number, "seat": seat, "agent": name})
                actions = np.array(game.moves, np.int64)[turns]
                turns_and_end = np.append(turns, -1)
                yield _episode(states[turns_and_end], actions, seat, observation)

    for name in wanted:
        if name not in names_seen:
            raise unknown("agent", name, sorted(names_seen))


def _episode(states: States, actions: Any, seat: int, observation: str) -> Any:
    """One seat's episode. `states` holds that seat's decisions, and then the game's last state."""
    seats = np.full(len(states), seat)
    is_last = np.arange(len(actions)) == len(actions) - 1
    masks = states.action_mask & (states.current_player == seat)[:, None]
    return EpisodeBuffer(
        observations=states.observe(observation, seats),
        actions=actions,
        rewards=states.returns[1:, seat],
        terminations=is_last & states.is_terminal[-1],
        truncations=is_last & ~states.is_terminal[-1],
        infos={"action_mask": masks.astype(np.int8), "seat": seats},
    )


def _check_room(folder: Path, size: int) -> None:
    """Raise now if the data could not grow by `size` bytes: HDF5 crashes when a write fails."""
    written = sum(path.stat().st_size for path in folder.iterdir())
    with TemporaryFile(dir=folder) as probe:
        probe.seek(written)  # a limit on a file's size counts too
        for _ in range(0, size, _OVERHEAD):
            probe.write(bytes(_OVERHEAD))


@contextmanager
def _new_dataset(dataset_id: str, force: bool) -> Iterator[Path]:
    """Yield a folder for the data. Minari finds it under the id only if the block succeeds."""
    root = get_dataset_path()
    target = get_dataset_path(dataset_id)
    name = dataset_id.replace("/", ".")
    _remove_abandoned_drafts(root)

    draft = root / f".{name}.gravity-{os.getpid()}.draft"
    with exclusive_write(root / name), temporary(draft):
        _check_target(root, dataset_id, force)
        with errors_naming(target):
            (draft / "new").mkdir(parents=True)
            yield draft / "new" / "data"

        _check_target(root, dataset_id, force)  # another export may have finished meanwhile
        namespace = dataset_id.rpartition("/")[0]
        if namespace and namespace not in list_local_namespaces():
            create_namespace(namespace)
        if target.exists():
            target.rename(draft / "old")
        (draft / "new").rename(target)


def _check_target(root: Path, dataset_id: str, force: bool) -> None:
    """Refuse an id under which a dataset would be hidden, or would destroy something unasked."""
    target = root / dataset_id
    for namespace in Path(dataset_id).parents[:-1]:
        if _is_dataset(root / namespace):
            raise InputError(
                f"{dataset_id} would lie inside the dataset {namespace.as_posix()}, where Minari "
                "does not look. Choose another namespace."
            )
    if not os.path.lexists(target):
        return
    if not _is_dataset(target):
        raise InputError(f"{target} exists, and is no Minari dataset. Choose another id.")
    if not force:
        raise InputError(
            f"The dataset {dataset_id} exists already, in {target}. "
            "Choose another id, or pass --force (force=True) to replace it."
        )
    inner = next(filter(_is_dataset, target.rglob("*")), None)
    if inner is not None:
        raise InputError(
            f"Replacing {dataset_id} would delete the dataset {inner}, which lies inside it. "
            "Move that one away first, or choose another id."
        )


def _is_dataset(folder: Path) -> bool:
    return (folder / "data" / "metadata.json").is_file()


def _remove_abandoned_drafts(root: Path) -> None:
    """Remove the drafts of exports that were killed. A running export holds a lock, and is left."""
    for draft in root.glob(".*.draft"):
        if not (match := _DRAFT.fullmatch(draft.name)):
            continue
        target = root / match["name"].replace(".", "/")
        with suppress(InputError), exclusive_write(root / match["name"]):
            if (draft / "old").exists() and not target.exists():  # killed between the two renames
                (draft / "old").rename(target)
            shutil.rmtree(draft, ignore_errors=True)
