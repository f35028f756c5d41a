"""The command line. Each command imports the library inside its function, so that `--help` stays quick."""

import functools
import gc
import io
import sys
import warnings
from collections.abc import Callable
from typing import Any

import typer

from mixwell.cli.chain import chain
from mixwell.cli.decipher import decipher
from mixwell.cli.denoise import denoise
from mixwell.cli.discs import discs
from mixwell.cli.evaluate import evaluate
from mixwell.cli.fit import fit
from mixwell.cli.predict import predict
from mixwell.cli.report import report
from mixwell.interrupts import stop_at_once

_OBJECTS_PER_COLLECTION = 500_000

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _add(command: Callable[..., None]) -> None:
    @app.command()
    @functools.wraps(command)
    def stoppable(**options: Any) -> None:
        import polars  # noqa: F401  (first, since it takes over Ctrl-C as it loads)

        stop_at_once()
        command(**options)


for command in (fit, predict, evaluate, report, chain, denoise, discs, decipher):
    _add(command)


@app.callback()
def _describe() -> None:
    """Markov chain Monte Carlo that mixes, and shows you that it has."""


def main() -> None:
    """The whole process."""
    # Searching the imported libraries for garbage, during the imports and at exit, would take a third of the time.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as in a file that --out names
    try:
        run_command()
    finally:
        gc.freeze()


def run_command() -> None:
    """Run a command, and report a user's mistake without a traceback."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app(prog_name="mixwell")
    except (ValueError, OSError, MemoryError) as error:
        sys.exit(f"error: {error}")
