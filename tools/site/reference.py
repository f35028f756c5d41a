"""The API reference's pages, as mkdocstrings directives for whatever the packages export."""

import annotationlib
import inspect
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import mixwell

_RESULT_PACKAGES = ("mixwell.columns", "mixwell.fitting", "mixwell.interpretation")


def reference_pages() -> dict[str, str]:
    """Each page's Markdown, by its title."""
    top = _exports(mixwell)
    packages = [getattr(mixwell, name) for name in mixwell.__all__ if name not in top]
    groups = {name: {name: each} for name, each in top.items() if inspect.isclass(each)}
    groups["Functions"] = {name: each for name, each in top.items() if name not in groups}
    groups["Results"] = {}
    groups |= {package.__name__: _exports(package) for package in packages}
    listed = {each for members in groups.values() for each in members.values()}
    groups["Results"] = {
        kind.__name__: kind for kind in sorted(_results(listed), key=lambda kind: kind.__name__)
    }
    pages, shown = {}, set()
    for title, members in groups.items():
        lines = [f"# {title}", *([inspect.getdoc(sys.modules[title]) or ""] if title in sys.modules else [])]
        for name, each in members.items():
            path = f"{each.__module__}.{each.__qualname__}"
            lines.append(f"See also [`{name}`][{path}]." if each in shown else f"::: {path}")
            shown.add(each)
        pages[title] = "\n\n".join(lines) + "\n"
    return pages


def _exports(package: ModuleType) -> dict[str, Any]:
    names = getattr(package, "__all__", [name for name in vars(package) if not name.startswith("_")])
    return {name: each for name in names if _is_ours(each := getattr(package, name))}


def _is_ours(thing: object) -> bool:
    return callable(thing) and getattr(thing, "__module__", "").startswith("mixwell.")


def _results(listed: set[Any]) -> set[type]:
    """The documented classes that no package exports, but that users are handed."""
    found, waiting = set(listed), list(listed)
    while waiting:
        for kind in _handed_out(waiting.pop()):
            if inspect.isclass(kind) and _is_ours(kind) and kind.__doc__ and kind not in found:
                found.add(kind)
                waiting.append(kind)
    return found - listed


def _handed_out(thing: Any) -> Iterator[Any]:
    """What a function or a class's public methods return, and what its attributes hold."""
    members = (
        [each for name, each in inspect.getmembers(thing) if name[0] != "_"]
        if inspect.isclass(thing)
        else [thing]
    )
    for function in filter(_is_ours, (getattr(member, "fget", member) for member in members)):
        if callable(function):  # A name that is imported only for typing stays a forward reference.
            yield annotationlib.get_annotations(function, format=annotationlib.Format.FORWARDREF).get(
                "return"
            )
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(_RESULT_PACKAGES)]
    attributes = (inspect.getdoc(thing) or "").partition("\nAttributes\n")[2]
    for name in re.findall(r"^[\w, ]+ : (?:\w+ of )?([A-Z]\w+)", attributes, re.MULTILINE):
        yield from (vars(module).get(name) for module in modules)
