"""A file is replaced whole, or left as it was."""

import errno
import os
import stat
import subprocess
import sys

import pytest

from mixwell.storage import atomic, atomic_write, partials, read_archive, require_writable, write_archive

KILLED_WRITER = """
import sys
from mixwell.storage import atomic_write, partials
if sys.argv[1] == "named":
    partials._open_unnamed = lambda *_: None
with atomic_write("model") as file:
    print(flush=True)
    input()
"""


@pytest.fixture(params=["unnamed", "named"])
def either_way(request, monkeypatch):
    """With and without Linux's files that have no name."""
    if request.param == "named":
        monkeypatch.setattr(partials, "_open_unnamed", lambda *_: None)
    return request.param


def write(path, contents=b"new"):
    with atomic_write(path) as file:
        file.write(contents)


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_the_old_file_survives_a_failure(tmp_path, failure, either_way):
    path = tmp_path / "model"
    path.write_bytes(b"old")

    def write_half():
        with atomic_write(path) as file:
            file.write(b"ne")
            raise failure

    with pytest.raises(type(failure)):
        write_half()
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_links_and_permissions_are_kept(tmp_path, either_way):
    path, link = tmp_path / "model", tmp_path / "latest"
    path.write_bytes(b"old")
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
        assert path.read_bytes() == b"old"
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


@pytest.mark.parametrize(("name", "message"), [(".", "is a folder"), ("absent/model", "does not exist")])
def test_an_impossible_place_is_named(tmp_path, name, message):
    with pytest.raises(ValueError, match=message), atomic_write(tmp_path / name):
        pass


def test_a_private_file_is_never_readable_by_others(tmp_path, either_way):
    path = tmp_path / "checkpoint"
    write(path)
    path.chmod(0o666)
    with atomic_write(path, private=True) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o666)
    write_archive(path, "kind", 1, {}, {}, private=True)
    assert (stat.S_IMODE(path.stat().st_mode), read_archive(path).kind) == (0o600, "kind")


def test_the_file_and_then_its_new_name_are_synced(tmp_path, monkeypatch):
    path, synced = tmp_path / "model", []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, path.exists())))
    write(path)
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_failed_write_names_its_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"^cannot write .*model: No space left on device\.$") as caught:
        write(tmp_path / "model")
    assert caught.value.errno == errno.ENOSPC


def test_what_a_killed_writer_leaves_is_removed_but_a_live_one_is_left_alone(tmp_path, either_way):
    command, pipe = [sys.executable, "-c", KILLED_WRITER, either_way], subprocess.PIPE
    with subprocess.Popen(command, cwd=tmp_path, stdin=pipe, stdout=pipe) as writer:
        writer.stdout.readline()
        under_way = list(tmp_path.iterdir())
        write(tmp_path / "other")
        writer.kill()
    assert under_way or either_way == "unnamed"
    assert all(path.exists() for path in under_way)
    write(tmp_path / "other")
    assert os.listdir(tmp_path) == ["other"]


def test_another_machine_s_partial_file_is_removed_only_when_old(tmp_path):
    ours = [tmp_path / ".mixwell-00000000-999999999-0123abcd.partial", tmp_path / ".model.0123abcd.partial"]
    foreign = tmp_path / ".download.0123abcd.partial"
    for path in (*ours, foreign):
        path.touch()
    write(tmp_path / "model")
    for path in (*ours, foreign):
        os.utime(path, (0, 0))  # which would fail had it been removed
    write(tmp_path / "model")
    assert set(tmp_path.iterdir()) == {foreign, tmp_path / "model"}


@pytest.fixture
def hold(monkeypatch):
    """Windows, where another program refuses so many attempts to replace a file."""
    monkeypatch.setattr(atomic, "_OPEN_FILES_ARE_LOCKED", True)
    monkeypatch.setattr(atomic, "_PAUSES", (0, 0, 0))

    def hold(name, n_refusals):
        refusals, real = iter(range(n_refusals)), getattr(os, name)

        def refuse(*arguments):
            if next(refusals, None) is not None:
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(*arguments)

        monkeypatch.setattr(os, name, refuse)

    return hold


def test_a_file_that_excel_holds_costs_neither_version(tmp_path, hold):
    write(tmp_path / "out.csv", b"old")
    write(tmp_path / "out (2).csv", b"other")
    hold("replace", 99)
    with pytest.raises(PermissionError, match=r"out\.csv: another program has it open.*out \(3\)\.csv"):
        write(tmp_path / "out.csv")
    found = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert found == {"out.csv": b"old", "out (2).csv": b"other", "out (3).csv": b"new"}


def test_a_brief_hold_is_waited_out(tmp_path, hold):
    hold("replace", 2)
    write(tmp_path / "out.csv")
    assert os.listdir(tmp_path) == ["out.csv"]


def test_a_held_file_is_refused_before_the_work(tmp_path, hold):
    write(tmp_path / "out.csv")
    hold("open", 1)
    with pytest.raises(ValueError, match="another program has it open"):
        require_writable(tmp_path / "out.csv")
