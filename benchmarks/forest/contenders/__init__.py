"""One adapter per package, each imported only in the process that runs it."""

import importlib
import importlib.util
import shutil
import subprocess

from benchmarks.forest.contenders.base import Contender, Settings

PEERS = ("dbarts", "bartz", "stochtree")
CONTENDERS = ("mixwell", *PEERS)


def create(name: str, settings: Settings, seed: int = 0) -> Contender:
    return importlib.import_module(f"{__name__}.{name}_adapter").Adapter(settings, seed)


def is_installed(name: str) -> bool:
    if name != "dbarts":
        return importlib.util.find_spec(name) is not None
    probe = ["Rscript", "-e", "library(dbarts)"]
    return shutil.which("Rscript") is not None and subprocess.run(probe, capture_output=True).returncode == 0
