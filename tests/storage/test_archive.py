"""Archives give back what was written, or a clear error."""

import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from mixwell.storage import archive, read_archive, write_archive

ARRAYS = {"noise": np.random.default_rng(0).random(20, np.float32), "shape/ids": np.zeros((40, 5), np.int16)}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "saved", "forest", 3, {"seed": np.int64(1), "name": "é"}, ARRAYS)
    return tmp_path / "saved"


def assert_intact(saved):
    assert saved[:3] == ("forest", 3, {"seed": 1, "name": "é"})
    assert saved.arrays.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        assert_array_equal(saved.arrays[name], array, strict=True)


def repack(path, changes, reseal):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()} | changes
    checksum = members.pop("checksum")
    with zipfile.ZipFile(path, "w") as new:
        for name, content in members.items():
            new.writestr(name, content)
        new.writestr("checksum", archive._checksum(new) if reseal else checksum)


def header(**fields):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"fortran_order": False, **fields})
    return buffer.getvalue()


@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)))
def test_any_plain_array_comes_back(tmp_path_factory, array):
    path = tmp_path_factory.getbasetemp() / "round_trip"
    write_archive(path, "any", 1, {}, {"a": array, "transposed": array.T})
    saved = read_archive(path).arrays
    assert_array_equal(saved["a"], array, strict=True)
    assert_array_equal(saved["transposed"], array.T, strict=True)
    assert saved["a"].flags.writeable


def test_only_arrays_that_shrink_are_compressed(path):
    assert_intact(read_archive(path))
    with zipfile.ZipFile(path) as saved:
        assert saved.getinfo("noise.npy").compress_type == zipfile.ZIP_STORED
        assert saved.getinfo("shape/ids.npy").compress_type == zipfile.ZIP_DEFLATED
        assert {member.date_time[0] for member in saved.infolist()} == {1980}


def test_every_truncation_is_refused(path):
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="damaged"):
            read_archive(path)


def test_no_changed_byte_changes_what_is_read(path):
    content = path.read_bytes()
    for place in range(len(content)):
        for flip in (0x01, 0xFF):
            path.write_bytes(content[:place] + bytes([content[place] ^ flip]) + content[place + 1 :])
            try:
                saved = read_archive(path)
            except ValueError:
                continue
            assert_intact(saved)


def test_a_repacked_edit_is_refused(path):
    repack(path, {"mixwell.json": b'{"kind": "forest", "version": 4, "metadata": {}}'}, reseal=False)
    with pytest.raises(ValueError, match="changed after it was saved"):
        read_archive(path)


@pytest.mark.parametrize(
    "changes",
    [
        {"noise.npy": header(descr="<f8", shape=(2**50,))},
        {"noise.npy": header(descr="|O", shape=(1,)) + bytes(8)},
        {"noise.npy": header(descr="<f8", shape=(-1, -1)) + bytes(8)},
        {"noise.npy": b"\x93NUMPY\x01\x00\x04\x00{'a\n"},
        {"mixwell.json": b"[" * 100_000},
        {"mixwell.json": b'{"kind": 1}'},
    ],
)
def test_a_lying_member_is_refused_even_with_a_right_checksum(path, changes):
    repack(path, changes, reseal=True)
    with pytest.raises(ValueError, match="damaged"):
        read_archive(path)


def test_foreign_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", a=np.eye(2))
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="not saved by mixwell"):
            read_archive(path)


def test_what_could_not_be_read_is_not_written(path, monkeypatch):
    with pytest.raises(ValueError, match="pickle"):
        write_archive(path, "forest", 1, {}, {"a": np.array([None])})
    with pytest.raises(ValueError, match="cannot store a set"):
        write_archive(path, "forest", 1, {"a": {1}}, {})
    assert_intact(read_archive(path))
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 500)
    with pytest.raises(ValueError, match="limit"):
        write_archive(path, "forest", 1, {}, ARRAYS)
    with pytest.raises(ValueError, match="limit"):
        read_archive(path)
