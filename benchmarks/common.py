"""What the benchmarks share: options, a timer, Friedman's function and Markdown tables."""

import argparse
import time

import numpy as np


class _Help(argparse.ArgumentDefaultsHelpFormatter, argparse.RawDescriptionHelpFormatter):
    pass


def new_parser(description):
    return argparse.ArgumentParser(description=description, formatter_class=_Help)


def add_job(parser, *jobs):
    """An argument that names one of these functions, and is parsed to it."""
    by_name = {job.__name__: job for job in jobs}
    parser.add_argument("job", type=by_name.get, choices=jobs, metavar="|".join(by_name))


def run_job(description, *jobs):
    """Call the function that the command line names, with the words that follow."""
    parser = new_parser(description)
    add_job(parser, *jobs)
    parser.add_argument("words", nargs="*")
    given = parser.parse_args()
    given.job(*given.words)


def friedman_function(X):
    x = np.asarray(X).T
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def timed(function, *arguments, **options):
    """The result, and the seconds that it took."""
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))
