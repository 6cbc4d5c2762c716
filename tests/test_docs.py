"""The documents say what is so."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCE = ROOT / "python" / "fewlabel"
LEVELS = {
    "graph": 1,
    "auto": 3,
    "distributed": 4,
    "report": 4,
    "storage": 4,
    "cli": 5,
    "__init__": 6,
    "__main__": 6,
}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page):
    exec("\n".join(examples(page)), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_imports_point_the_way_that_the_contributors_page_says():
    def level(name):
        is_package = (SOURCE / name).is_dir()
        return LEVELS.get(name, 2 if is_package else 0)

    wrong = []
    for path in SOURCE.rglob("*.py"):
        home = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fewlabel."):
                used = node.module.split(".")[1]
                if used != home and level(used) > 0 and level(used) >= level(home):
                    wrong.append((path.name, node.module))
    assert wrong == []
