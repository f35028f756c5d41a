"""A Griffe extension: the estimators' docstrings are completed on import, so the source lacks their parameters."""

import inspect

import griffe


class ImportedDocstrings(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, **_: object) -> None:
        if cls.docstring and cls.decorators:
            cls.docstring.value = inspect.getdoc(griffe.dynamic_import(cls.path))
