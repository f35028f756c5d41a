"""The options and output that the scripts share. Tables go to stdout, progress to stderr."""

import argparse
import ast
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.common import new_parser, print_header, print_row
from benchmarks.forest import contenders

log = logging.getLogger("benchmarks")


def parser(description: str, data: Sequence[str] = (), names: Sequence[str] = ()) -> argparse.ArgumentParser:
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler(sys.stderr))
    log.propagate = False
    options = new_parser(description)
    if data:
        options.add_argument("--data", nargs="+", default=list(data), help="tables, or friedman-ROWS")
    if names:
        options.add_argument("--contenders", nargs="+", default=list(names), choices=names, help="who runs")
    options.add_argument(
        "--set", nargs="+", default=[], type=_setting, metavar="NAME=VALUE", help="arguments for mixwell"
    )
    return options


def add_cache_options(options: argparse.ArgumentParser) -> None:
    folder = os.environ.get("MIXWELL_BENCHMARK_CACHE", "build/benchmarks")
    options.add_argument(
        "--cache", type=Path, default=folder, help="results that are kept; also MIXWELL_BENCHMARK_CACHE"
    )
    options.add_argument("--sweeps", type=int, default=1000, help="the peers' warm-up, and as many draws")


def installed(names: Sequence[str]) -> list[str]:
    present = [name for name in names if contenders.is_installed(name)]
    if absent := [name for name in names if name not in present]:
        log.warning("Not installed, so left out: %s", ", ".join(absent))
    return present


def print_table(title: str, rows: Sequence[dict[str, object]]) -> None:
    """Print rows as Markdown, with a blank cell wherever a row lacks a column."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    print(f"{title}\n")
    print_header(*columns)
    for row in rows:
        print_row(*(row.get(column, "") for column in columns))
    print()


def _setting(text: str) -> tuple[str, object]:
    name, value = text.split("=", 1)
    try:
        return name, ast.literal_eval(value)
    except ValueError, SyntaxError:
        return name, value
