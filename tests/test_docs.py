"""The documents say what is so."""

import ast
import doctest
import pkgutil
import re
import runpy
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import openpyxl
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

import fewlabel
from fewlabel.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]
TUTORIALS = ROOT / "docs" / "tutorials"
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


def examples(page, language="python"):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def public():
    """What the API page lists, by its name there."""
    names = re.findall(r"^\.\. auto\w+:: (.*)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE)
    return {name: pkgutil.resolve_name(name) for name in names}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page.parent != TUTORIALS],
    ids=lambda page: page.name,
)
def test_examples_run(page):
    exec("\n".join(examples(page)), {})


def test_the_tutorial_on_a_frame_finds_the_slip_and_is_accurate():
    exec("\n".join(examples(TUTORIALS / "data-frame.md")), names := {})
    y, model = names["y"].copy(), names["model"]
    assert names["result"].accuracy > 0.9
    y[names["slip"]] = "benign"
    assert model.update(y).label_noise_[names["slip"]] > 0.5


def commands(page):
    """Runs each of the page's commands in turn."""
    for line in "".join(examples(page, "sh")).splitlines():
        assert main(shlex.split(line)[1:]) == 0
        yield


def type_labels(path, mark):
    book = openpyxl.load_workbook(path)
    header, *rows = book.active.rows
    for row in rows:
        cells = {heading.value: cell for heading, cell in zip(header, row, strict=True)}
        if cells[mark].value:
            cells["team"].value = cells["topic"].value
    book.save(path)


@pytest.mark.pretrained
def test_the_tutorial_on_a_spreadsheet_ends_in_a_measured_accuracy(capsys):
    shutil.copy(ROOT / "examples" / "tickets.csv", ".")
    steps = commands(TUTORIALS / "spreadsheet.md")
    for path, mark in ("round1.xlsx", "team_next"), ("round2.xlsx", "team_check"):
        next(steps)
        type_labels(path, mark)
    capsys.readouterr()
    assert len(list(steps)) == 1
    assert float(re.search(r"([\d.]+)%", capsys.readouterr().out)[1]) > 80


@pytest.mark.pretrained
def test_the_tutorial_on_pictures_tells_the_two_photographs_apart():
    exec("\n".join(examples(TUTORIALS / "pictures.md")), {})
    assert len(list(commands(TUTORIALS / "pictures.md"))) == 3
    table = pd.read_csv("predicted.csv")
    assert ((table["kind_predicted"] == "flower") == table["file"].str.contains(r"f\d+\.jpg")).mean() > 0.95


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.pretrained] * name.startswith("fewlabel.encoders"))
        for name, value in public().items()
        if ">>>" in value.__doc__ or (isinstance(value, type) and issubclass(value, BaseEstimator))
    ],
)
def test_a_docstrings_example_gives_what_it_shows(name):
    example = doctest.DocTestParser().get_doctest(public()[name].__doc__, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(path, id=path.name, marks=[pytest.mark.pretrained] * (path.stem == "tickets"))
        for path in sorted((ROOT / "examples").glob("*.py"))
    ],
)
def test_example_scripts_draw_the_plots_that_their_page_shows(script):
    plt.switch_backend("agg")
    runpy.run_path(script)
    plt.close("all")
    plot = f"{script.stem}.png"
    assert plt.imread(plot).std() > 0
    assert f"(images/{plot})" in (ROOT / "docs" / "examples.md").read_text(encoding="utf-8")


def test_the_api_page_lists_the_public_names():
    names = [name for name in fewlabel.__all__ if callable(getattr(fewlabel, name))]
    assert {f"fewlabel.{name}" for name in names} <= public().keys()


def test_every_classifier_names_its_sources():
    kinds = [getattr(fewlabel, name) for name in fewlabel.__all__]
    assert [kind for kind in kinds if isinstance(kind, type) and "References\n" not in kind.__doc__] == []


def test_the_manual_stays_short():
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES if "docs" in page.parts) <= 18_000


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
