import re

import pytest
from support import ROOT

import zoo
from zoo.training.recipe import RunFields

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_every_recipe_field_is_documented():
    kinds = [RunFields, *(zoo.methods.get(name).Settings for name in zoo.methods.names())]
    page = "".join((ROOT / "docs" / name).read_text() for name in ("training.md", "denoising.md"))
    assert [field for kind in kinds for field in kind.model_fields if f"`{field}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "code", [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)]
)
def test_python_examples_run(code, tmp_path, monkeypatch, fetched):
    monkeypatch.chdir(tmp_path)
    fetched(exec, code.replace("kimg=100", "kimg=1"), {})
