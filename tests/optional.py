"""Packages that a GPU machine may lack. CI installs them all."""

import importlib

import pytest


class Missing:
    """Stands in for a package that is not installed. Calling anything in it skips the test."""

    def __init__(self, name):
        self.name = name

    def __getattr__(self, attribute):
        if attribute.startswith("_") or attribute == "pytestmark":
            raise AttributeError(attribute)
        return self

    def __call__(self, *args, **keywords):
        pytest.skip(f"needs {self.name}")


def optional(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        return Missing(name)
