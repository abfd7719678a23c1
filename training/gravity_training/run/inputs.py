"""What a run depends on beyond its config: the files that it names, and its users' modules."""

import ast
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from gravity_env import InputError
from gravity_env.agents.registry import resolve
from gravity_env.records.positions import content_of
from gravity_env.registry import imported
from gravity_env.storage.files import replacing
from gravity_training.config.schema import Config

# These are never the user's code, even when a config names them or they are installed from source.
_LIBRARIES = (
    "gravity_cli",
    "gravity_env",
    "gravity_training",
    "sb3_contrib",
    "stable_baselines3",
    "torch",
)


def input_files(config: Config) -> dict[str, bytes]:
    """By its name in the config, the content of each agent and of the positions that are files."""
    contents = {name: resolve(name).content() for name in config.named_agents()}
    if config.positions and (path := Path(config.positions.file).expanduser()).is_file():
        contents[config.positions.file] = content_of(path)
    return {name: content for name, content in contents.items() if content is not None}


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def copy_of(name: str, sha256: str, folder: Path) -> tuple[Path, str]:
    """Where the copy of an input's file lies, and the input's name with that path."""
    reference = resolve(name)
    suffix = next((end for end in (".jsonl", ".jsonl.gz") if name.endswith(end)), reference.suffix)
    path = folder.absolute() / f"{sha256[:16]}{suffix}"
    return path, f"{path}{reference.parameter_text}"


def write_copies(files: Mapping[str, bytes], folder: Path) -> dict[str, str]:
    """Write the inputs' files into `folder`. Returns each input's new name, by its old one."""
    renamed = {}
    for name, content in files.items():
        path, renamed[name] = copy_of(name, digest(content), folder)
        folder.mkdir(exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(content)
    return renamed


def code_digests(config: Config) -> dict[str, str]:
    """The digest of each of the user's modules that a run depends on, by the module's name."""
    return {name: digest(path.read_bytes()) for name, path in _users_modules(config).items()}


def running_code_digests(config: Config) -> dict[str, str]:
    """Like `code_digests`, but a module that is imported keeps the digest that was first asked for.

    A long-lived worker goes on running a module as it imported it, whatever the file holds now.
    """
    digests = code_digests(config)
    for name in digests.keys() & sys.modules.keys():
        module = sys.modules[name]
        marks = vars(module.__spec__ or module)  # a reload makes a new spec
        digests[name] = marks.setdefault("_gravity_digest", digests[name])
    return digests


def _users_modules(config: Config) -> dict[str, Path]:
    """The files of the modules that a config names, and of the user's modules that those import.

    A module is the user's if it lies outside Python's folders of libraries, or in a package that
    the config names: users install their own packages too. Imports are read from the source, so
    the answer does not depend on which of them have run yet.
    """
    named = _named_modules(config)
    own_packages = {_top_level(name) for name in named} - sys.stdlib_module_names

    files: dict[str, Path] = {}
    waiting, seen = list(named), set()
    while waiting:
        name = waiting.pop()
        if name in seen or _top_level(name) in _LIBRARIES:
            continue
        seen.add(name)
        if "." in name:
            waiting.append(name.rpartition(".")[0])  # importing a module runs its package too
        spec = _spec_of(name)
        if spec is None or spec.origin is None or not (path := Path(spec.origin)).is_file():
            continue
        if _top_level(name) in own_packages or not _is_installed(path):
            files[name] = path
            waiting += _imports_of(path, package=spec.parent or "")
    return dict(sorted(files.items()))


def _named_modules(config: Config) -> set[str]:
    """The modules in a config's `module:attribute` names, and in those of its opponents' files."""
    references = list(config.references())
    for name in [*config.named_opponents(), *config.evaluation.opponents]:
        with suppress(InputError):  # a file that loading it will refuse
            references += resolve(name).code()
    named = {reference.partition(":")[0] for reference in references}
    # A module may only hand on what another one defines.
    for reference, kind in config.references().items():
        if defined_in := getattr(imported(kind, reference), "__module__", None):
            named.add(defined_in)
    return named


def _top_level(name: str) -> str:
    return name.partition(".")[0]


def _spec_of(name: str) -> ModuleSpec | None:
    """Where a module is found, if anywhere. Nothing is imported."""
    if module := sys.modules.get(name):
        script = ModuleSpec(name, None, origin=getattr(module, "__file__", None))
        return getattr(module, "__spec__", None) or script
    package, _, last = name.rpartition(".")
    if not package:
        return find_spec(name)
    parent = _spec_of(package)
    if parent is None or not parent.submodule_search_locations:
        return None
    # Under its whole name, a folder with no __init__.py is only found once its parent is imported.
    spec = PathFinder.find_spec(last, list(parent.submodule_search_locations))
    if spec is None:
        return None
    named = ModuleSpec(name, None, origin=spec.origin)
    if spec.submodule_search_locations is not None:
        folders = parent.submodule_search_locations
        named.submodule_search_locations = [str(Path(folder, last)) for folder in folders]
    return named


def _is_installed(path: Path) -> bool:
    return any(map(path.resolve().is_relative_to, _library_folders()))


@cache
def _library_folders() -> list[Path]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    return [Path(folder).resolve() for folder in folders if folder != sys.prefix]


def _imports_of(path: Path, package: str) -> Iterator[str]:
    """The absolute name of each module that a file in `package` may import."""
    for name in _imported_names(path.read_bytes()) if path.suffix == ".py" else ():
        with suppress(ImportError):  # a relative import that leaves the package
            yield resolve_name(name, package)


@lru_cache(maxsize=1024)
def _imported_names(source: bytes) -> list[str]:
    """The names in a module's import statements, those inside functions included."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # importing it will say so
        return []
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            prefix = f"{module}." if node.module else module
            # In `from a import b`, b may be a module too.
            names += [module, *(prefix + alias.name for alias in node.names)]
    return names
