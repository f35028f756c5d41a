"""`help()` explains every public name, and every argument of a public function."""

import importlib
import inspect
import re

import pytest

PACKAGES = ["cipher", "diagnostics", "discs", "problems"]


def public_objects(name):
    package = importlib.import_module(f"mixwell.{name}")
    return [getattr(package, each) for each in package.__all__]


@pytest.mark.parametrize("package", PACKAGES)
def test_every_argument_is_listed_in_order(package):
    for function in filter(inspect.isfunction, public_objects(package)):
        listed = re.findall(
            r"^\**(\w+) : ", inspect.getdoc(function).partition("\nReturns\n")[0], re.MULTILINE
        )
        assert listed == list(inspect.signature(function).parameters), function.__name__


@pytest.mark.parametrize("package", PACKAGES)
def test_every_method_and_property_has_a_docstring(package):
    for kind in filter(inspect.isclass, public_objects(package)):
        assert not kind.__doc__.startswith(f"{kind.__name__}(")  # as dataclasses make one up
        members = {name: member for name, member in vars(kind).items() if hasattr(member, "__get__")}
        assert [name for name in members if name[0] != "_" and not members[name].__doc__] == []
