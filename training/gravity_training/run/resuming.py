"""What a run began with, and whether it can go on now."""

import shlex
from typing import Self

from gravity_env import InputError
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.schema import Config, load_config
from gravity_training.run import inputs
from gravity_training.run.identity import Identity
from gravity_training.run_folder import RunFolder

MAY_CHANGE = ("total_timesteps", "device", "threads")


class Origin(Identity):
    """A run's identity. It is saved with the state, since `config.yaml` can be edited."""

    @classmethod
    def unrecorded(cls, folder: RunFolder) -> Self:
        """The origin of a run that saved none: its checkpoints' config, or else its file's."""
        if folder.holds_an_agent():
            training = Checkpoint.describe(folder.all_agents()[-1]).training
            if isinstance(training.get("config"), dict):
                return cls(training["config"])
        return cls(load_config(folder.config).resolved())

    def continued(
        self, config: Config, folder: RunFolder, timesteps: int, allow_edited_code: bool = False
    ) -> Config:
        """Check that `config` is this run's, and take over its total and the code as it is now.

        Args:
            config: what the user asks to resume with.
            folder: the run's folder.
            timesteps: how many steps the run has made.
            allow_edited_code: whether to go on even if one of the user's modules was edited.

        Returns:
            `config`, with the run's own copy in place of each named file that is gone.
        """
        config = config.with_inputs(self._copies_of_missing_files(config, folder))
        now = Identity.of(config)
        self._check_files(now, folder)
        self._check_settings(now, folder)
        self._check_total(config.total_timesteps, timesteps, folder)
        if not allow_edited_code:
            self._check_code(now, folder)
        self.config["total_timesteps"] = config.total_timesteps
        self.code = now.code
        return config

    def _copies_of_missing_files(self, config: Config, folder: RunFolder) -> dict[str, str]:
        present = inputs.input_files(config)
        copies = {}
        for name, digest in self.files:
            if digest is None or name in present:
                continue
            path, new_name = inputs.copy_of(name, digest, folder.inputs)
            if path.is_file() and inputs.digest(path.read_bytes()) == digest:
                copies[name] = new_name
        return copies

    def _check_files(self, now: Identity, folder: RunFolder) -> None:
        for (old_name, old_digest), (name, digest) in zip(self.files, now.files, strict=False):
            if old_digest and digest and digest != old_digest:
                path, _ = inputs.copy_of(old_name, old_digest, folder.inputs)
                raise InputError(
                    f"The run in {folder.path} began with another file as {old_name} than {name} "
                    f"is now, and would mix the two. To resume it, name the first, kept as {path}."
                )

    def _check_settings(self, now: Identity, folder: RunFolder) -> None:
        if not self.files:  # no digests were saved, so agents can only be compared by name
            now = Identity(now.config)
        if differences := self.differences(now, ignoring=MAY_CHANGE):
            raise InputError(
                f"The run in {folder.path} has {differences[0]}. To resume it as it was, undo any "
                f"edit to {folder.config.name}, and run: "
                f"gravity train {shlex.quote(folder.name)} --resume"
            )

    def _check_total(self, total: int, timesteps: int, folder: RunFolder) -> None:
        if total < timesteps and total != self.config["total_timesteps"]:
            raise InputError(
                f"The run in {folder.path} has made {timesteps:,} steps already, so its "
                f"total_timesteps cannot be {total:,}. Its snapshots hold its earlier agents."
            )

    def _check_code(self, now: Identity, folder: RunFolder) -> None:
        if edited := self.edited_modules(now):
            raise InputError(
                f"Your code has been edited since the run in {folder.path} was saved: "
                f"{', '.join(edited)}. The run would mix the old code and the new. Undo the edit, "
                "or go on regardless with --allow-edited-code (in Python, allow_edited_code=True)."
            )
