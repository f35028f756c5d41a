"""Ctrl-C is not kept waiting by a call that never returns, and leaves no partial file."""

import _thread
import signal
import subprocess
import sys
import threading
import time

import pytest

from mixwell.interrupts import interruptibly

PRELUDE = """
import hashlib, time
from mixwell.interrupts import interruptibly, stop_at_once
from mixwell.storage import atomic_write

def endless(function, *arguments):
    print(flush=True)
    function(*arguments)
"""
PROGRAMS = {
    "the command line": "stop_at_once(); endless(sum, range(10**18))",
    "a long call": "interruptibly(1e99, endless, hashlib.pbkdf2_hmac, 'sha1', b'', b'', 10**9, 999)",
    "a write": "stop_at_once()\nwith atomic_write('file'): endless(list, (time.sleep(0.05) for _ in range(10**4)))",
}


@pytest.fixture(autouse=True)
def pythons_own_handler():
    """A background job ignores Ctrl-C, and so would its children."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_ends_the_process(name, tmp_path):
    command = [sys.executable, "-c", PRELUDE + PROGRAMS[name]]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()
    assert list(tmp_path.iterdir()) == []


def test_a_long_call_passes_on_its_result_and_its_error():
    assert interruptibly(1e99, divmod, 7, 2) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        interruptibly(1e99, divmod, 7, 0)


def test_a_long_call_hears_a_ctrl_c_that_does_not_break_waits():
    """`interrupt_main` only sets a flag, which is all that Ctrl-C does on Windows."""
    released, has_ended = threading.Event(), threading.Event()

    def long_call():
        time.sleep(0.2)  # until the caller waits
        _thread.interrupt_main()
        released.wait(30)
        has_ended.set()

    with pytest.raises(KeyboardInterrupt):
        interruptibly(1e99, long_call)
    assert not has_ended.is_set()
    released.set()
