"""What a run depends on beyond its config: the files of its agents, and its users' modules."""

import hashlib
import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gravity_env.agents.spec import Spec
from gravity_env.registry import imported
from gravity_env.storage.files import replacing
from gravity_training.agents.loading import stored_file
from gravity_training.config.schema import Config

_LIBRARIES = ("stable_baselines3", "sb3_contrib", "torch", "gravity_env", "gravity_training")


def agent_files(config: Config) -> dict[str, bytes]:
    """By its name in the config, the content of each agent that is a file."""
    paths = {name: stored_file(name) for name in config.named_agents()}
    return {name: path.read_bytes() for name, path in paths.items() if path}


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def copy_of(name: str, sha256: str, folder: Path) -> tuple[Path, str]:
    """Where the copy of an agent's file lies, and the agent's name with that path."""
    spec = Spec.parse(name)
    suffix = ".zip" if spec.target.lower().endswith(".zip") else ".safetensors"
    path = folder.absolute() / f"{sha256[:16]}{suffix}"
    return path, f"{path}{parameters_in(name)}"


def parameters_in(name: str) -> str:
    """The end of `path:sample=true`, from its colon on."""
    spec = Spec.parse(name)
    return spec.text[len(spec.target) :] if spec.parameters else ""


def write_copies(files: Mapping[str, bytes], folder: Path) -> dict[str, str]:
    """Returns each agent's new name, by its old one."""
    renamed = {}
    for name, content in files.items():
        path, renamed[name] = copy_of(name, digest(content), folder)
        folder.mkdir(exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(content)
    return renamed


def code_digests(config: Config) -> dict[str, str]:
    """By module, the digest of each file of the user's in which the config names something."""
    return {name: digest(path.read_bytes()) for name, (_, path) in _modules(config).items()}


def running_code_digests(config: Config) -> dict[str, str]:
    """The same, as each file was when this process first ran it. A file may have changed since."""
    found = {}
    for name, (module, path) in _modules(config).items():
        marks = vars(module.__spec__ or module)  # a reload makes a new spec
        found[name] = marks.setdefault("_gravity_digest", digest(path.read_bytes()))
    return found


def _modules(config: Config) -> dict[str, tuple[Any, Path]]:
    modules = {}
    for reference, key in config.references().items():
        defined_in = inspect.getmodule(imported(key, reference))
        for module in (sys.modules.get(reference.partition(":")[0]), defined_in):
            path = Path(getattr(module, "__file__", None) or "")
            if module and path.is_file() and module.__name__.split(".")[0] not in _LIBRARIES:
                modules[module.__name__] = module, path
    return dict(sorted(modules.items()))
