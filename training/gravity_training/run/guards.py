"""What surrounds a run: its folder, its threads and device, and the signals that stop it."""

import gc
import os
import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import torch

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_env.storage.documents import write_yaml
from gravity_env.storage.files import remove_drafts, replacing
from gravity_training.config.schema import Config
from gravity_training.run_folder import RunFolder, numbered

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# Schedulers and closed terminals send these. They are named, since not every system has them.
_WARNING_SIGNALS = ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU")
_SETTINGS_THAT_TAKE_MEMORY = ("simulations", "buffer_size", "batch_size", "n_steps")


def check_folder(folder: RunFolder, resume: bool) -> None:
    """Refuse to write over a run, or to resume one that has lost its config."""
    if folder.path.exists() and not folder.path.is_dir():
        raise InputError(f"{folder.path} is a file, and a run needs a folder.")
    if not resume and folder.holds_a_run():
        raise InputError(
            f"{folder.path} already holds a run. Continue it with --resume, or choose another "
            f"folder, such as --out {numbered(folder.path.absolute())[1]}"
        )
    if resume and folder.holds_a_run() and not folder.config.is_file():
        raise InputError(f"{folder.path} holds no run to resume: it has no {folder.config.name}.")


def check_device(name: str) -> None:
    """Refuse a device that PyTorch does not know, or does not find on this machine."""
    try:
        device = torch.device("cpu" if name == "auto" else name)
    except RuntimeError:
        raise InputError(
            f"Unknown device {brief(name)}. Choose cpu, cuda, cuda:N or auto."
        ) from None

    accelerator = torch.accelerator.current_accelerator(check_available=True)
    is_available = (
        accelerator
        and accelerator.type == device.type
        and (device.index or 0) < torch.accelerator.device_count()
    )
    if device.type != "cpu" and not is_available:
        raise InputError(f"PyTorch finds no device {name!r} here. Use device=cpu.")


def write_config_and_command(folder: RunFolder, config: Config) -> None:
    """Write a run's config and its command, and clear away files that a crash left half-written."""
    with replacing(folder.config) as draft:
        write_yaml(config.resolved(), draft)
    with folder.command.open("a", encoding="utf-8", errors="backslashreplace") as file:
        print(shlex.join(sys.argv), file=file)
    folder.snapshots.mkdir(exist_ok=True)
    for place in (folder.path, folder.snapshots, folder.inputs):
        remove_drafts(place)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Let torch use `count` threads within the block."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Pause the garbage collector, for work that makes many short-lived lists.

    Each collection would walk all of torch's objects.
    """
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """An event that is set by a signal which would otherwise end the process unsaved.

    A second Ctrl-C or SIGTERM acts as it would have. The signals of schedulers and of closed
    terminals are left alone if the program handles or ignores them, as under `nohup`.
    """
    requested = threading.Event()
    old_handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in signal.Signals:
            is_warning = number.name in _WARNING_SIGNALS
            is_unhandled = is_warning and signal.getsignal(number) is signal.SIG_DFL
            if number in _STOP_SIGNALS or is_unhandled:
                old_handlers[number] = signal.getsignal(number)

    def request(number: int, _frame: object) -> None:
        if number in _STOP_SIGNALS:
            signal.signal(number, old_handlers[signal.Signals(number)])
        if not requested.is_set():
            how = "Press Ctrl-C again" if number == signal.SIGINT else "Send SIGKILL"
            message = f"Finishing this update, then saving. {how} to stop at once, unsaved.\n"
            with suppress(OSError):  # the terminal may be gone
                os.write(2, message.encode())  # `print` may have been interrupted itself
        requested.set()

    for number in old_handlers:
        signal.signal(number, request)
    try:
        yield requested
    finally:
        for number, handler in old_handlers.items():
            signal.signal(number, handler)


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether an error, or one that caused it, is NumPy's or torch's failure to get memory."""
    if error is None:
        return False
    is_torch_cpu_error = isinstance(error, RuntimeError) and "can't allocate memory" in str(error)
    is_memory_error = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return is_torch_cpu_error or is_memory_error or is_out_of_memory(error.__cause__)


def memory_advice(config: Config) -> str:
    """The message for a run that is out of memory, with the settings to lower."""
    given = config.hyperparameters.model_dump()
    keys = [f"hyperparameters.{key}" for key in _SETTINGS_THAT_TAKE_MEMORY if key in given]
    return f"The run is out of memory. Lower {' or '.join(['num_envs', *keys])}"


def is_finite(tensor: torch.Tensor) -> bool:
    """Whether a tensor holds no NaN and no infinity. On the CPU, NumPy checks it much faster."""
    if tensor.is_cpu and tensor.dtype == torch.float32:
        return bool(np.isfinite(tensor.detach().numpy()).all())
    return bool(tensor.isfinite().all())
