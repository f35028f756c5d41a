"""Imports point down the layout, and no long stretch of code stands twice."""

import ast
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "mixwell"
FILES = sorted(path for path in SOURCE.rglob("*.py") if not path.match("mixwell/__*"))
LAYERS = "cli, report, models, interpretation, fitting, families, terms, columns settings, "
    "cipher discs problems, forest, dyadic, samplers, chains, diagnostics, running, "
LAYERS += "plots datasets, io, storage, compiling interrupts memory, checks aliases"
DEPTH = {package: depth for depth, layer in enumerate(LAYERS.split(", ")) for package in layer.split()}
MOST_REPEATED_LINES = 5


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            parents = (
                path.relative_to(SOURCE.parent).parts[: -node.level] if getattr(node, "level", 0) else ()
            )
            for alias in node.names:
                yield ".".join(filter(None, [*parents, getattr(node, "module", None), alias.name])).split(".")


def test_no_import_points_up():
    upward = []
    for path in FILES:
        own = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for top, package, *_ in ([*parts, ""] for parts in imported(path)):
            # A name from the top of the package may come from any layer.
            if top == "mixwell" and package != own and own != "cli" and DEPTH.get(package, 0) <= DEPTH[own]:
                upward.append((path.name, package))
    assert upward == []


def test_no_run_of_statements_is_repeated():
    places = defaultdict(list)
    for path in FILES:
        for function in (
            node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.FunctionDef)
        ):
            lines = [
                line.strip() for statement in function.body for line in ast.unparse(statement).splitlines()
            ]
            for start in range(len(lines) - MOST_REPEATED_LINES):
                places[tuple(lines[start : start + MOST_REPEATED_LINES + 1])].append(
                    (path.name, function.name)
                )
    assert [found for found in places.values() if len({name for name, _ in found}) > 1] == []
