"""Code above the kernels goes by what a set declares, and not by which set it is."""

import ast
from pathlib import Path

import pytest

import arrayclust as ac

PACKAGE = Path(ac.__file__).parent
SETS = {"portable", "cpu", "cuda"}


def names_a_set(node):
    """Whether the expression is a set itself, its name, or its type."""
    text = ast.unparse(node)
    if isinstance(node, ast.Constant):
        # Not "cpu" or "cuda", which are also the names of other libraries' devices.
        return node.value in ("portable", "numba")
    if text.startswith("type("):
        return text.endswith("kernels)")
    return text in SETS or text.lower().endswith(("traits.name", "kernels.__name__"))


def comparisons_of_sets(source):
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare):
            is_test = any(map(names_a_set, [node.left, *node.comparators]))
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "hasattr"):
            subject, kind = map(ast.unparse, node.args)
            # The user's option `kernels` is a boolean.
            is_test = subject.endswith("kernels") and kind != "bool"
        else:
            is_test = isinstance(node, ast.Match) and names_a_set(node.subject)
        if is_test:
            found.append(ast.unparse(node))
    return found


@pytest.mark.parametrize(
    "line",
    [
        "self.kernels is not portable",
        "kernels.TRAITS.name == 'cuda'",
        "traits.name in ('numba', 'cuda')",
        "name != 'portable'",
        "isinstance(kernels, ModuleType)",
        "type(rows.kernels) is Workers",
    ],
)
def test_the_scan_finds_each_form(line):
    assert comparisons_of_sets(line) == [line]


def test_no_module_above_the_kernels_asks_which_set_it_has():
    above = [path for path in PACKAGE.rglob("*.py") if PACKAGE / "kernels" not in path.parents]
    assert PACKAGE / "hierarchy" / "engine" / "plan.py" in above
    found = {path: comparisons_of_sets(path.read_text("utf-8")) for path in above}
    assert {path: lines for path, lines in found.items() if lines} == {}
