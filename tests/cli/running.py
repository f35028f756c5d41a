"""Run the command line in this process, as its entry point does."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import polars as pl

from mixwell.cli import run_command

SHORT_CHAINS = ["--chains", 2, "--warmup", 60, "--draws", 40, "--seed", 0]


class Result(NamedTuple):
    stdout: str
    stderr: str
    error: str | None

    def table(self):
        assert self.error is None
        return pl.read_csv(io.StringIO(self.stdout))


def run(*arguments):
    stdout, stderr, error = io.StringIO(), io.StringIO(), None
    with (
        patch.object(sys, "argv", ["mixwell", *map(str, arguments)]),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        try:
            run_command()
        except SystemExit as stop:
            error = str(stop.code) if stop.code else None
    return Result(stdout.getvalue(), stderr.getvalue(), error)
