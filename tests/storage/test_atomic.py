"""A file is replaced whole, or left as it was."""

import pytest

from mixwell.storage import atomic_write


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_the_old_file_survives_a_failure(tmp_path, failure):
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


def test_links_and_permissions_are_kept(tmp_path):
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
