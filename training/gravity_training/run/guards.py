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

_REQUESTS = (signal.SIGINT, signal.SIGTERM)
_WARNINGS = ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU")
_TAKE_MEMORY = ("simulations", "buffer_size", "batch_size", "n_steps")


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
    try:
        device = torch.device("cpu" if name == "auto" else name)
    except RuntimeError:
        raise InputError(
            f"Unknown device {brief(name)}. Choose cpu, cuda, cuda:N or auto."
        ) from None
    found = torch.accelerator.current_accelerator(check_available=True)
    usable = (
        found
        and found.type == device.type
        and (device.index or 0) < torch.accelerator.device_count()
    )
    if device.type != "cpu" and not usable:
        raise InputError(f"PyTorch finds no device {name!r} here. Use device=cpu.")


def describe_run(folder: RunFolder, config: Config) -> None:
    with replacing(folder.config) as draft:
        write_yaml(config.resolved(), draft)
    with folder.command.open("a", encoding="utf-8", errors="backslashreplace") as file:
        print(shlex.join(sys.argv), file=file)
    folder.snapshots.mkdir(exist_ok=True)
    for place in (folder.path, folder.snapshots, folder.inputs):
        remove_drafts(place)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For work that makes many short-lived lists. A collection walks all of torch's objects."""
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
    before = {}
    if threading.current_thread() is threading.main_thread():
        for number in signal.Signals:
            is_unhandled = number.name in _WARNINGS and signal.getsignal(number) is signal.SIG_DFL
            if number in _REQUESTS or is_unhandled:
                before[number] = signal.getsignal(number)

    def request(number: int, _frame: object) -> None:
        if number in _REQUESTS:
            signal.signal(number, before[signal.Signals(number)])
        if not requested.is_set():
            how = "Press Ctrl-C again" if number == signal.SIGINT else "Send SIGKILL"
            message = f"Finishing this update, then saving. {how} to stop at once, unsaved.\n"
            with suppress(OSError):  # the terminal may be gone
                os.write(2, message.encode())  # `print` may have been interrupted itself
        requested.set()

    for number in before:
        signal.signal(number, request)
    try:
        yield requested
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether an error, or one that caused it, is NumPy's or torch's failure to get memory."""
    if error is None:
        return False
    on_cpu = isinstance(error, RuntimeError) and "can't allocate memory" in str(error)
    is_own = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return on_cpu or is_own or is_out_of_memory(error.__cause__)


def memory_advice(config: Config) -> str:
    given = config.hyperparameters.model_dump()
    keys = [f"hyperparameters.{key}" for key in _TAKE_MEMORY if key in given]
    return f"The run is out of memory. Lower {' or '.join(['num_envs', *keys])}"


def is_finite(tensor: torch.Tensor) -> bool:
    """Whether it holds no NaN and no infinity. On the CPU, NumPy is several times as quick."""
    if tensor.is_cpu and tensor.dtype == torch.float32:
        return bool(np.isfinite(tensor.detach().numpy()).all())
    return bool(tensor.isfinite().all())
