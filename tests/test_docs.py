import re
from pathlib import Path

import pytest

import arrayclust as ac

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, figures, tmp_path, monkeypatch, request):
    if (page.name, request.config.getoption("backend")) == ("dask.md", "strict"):
        pytest.skip("Dask cannot hold strict arrays")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(BLOCK.findall(page.read_text("utf-8"))), names)
    assert "ac" in names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_public_name():
    listed = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in ac.__all__ if f"`{name}`" not in listed] == []
