"""`gravity tune`: search for hyperparameters, and print the best."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gravity_cli import common


def tune(
    config: Annotated[str, Argument(help="A training config, which may have a tune section.")],
    overrides: Annotated[
        list[str] | None,
        Argument(
            metavar="[KEY=VALUE]...",
            help="Settings to override, such as tune.trials=50 or algorithm=dqn.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="The output folder, to start or to continue. By default, runs/tune-NAME."),
    ] = None,
    workers: common.WorkersOption = None,
    scheduler: common.SchedulerOption = None,
    as_json: common.JsonOption = False,
    trust: common.TrustOption = False,
) -> None:
    """Search for hyperparameters, and check the best on new seeds."""
    import gravity_training

    out = out or Path("runs", f"tune-{Path(config).stem}")
    with common.progress_log() as progress:
        tuned = gravity_training.tune(
            config,
            out,
            overrides or (),
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            trust=trust,
        )

    if as_json:
        common.print_json(asdict(tuned) | {"config": str(tuned.config), "gain": tuned.gain})
        return

    print("Trials:", ", ".join(f"{count} {state}" for state, count in tuned.trials.items()))
    rows = [
        [key, f"{value:.3g}" if isinstance(value, float) else str(value)]
        for key, value in tuned.settings.items()
    ]
    common.print_table(["Setting", "Winner"], rows)
    for name, scores in (("winner", tuned.fresh_scores), ("untuned", tuned.untuned_scores)):
        print(f"On fresh seeds, {name}:", ", ".join(f"{score:.1%}" for score in scores))
    print(
        f"The gain is {100 * tuned.gain:+.1f} points; in the study it won {tuned.study_score:.1%}."
    )
    print(f"To train it: gravity train {shlex.quote(str(tuned.config))}")
