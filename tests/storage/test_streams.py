"""Standard output, pipes and devices are written to, and never replaced."""

import os
import subprocess
import sys

import pytest

from mixwell.storage import atomic_write, read_archive, require_writable, write_archive

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these names are POSIX's")

PROGRAM = """
import polars
from mixwell.io import check_outputs, write_csv
from mixwell.storage import atomic_write
check_outputs(["/dev/stdout"], [])
print("before")
write_csv(polars.DataFrame({"a": [1]}), "/dev/stdout")
with atomic_write("/dev/fd/1") as file:
    file.write(b"after")
"""


def test_standard_output_is_appended_to(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("earlier\n")
    with log.open("a") as file:
        subprocess.run([sys.executable, "-c", PROGRAM], stdout=file, check=True)
    assert log.read_text() == "earlier\nbefore\na\n1\nafter"


def test_standard_output_may_be_a_pipe():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM]) == b"before\na\n1\nafter"


def test_an_archive_arrives_whole_through_a_link_to_a_descriptor(tmp_path):
    with open(tmp_path / "model", "ab") as file:
        (tmp_path / "link").symlink_to(f"/dev/fd/{file.fileno()}")
        write_archive(tmp_path / "link", "kind", 1, {}, {"a": [1, 2]})
        assert os.path.samestat(os.fstat(file.fileno()), os.stat(tmp_path / "model"))
    assert read_archive(tmp_path / "model").arrays["a"].tolist() == [1, 2]


def test_a_named_pipe_takes_results_but_no_checkpoint(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    require_writable(pipe, allow_stream=True)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(pipe) as file:
            file.write(b"new")
        assert reader.read() == b"new"
    with pytest.raises(ValueError, match="device or a pipe"):
        require_writable(pipe)
    with pytest.raises(ValueError, match="device or a pipe"):
        write_archive(pipe, "kind", 1, {}, {}, private=True)


def test_a_descriptor_for_reading_is_refused_before_the_work(tmp_path):
    (tmp_path / "data").touch()
    with open(tmp_path / "data") as file, pytest.raises(ValueError, match="closed or read-only"):
        require_writable(f"/dev/fd/{file.fileno()}", allow_stream=True)
