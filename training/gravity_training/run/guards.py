"""What surrounds a run: its folder, its threads and device, and the signals that stop it."""

import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_env.storage.documents import write_yaml
from gravity_env.storage.files import remove_drafts, replacing
from gravity_training.config.schema import Config
from gravity_training.run_folder import RunFolder, numbered


def check_folder(folder: RunFolder, resume: bool) -> None:
    """Refuse to write over a run, or to resume where there is none."""
    if folder.path.exists() and not folder.path.is_dir():
        raise InputError(f"{folder.path} is a file, and a run needs a folder.")
    if not resume and folder.holds_a_run():
        raise InputError(
            f"{folder.path} already holds a run. Continue it with --resume, or choose another "
            f"folder, such as --out {numbered(folder.path.absolute())[1]}"
        )
    if resume and not folder.config.is_file():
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
def stop_requests() -> Iterator[threading.Event]:
    """An event that the first Ctrl-C or SIGTERM sets. A second one acts as it would have."""
    requested = threading.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if on_main_thread}

    def put_back() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        requested.set()
        put_back()

    for number in before:
        signal.signal(number, request)
    try:
        yield requested
    finally:
        put_back()
