"""The manual: its examples give the outputs that it shows, and its links lead somewhere."""

import doctest
import re
from pathlib import Path

import pytest

import arrayclust as ac

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text_of(page):
    return page.read_text("utf-8")


def prose_of(page):
    return BLOCK.sub("", text_of(page))


def examples_of(page):
    return [block for block in BLOCK.finditer(text_of(page)) if block[1] in ("pycon", "python")]


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (page.parent / path if path else page), anchor


class AnyOutput(doctest.OutputChecker):
    """Outputs name the backend, so on another it is enough that the examples run."""

    def check_output(self, want, got, optionflags):
        return True


@pytest.mark.parametrize("page", [*filter(examples_of, PAGES)], ids=lambda page: page.name)
def test_the_examples_give_what_the_page_shows(page, figures, tmp_path, monkeypatch, request):
    backend = request.config.getoption("backend")
    if (page.name, backend) == ("dask.md", "strict"):
        pytest.skip("Dask cannot hold strict arrays")
    monkeypatch.chdir(tmp_path)
    # pandas fits a frame to the terminal.
    monkeypatch.setenv("COLUMNS", "100")
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    runner = doctest.DocTestRunner(AnyOutput() if backend else None, False, flags)
    names, report = {}, []
    for block in examples_of(page):
        if block[1] == "python":
            exec(block[2], names)
            continue
        line = block.string.count("\n", 0, block.start(2))
        test = doctest.DocTestParser().get_doctest(block[2], names, page.name, str(page), line)
        assert test.examples, f"the block at line {line} has no >>>"
        runner.run(test, out=report.append, clear_globs=False)
        names = test.globs
    if report:
        pytest.fail("".join(report), pytrace=False)
    assert "ac" in names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = list(links_of(page))
    assert [path for path, _ in links if not path.exists()] == []
    assert [f"{path.name}#{at}" for path, at in links if at and at not in anchors_of(path)] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links_of(PAGES[0])}


def test_every_image_is_shown():
    shown = {path for page in PAGES for path, _ in links_of(page)}
    assert set((ROOT / "docs" / "images").glob("*.png")) <= shown


def test_the_architecture_names_only_files_that_exist():
    named = re.findall(r"`([\w/]+\.(?:py|cuh?))`", prose_of(ROOT / "docs" / "architecture.md"))
    folders = ("arrayclust", "benchmarks", "tests")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.*")]
    assert [name for name in named if not any(path.match(name) for path in files)] == []


def test_the_reference_lists_every_public_name():
    listed = text_of(ROOT / "docs" / "reference.md")
    assert [name for name in ac.__all__ if f"`{name}`" not in listed] == []
