"""`gravity export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gravity_cli import common


def export(
    source: Annotated[
        str, Argument(help="For --onnx, an agent. For --minari, a file that --record wrote.")
    ],
    onnx: Annotated[
        Path | None, Option(metavar="FILE", help="Write the agent's policy network to this file.")
    ] = None,
    game: common.GameOption = None,
    settings: common.SetOption = None,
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
    """Write an agent or a game record in another library's format."""
    from gravity_env import InputError

    if onnx is not None and minari is None:
        if observation or agent:
            raise InputError("--observation and --agent go with --minari. A network has its own.")
        _to_onnx(source, onnx, game, settings, force, trust)
    elif minari is not None and onnx is None:
        if game or settings:
            raise InputError("--game and --set go with --onnx. A record states its own rules.")
        _to_minari(Path(source), minari, observation or "board", agent or [], force, trust)
    else:
        raise InputError(
            "Say which one to write: --onnx FILE makes a file of an agent's network, and "
            "--minari ID a dataset of a game record."
        )


def _to_onnx(
    agent: str, path: Path, name: str | None, settings: list[str] | None, force: bool, trust: bool
) -> None:
    from gravity_training.onnx import export_agent

    game = common.chosen_game([agent], name, settings, trust)
    written = export_agent(agent, path, game, force=force, trust=trust)
    print(common.printable(f"Wrote {written}, for {game!r}. ONNX Runtime agrees with the agent."))


def _to_minari(
    record: Path, dataset_id: str, observation: str, agents: list[str], force: bool, trust: bool
) -> None:
    from gravity_env.minari import export_record

    dataset = export_record(
        record, dataset_id, observation=observation, agents=agents, force=force, trust=trust
    )
    counts = f"Episodes: {dataset.total_episodes:,}. Steps: {dataset.total_steps:,}."
    print(f"Wrote {dataset_id} to {Path(dataset.storage.data_path).parent}. {counts}")
