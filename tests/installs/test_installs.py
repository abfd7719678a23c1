"""The package as users install it: in a clean environment, used from another folder."""

import json
import os
import shlex
import stat
import subprocess
import tomllib
import urllib.request
import zipfile

from tests.installs.conftest import ROOT, TORCH, Environment

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
USERS_EXTRAS = "research,cluster,render,play"
DELTA = "--game gravity_delta --set players=3"
TINY = "algorithm=a2c num_envs=32 total_timesteps=256 evaluation.games=2"
RUN_OF_CNN = shlex.quote(str(ROOT / "tests" / "data" / "run_v2_alphazero"))
WITHOUT_EXTRAS = [
    f"evaluate champion {DELTA} --against greedy --games 6 --record games.jsonl",
    "replay games.jsonl",
    f"evaluate maskable_ppo {DELTA} --against greedy --games 6",
    "evaluate generalist --game gaining_gravity --against maskable_ppo --games 6",
    f"tournament random lookahead {DELTA} --games 6",
    f"solve {DELTA}",
    f"grade greedy {DELTA} --games 6",
    f"grade greedy {DELTA} --positions exam --html mistakes.html",
    f"play greedy {DELTA} --terminal --watch --pace 0",
]
WITH_EXTRAS = {
    f"train gravity_delta_3 {TINY} --out run": "train",
    f"evaluate {RUN_OF_CNN} --against greedy --games 6": "train",
    f"tournament random {DELTA} --games 6 --plot elo.png": "plot",
    "replay games.jsonl --gif game.gif": "render",
    "benchmark smoke seeds=1 budget.steps=4096": "research",
    f"tune gravity_delta_3 {TINY} tune.trials=2 tune.check_seeds=1": "research",
}


def run_every_command(environment, done=()):
    for command in [*WITHOUT_EXTRAS, *WITH_EXTRAS]:
        if command not in done:
            environment.run("gravity", *shlex.split(command))
    with environment.start("gravity", "play", "--port", 0, "--no-browser") as server:
        try:
            address = server.stdout.readline().split()[2]
            with urllib.request.urlopen(f"{address}static/page.js") as script:
                assert b"drawBoard" in script.read()
        finally:
            server.kill()


def test_the_wheel_holds_every_tracked_file_of_the_packages(wheel):
    packed = set(zipfile.ZipFile(wheel).namelist())
    for package, folder in PROJECT["tool"]["setuptools"]["package-dir"].items():
        tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / folder, text=True).split()
        assert {f"{package}/{name}" for name in tracked if name != "README.md"} <= packed
    assert sum(name.endswith("py.typed") for name in packed) == 3


def test_a_wheel_works_read_only_then_asks_for_each_extra_and_works_with_them(wheel, tmp_path):
    environment = Environment(tmp_path, wheel)
    folders = [path for path in environment.path.glob("lib/*/*/gravity_*/**") if path.is_dir()]
    for folder in folders:
        folder.chmod(stat.S_IRUSR | stat.S_IXUSR)
    # Root writes anywhere, unless it gives up the right to.
    meek = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = shlex.split(f"evaluate greedy {DELTA} --against random --games 300 --json")
    racers = [environment.start("gravity", *command, before=meek) for _ in range(3)]
    first, *others = (json.loads(racer.communicate()[0]) for racer in racers)
    assert others == [first, first]
    assert not list(environment.path.rglob("*.nbi"))
    assert list(tmp_path.glob("cache/**/*.nbi"))
    assert json.loads(environment.start("gravity", *command, before=meek).communicate()[0]) == first
    for folder in folders:
        folder.chmod(stat.S_IRWXU)

    for command in WITHOUT_EXTRAS:
        environment.run("gravity", *shlex.split(command))
    more = {"play": "play", f"tournament {DELTA} --scheduler 127.0.0.1:1": "cluster"}
    more["export games.jsonl --minari games-v0"] = "minari"
    more[f"export maskable_ppo {DELTA} --onnx agent.onnx"] = "onnx"
    for command, extra in (WITH_EXTRAS | more).items():
        assert f'".[{extra}]"' in environment.run("gravity", *shlex.split(command), status=1)
    environment.install(f"{wheel}[{USERS_EXTRAS}]", TORCH)
    run_every_command(environment, done=WITHOUT_EXTRAS)


def test_the_lowest_versions_work_installed_from_a_git_url(tmp_path):
    offered = PROJECT["project"]["optional-dependencies"]
    extras = [offered[name] for name in ("train", "plot", *USERS_EXTRAS.split(","))]
    needs = [*PROJECT["project"]["dependencies"], *(need for extra in extras for need in extra)]
    lowest = [need.replace(">=", "==") for need in needs if ">=" in need]
    lowest = [TORCH if need.startswith("torch==") else need for need in lowest]  # each is gigabytes
    url = f"gravity-env[{USERS_EXTRAS}] @ git+file://localhost{ROOT}"  # pip wants a host
    environment = Environment(tmp_path, url, *lowest, "pytest", "hypothesis")
    run_every_command(environment)
    environment.variables["PYTHONPATH"] = str(tmp_path / "my work")
    for part in ("tests", "examples"):  # the tests play the examples' games too
        (environment.folder / part).symlink_to(ROOT / part)
    environment.run(
        "pytest",
        "-q",
        "tests/env/envs",
        "tests/training/test_config.py",
        "tests/training/test_stored_formats.py",
    )
