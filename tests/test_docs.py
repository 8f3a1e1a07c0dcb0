"""Each page's Python blocks run in order, in one namespace and an empty folder."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def cases():
    for page in PAGES:
        if found := blocks(page):
            yield pytest.param(page, False, id=page.name)
            if any(block.startswith("# Needs a model.") for block in found):
                yield pytest.param(page, True, id=f"{page.name}, with a model", marks=pytest.mark.slow)


@pytest.mark.parametrize(("page", "with_model"), list(cases()))
def test_examples_run(page, with_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for block in blocks(page):
        code = compile(block, page.name, "exec")
        if not block.startswith("# Needs a server.") and (
            with_model or not block.startswith("# Needs a model.")
        ):
            exec(code, namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
