"""`gravity export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gravity_cli import common


def export(
    source: Annotated[str, Argument(help="For --minari, a file that --record wrote.")],
    minari: Annotated[
        str | None, Option(metavar="ID", help="Write a Minari dataset, such as gravity/expert-v0.")
    ] = None,
    observation: Annotated[
        str | None, Option(help="The observation that a dataset holds. By default, board.")
    ] = None,
    agent: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Keep only this agent's seats. Repeat it for more."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace an earlier export.")] = False,
    trust: common.TrustOption = False,
) -> None:
    """Write a game record in another library's format."""
    from gravity_env import InputError

    if minari is None:
        raise InputError("Say what to write: --minari ID makes a dataset of a game record.")
    _to_minari(Path(source), minari, observation or "board", agent or [], force, trust)


def _to_minari(
    record: Path, dataset_id: str, observation: str, agents: list[str], force: bool, trust: bool
) -> None:
    from gravity_env.minari import export_record

    dataset = export_record(
        record, dataset_id, observation=observation, agents=agents, force=force, trust=trust
    )
    counts = f"Episodes: {dataset.total_episodes:,}. Steps: {dataset.total_steps:,}."
    print(f"Wrote {dataset_id} to {Path(dataset.storage.data_path).parent}. {counts}")
