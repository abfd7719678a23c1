"""`gravity export`: write an agent as ONNX, or a game record as a Minari dataset."""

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
        str | None, Option(help="The observation to store in the dataset. By default, board.")
    ] = None,
    agent: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Export only the seats that this agent played. Can be repeated."
        ),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace an earlier export.")] = False,
    trust: common.TrustOption = False,
) -> None:
    """Write an agent or a game record in another library's format."""
    from gravity_env import InputError

    if onnx is not None and minari is None:
        if observation or agent:
            raise InputError("--observation and --agent go with --minari. A network has its own.")
        from gravity_training.onnx import export_agent

        (reference,), rules = common.agents_and_game([source], game, settings, trust)
        written = export_agent(reference, onnx, rules, force=force)
        message = f"Wrote {written}, for {rules!r}. ONNX Runtime agrees with the agent."
        print(common.printable(message))
    elif minari is not None and onnx is None:
        if game or settings:
            raise InputError("--game and --set go with --onnx. A record states its own rules.")
        from gravity_env.minari import export_record

        dataset = export_record(
            Path(source),
            minari,
            observation=observation or "board",
            agents=agent or [],
            force=force,
            trust=trust,
        )
        counts = f"Episodes: {dataset.total_episodes:,}. Steps: {dataset.total_steps:,}."
        print(f"Wrote {minari} to {Path(dataset.storage.data_path).parent}. {counts}")
    else:
        raise InputError(
            "Say which one to write: --onnx FILE makes a file of an agent's network, and "
            "--minari ID a dataset of a game record."
        )
