import proclimits
import pytest
from proclimits import _cgroup

from gravity_env.solver import memory

LIMIT = 300 * 10**6


@pytest.fixture
def job(tmp_path, monkeypatch):
    """The cgroup of a cluster's job, in plain files. This process is in a step inside it."""
    root, own, mounts = tmp_path / "cgroup", tmp_path / "own", tmp_path / "mounts"
    (root / "job/step").mkdir(parents=True)
    for group in (root / "job", root / "job/step"):
        (group / "memory.max").write_text("max\n")
        (group / "memory.current").write_text("1000\n")
        (group / "memory.stat").write_text("inactive_file 0\nfile_dirty 0\nfile_writeback 0\n")
    own.write_text("0::/job/step\n")
    mounts.write_text(f"30 20 0:26 / {root} rw - cgroup2 cgroup2 rw\n")
    monkeypatch.setattr(_cgroup, "_PROC_SELF_CGROUP", own)
    monkeypatch.setattr(_cgroup, "_PROC_SELF_MOUNTINFO", mounts)
    proclimits.clear_cache()
    yield root / "job"
    proclimits.clear_cache()


def test_the_solver_has_the_memory_of_its_job_or_else_of_the_machine(job):
    assert memory.available() == proclimits.get_machine_memory_bytes() > LIMIT
    (job / "memory.max").write_text(f"{LIMIT}\n")
    assert memory.available() == LIMIT
