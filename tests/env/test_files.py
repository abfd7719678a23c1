"""Files are whole, in UTF-8, and never another writer's. A failure names them."""

import os
import signal
import subprocess
import sys

import pytest

from gravity_env import InputError, evaluate, read_record
from gravity_env.storage.documents import read_yaml
from gravity_env.storage.files import remove_drafts, replacing, reserved

WRITER = """
import sys
from gravity_env.storage.files import reserved, writing
with reserved("games.jsonl") as path, writing(path) as file:
    print("writing", flush=True)
    sys.stdin.read()
"""
FULL_DISK = """
import resource
from gravity_cli.main import main
import gravity_env
gravity_env.evaluate("random", "gravity_delta", "random", games=1, record="warm.jsonl")
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
main("evaluate random --game gravity_delta --against random --games 8 --record r.jsonl".split())
"""
NOT_UTF8 = """
from pathlib import Path
from gravity_env.storage.documents import write_yaml
from gravity_env.storage.files import write_csv
write_yaml({"opponents": "runs/\\xe9t\\xe9/\\u91cd"}, Path("config.yaml"))
write_csv(Path("elo.csv"), [["\\xe9t\\xe9", "\\udce9"]])
"""


def start_writer(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writer = subprocess.Popen([sys.executable, "-c", WRITER], cwd=folder, **pipes)
    assert writer.stdout.readline() == b"writing\n"
    return writer


def test_of_two_recordings_under_one_name_the_second_is_refused_before_it_plays(tmp_path):
    path, refusals = tmp_path / "games.jsonl", []

    def second(*_):
        with pytest.raises(InputError, match=r"Another process is writing .*games\.jsonl") as error:
            evaluate(lambda *_: 1 / 0, "gravity_delta", "random", record=path)
        refusals.append(error)

    evaluate("greedy", "gravity_delta", "random", games=4, record=path, progress=second)
    assert (len(refusals), len(list(read_record(path))), os.listdir(tmp_path)) == (
        1,
        4,
        [path.name],
    )


def test_a_terminated_writer_leaves_nothing(tmp_path):
    with start_writer(tmp_path) as writer:
        with pytest.raises(InputError, match="Another process"), reserved(tmp_path / "games.jsonl"):
            pass
        assert len(os.listdir(tmp_path)) == 2
        writer.terminate()
        assert writer.wait() == -signal.SIGTERM
    assert os.listdir(tmp_path) == []


def test_a_killed_writer_frees_its_name_and_only_our_drafts_are_removed(tmp_path):
    with start_writer(tmp_path) as writer:
        writer.kill()
    mine = {".paper.draft.md", ".paper.2024.draft.md", ".notes.2024.draft.yaml", "best.safetensors"}
    for name in mine:
        (tmp_path / name).touch()
    with reserved(tmp_path / "games.jsonl"):
        remove_drafts(tmp_path)
    assert set(os.listdir(tmp_path)) == mine


def test_the_programs_own_signal_handlers_are_as_they_were(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    for handler in (print, signal.SIG_DFL):
        signal.signal(signal.SIGTERM, handler)
        with replacing(tmp_path / "file") as draft:
            draft.touch()
            during = signal.getsignal(signal.SIGTERM)
        assert signal.signal(signal.SIGTERM, before) is handler
        assert (during is handler) == (handler is print)


def test_a_record_that_cannot_be_written_is_named(tmp_path):
    done = subprocess.run([sys.executable, "-c", FULL_DISK], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"Error: r.jsonl: File too large.\n")
    assert os.listdir(tmp_path) == ["warm.jsonl"]


def test_a_failure_names_the_file_and_not_its_draft(tmp_path):
    path = tmp_path / "missing" / "table"
    with pytest.raises(FileNotFoundError) as caught, replacing(path) as draft:
        draft.write_bytes(b"")
    assert caught.value.filename == str(path)
    with pytest.raises(FileNotFoundError) as caught, replacing(path):
        (tmp_path / "another").read_bytes()
    assert caught.value.filename == str(tmp_path / "another")


def test_files_are_utf8_in_any_locale(tmp_path):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", NOT_UTF8], cwd=tmp_path, env=ascii_only, check=True)
    assert read_yaml(tmp_path / "config.yaml") == {"opponents": "runs/été/重"}
    assert (tmp_path / "elo.csv").read_bytes() == "été,\\udce9\r\n".encode()
