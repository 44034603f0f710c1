"""`help()` on any public name: numpydoc, with every parameter and an example that runs."""

import doctest
import inspect
import re
from functools import cached_property
from typing import Any

import numpy as np
import pytest

import arrayclust as ac
from arrayclust import estimators

pytestmark = pytest.mark.cpu

STARRED = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD


def is_ours(value):
    return getattr(value, "__module__", "").startswith("arrayclust")


def public_names():
    for module in (ac, estimators):
        for name in module.__all__:
            yield f"{module.__name__}.{name}", (value := getattr(module, name))
            for key, member in inspect.getmembers(value) if inspect.isclass(value) else ():
                own = member.fget if isinstance(member, property) else member
                own = member.func if isinstance(member, cached_property) else own
                if not key.startswith("_") and inspect.isroutine(own) and is_ours(own):
                    yield f"{module.__name__}.{name}.{key}", member


PUBLIC = dict(public_names())
CALLABLE = {name: value for name, value in PUBLIC.items() if callable(value)}


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", text, re.DOTALL | re.MULTILINE)
    return found[1] if found else ""


def entries(text):
    lines = [line.partition(" :")[0] for line in text.splitlines() if line[:1].strip()]
    return [name.lstrip("\\*") for line in lines for name in line.split(", ")]


@pytest.mark.parametrize("name", [name for name in PUBLIC if name not in CALLABLE])
def test_a_property_says_what_it_is(name):
    assert PUBLIC[name].__doc__


@pytest.mark.parametrize("name", CALLABLE)
def test_parameters_and_results_are_described(name):
    value, text = CALLABLE[name], inspect.getdoc(CALLABLE[name])
    if inspect.isclass(value) and ".estimators." not in name:
        # Users get these from functions, so their fields are described and not their arguments.
        fields = getattr(value, "_fields", None) or getattr(value, "__dataclass_fields__", ())
        assert {f for f in fields if f[0] != "_"} <= set(entries(section(text, "Attributes")))
        return
    signature = inspect.signature(value)
    parameters = [p for p in signature.parameters.values() if p.name != "self"]
    assert entries(section(text, "Parameters")) == [p.name for p in parameters]
    untyped = [p.name for p in parameters if p.annotation is Any and p.kind not in STARRED]
    assert not untyped
    if not inspect.isclass(value) and signature.return_annotation is not None:
        assert section(text, "Returns") or section(text, "Yields")


@pytest.mark.parametrize("name", CALLABLE)
def test_the_example_runs(name, figures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = section(inspect.getdoc(CALLABLE[name]), "Examples")
    example = doctest.DocTestParser().get_doctest(text, {"ac": ac, "np": np}, name, None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, tried = doctest.DocTestRunner(optionflags=flags).run(example)
    assert tried
    assert not failed
