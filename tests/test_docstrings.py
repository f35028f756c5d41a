"""`help()` explains every public name, and every argument of a public function."""

import importlib
import inspect
import re

import pytest

import mixwell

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


TREE_MODELS = [
    getattr(mixwell, name) for name in mixwell.__all__ if re.search("BART|CART|ForestSampler", name)
]


@pytest.mark.parametrize("kind", TREE_MODELS, ids=lambda kind: kind.__name__)
def test_a_tree_model_explains_every_parameter_and_method(kind):
    listed = re.findall(
        r"\w+", " ".join(re.findall(r"^([\w, ]+)(?: : .*)?$", inspect.getdoc(kind), re.MULTILINE))
    )
    assert set(inspect.signature(kind).parameters) <= set(listed)
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if name[0] != "_" and method.__module__.startswith("mixwell"):
            assert method.__doc__, name
            assert "**" not in str(inspect.signature(method)), name
