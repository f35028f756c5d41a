"""Imports point down the layout and form no cycle, Numba's internals stay in one place, and no code stands twice."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "mixwell"
FILES = sorted(path for path in SOURCE.rglob("*.py") if not path.match("mixwell/__*"))
LAYERS = "cli, report, models, interpretation, fitting, families, terms, columns settings, "
LAYERS += "cipher discs problems, forest, dyadic, samplers, chains, diagnostics, running, "
LAYERS += "plots datasets, io, storage, compiling interrupts memory, checks aliases"
DEPTH = {package: depth for depth, layer in enumerate(LAYERS.split(", ")) for package in layer.split()}
MOST_REPEATED_LINES = 5
PUBLIC_NUMBA = {
    "numba.njit",
    "numba.typeof",
    "numba.extending.is_jitted",
    "numba.extending.overload",
    "numba.extending.register_jitable",
}
PRIVATE_NUMBA_NAMES = {
    "_numba_type_",
    "_dispatcher",
    "enable_caching",
    "fndesc",
    "overloads",
    "targetctx",
    "targetoptions",
    "typingctx",
    "_nrt",
    "no_cfunc_wrapper",
    "no_cpython_wrapper",
    "pipeline_class",
}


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


def import_cycle(paths):
    """Modules that import each other in a ring, if any do. A stub holds its package's lazy imports."""
    names = {path: path.relative_to(SOURCE.parent).with_suffix("").parts for path in paths}
    names = {path: ".".join(parts).removesuffix(".__init__") for path, parts in names.items()}
    graph = {name: set() for name in names.values()}
    for path, name in names.items():
        for parts in imported(path):
            holders = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
            graph[name] |= {next((holder for holder in holders if holder in graph), name)} - {name}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_no_modules_import_each_other():
    assert import_cycle([*SOURCE.rglob("*.py"), *SOURCE.rglob("*.pyi")]) == []


@pytest.mark.parametrize(
    "closing",
    [
        "if TYPE_CHECKING:\n    from mixwell.one import x",
        "def f():\n    from . import one",
        "import mixwell.one",
    ],
)
def test_a_hidden_cycle_is_found(closing, tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "SOURCE", tmp_path / "mixwell")
    SOURCE.mkdir()
    (SOURCE / "one.py").write_text("from .other import y")
    (SOURCE / "other.py").write_text(closing)
    assert set(import_cycle(SOURCE.iterdir())) == {"mixwell.one", "mixwell.other"}


def test_numba_s_internals_are_used_only_in_compiling():
    found = []
    for path in (path for path in FILES if path.parent != SOURCE / "compiling"):
        modules = {".".join(parts) for parts in imported(path) if parts[0] in ("numba", "llvmlite")}
        words = {
            getattr(node, field, None)
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            for field in ("attr", "arg", "name", "value")
        }
        found += [(path.name, name) for name in (modules - PUBLIC_NUMBA) | (words & PRIVATE_NUMBA_NAMES)]
    assert found == []


def test_nothing_uses_numba_s_own_cache():
    """It would outlive an upgrade. The decorators in `compiling` take its place."""
    found = [
        (path.name, node.lineno)
        for path in FILES
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.keyword) and node.arg == "cache"
    ]
    assert found == []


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
