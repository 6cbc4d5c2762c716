"""The documents say what is so."""

import ast
import re
import runpy
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import fewlabel

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
SOURCE = ROOT / "python" / "fewlabel"
LEVELS = {
    "_utils": -2,
    "labels": -1,
    "_operators": -1,
    "_stats": 0,
    "encoders": 1,
    "graph": 1,
    "auto": 3,
    "tables": 3,
    "distributed": 4,
    "report": 4,
    "storage": 4,
    "workflows": 5,
    "app": 6,
    "cli": 7,
    "__init__": 8,
    "__main__": 8,
}


def marked(paths):
    """Those that show the real encoders may download them."""
    real = [pytest.mark.pretrained]
    return [
        pytest.param(path, id=path.name, marks=real * (path.stem in ("encoders", "tickets")))
        for path in paths
    ]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", marked(filter(examples, PAGES)))
def test_examples_run(page):
    exec("\n".join(examples(page)), {})


@pytest.mark.parametrize("script", marked(sorted((ROOT / "examples").glob("*.py"))))
def test_example_scripts_draw_the_plots_that_their_page_shows(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    runpy.run_path(script)
    plt.close("all")
    plot = f"{script.stem}.png"
    assert plt.imread(plot).std() > 0
    assert f"(images/{plot})" in (ROOT / "docs" / "examples.md").read_text(encoding="utf-8")


def test_the_api_page_lists_the_public_names_and_no_others():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in fewlabel.__all__ if f"{name}`" not in text] == []
    listed = re.findall(r"^\| `(fewlabel[.\w]*)` \| (.*?) \|", text, re.MULTILINE)
    assert listed
    for module, names in listed:
        assert all(hasattr(import_module(module), name) for name in re.findall(r"\w+", names))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_imports_point_the_way_that_the_architecture_page_says():
    def level(name):
        is_package = (SOURCE / name).is_dir()
        return LEVELS.get(name, 2 if is_package else 0)

    wrong = []
    for path in SOURCE.rglob("*.py"):
        home = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fewlabel."):
                used = node.module.split(".")[1]
                if used != home and level(used) >= level(home):
                    wrong.append((path.name, node.module))
    assert wrong == []


def test_a_package_is_used_only_through_its_own_names():
    wrong = []
    for path in SOURCE.rglob("*.py"):
        home = ("fewlabel", *path.relative_to(SOURCE).parent.parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in node.names:
                    parts = tuple(f"{getattr(node, 'module', '')}.{name.name}".strip(".").split("."))
                    private = [at for at, part in enumerate(parts) if at > 1 and re.match("_[a-z]", part)]
                    if parts[0] == "fewlabel" and any(parts[:at] != home[:at] for at in private):
                        wrong.append((path.name, ".".join(parts)))
    assert wrong == []
