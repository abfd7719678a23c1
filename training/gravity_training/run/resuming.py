"""What a run began with, and whether it can go on now."""

import shlex
import warnings
from dataclasses import dataclass, field
from typing import Any, Self

from gravity_env import InputError
from gravity_env.errors import GravityWarning
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.schema import Config, load_config
from gravity_training.run import inputs
from gravity_training.run_folder import RunFolder

MAY_CHANGE = ("total_timesteps", "device", "threads")


@dataclass
class Origin:
    """It is saved with the state, since `config.yaml` and the files that it names can be edited."""

    config: dict[str, Any]
    files: list[tuple[str, str | None]] = field(default_factory=list)  # each agent and its digest
    code: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config, files: dict[str, bytes]) -> Self:
        digests = {name: inputs.digest(content) for name, content in files.items()}
        agents = [(name, digests.get(name)) for name in config.named_agents()]
        return cls(config.resolved(), agents, inputs.code_digests(config))

    @classmethod
    def unrecorded(cls, folder: RunFolder) -> Self:
        """For a run that saved none: the config that its checkpoints state, or else its file."""
        if folder.holds_an_agent():
            trained = Checkpoint.describe(folder.all_agents()[-1]).training
            if isinstance(trained.get("config"), dict):
                return cls(trained["config"])
        return cls(load_config(folder.config).resolved())

    def continued(self, config: Config, folder: RunFolder, timesteps: int) -> Config:
        """`config` with its agents' files where they are now, if it is this run's."""
        found, old_names, copies = inputs.agent_files(config), {}, {}
        for name, (old, digest) in zip(config.named_agents(), self.files, strict=False):
            if digest is None or inputs.parameters_in(name) != inputs.parameters_in(old):
                continue
            path, copy = inputs.copy_of(old, digest, folder.inputs)
            if name in found and inputs.digest(found[name]) != digest:
                raise InputError(
                    f"The run in {folder.path} began with another file as {old} than {name} is "
                    f"now, and would mix the two. To resume it, name the first, kept as {path}."
                )
            if name in found:
                old_names[name] = old
            elif name == old and path.is_file() and inputs.digest(path.read_bytes()) == digest:
                copies[name] = copy
        self._check_same(config.with_agents(old_names).resolved(), folder)
        total = config.total_timesteps
        if total < timesteps and total != self.config["total_timesteps"]:
            raise InputError(
                f"The run in {folder.path} has made {timesteps:,} steps already, so its "
                f"total_timesteps cannot be {total:,}. Its snapshots hold its earlier agents."
            )
        self.config["total_timesteps"] = total
        before, self.code = self.code, inputs.code_digests(config)
        if edited := [name for name in before if before[name] != self.code.get(name)]:
            warnings.warn(
                f"The module {edited[0]} has changed since the run in {folder.path} was saved, so "
                "it may not end as an unbroken run would.",
                GravityWarning,
                stacklevel=2,
            )
        return config.with_agents(copies)

    def _check_same(self, config: dict[str, Any], folder: RunFolder) -> None:
        began = Config.parse(self.config, f"The run in {folder.path}").resolved()
        for key, before, now in _differences(began, config):
            if key not in MAY_CHANGE:
                raise InputError(
                    f"The run in {folder.path} has {key}: {before}, not {now}. To resume it as it "
                    f"was, undo any edit to {folder.config.name}, and run: "
                    f"gravity train {shlex.quote(folder.name)} --resume"
                )


def _differences(before: Any, now: Any, key: str = "") -> list[tuple[str, Any, Any]]:
    if not (isinstance(before, dict) and isinstance(now, dict)) or key.endswith("opponents"):
        return [] if before == now else [(key, before, now)]
    return [
        difference
        for name in before | now
        for difference in _differences(before.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    ]
