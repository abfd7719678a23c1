"""What `--resume` restores of a user's objects, what it leaves alone, and what it refuses."""

import importlib
import json
import re
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from gravity_env import InputError, load_game, make_agent
from gravity_training.storage import state_file
from gravity_training.storage.capture import attributes_of
from gravity_training.storage.inventory import Inventory
from gravity_training.storage.restoring import restore_attributes
from tests.training.own import keepers
from tests.training.own.keepers import Keeper

STORED = Path(__file__).parents[2] / "data" / "states_v3"


class Process:
    """Sets an object up, and saves and restores it, in the order in which a run does."""

    def __init__(self, make, path, resume=False):
        self.path = path
        self.thing = make()
        self.inventory = Inventory()
        for stage in (lambda: None, self.thing.start):
            stage()
            self.inventory.take(self.thing)
            if resume:
                restore_attributes(self.thing, state_file.read(path), self.inventory)

    def steps(self, first, end):
        return [self.thing.step(t) for t in range(first, end)]

    def save(self):
        return state_file.write(self.path, attributes_of(self.thing, self.inventory))


def assert_resumes_exactly(make, path):
    whole = Process(make, path).steps(0, 7)
    parts = []
    for first, end in ((0, 3), (3, 4), (4, 7)):
        process = Process(make, path, resume=first > 0)
        parts += process.steps(first, end)
        assert process.save() is None
    assert parts == whole


@pytest.fixture
def path(tmp_path):
    return tmp_path / "resume.safetensors"


@pytest.mark.parametrize(
    "kind", [kind for kind in Keeper.__subclasses__() if kind.__module__ == keepers.__name__]
)
def test_an_object_that_is_resumed_twice_goes_on_as_an_unbroken_one(kind, path):
    assert_resumes_exactly(kind, path)


@pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda path: path.stem)
def test_a_stored_state_of_version_3_goes_on_as_an_unbroken_one(stored, path):
    """Each was saved after three steps. Never regenerate one, nor change its class."""
    kind = getattr(keepers, stored.stem)
    assert Process(kind, stored, resume=True).steps(3, 6) == Process(kind, path).steps(0, 6)[3:]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Write a module where pip would put it, and import it."""
    folder = tmp_path / "site-packages"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    names = []

    def installed(name, source):
        names.append(name)
        (folder / f"{name}.py").write_text(source)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    yield installed
    for name in names:
        sys.modules.pop(name, None)


LIBRARY = """
import threading
from pathlib import Path

class Scaler:
    def __init__(self):
        self.seen = []

class Client:
    def __init__(self, session):
        self.lock, self.session, self.sent = threading.Lock(), session, 0
"""

LAB = """
import os
import library

class Diary:
    def __init__(self):
        self.file, self.lines = open(os.devnull, "w"), 0

class Tracked:
    unsaved = ()
    sessions = 0

    def __init__(self):
        self.diary, self.scaler, self.log = Diary(), library.Scaler(), None

    def start(self):
        Tracked.sessions += 1
        self.library, self.client = library, library.Client(Tracked.sessions)

    def step(self, t):
        self.log = self.log or open(os.devnull, "w")
        print(t, file=self.log), print(t, file=self.diary.file)
        self.diary.lines += 1
        self.client.sent += 1
        self.scaler.seen.append(library.Scaler())
        assert self.client.session == Tracked.sessions and self.library is library
        return self.diary.lines, len(self.scaler.seen)
"""


def test_installed_code_is_restored_and_its_files_and_clients_are_left_alone(install, path):
    install("library", LIBRARY)
    assert_resumes_exactly(install("lab", LAB).Tracked, path)


def test_text_that_the_setup_made_is_neither_written_nor_restored(path):
    class Secretive(Keeper):
        token = "first-secret"

        def __init__(self):
            self.key = self.token
            self.headers = {"key": self.token, "calls": 3}

        def start(self):
            self.login = ("me", self.token)

    Process(Secretive, path).save()
    assert b"secret" not in path.read_bytes()
    Secretive.token = "second-secret"
    process = Process(Secretive, path, resume=True)
    thing = process.thing
    assert thing.key == thing.headers["key"] == thing.login[1] == "second-secret"
    process.save()
    assert b"secret" not in path.read_bytes()


def chain(length):
    episode = None
    for _ in range(length):
        episode = keepers.Episode(previous=episode)
    return episode


def of_a_local_class():
    class Local:
        pass

    return Local()


def with_a_lock():
    return keepers.Episode(note=threading.Lock())


class Losing(Keeper):
    def __init__(self):
        self.numbers = (n for n in range(9))
        self.letters = iter("abc")
        self.masked = np.ma.zeros(2)
        self.count = 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda one: next(one.numbers), r"Losing\.numbers \(of the type generator\)"),
        (lambda one: next(one.letters), r"Losing\.letters \(of the type str_.*iterator\)"),
        (lambda one: one.masked.fill(1), r"Losing\.masked \(of the type numpy.*MaskedArray\)"),
        (lambda one: setattr(one, "new", [of_a_local_class()]), r"Losing\.new .*top level"),
        (lambda one: setattr(one, "new", with_a_lock()), r"Losing\.new .*with a note of its own"),
        (lambda one: setattr(one, "new", (1, threading.Lock())), r"Losing\.new .*mixes data"),
        (lambda one: setattr(one, "new", chain(1000)), r"Losing\.new\.previous.*nested"),
        (lambda one: setattr(one, "new", load_game("miniature").batch(1)), r"Losing\.new .*games"),
        (
            lambda one: setattr(one, "new", make_agent("greedy", load_game("miniature"))),
            r"Losing\.new .*Bot",
        ),
    ],
)
def test_a_change_that_cannot_be_saved_is_named_at_once_and_refused(change, message, path):
    process = Process(Losing, path)
    assert process.save() is None
    change(process.thing)
    assert re.search(f"cannot be resumed: {message}", process.save())
    with pytest.raises(InputError, match=f"{message}.*`unsaved`"):
        Process(Losing, path, resume=True)


def test_listing_the_attribute_as_unsaved_lets_the_run_resume(path):
    process = Process(Losing, path)
    process.thing.count = next(process.thing.numbers) + 5
    process.save()

    class Mended(Losing):
        unsaved = ("numbers",)

    assert Process(Mended, path, resume=True).thing.count == 5


def test_a_class_from_a_module_that_the_setup_did_not_import_is_named(install, path):
    process = Process(Losing, path)
    process.thing.new = install("library", LIBRARY).Scaler()
    assert "needs library; import that at the top" in process.save()


def test_reading_a_state_imports_nothing(install, path):
    state_file.write(path, {"part": install("library", LIBRARY).Scaler()})
    del sys.modules["library"]
    with pytest.raises(InputError, match="needs library:Scaler"):
        state_file.read(path)
    assert "library" not in sys.modules


def test_what_two_roots_share_is_written_once_and_stays_shared(path):
    def roots():
        pair = (Keeper(), Keeper())
        inventory = Inventory()
        inventory.take(*pair)
        return pair, inventory

    (first, second), inventory = roots()
    first.table = second.table = np.zeros(10_000)
    second.friend = first
    state_file.write(path, {"roots": [attributes_of(one, inventory) for one in (first, second)]})
    assert path.stat().st_size < 1.1 * first.table.nbytes
    (first, second), inventory = roots()
    for one, saved in zip((first, second), state_file.read(path)["roots"], strict=True):
        restore_attributes(one, saved, inventory)
    assert first.table is second.table
    assert second.friend is first


def test_any_number_of_arrays_fits_the_files_header(path):
    table = {(n,): np.full(3, n, "f4") for n in range(3000)}
    state_file.write(path, {"table": table})
    tensors = safetensors.numpy.load_file(path)
    assert len(tensors) < 1010
    assert json.loads(tensors["outline.json"].tobytes())
    read = state_file.read(path)["table"]
    assert all((read[key] == array).all() for key, array in table.items())
    assert read[2999,].flags.writeable
